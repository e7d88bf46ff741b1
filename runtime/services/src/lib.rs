//! Real servers on loopback, each in a folder of its own, for tests and benchmarks. `.ci/services`
//! installs them.
//!
//! A server is found on the path, is ready when `start` returns, keeps its port and data across a
//! restart, and ends when it is dropped. Whatever goes wrong is a panic that shows the server's
//! log.

#![warn(unreachable_pub)]

mod certificate;
mod daemon;
mod mosquitto;
mod pgbouncer;
mod postgres;
mod s3;

pub use certificate::Certificate;
pub use mosquitto::Mosquitto;
pub use pgbouncer::PgBouncer;
pub use postgres::Postgres;
pub use s3::S3;
