//! Sources and integrations, under a real authority.

mod http_client;
mod mqtt;
mod peer;
mod rig;
mod settings;
mod web;
