//! What users already rely on: the interface only grows, and their files still open.

mod formats;
mod interface;
mod promises;
