//! One query whose result is kept up to date.

use std::sync::Arc;

use axiom_schema::Diagnostic;

use super::LiveResult;
use super::routes::{Role, Route, Routes};
use crate::error::Outcome;
use crate::program::Select;
use crate::query::{Findings, Links, RowReader, Totals, branches_of};
use crate::tables::{Partition, Rank};
use crate::{BoundQuery, QueryAnswer, Reading, RowId, Tables, Value};

/// What it takes to bring a result up to the newest tables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Nothing,
    /// Its totals have taken in the changes, and only need to be spelled out.
    Answer,
    Reading,
}

pub(super) struct Watch {
    pub query: BoundQuery,
    pub key: Arc<str>,
    pub users: usize,
    pub need: Need,
    pub result: Option<LiveResult>,
    /// A run that is under way, and the revision of its tables.
    pub reading: Option<(Box<Reading>, u64)>,
    /// The routes to its source never change. Those to the rows that it joins follow each run.
    pub source_routes: Vec<(Route, Role)>,
    pub joined_routes: Vec<(Route, Role)>,
    horizon: Option<Rank>,
    totals: Option<Totals>,
}

pub(super) fn select_of(query: &BoundQuery) -> &Select {
    query.select().expect("a live query is one that can run")
}

impl Watch {
    pub(super) fn new(query: BoundQuery, key: Arc<str>, routes: &mut Routes) -> Self {
        let select = select_of(&query);
        // If that passes a limit, so does every run, and no row can change the result.
        let branches = query.with_run(|run| branches_of(run, select)).unwrap_or_default();
        let mut source_routes = Vec::new();
        for mut branch in branches {
            branch.pinned.sort_by_key(|(field, _)| *field);
            let partition = Partition::of(branch.pinned.iter().map(|(_, value)| value));
            let fields = branch.pinned.iter().map(|(field, _)| *field).collect();
            source_routes.push((routes.route(select.table, fields, partition), Role::Source));
        }
        Self {
            query,
            key,
            users: 0,
            need: Need::Reading,
            result: None,
            reading: None,
            source_routes,
            joined_routes: Vec::new(),
            horizon: None,
            totals: None,
        }
    }

    /// Takes note that a row which it follows went from one value to another.
    pub(super) fn note_change(
        &mut self,
        tables: &Tables,
        role: Role,
        (row, values): (RowId, [Option<&Value>; 2]),
        steps_left: &mut u64,
    ) {
        let Self { query, horizon, totals, .. } = self;
        let select = select_of(query);
        let need = query.with_run(|run| {
            *run.steps_left() = *steps_left;
            let mut reader = RowReader { run, select, tables, links: None };
            let need = match (role, totals) {
                (Role::Source, Some(totals)) => change_totals(&mut reader, totals, row, values),
                _ => need_after(&mut reader, role, horizon.as_ref(), row, values),
            };
            *steps_left = *run.steps_left();
            need
        });
        self.need = self.need.max(need.unwrap_or(Need::Reading));
    }

    /// What earlier runs found says nothing about the result of this one.
    pub(super) fn start_reading(&mut self, tables: &Tables, revision: u64) {
        let reading = self.query.clone().read(tables.clone(), self.query.first_page());
        let mut reading = Box::new(reading.expect("a live query is one that can run"));
        reading.findings().links = Some(Links::default());
        (self.reading, self.horizon, self.totals) = (Some((reading, revision)), None, None);
    }

    /// Keeps what a run has found, and returns the links that it followed, if it knows them all.
    pub(super) fn end_reading(&mut self, findings: Findings, is_ok: bool) -> Option<Links> {
        let Findings { links, horizon, totals } = findings;
        if is_ok && !select_of(&self.query).searches_joins() {
            (self.horizon, self.totals) = (horizon, totals);
        }
        links.filter(|links| is_ok && !links.is_incomplete)
    }

    pub(super) fn answer_of_totals(&mut self) -> Option<QueryAnswer> {
        Some(QueryAnswer::Groups(self.totals.as_mut()?.rows(select_of(&self.query))))
    }

    /// Says whether the result is another one.
    pub(super) fn set_result(
        &mut self,
        mut answer: Result<QueryAnswer, Diagnostic>,
        revision: u64,
    ) -> bool {
        // A position has sort values that the items may lack, and a change of those must not show.
        if let Ok(QueryAnswer::Rows { next, .. }) = &mut answer {
            *next = None;
        }
        let answer = answer.map(Arc::new);
        let is_new = self.result.as_ref().is_none_or(|result| result.answer != answer);
        if is_new {
            self.result = Some(LiveResult { revision, answer });
        }
        is_new
    }

    /// The routes to the rows with these links, or without them to all rows of the joined tables.
    pub(super) fn routes_to_joined(
        &self,
        links: Option<Links>,
        routes: &mut Routes,
    ) -> Vec<(Route, Role)> {
        let (joins, indexes) = (&select_of(&self.query).joins, &self.query.program().table_indexes);
        let mut found = Vec::new();
        if let Some(links) = links {
            for (position, partition) in links.sought {
                let index = &indexes[joins[position].index];
                let route = routes.route(index.table, index.keys.clone(), partition);
                found.push((route, Role::Joined(position)));
            }
        } else {
            for (position, join) in joins.iter().enumerate() {
                let route = routes.route(indexes[join.index].table, Vec::new(), Partition::of([]));
                found.push((route, Role::Joined(position)));
            }
        }
        found
    }
}

fn need_after(
    reader: &mut RowReader,
    role: Role,
    horizon: Option<&Rank>,
    row: RowId,
    values: [Option<&Value>; 2],
) -> Outcome<Need> {
    for value in values.into_iter().flatten() {
        if concerns(reader, role, horizon, row, value)? {
            return Ok(Need::Reading);
        }
    }
    Ok(Need::Nothing)
}

/// Whether a row with this value can have a part in the result.
fn concerns(
    reader: &mut RowReader,
    role: Role,
    horizon: Option<&Rank>,
    row: RowId,
    value: &Value,
) -> Outcome<bool> {
    match role {
        Role::Joined(position) => match &reader.select.joins[position].read_policy {
            Some(predicate) => reader.run.shows(predicate, value),
            None => Ok(true),
        },
        // The rows that the old value was joined with may have changed too.
        Role::Source if reader.select.searches_joins() => reader.is_shown(value),
        Role::Source if !reader.keeps(value)? => Ok(false),
        Role::Source => horizon.map_or(Ok(true), |horizon| Ok(reader.rank(row)? <= *horizon)),
    }
}

fn change_totals(
    reader: &mut RowReader,
    totals: &mut Totals,
    row: RowId,
    values: [Option<&Value>; 2],
) -> Outcome<Need> {
    let mut shares = [None, None];
    for (share, value) in shares.iter_mut().zip(values) {
        if let Some(value) = value
            && reader.keeps(value)?
        {
            *share = Some(reader.share()?);
        }
    }
    Ok(match shares {
        [None, None] => Need::Nothing,
        shares => {
            if totals.replace(reader.select, row, shares) {
                Need::Answer
            } else {
                Need::Reading
            }
        }
    })
}
