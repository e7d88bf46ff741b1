mod adapters;
mod protocol;
mod stores;
mod support;
mod testbed;
