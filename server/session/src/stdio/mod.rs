//! Reading and writing the messages of a server that talks on standard input and output. JSON-RPC,
//! LSP and MCP share this, so that they have the same limits.

mod input;
mod memory;
mod outline;
mod output;

pub use input::{Message, MessageBuffer, Skipped, read_line};
pub use memory::{Reservation, left_to_map};
pub use output::Output;
