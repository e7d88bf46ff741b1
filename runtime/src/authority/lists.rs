//! Collections row by row, for a caller whose answers should be as big as the change and not as the
//! state.

use axiom_schema::Id;
use axiom_schema::protocol::{Response, States};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::{List, Program, RowId, StateWrite, Value};

/// A response without its whole collections, and what stands for them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowResponse {
    #[serde(flatten)]
    pub response: Response<Value>,
    #[serde(flatten)]
    pub(super) lists: Option<Lists>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Lists {
    /// The rows of the stored collections.
    rows: States<Rows>,
    /// The states that may have changed, and whose values the caller must get from a snapshot.
    stale: Vec<Id>,
}

#[derive(Clone, Debug)]
enum Rows {
    /// A whole collection, which shares its rows with the engine until it is serialized.
    All(List),
    Written(StateWrite),
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Each<I>(I);
        impl<I: Iterator<Item: Serialize>, F: Fn() -> I> Serialize for Each<F> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0())
            }
        }
        let mut map = serializer.serialize_map(Some(3))?;
        match self {
            Self::All(list) => {
                map.serialize_entry("replace", &true)?;
                map.serialize_entry(
                    "put",
                    &Each(|| list.stored_rows().into_iter().flatten().map(|(id, it)| (id.0, it))),
                )?;
                map.serialize_entry("delete", &[0; 0])?;
            }
            Self::Written(StateWrite { replace, rows, .. }) => {
                // A write that deletes the row `WHOLE` turns a state that was null into a
                // collection, which the caller is told as a replacement.
                let members = || rows.iter().filter(|(id, _)| *id != RowId::WHOLE);
                map.serialize_entry("replace", &(*replace || members().count() < rows.len()))?;
                map.serialize_entry(
                    "put",
                    &Each(|| members().filter_map(|(id, it)| Some((id.0, it.as_ref()?)))),
                )?;
                map.serialize_entry(
                    "delete",
                    &Each(|| members().filter(|row| row.1.is_none()).map(|row| row.0.0)),
                )?;
            }
        }
        map.end()
    }
}

impl Lists {
    /// A state is stale if a row that was written holds a long list, since the row would be far
    /// bigger than the change.
    pub(super) fn new(written: impl IntoIterator<Item = StateWrite>, mut stale: Vec<Id>) -> Self {
        let mut rows = Vec::new();
        for mut write in written {
            write.rows.retain(|(row, _)| !row.is_member());
            if write.has_long_list() {
                stale.push(write.state_id);
            } else {
                rows.push((write.state_id, Rows::Written(write)));
            }
        }
        Self { rows: States(rows), stale }
    }

    pub(super) fn state_ids(&self) -> impl Iterator<Item = Id> {
        self.rows.0.iter().map(|(id, _)| *id).chain(self.stale.iter().copied())
    }

    /// Moves the stored collections out of a snapshot.
    pub(super) fn take_from(states: &mut States<Value>, program: &Program) -> Self {
        let mut rows = Vec::new();
        for (id, value) in std::mem::take(&mut states.0) {
            let is_stored = program.state(id).is_some_and(|state| state.derivation.is_none());
            match value {
                Value::List(list) if is_stored => rows.push((id, Rows::All(list))),
                value => states.0.push((id, value)),
            }
        }
        Self { rows: States(rows), stale: Vec::new() }
    }
}
