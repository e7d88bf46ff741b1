//! Collections row by row, for a caller whose answers should be as big as the change and not as the
//! state.

use axiom_schema::Id;
use axiom_schema::protocol::{Request, Response, States};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::{Authority, InvokeOptions, public_response};
use crate::rows::Apart;
use crate::{List, Program, RowId, StateWrite, Value};

/// A response without its whole collections, and what stands for them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowResponse {
    #[serde(flatten)]
    pub response: Response<Value>,
    #[serde(flatten)]
    lists: Option<Lists>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Lists {
    /// Of the stored collections.
    rows: States<Rows>,
    /// The states that may have changed, and that only a snapshot tells.
    stale: Vec<Id>,
}

#[derive(Clone, Debug)]
enum Rows {
    /// It stays shared with the engine until it is written out.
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
                // The whole row goes when a state that was null becomes a collection.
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
        let is_huge = |(row, value): &(RowId, Option<Value>)| {
            value.as_ref().is_some_and(|value| !Apart::all_in(*row, value).is_empty())
        };
        let mut rows = Vec::new();
        for mut write in written {
            write.rows.retain(|(row, _)| !row.is_member());
            if write.rows.iter().any(is_huge) {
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
    fn take_from(states: &mut States<Value>, program: &Program) -> Self {
        let mut rows = Vec::new();
        states.0.retain(|(id, value)| {
            let is_stored = program
                .state_position(id.as_str())
                .is_some_and(|at| program.states[at].derivation.is_none());
            let list = value.as_list().filter(|_| is_stored);
            rows.extend(list.map(|list| (*id, Rows::All(list.clone()))));
            list.is_none()
        });
        Self { rows: States(rows), stale: Vec::new() }
    }
}

impl Authority {
    /// As [`request`](Self::request), but a stored collection comes as rows under their ids, and an
    /// invocation works out no derived collection.
    pub fn request_rows(
        &mut self,
        request: Request<Value>,
        reply: impl FnOnce(RowResponse) + Send + 'static,
    ) {
        if let Request::Invoke(request) = request {
            return self.invoke_for(request, InvokeOptions::default(), true, |result, lists| {
                let lists = lists.or_else(|| Some(Lists::new([], Vec::new())));
                reply(RowResponse { response: public_response(Response::Result(result)), lists });
            });
        }
        let program = self.program.clone();
        self.request(request, move |mut response| {
            let lists = match &mut response {
                Response::Snapshot(result) => {
                    Some(Lists::take_from(&mut result.snapshot.states, &program))
                }
                _ => None,
            };
            reply(RowResponse { response, lists });
        });
    }
}
