//! `axiom lsp`, driven as an editor drives it.

mod companions;
pub mod editor;
mod features;
mod files;
mod included;
mod policies;
mod positions;
mod tables;
mod wire;
