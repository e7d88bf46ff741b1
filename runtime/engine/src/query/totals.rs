//! The aggregates of a query, for each group of its rows.

use axiom_schema::graph::AggregateFunction;
use indexmap::IndexMap;

use super::AggregateRow;
use super::rows::Share;
use crate::error::{EvaluationError, Outcome};
use crate::program::Select;
use crate::value::Key;
use crate::{List, RowId, Value};

const MAX_GROUPS: usize = 10_000;
/// Whole numbers whose sizes add up to less than this give the same sum in any order.
const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Without `groupBy` there is always one group, whose key is null.
pub(crate) struct Totals {
    groups: IndexMap<Key, Group>,
}

struct Group {
    /// Groups stand in the order of their first rows.
    first: RowId,
    rows: u64,
    totals: Vec<Total>,
}

/// One aggregate over the keys that are not null.
#[derive(Clone, Default)]
struct Total {
    keys: u64,
    sum: f64,
    /// The sum of the sizes of all that was ever added. It is infinite once a fraction has been.
    magnitude: f64,
    extreme: Value,
}

impl Totals {
    pub(super) fn new(select: &Select) -> Self {
        let mut totals = Self { groups: IndexMap::new() };
        if select.group_by.is_empty() {
            totals.groups.insert(Key(Value::Null), Group::new(select, RowId::WHOLE));
        }
        totals
    }

    /// Rows must come in table order, since a sum of fractions depends on that.
    pub(super) fn add(&mut self, select: &Select, row: RowId, share: &Share) -> Outcome<()> {
        let group = self.group_for(select, row, share)?;
        group.rows += 1;
        for ((total, aggregate), key) in
            group.totals.iter_mut().zip(&select.aggregates).zip(&share.keys)
        {
            total.add(aggregate.function, key);
        }
        Ok(())
    }

    /// Takes in a change of one row, from what it gave to what it gives. It says whether the totals
    /// are still exactly those of a fresh run. If not, they are of no more use.
    pub(crate) fn replace(
        &mut self,
        select: &Select,
        row: RowId,
        shares: [Option<Share>; 2],
    ) -> bool {
        let functions = || select.aggregates.iter().map(|aggregate| aggregate.function);
        if let [Some(old), Some(new)] = &shares
            && old.group == new.group
        {
            let Ok(group) = self.group_for(select, row, new) else { return false };
            let keys = old.keys.iter().zip(&new.keys);
            for ((total, function), (old, new)) in
                group.totals.iter_mut().zip(functions()).zip(keys)
            {
                if old != new {
                    // The new key goes in first, so that it can take over as the extreme.
                    total.add(function, new);
                    if !total.withdraw(function, old) {
                        return false;
                    }
                }
            }
            return true;
        }

        let [old, new] = shares;
        if let Some(old) = old {
            let Ok(group) = self.group_for(select, row, &old) else { return false };
            group.rows -= 1;
            if group.rows == 0 && select.group_by.is_empty() {
                *group = Group::new(select, RowId::WHOLE);
            } else if group.rows == 0 {
                self.groups.shift_remove(&key_of(&old));
            } else {
                let mut totals = group.totals.iter_mut().zip(functions()).zip(&old.keys);
                if group.first == row
                    || !totals.all(|((total, function), key)| total.withdraw(function, key))
                {
                    return false;
                }
            }
        }
        let Some(new) = new else { return true };
        self.add(select, row, &new).is_ok()
            && self.groups[&key_of(&new)].totals.iter().all(Total::is_exact)
    }

    pub(crate) fn rows(&mut self, select: &Select) -> Vec<AggregateRow> {
        self.groups.sort_by_key(|_, group| group.first);
        let mut rows = Vec::with_capacity(self.groups.len());
        for (Key(key), group) in &self.groups {
            let values = select.aggregates.iter().zip(&group.totals).map(|(aggregate, total)| {
                (aggregate.name.clone(), total.result(aggregate.function, group.rows))
            });
            rows.push(AggregateRow {
                key: key.as_list().cloned(),
                values: Value::Record(values.collect()),
            });
        }
        rows
    }

    fn group_for(&mut self, select: &Select, row: RowId, share: &Share) -> Outcome<&mut Group> {
        if share.group.is_empty() {
            return Ok(&mut self.groups[0]);
        }
        let entry = self.groups.entry(key_of(share));
        if entry.index() == MAX_GROUPS {
            return Err(EvaluationError::Limit("it has more than 10,000 groups"));
        }
        let group = entry.or_insert_with(|| Group::new(select, row));
        group.first = group.first.min(row);
        Ok(group)
    }
}

fn key_of(share: &Share) -> Key {
    if share.group.is_empty() {
        return Key(Value::Null);
    }
    Key(share.group.iter().cloned().collect::<List>().into())
}

impl Group {
    fn new(select: &Select, first: RowId) -> Self {
        Self { first, rows: 0, totals: vec![Total::default(); select.aggregates.len()] }
    }
}

impl Total {
    fn add(&mut self, function: AggregateFunction, key: &Value) {
        use AggregateFunction::{Average, Max, Min, Sum};
        if key.is_null() {
            return;
        }
        self.keys += 1;
        match function {
            Sum | Average => {
                let number = key.number();
                self.sum += number;
                self.magnitude += if number.fract() == 0.0 { number.abs() } else { f64::INFINITY };
            }
            Min | Max => {
                let order = key.total_order(&self.extreme);
                if self.keys == 1 || (order.is_ne() && order.is_gt() == (function == Max)) {
                    self.extreme = key.clone();
                }
            }
            _ => {}
        }
    }

    /// Takes a key out, and says whether the result is still known.
    fn withdraw(&mut self, function: AggregateFunction, key: &Value) -> bool {
        if !key.is_null() {
            self.keys -= 1;
            match function {
                AggregateFunction::Min | AggregateFunction::Max => {
                    return key.total_order(&self.extreme).is_ne();
                }
                _ => self.sum -= key.number(),
            }
        }
        self.is_exact()
    }

    fn is_exact(&self) -> bool {
        self.magnitude < EXACT_BELOW
    }

    fn result(&self, function: AggregateFunction, rows: u64) -> Value {
        match function {
            AggregateFunction::Count => (rows as f64).into(),
            AggregateFunction::Sum => self.sum.into(),
            AggregateFunction::Average if self.keys > 0 => (self.sum / self.keys as f64).into(),
            _ => self.extreme.clone(),
        }
    }
}
