//! The clauses of a query, evaluated on one row.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::candidates::STEPS_OF_SEEK;
use crate::error::Outcome;
use crate::program::{Join, Select};
use crate::run::Run;
use crate::tables::{Partition, Rank};
use crate::{List, RowId, Tables, Value};

/// Past this many, a live query follows the whole of the tables that it joins.
const MAX_LINKS: usize = 4096;

/// The rows of other tables that a run has looked for, by the position of the join.
#[derive(Default)]
pub(crate) struct Links {
    pub sought: FxHashSet<(usize, Partition)>,
    pub is_incomplete: bool,
}

/// What one row gives to the totals.
pub(crate) struct Share {
    pub group: SmallVec<[Value; 2]>,
    /// One for each aggregate.
    pub keys: SmallVec<[Value; 4]>,
}

pub(crate) struct RowReader<'a, 'r> {
    pub run: &'a mut Run<'r>,
    pub select: &'a Select,
    pub tables: &'a Tables,
    pub links: Option<&'a mut Links>,
}

impl RowReader<'_, '_> {
    pub(crate) fn is_shown(&mut self, row: &Value) -> Outcome<bool> {
        self.run.set_local(0, row.clone());
        self.select.read_policy.as_ref().map_or(Ok(true), |it| self.run.shows_bound(&it.code))
    }

    /// Whether the row is in the result. If so, it is left bound for `rank` and `share`. No clause
    /// ever sees a row that the read policy hides.
    pub(crate) fn keeps(&mut self, row: &Value) -> Outcome<bool> {
        if !self.is_shown(row)? {
            return Ok(false);
        }
        self.bind_joins(row, |join| join.is_searched)?;
        self.select.filter.as_ref().map_or(Ok(true), |filter| self.run.holds(&filter.code))
    }

    pub(crate) fn rank(&mut self, row: RowId) -> Outcome<Rank> {
        let mut values = SmallVec::<[Value; 2]>::new();
        for key in self.select.order.iter() {
            let value = self.run.evaluate(&key.code)?;
            self.run.spend(value.weight())?;
            values.push(value);
        }
        Ok(Rank::new(&self.select.order, values, row))
    }

    pub(crate) fn share(&mut self) -> Outcome<Share> {
        let mut share = Share { group: SmallVec::new(), keys: SmallVec::new() };
        for key in &self.select.group_by {
            share.group.push(self.run.evaluate(key)?);
        }
        for aggregate in &self.select.aggregates {
            let key = aggregate.key.as_ref().map(|key| self.run.evaluate(key));
            share.keys.push(key.transpose()?.unwrap_or_default());
        }
        self.run.spend(share.group.iter().chain(&share.keys).map(Value::weight).sum())?;
        Ok(share)
    }

    /// The row with its rank, for one that has been kept.
    pub(super) fn rank_again(&mut self, row: RowId, value: &Value) -> Outcome<Rank> {
        self.bind(value, |join| join.is_searched)?;
        self.rank(row)
    }

    pub(super) fn item(&mut self, row: Value) -> Outcome {
        let Some(projection) = &self.select.projection else { return Ok(row) };
        self.bind(&row, |join| join.is_projected)?;
        self.run.record(projection).map(Value::Record)
    }

    fn bind(&mut self, row: &Value, is_needed: impl Fn(&Join) -> bool) -> Outcome<()> {
        self.run.set_local(0, row.clone());
        self.bind_joins(row, is_needed)
    }

    fn bind_joins(&mut self, row: &Value, is_needed: impl Fn(&Join) -> bool) -> Outcome<()> {
        for (position, join) in self.select.joins.iter().enumerate() {
            if is_needed(join) {
                let mut matches = self.matches(position, row.field(&join.from))?;
                let joined = match join.limit {
                    Some(_) => matches.into_iter().collect::<List>().into(),
                    None => matches.pop().unwrap_or_default(),
                };
                self.run.set_local(join.slot, joined);
            }
        }
        Ok(())
    }

    /// In table order, the first rows of a join's target that have this value and are not hidden.
    fn matches(&mut self, position: usize, link: &Value) -> Outcome<SmallVec<[Value; 1]>> {
        let (join, mut matches) = (&self.select.joins[position], SmallVec::new());
        if link.is_null() {
            return Ok(matches);
        }
        self.run.spend(STEPS_OF_SEEK + link.weight())?;
        let partition = Partition::of([link]);
        if let Some(links) = &mut self.links {
            if links.sought.len() < MAX_LINKS {
                links.sought.insert((position, partition));
            } else {
                links.is_incomplete = true;
            }
        }
        let to = self.run.program.table_indexes[join.index].keys[0];
        for entry in self.tables.index(join.index).seek(partition, |_| false) {
            if entry.partition != partition || matches.len() == join.limit.unwrap_or(1) {
                break;
            }
            self.run.spend(1)?;
            let target = Value::Record(entry.record);
            let is_shown = match &join.read_policy {
                Some(predicate) => self.run.shows(predicate, &target)?,
                None => true,
            };
            if is_shown && target.field(to.as_str()).equals(link) {
                matches.push(target);
            }
        }
        Ok(matches)
    }
}
