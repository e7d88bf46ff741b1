//! A query as the language defines it: every row of every table is looked at, each time.

use std::cmp::Ordering;

use axiom_schema::graph::AggregateFunction;

use super::*;
use crate::program::OrderKey;
use crate::run::Run;
use crate::{AggregateRow, List, Record};

/// All the items, or all the groups.
pub(super) fn scan(app: &mut App, query: &BoundQuery) -> QueryAnswer {
    let (program, select) = (app.state.program().clone(), query.select().unwrap());
    let rows_of = |table: usize| -> Vec<Value> {
        let rows = &app.state.store.states[program.queried_states[table]].rows;
        rows.iter().map(|(_, row)| row.clone()).collect()
    };
    let bind = |run: &mut Run, row: &Value| {
        run.set_local(0, row.clone());
        for join in &select.joins {
            let index = &program.table_indexes[join.index];
            let (link, mut matches) = (row.field(&join.from), rows_of(index.table));
            matches.retain(|target| {
                !link.is_null()
                    && target.field(index.keys[0].as_str()) == link
                    && join
                        .read_policy
                        .as_ref()
                        .is_none_or(|it| run.shows(it, target).ok().unwrap())
            });
            matches.truncate(join.limit.unwrap_or(1));
            let joined = if join.limit.is_some() {
                matches.into()
            } else {
                matches.pop().unwrap_or_default()
            };
            run.set_local(join.slot, joined);
        }
    };
    let evaluate = |row: &Value, code| {
        query.with_run(|run| {
            bind(run, row);
            run.evaluate(code).ok().unwrap()
        })
    };

    let mut rows = rows_of(select.table);
    rows.retain(|row| {
        let policy = select.read_policy.as_ref();
        let is_true = |value| !matches!(value, Value::Null | Value::Bool(false));
        policy.is_none_or(|it| query.with_run(|run| run.shows(&it.code, row).ok().unwrap()))
            && select.filter.as_ref().is_none_or(|it| is_true(evaluate(row, &it.code)))
    });
    if !select.is_aggregate() {
        let keys = |row: &Value| select.order.iter().map(|key| evaluate(row, &key.code)).collect();
        let mut keyed: Vec<(Vec<Value>, Value)> =
            rows.into_iter().map(|it| (keys(&it), it)).collect();
        keyed.sort_by(|(one, _), (other, _)| {
            let keys = select.order.iter().zip(one.iter().zip(other));
            keys.fold(Ordering::Equal, |order, (key, (a, b))| order.then(compare(key, a, b)))
        });
        let item = |(_, row): (_, Value)| match &select.projection {
            Some(fields) => {
                let fields = fields.iter().map(|(id, code)| (id.clone(), evaluate(&row, code)));
                fields.collect::<Record>().into()
            }
            None => row,
        };
        let items = keyed.into_iter().map(item).collect();
        return QueryAnswer::Rows { items, has_more: false, next: None };
    }

    let mut groups: Vec<(Option<List>, Vec<Value>)> = Vec::new();
    if select.group_by.is_empty() {
        groups.push((None, std::mem::take(&mut rows)));
    }
    for row in rows {
        let key = Some(select.group_by.iter().map(|key| evaluate(&row, key)).collect());
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, members)) => members.push(row),
            None => groups.push((key, vec![row])),
        }
    }
    let totals = |(key, rows): (_, Vec<Value>)| {
        let values = select.aggregates.iter().map(|aggregate| {
            let keys =
                aggregate.key.iter().flat_map(|key| rows.iter().map(|row| evaluate(row, key)));
            let keys: Vec<_> = keys.filter(|key| !key.is_null()).collect();
            let sum = keys.iter().fold(0.0, |sum, key| sum + key.number());
            let value = match aggregate.function {
                AggregateFunction::Count => Some((rows.len() as f64).into()),
                AggregateFunction::Sum => Some(sum.into()),
                AggregateFunction::Min => keys.into_iter().min_by(Value::total_order),
                AggregateFunction::Max => keys.into_iter().max_by(Value::total_order),
                _ => (!keys.is_empty()).then(|| (sum / keys.len() as f64).into()),
            };
            (aggregate.name.clone(), value.unwrap_or_default())
        });
        AggregateRow { key, values: values.collect::<Record>().into() }
    };
    QueryAnswer::Groups(groups.into_iter().map(totals).collect())
}

fn compare(key: &OrderKey, one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Value::Null, Value::Null) => Ordering::Equal,
        (Value::Null, _) if key.has_nulls_first => Ordering::Less,
        (Value::Null, _) => Ordering::Greater,
        (_, Value::Null) => compare(key, other, one).reverse(),
        _ if key.is_descending => other.total_order(one),
        _ => one.total_order(other),
    }
}
