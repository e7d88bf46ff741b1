//! Runs queries on a snapshot of the [`Tables`].
//!
//! A run goes from the query's conditions to `branches`, which say what the rows must look like; to
//! `candidates`, which indexes give for those; to `rows`, which evaluates the clauses on each; and
//! to a `page` or to `totals`. A `reading` takes it through these in slices.

mod branches;
mod candidates;
mod page;
mod position;
mod reading;
mod rows;
mod totals;

use std::sync::Arc;

use axiom_schema::graph::{LiveCapability, PaginationStrategy};
use axiom_schema::ir::QueryNode;
use axiom_schema::{Diagnostic, FieldId, with_stack};
use serde::Serialize;

pub(crate) use branches::branches_of;
pub use position::Position;
pub use reading::Reading;
pub(crate) use reading::{Findings, SLICE_STEPS};
pub(crate) use rows::{Links, RowReader};
pub(crate) use totals::Totals;

use crate::caller::Access;
use crate::error::EvaluationError;
use crate::program::{QueryCode, Select};
use crate::run::Run;
use crate::{Caller, List, Program, Tables, Value};

/// A query with its arguments, for a caller who may run it. It depends on no state.
#[derive(Clone)]
pub struct BoundQuery {
    program: Arc<Program>,
    position: usize,
    /// The locals of its clauses. Those of the row and of the joins are null.
    locals: Vec<Value>,
    principal: Value,
    /// The most items that it gives at once.
    cap: usize,
}

/// Which items of a row query are wanted. The query's strategy picks one of `after` and `offset`.
#[derive(Clone, Default)]
pub struct Page {
    pub size: usize,
    pub after: Option<Position>,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryAnswer {
    Rows {
        items: Vec<Value>,
        has_more: bool,
        /// Where the next page starts, if there is one and the strategy is `cursor`.
        next: Option<Position>,
    },
    Groups(Vec<AggregateRow>),
}

/// The totals of one group, or of all rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AggregateRow {
    /// The values of `groupBy`, if the query has that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<List>,
    /// A record with each aggregate's result under its `as`.
    pub values: Value,
}

impl BoundQuery {
    /// Neither `query_id` nor `arguments` needs to have been checked. The caller is judged before
    /// the arguments, so one who is denied learns nothing about the parameters.
    pub fn new(
        program: &Arc<Program>,
        query_id: &str,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<Self, Vec<Diagnostic>> {
        let query = Self::admit(program, query_id, caller, caller.needs_rule(program));
        query.map_err(|why| vec![why])?.with_checked(arguments)
    }

    /// As [`new`](Self::new), for a query that is to be kept up to date.
    pub fn live(
        program: &Arc<Program>,
        query_id: &str,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<Self, Vec<Diagnostic>> {
        let query = Self::admit(program, query_id, caller, caller.needs_rule(program));
        let query = query.map_err(|why| vec![why])?;
        if query.live_capability() == LiveCapability::NotLiveCapable {
            let why = "calls `now` or `uuid`, so its result can change while no row does";
            return Err(vec![query.error("LIVE_QUERY_NOT_CAPABLE", why)]);
        }
        let query = query.with_checked(arguments)?;
        query.code().select.as_ref().map_err(|why| vec![why.clone()])?;
        Ok(query)
    }

    /// What a `query` operation binds. The action's own rule has admitted the caller, and its
    /// author wrote the arguments.
    pub(crate) fn run_for_action(
        program: &Arc<Program>,
        query_id: &str,
        arguments: &Value,
        caller: &Caller,
        tables: Tables,
    ) -> Result<Value, Diagnostic> {
        let mut query = Self::admit(program, query_id, caller, false)?;
        let parameters = query.node().parameters.clone();
        query.set_arguments(parameters.iter().map(|it| arguments.field(it.id.as_str()).clone()));
        let page = query.first_page();
        Ok(match query.read(tables, page)?.finish()? {
            QueryAnswer::Rows { items, .. } => items.into(),
            QueryAnswer::Groups(groups) => {
                let record = |AggregateRow { key, values }| {
                    let key = key.map(|key| ("key", Value::List(key)));
                    Value::Record(key.into_iter().chain([("values", values)]).collect())
                };
                groups.into_iter().map(record).collect::<List>().into()
            }
        })
    }

    fn admit(
        program: &Arc<Program>,
        query_id: &str,
        caller: &Caller,
        needs_rule: bool,
    ) -> Result<Self, Diagnostic> {
        let Some(position) = program.query_position(query_id) else {
            let message = "The authority has no query with this id.";
            let id: String = query_id.chars().take(200).collect();
            return Err(Diagnostic::error("QUERY_NOT_FOUND", message).with("queryId", id));
        };
        let (node, code) = (&program.ir().queries[position], &program.queries[position]);
        if let Some(refusal) = &code.refusal {
            return Err(refusal.clone());
        }
        let (access, principal) = (Access::Read(node.id), &caller.principal);
        if !code.rules.is_empty() {
            let decision = Run::without_states(program, principal, &[], |run| {
                run.decide(&code.rules, || access.policy_locals())
            });
            access.check(
                decision.map_err(EvaluationError::into_diagnostic)?,
                program,
                principal,
            )?;
        } else if needs_rule {
            return Err(access.needs_principal());
        }
        Ok(Self {
            program: Arc::clone(program),
            position,
            locals: vec![Value::Null; node.locals().count()],
            principal: principal.clone(),
            cap: (node.max_page_size() as usize).min(caller.page_limit.0).max(1),
        })
    }

    fn with_checked(mut self, arguments: &Value) -> Result<Self, Vec<Diagnostic>> {
        let (node, code) = (self.node(), "QUERY_ARGUMENT_TYPE_MISMATCH");
        let arguments =
            with_stack(|| self.program.bind(node.id, &node.parameters, arguments, code))?;
        self.set_arguments(arguments);
        Ok(self)
    }

    fn set_arguments(&mut self, arguments: impl IntoIterator<Item = Value>) {
        for (local, argument) in self.locals[1..].iter_mut().zip(arguments) {
            *local = argument;
        }
    }

    pub fn node(&self) -> &QueryNode {
        &self.program.ir().queries[self.position]
    }

    /// That of its source.
    pub fn identity_field_id(&self) -> Option<FieldId> {
        self.code().identity_field_id
    }

    pub fn live_capability(&self) -> LiveCapability {
        self.code().live_capability
    }

    /// What a cursor is good for: this query in this order, under this read policy, with these
    /// arguments and this principal. The order of keys does not count.
    pub fn binding(&self) -> String {
        let node = self.node();
        let mut binding = format!("{} {:x} ", node.id, self.code().cursor_digest);
        binding += &self.principal.canonical();
        let mut arguments: Vec<_> = node.parameters.iter().zip(&self.locals[1..]).collect();
        arguments.sort_by_key(|(parameter, _)| parameter.id);
        for (parameter, argument) in arguments.into_iter().filter(|(_, it)| !it.is_null()) {
            binding.extend([" ", parameter.id.as_str(), "=", &argument.canonical()]);
        }
        binding
    }

    /// The number of items in a page, for a caller who asked for this many or did not say.
    pub fn page_size(&self, asked: Option<u64>) -> Result<usize, Diagnostic> {
        match asked {
            None => Ok((self.node().default_page_size() as usize).clamp(1, self.cap)),
            Some(asked) if asked <= self.cap as u64 => Ok(asked.max(1) as usize),
            Some(_) => {
                let why = format!("gives at most {} items in a page", self.cap);
                Err(self.error("QUERY_PAGE_SIZE_EXCEEDED", &why))
            }
        }
    }

    /// Starts a run. `tables` must be of the same program.
    pub fn read(self, tables: Tables, mut page: Page) -> Result<Reading, Diagnostic> {
        self.code().select.as_ref().map_err(Diagnostic::clone)?;
        if self.node().strategy() == PaginationStrategy::Offset {
            page.after = None;
        } else {
            page.offset = 0;
        }
        page.size = page.size.clamp(1, self.cap);
        Ok(Reading::new(self, tables, page))
    }

    /// As many items as it gives at once.
    pub(crate) fn first_page(&self) -> Page {
        Page { size: self.cap, ..Page::default() }
    }

    pub(crate) fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Only a query that [`live`](Self::live) or [`read`](Self::read) has accepted is sure to have
    /// one.
    pub(crate) fn select(&self) -> Option<&Select> {
        self.code().select.as_ref().ok()
    }

    /// Evaluates clauses, with the arguments and the principal bound.
    pub(crate) fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T {
        Run::without_states(&self.program, &self.principal, &self.locals, work)
    }

    fn code(&self) -> &QueryCode {
        &self.program.queries[self.position]
    }

    pub(crate) fn error(&self, code: &'static str, why: &str) -> Diagnostic {
        let id = self.node().id;
        Diagnostic::error(code, format!("`{id}` {why}.")).with("queryId", id)
    }
}
