//! `axiom serve`, as its users run it.

mod access;
mod admin;
mod adoption;
mod bucket;
mod courier;
mod crashes;
mod credentials;
mod data;
mod dead_letters;
mod deployed;
mod deployment;
mod fleet;
#[path = "../it/support.rs"]
#[allow(dead_code, reason = "the other test binary uses the rest")]
mod folder;
mod forms;
mod http;
mod inserts;
mod journal;
mod lifecycle;
mod migrations;
mod outbound;
mod outside;
mod pages;
#[path = "../../../runtime/providers/tests/providers/outside/peer.rs"]
mod peer;
mod pooler;
mod protocol;
mod reads;
mod restorable;
mod rows;
mod spans;
mod streams;
mod support;
mod tables;
mod transfers;
mod workflows;
