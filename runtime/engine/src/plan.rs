//! Derives the indexes of a query from its read policy, its filter and its order.
//!
//! An index groups the rows of a table by some *keys*, which are fields that the query compares for
//! equality. Within a group the rows stand in the query's order. A page then costs its own rows.

use std::collections::BTreeSet;

use axiom_schema::graph::{Entity, Query, ReadPolicy};
use axiom_schema::{FieldId, Id};

use crate::narrowing::{Narrowing, RowScope};

/// Each index costs memory, and time in every write. An optional term of a filter gets one only
/// while the query has fewer than this.
const INDEXES_WITH_OPTIONAL_KEYS: usize = 8;
/// A run that needs a further one reads more rows instead.
const MAX_INDEXES: usize = 16;
/// How many ways to meet a condition are told apart. Each `or` within an `and` can double them.
const MAX_CASES: usize = 64;

/// How a query finds its rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexPlan {
    /// The keys of each index. An empty list stands for the whole table.
    pub keys: Vec<Vec<FieldId>>,
    /// Whether the indexes hold the rows in the query's order. If not, a run sorts what they give.
    pub is_ordered: bool,
    pub scan: Option<Scan>,
}

/// Why a query may read far more rows than it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// For some callers the read policy compares no field with a claim or a constant, so the rows
    /// that it hides are read too.
    ReadPolicy,
    /// No index narrows the filter, which may pass over the whole table.
    Filter,
    /// A sort key reads more than the row, and nothing narrows the rows that are sorted.
    Sort,
}

/// One way to meet a condition.
#[derive(Clone, Default, PartialEq, Eq)]
struct Case {
    keys: BTreeSet<FieldId>,
    /// Whether rows with those keys can still fail it.
    has_rest: bool,
}

/// The plan that the engine follows for this query.
pub fn plan_indexes(query: &Query, source: &Entity, read_policy: Option<&ReadPolicy>) -> IndexPlan {
    let joined: Vec<Id> = query.relationships.iter().map(|used| used.bind_as).collect();
    let scope = RowScope { entity: source, row: query.row_scope_id, joined: &joined };
    let mut can_order = true;
    for sort in query.sort.iter().filter(|_| !query.is_aggregate()) {
        sort.key.for_each_ref(|id| can_order &= *id == query.row_scope_id);
    }
    let first_sort = query.sort.first().filter(|_| can_order && !query.is_aggregate());
    let ranged = first_sort.and_then(|sort| scope.field(&sort.key));

    let cases_of =
        |scope: &RowScope, condition| cases(&scope.narrowing(condition, &mut |_| ()), ranged);
    let of_filter = query.filter.as_ref().map_or_else(all_rows, |it| cases_of(&scope, it));
    let of_policy = read_policy.map_or_else(all_rows, |policy| {
        let scope = RowScope { entity: source, row: policy.row_scope_id, joined: &[] };
        cases_of(&scope, &policy.predicate)
    });

    let mut scan = None;
    for policy in &of_policy {
        for filter in &of_filter {
            let finds_one_row = filter.keys.iter().any(|key| source.is_identified_by(*key));
            if !policy.keys.is_empty() || finds_one_row {
                continue;
            }
            if policy.has_rest {
                scan = Some(Scan::ReadPolicy);
            } else if filter.keys.is_empty() && filter.has_rest {
                scan = scan.or(Some(Scan::Filter));
            } else if filter.keys.is_empty() && !can_order {
                scan = scan.or(Some(Scan::Sort));
            }
        }
    }

    let keys = keys_of(source, &of_policy, &of_filter);
    let finds_one_row = |keys: &Vec<FieldId>| keys.iter().any(|key| source.is_identified_by(*key));
    let is_ordered = can_order && !query.is_aggregate() && !keys.iter().all(finds_one_row);
    IndexPlan { keys, is_ordered, scan }
}

/// Every case of the policy is paired with each least case of the filter. Then come the cases of
/// the filter that have one key more, as when one optional parameter is supplied.
fn keys_of(source: &Entity, of_policy: &[Case], of_filter: &[Case]) -> Vec<Vec<FieldId>> {
    let extends = |case: &Case, other: &Case| {
        other.keys.len() < case.keys.len() && other.keys.is_subset(&case.keys)
    };
    let (least, others): (Vec<_>, Vec<_>) =
        of_filter.iter().partition(|case| !of_filter.iter().any(|other| extends(case, other)));
    let mut optional = others;
    optional.retain(|case| {
        least.iter().any(|other| extends(case, other) && other.keys.len() + 1 == case.keys.len())
    });

    let mut all = Vec::new();
    for (filters, limit) in [(least, MAX_INDEXES), (optional, INDEXES_WITH_OPTIONAL_KEYS)] {
        for filter in filters {
            for policy in of_policy {
                let mut keys: Vec<FieldId> = policy.keys.union(&filter.keys).copied().collect();
                if let Some(&key) = keys.iter().find(|key| source.is_identified_by(**key)) {
                    keys = vec![key];
                }
                if all.len() < limit && !all.contains(&keys) {
                    all.push(keys);
                }
            }
        }
    }
    all
}

fn all_rows() -> Vec<Case> {
    vec![Case::default()]
}

/// Those with the fewest keys come first. An index can seek a range of the field `ranged`.
fn cases(narrowing: &Narrowing<()>, ranged: Option<FieldId>) -> Vec<Case> {
    let mut found = match narrowing {
        Narrowing::Never => Vec::new(),
        Narrowing::Fixed(()) => all_rows(),
        Narrowing::Compared(field, ..) if Some(*field) == ranged => all_rows(),
        Narrowing::Opaque | Narrowing::Compared(..) => {
            vec![Case { keys: BTreeSet::new(), has_rest: true }]
        }
        Narrowing::Equal(field, ()) | Narrowing::Among(field, ()) => {
            vec![Case { keys: [*field].into(), has_rest: false }]
        }
        Narrowing::Either(parts) | Narrowing::Choice((), parts) => {
            parts.iter().flat_map(|part| cases(part, ranged)).collect()
        }
        Narrowing::Both(parts) => {
            let (mut pairs, seconds) = (Vec::new(), cases(&parts[1], ranged));
            for first in cases(&parts[0], ranged) {
                for second in &seconds {
                    let keys = &first.keys | &second.keys;
                    pairs.push(Case { keys, has_rest: first.has_rest || second.has_rest });
                }
            }
            pairs
        }
    };
    found.sort_by(|one, other| {
        (one.keys.len(), &one.keys, one.has_rest).cmp(&(
            other.keys.len(),
            &other.keys,
            other.has_rest,
        ))
    });
    found.dedup();
    found.truncate(MAX_CASES);
    found
}
