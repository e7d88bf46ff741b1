//! Takes a store from one schema version to a later one.

use serde::{Deserialize, Serialize};

/// What a store keeps about its schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SchemaFact {}
