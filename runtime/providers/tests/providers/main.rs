//! Tests that need a server are `#[ignore]`d; `.ci/run` installs the servers and runs them.

mod authentication;
mod outside;
mod persistence;
mod storage;
