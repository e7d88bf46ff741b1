//! One run of a query, which can stop after any row and go on later.

use std::collections::VecDeque;

use axiom_schema::Diagnostic;
use axiom_schema::graph::PaginationStrategy;

use super::branches::branches_of;
use super::candidates::Candidates;
use super::page::Picker;
use super::rows::{Links, RowReader};
use super::totals::Totals;
use super::{BoundQuery, Page, Position, QueryAnswer};
use crate::error::{EvaluationError, Outcome};
use crate::tables::Rank;
use crate::{RowId, Tables, Value};

/// The steps of one run. They are enough to add up a few million rows.
const MAX_STEPS: u64 = if cfg!(test) { 200_000 } else { 50_000_000 };
/// About 0.2 ms. Unit tests use few, so that every run is resumed many times.
pub(crate) const SLICE_STEPS: u64 = if cfg!(test) { 40 } else { 12_000 };
/// The weight of one answer, which is at most 32 MB of text.
const MAX_ANSWER_WEIGHT: u64 = 4_000_000;

/// It holds its own snapshot, so the state may change between its slices.
pub struct Reading {
    query: BoundQuery,
    tables: Tables,
    size: usize,
    stage: Stage,
    steps_left: u64,
    findings: Findings,
}

/// What a live query needs to know of a run, besides its answer.
#[derive(Default)]
pub(crate) struct Findings {
    /// Collected only if it is `Some` at the start.
    pub links: Option<Links>,
    /// The first row after the page. No row after that one can change the answer.
    pub horizon: Option<Rank>,
    pub totals: Option<Totals>,
}

enum Stage {
    Starting(Page),
    Picking(Candidates, Picker),
    Adding(Candidates, Totals),
    Projecting {
        rows: VecDeque<(RowId, Value)>,
        items: Vec<Value>,
        weight: u64,
        next: Option<Position>,
    },
}

impl Reading {
    pub(super) fn new(query: BoundQuery, tables: Tables, page: Page) -> Self {
        let (size, stage) = (page.size, Stage::Starting(page));
        Self { query, tables, size, stage, steps_left: MAX_STEPS, findings: Findings::default() }
    }

    /// Does one slice of the work, and gives the answer if that was the last. An ordinary page
    /// takes one.
    pub fn advance(&mut self) -> Option<Result<QueryAnswer, Diagnostic>> {
        let Self { query, tables, size, stage, steps_left, findings } = self;
        let select = query.select().expect("only a query that can run is read");
        let outcome = query.with_run(|run| {
            *run.steps_left() = *steps_left;
            let pause_at = steps_left.saturating_sub(SLICE_STEPS);
            let Findings { links, horizon, totals } = findings;
            let mut slice = Slice {
                reader: RowReader { run, select, tables, links: links.as_mut() },
                size: *size,
                gives_cursor: query.node().strategy() == PaginationStrategy::Cursor,
                horizon,
                totals,
            };
            let mut outcome = Ok(None);
            while matches!(outcome, Ok(None)) && *slice.reader.run.steps_left() >= pause_at {
                outcome = slice.step(stage);
            }
            *steps_left = *run.steps_left();
            outcome
        });
        outcome.map_err(|error| self.explain(error)).transpose()
    }

    pub fn finish(mut self) -> Result<QueryAnswer, Diagnostic> {
        loop {
            if let Some(answer) = self.advance() {
                return answer;
            }
        }
    }

    pub(crate) fn findings(&mut self) -> &mut Findings {
        &mut self.findings
    }

    pub(crate) fn steps_spent(&self) -> u64 {
        MAX_STEPS - self.steps_left
    }

    fn explain(&self, error: EvaluationError) -> Diagnostic {
        let why = if self.steps_left == 0 {
            "would have to read too many rows. Narrow it by a field that it compares with `==`"
                .into()
        } else {
            format!("has no answer, because {}", error.into_diagnostic().message)
        };
        self.query.error("LIMIT_EXCEEDED", &why)
    }
}

struct Slice<'a, 'r> {
    reader: RowReader<'a, 'r>,
    size: usize,
    gives_cursor: bool,
    horizon: &'a mut Option<Rank>,
    totals: &'a mut Option<Totals>,
}

impl Slice<'_, '_> {
    /// Deals with one row, or moves to the next stage.
    fn step(&mut self, stage: &mut Stage) -> Outcome<Option<QueryAnswer>> {
        let (select, reader) = (self.reader.select, &mut self.reader);
        match stage {
            Stage::Starting(page) => *stage = self.start(std::mem::take(page))?,
            Stage::Picking(candidates, picker) => {
                if let Some(entry) = candidates.next(reader.run)? {
                    let row = Value::Record(entry.record);
                    if !reader.keeps(&row)? || !picker.offer(reader, entry.row, row)? {
                        return Ok(None);
                    }
                }
                *stage = self.end_page(picker.take())?;
            }
            Stage::Adding(candidates, totals) => {
                let Some(entry) = candidates.next(reader.run)? else {
                    let rows = totals.rows(select);
                    let keys = rows.iter().filter_map(|row| row.key.clone().map(Value::List));
                    let values = rows.iter().map(|row| row.values.weight());
                    check_weight(keys.map(|key| key.weight()).chain(values).sum())?;
                    *self.totals = Some(std::mem::replace(totals, Totals::new(select)));
                    return Ok(Some(QueryAnswer::Groups(rows)));
                };
                if reader.keeps(&Value::Record(entry.record))? {
                    totals.add(select, entry.row, &reader.share()?)?;
                }
            }
            Stage::Projecting { rows, items, weight, next } => {
                let Some((_, row)) = rows.pop_front() else {
                    let (items, has_more) = (std::mem::take(items), self.horizon.is_some());
                    return Ok(Some(QueryAnswer::Rows { items, has_more, next: next.take() }));
                };
                let item = reader.item(row)?;
                *weight += item.weight();
                check_weight(*weight)?;
                items.push(item);
            }
        }
        Ok(None)
    }

    fn start(&mut self, page: Page) -> Outcome<Stage> {
        let RowReader { run, select, tables, .. } = &mut self.reader;
        let after = page.after.filter(|_| !select.is_aggregate());
        let after = after.map(|position| position.into_rank(&select.order));
        let branches = branches_of(run, select)?;
        let candidates = Candidates::open(run, select, tables, &branches, after.as_ref())?;
        if select.is_aggregate() {
            return Ok(Stage::Adding(candidates, Totals::new(select)));
        }
        let picker = Picker::new(page.size, page.offset, after, candidates.is_in_order(select));
        Ok(Stage::Picking(candidates, picker))
    }

    fn end_page(&mut self, mut rows: VecDeque<(RowId, Value)>) -> Outcome<Stage> {
        let mut next = None;
        if rows.len() > self.size
            && let Some((row, value)) = rows.pop_back()
        {
            let horizon = self.reader.rank_again(row, &value)?;
            if let Some((row, value)) = rows.back().filter(|_| self.gives_cursor) {
                next = Some(Position::between(&self.reader.rank_again(*row, value)?, &horizon));
            }
            *self.horizon = Some(horizon);
        }
        Ok(Stage::Projecting { items: Vec::with_capacity(rows.len()), rows, weight: 0, next })
    }
}

fn check_weight(weight: u64) -> Outcome<()> {
    if weight > MAX_ANSWER_WEIGHT {
        return Err(EvaluationError::Limit("its answer is bigger than 32 MB"));
    }
    Ok(())
}
