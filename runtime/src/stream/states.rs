//! How a state differs from what a listener has.

use std::collections::BTreeSet;
use std::sync::Arc;

use axiom_schema::Id;
use either::Either;
use imbl::ordmap::DiffItem;
use rustc_hash::FxHashMap;

use super::ShownState;
use crate::adapter::Commit;
use crate::{List, RowId, Value};

/// The smallest thing that a frame can tell of a state.
pub(super) enum Item<'a> {
    Value(&'a Value),
    /// Its derivation fails, so it has no value.
    Failed,
    Clear,
    Put(RowId, &'a Value),
    Delete(RowId),
}

/// A clone is cheap, and goes on from the same place.
#[derive(Clone)]
pub(crate) struct Change {
    pub state_id: Id,
    kind: Kind,
    /// Where the items that are not told yet begin: a row id for all the members of a stored
    /// collection, and otherwise a position. `i64::MIN` comes before all of them.
    pub next: i64,
}

#[derive(Clone)]
enum Kind {
    Value(Value),
    Failed,
    /// Every member. One that is not a stored row has its position for an id.
    Members(List),
    Rows(Arc<[(RowId, Option<Value>)]>),
}

impl Change {
    fn whole(state_id: Id, value: Option<&Value>) -> Self {
        let kind = match value {
            Some(Value::List(list)) => Kind::Members(list.clone()),
            Some(value) => Kind::Value(value.clone()),
            None => Kind::Failed,
        };
        Self { state_id, kind, next: i64::MIN }
    }

    fn rows(state_id: Id, rows: Arc<[(RowId, Option<Value>)]>) -> Self {
        Self { state_id, kind: Kind::Rows(rows), next: 0 }
    }

    /// For a stored collection this costs what was written, since the parts that both share are
    /// skipped.
    pub(super) fn between(state_id: Id, old: Option<&Value>, new: Option<&Value>) -> Option<Self> {
        let (Some(old_list), Some(new_list)) =
            (old.and_then(Value::as_list), new.and_then(Value::as_list))
        else {
            return (old != new).then(|| Self::whole(state_id, new));
        };
        let rows: Arc<[_]> = match (old_list.stored_rows(), new_list.stored_rows()) {
            _ if old_list.shares(new_list) => return None,
            (Some(old), Some(new)) => (old.diff(new))
                .map(|difference| match difference {
                    DiffItem::Add(id, row) | DiffItem::Update { new: (id, row), .. } => {
                        (*id, Some(row.clone()))
                    }
                    DiffItem::Remove(id, _) => (*id, None),
                })
                .collect(),
            (None, None) => {
                let (mut old, mut new) = (old_list.iter(), new_list.iter());
                let pairs =
                    (0..old_list.len().max(new_list.len())).map(|at| (at, old.next(), new.next()));
                pairs
                    .filter(|(_, old, new)| old != new)
                    .map(|(at, _, new)| (RowId(at as i64), new.cloned()))
                    .collect()
            }
            _ => return Some(Self::whole(state_id, new)),
        };
        (!rows.is_empty()).then(|| Self::rows(state_id, rows))
    }

    /// What is not told yet. Each item has the value of `next` that would begin with it.
    pub(super) fn items(&self) -> Box<dyn Iterator<Item = (i64, Item<'_>)> + '_> {
        let skipped = self.next.max(0);
        match &self.kind {
            Kind::Value(value) => Box::new([(self.next, Item::Value(value))].into_iter()),
            Kind::Failed => Box::new([(self.next, Item::Failed)].into_iter()),
            Kind::Members(list) => {
                let members = match list.stored_rows() {
                    Some(rows) => {
                        Either::Left(rows.range(RowId(self.next)..).map(|(id, row)| (id.0, row)))
                    }
                    None => Either::Right((skipped..).zip(list.iter().skip(skipped as usize))),
                };
                let clear = (self.next == i64::MIN).then_some((i64::MIN, Item::Clear));
                Box::new(
                    clear
                        .into_iter()
                        .chain(members.map(|(id, row)| (id, Item::Put(RowId(id), row)))),
                )
            }
            Kind::Rows(rows) => {
                Box::new((skipped..).zip(rows[skipped as usize..].iter().map(|(id, row)| {
                    row.as_ref().map_or(Item::Delete(*id), |it| Item::Put(*id, it))
                })))
            }
        }
    }
}

/// The rows that the store's log names after some revision. A state that is absent must be told
/// whole.
#[derive(Default)]
pub(crate) struct Touched(FxHashMap<Id, BTreeSet<RowId>>);

impl Touched {
    pub(crate) fn after(revision: u64, commits: &[Commit]) -> Self {
        let mut touched = FxHashMap::<_, BTreeSet<_>>::default();
        for state in commits
            .iter()
            .flat_map(|commit| &commit.states)
            .filter(|state| state.revision > revision)
        {
            let rows = state.write.rows.iter().map(|(id, _)| *id).filter(|id| !id.is_member());
            let rows = rows.chain(state.write.replace.then_some(RowId::WHOLE));
            touched.entry(state.write.state_id).or_default().extend(rows);
        }
        touched.retain(|_, rows| !rows.contains(&RowId::WHOLE));
        Self(touched)
    }

    /// The values are the view's, so it does no harm if the log has gone further.
    pub(super) fn change(&self, ShownState { id, value, written_in }: &ShownState) -> Change {
        let value = value.as_ref();
        match (
            value.and_then(Value::as_list).and_then(List::stored_rows),
            written_in.and(self.0.get(id)),
        ) {
            (Some(rows), Some(ids)) => {
                Change::rows(*id, ids.iter().map(|id| (*id, rows.get(id).cloned())).collect())
            }
            _ => Change::whole(*id, value),
        }
    }
}
