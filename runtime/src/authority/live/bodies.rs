//! The bulk of a message, which is worked out and serialized once for all the streams that get it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use axiom_engine::{BoundQuery, QueryAnswer};
use axiom_schema::protocol::LiveChange;
use axiom_schema::{FieldId, Id};

use super::delta::changes_between;
use crate::Value;
use crate::authority::core::BYTES_PER_WEIGHT;

/// The streams of one result are served one after another, so few bodies are in use at a time.
const REMEMBERED: usize = 64;

/// What the messages of a stream depend on, apart from its results.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub query_id: Id,
    identity_field_id: Option<FieldId>,
    is_ordered: bool,
    is_projected: bool,
    is_grouped: bool,
}

impl Shape {
    pub(super) fn of(query: &BoundQuery) -> Self {
        let node = query.node();
        Self {
            query_id: node.id,
            identity_field_id: query.identity_field_id().filter(|_| node.group_by.is_empty()),
            is_ordered: !node.sort.is_empty(),
            is_projected: node.projection.is_some(),
            is_grouped: !node.group_by.is_empty(),
        }
    }

    /// About what it takes to keep a result. Whole rows are shared with their table.
    pub(super) fn bytes_to_keep(&self, answer: &QueryAnswer) -> usize {
        match answer {
            QueryAnswer::Rows { items, .. } if !self.is_projected => size_of_val(&items[..]),
            QueryAnswer::Rows { items, .. } => bytes_of(items),
            QueryAnswer::Groups(groups) => {
                let keys = groups.iter().filter_map(|group| group.key.as_ref());
                bytes_of(groups.iter().map(|group| &group.values))
                    + keys.map(|key| bytes_of(key.iter())).sum::<usize>()
            }
        }
    }
}

pub(super) fn bytes_of<'a>(values: impl IntoIterator<Item = &'a Value>) -> usize {
    values.into_iter().map(|value| (value.weight() * BYTES_PER_WEIGHT) as usize).sum()
}

/// A whole result.
pub(super) struct Whole {
    pub rows: Vec<Value>,
    pub keys: Option<Vec<Value>>,
    pub bytes: usize,
    json: OnceLock<Vec<u8>>,
}

impl Whole {
    fn new(answer: &QueryAnswer, shape: &Shape) -> Self {
        let (rows, keys): (Vec<_>, Option<Vec<_>>) = match answer {
            QueryAnswer::Rows { items, .. } => (items.clone(), None),
            QueryAnswer::Groups(groups) => {
                let keys = groups.iter().filter_map(|group| group.key.clone()).map(Value::List);
                let rows = groups.iter().map(|group| group.values.clone());
                (rows.collect(), shape.is_grouped.then(|| keys.collect()))
            }
        };
        let bytes = bytes_of(rows.iter().chain(keys.iter().flatten()));
        Self { rows, keys, bytes, json: OnceLock::new() }
    }

    /// The members `rows` and `keys` of a message.
    pub(super) fn json(&self) -> &[u8] {
        self.json.get_or_init(|| {
            let mut json = br#""rows":"#.to_vec();
            append_json(&mut json, &self.rows);
            if let Some(keys) = &self.keys {
                json.extend(br#","keys":"#);
                append_json(&mut json, keys);
            }
            json
        })
    }
}

/// The changes of an update.
pub(super) struct Changes {
    pub list: Vec<LiveChange<Value>>,
    pub bytes: usize,
    json: OnceLock<Vec<u8>>,
}

impl Changes {
    fn new(list: Vec<LiveChange<Value>>) -> Self {
        let bytes_of_change = |change: &LiveChange<Value>| match change {
            LiveChange::Remove { key } | LiveChange::Move { key, .. } => key.len(),
            LiveChange::Update { key, value } | LiveChange::Insert { key, value, .. } => {
                key.len() + bytes_of([value])
            }
        };
        let bytes = size_of_val(&list[..]) + list.iter().map(bytes_of_change).sum::<usize>();
        Self { list, bytes, json: OnceLock::new() }
    }

    pub(super) fn json(&self) -> &[u8] {
        self.json.get_or_init(|| {
            let mut json = Vec::new();
            append_json(&mut json, &self.list);
            json
        })
    }
}

pub(super) fn append_json(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("a message has only text keys");
}

/// How a listener gets from one result to another.
#[derive(Clone)]
pub(super) enum Difference {
    None,
    Changes(Arc<Changes>),
    /// Only a reset can tell it.
    Whole,
}

/// The bodies that were last worked out. Results are told apart by their address, which no other
/// can take while they are kept here.
#[derive(Default)]
pub(super) struct Bodies {
    wholes: VecDeque<([Arc<QueryAnswer>; 1], Arc<Whole>)>,
    differences: VecDeque<([Arc<QueryAnswer>; 2], Difference)>,
    /// How many bodies have been worked out.
    pub count: u64,
}

impl Bodies {
    pub(super) fn whole(&mut self, answer: &Arc<QueryAnswer>, shape: &Shape) -> Arc<Whole> {
        recall(&mut self.wholes, [answer], || {
            self.count += 1;
            Arc::new(Whole::new(answer, shape))
        })
    }

    pub(super) fn difference(
        &mut self,
        old: &Arc<QueryAnswer>,
        new: &Arc<QueryAnswer>,
        shape: &Shape,
    ) -> Difference {
        recall(&mut self.differences, [old, new], || {
            self.count += 1;
            difference(old, new, shape)
        })
    }

    pub(super) fn forget(&mut self) {
        self.wholes.clear();
        self.differences.clear();
    }
}

fn recall<T: Clone, const N: usize>(
    known: &mut VecDeque<([Arc<QueryAnswer>; N], T)>,
    results: [&Arc<QueryAnswer>; N],
    work_out: impl FnOnce() -> T,
) -> T {
    for (others, body) in known.iter().rev() {
        if others.iter().zip(results).all(|(other, result)| Arc::ptr_eq(other, result)) {
            return body.clone();
        }
    }
    if known.len() == REMEMBERED {
        known.pop_front();
    }
    let body = work_out();
    known.push_back((results.map(Arc::clone), body.clone()));
    body
}

fn difference(old: &QueryAnswer, new: &QueryAnswer, shape: &Shape) -> Difference {
    let (QueryAnswer::Rows { items: old, .. }, QueryAnswer::Rows { items: new, .. }) = (old, new)
    else {
        return if old == new { Difference::None } else { Difference::Whole };
    };
    if old == new {
        return Difference::None;
    }
    let by_identity = |id: FieldId| changes_between(old, new, id.as_str(), shape.is_ordered);
    match shape.identity_field_id.and_then(by_identity) {
        Some(changes) if changes.is_empty() => Difference::None,
        Some(changes) => Difference::Changes(Arc::new(Changes::new(changes))),
        None => Difference::Whole,
    }
}
