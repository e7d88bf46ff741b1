//! Reads the JSON Schemas that schemars generates from our types.
//!
//! The functions at the top level navigate a schema. `validate`, behind the feature of that name,
//! holds a value against one. It is optional because the validator takes long to build, and an
//! editor only navigates.

#![warn(unreachable_pub)]

mod navigate;
#[cfg(feature = "validate")]
pub mod validate;

pub use navigate::{
    Tag, choices, description, forms, has_form, is_closed, is_required, listed_values, properties,
    referenced, required, resolved, tag, types, unfold, words,
};
