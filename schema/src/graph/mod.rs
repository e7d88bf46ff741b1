//! The application graph as Rust types. Their doc comments are the descriptions in the JSON Schema.
//!
//! Every enum has an `Unknown` variant for a word that it lacks, so that an invalid graph can still
//! be read, queried and repaired.

mod access;
mod action;
mod additions;
mod call;
mod data;
mod document;
mod expression;
mod external;
mod function;
mod kind;
mod location;
mod metadata;
mod migration;
mod node;
mod operation;
pub mod presentation;
mod query;
mod query_parameters;
mod resource;
mod types;
mod ui;
pub(crate) mod whole;
mod workflow;

pub use access::*;
pub use action::*;
pub use additions::*;
pub use call::*;
pub use data::*;
pub use document::*;
pub use expression::*;
pub use external::*;
pub use function::*;
pub use kind::*;
pub use location::*;
pub use metadata::Metadata;
pub use migration::*;
pub use node::*;
pub use operation::*;
pub use presentation::{Presentation, Theme};
pub use query::*;
pub use query_parameters::*;
pub use types::*;
pub use ui::*;
pub use workflow::*;

/// Declares a list of words.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$case_meta:meta])* $case:ident),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(crate::shape::Shape, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        $(#[$meta])*
        pub enum $name {
            $($(#[$case_meta])* $case,)*
            #[serde(skip)]
            Unknown(crate::Id),
        }
    };
}

/// Declares objects with fixed keys.
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident $members:tt)*) => {$(
        #[derive(Clone, Debug, PartialEq, crate::shape::Shape, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name $members
    )*};
}

/// Declares objects that are told apart by `kind`.
macro_rules! tagged {
    ($(#[$meta:meta])* pub enum $name:ident { $($cases:tt)* }) => {
        #[derive(Clone, Debug, PartialEq, crate::shape::Shape, schemars::JsonSchema)]
        #[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
        $(#[$meta])*
        pub enum $name {
            /// A `kind` that does not exist; empty if there was none.
            #[serde(skip)]
            Unknown(crate::Id),
            $($cases)*
        }
    };
}

pub(crate) use {keywords, records, tagged};
