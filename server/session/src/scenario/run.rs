//! Running one scenario. Its authority is on another thread, so that a deadline can end the wait
//! for one that is stuck.

use std::mem::take;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_runtime::adapter::{MemoryPersistence, Persistence};
use axiom_runtime::testbed::{self, Clock, Testbed, World};
use axiom_runtime::{KeyOrder, Record, Value};
use axiom_schema::json::{self, pointer_step};
use axiom_schema::protocol::{InvokeRequest, QueryRequest, Response};
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use super::difference::{ExpectationError, Keys, compare};
use super::expect;
use super::file::{
    ExpectedResponse, Invocation, ONE_APPLICATION, OWN_POLICIES, QUERY_FORMAT, QueryStep, Scenario,
    Step, Upload, given,
};
use super::graphs::Graphs;
use super::update::Correction;
use crate::compiled::Compiled;
use crate::cursors::{CursorKind, Cursors, GivenCursors};
use crate::error::CallError;
use crate::methods::Table;
use crate::session::Session;
use crate::tables::{has_state, state_or_rows};
use crate::wording::quoted;

/// A part of a scenario that can fail.
#[derive(Clone, Default)]
pub(super) struct Stage {
    /// What follows the scenario's name in a report, such as `step 3`.
    pub label: String,
    pub summary: Option<String>,
    pub pointer: String,
}

#[derive(Default)]
pub(super) struct Run {
    session: Session,
    /// Where the session's graph is from.
    graph_path: PathBuf,
    store: Option<Arc<dyn Persistence>>,
    authority_id: String,
    /// The requests that are queued, and what is expected of each.
    outstanding: Vec<(Stage, ExpectedResponse)>,
    committed: u32,
    cursors: Cursors,
    /// The position of the current step in its list.
    index: usize,
    pub stage: Stage,
    errors: Vec<(Stage, ExpectationError)>,
}

impl Run {
    pub(super) fn in_store(store: Arc<dyn Persistence>) -> Self {
        Self { store: Some(store), ..Self::default() }
    }

    /// Runs a scenario whose authority has started. A failed check does not stop the run.
    pub(super) async fn play(&mut self, mut scenario: Scenario, table: &Table) {
        for (index, invocation) in take(&mut scenario.invocations).into_iter().enumerate() {
            let step = Step::Invoke(invocation);
            self.enter("invocation", index, step.summary());
            let done = self.step(step, table).await;
            self.record(done);
            if !scenario.concurrent {
                self.drain_and_record().await;
            }
        }
        if !self.outstanding.is_empty() {
            self.drain_and_record().await;
        }
        for (index, step) in take(&mut scenario.steps).into_iter().enumerate() {
            self.enter("step", index, step.summary());
            let done = self.step(step, table).await;
            self.record(done);
            if scenario.format.as_deref() == Some(QUERY_FORMAT) && !self.outstanding.is_empty() {
                self.drain_and_record().await;
            }
        }
        self.finish(&scenario).await;
    }

    /// Ends its authorities, and leaves its graph for the next scenario.
    pub(super) fn end(self, graphs: &mut Graphs) -> Vec<(Stage, ExpectationError)> {
        if let Some(graph) = self.session.close() {
            graphs.put_back(&self.graph_path, graph);
        }
        self.errors
    }

    /// `folder` holds the scenario's file.
    pub(super) fn compile(
        &mut self,
        scenario: &mut Scenario,
        folder: &Path,
        graphs: &mut Graphs,
    ) -> Result<Arc<Compiled>, CallError> {
        let compiled = match (&scenario.graph, scenario.server_ir.take()) {
            (Some(_), None) if scenario.policies.is_some() => {
                self.stage.pointer = "/policies".to_owned();
                return Err(CallError::invalid_params(OWN_POLICIES));
            }
            (Some(graph), None) => {
                self.stage.pointer = "/graph".to_owned();
                self.graph_path = folder.join(graph);
                self.session.open(graphs.take(&self.graph_path)?).compile(None)?
            }
            (None, Some(ir)) => {
                Arc::new(Compiled::new(ir, scenario.policies.as_deref().map(RawValue::get)))
            }
            _ => return Err(CallError::invalid_params(ONE_APPLICATION)),
        };
        self.stage = Stage::default();
        Ok(compiled)
    }

    pub(super) async fn start(
        &mut self,
        scenario: &mut Scenario,
        compiled: Arc<Compiled>,
    ) -> Result<(), CallError> {
        let world = World {
            requires_principal: scenario.requires_principal,
            principals: take(&mut scenario.principals),
            initial_state: take(&mut scenario.initial_state),
            dataset: take(&mut scenario.dataset),
            page_limit: scenario.page_limit.map(NonZeroUsize::get),
            external_adapters: scenario.external_adapters.take(),
            external_subscriptions: scenario.external_subscriptions.take(),
            blob_stores: scenario.blob_stores.take(),
        };
        let (keys, clock) = match scenario.format {
            Some(_) => (KeyOrder::JavaScript, Clock::Conformance),
            None => (KeyOrder::Written, Clock::Virtual),
        };
        self.start_with(move |store| {
            Ok(Testbed::start_on(store, compiled.admit(keys)?, world, clock)?)
        })
        .await
    }

    /// `start` runs on the authority's thread, and is given an empty store.
    pub(super) async fn start_with(
        &mut self,
        start: impl FnOnce(Arc<dyn Persistence>) -> Result<Testbed, CallError> + Send + 'static,
    ) -> Result<(), CallError> {
        let store = self.store.take().unwrap_or_else(|| Arc::new(MemoryPersistence::default()));
        self.authority_id = self.session.authorities.start(|_| start(store))?.await?;
        Ok(())
    }

    pub(super) fn enter(&mut self, noun: &str, index: usize, summary: String) {
        let (label, pointer) = (format!("{noun} {index}"), format!("/{noun}s/{index}"));
        self.stage = Stage { label, summary: Some(summary), pointer };
        self.index = index;
    }

    async fn step(
        &mut self,
        step: Step,
        table: &Table,
    ) -> Result<Vec<ExpectationError>, CallError> {
        // A queued request may be waiting for the clock, so moving the clock does not wait for it.
        match &step {
            Step::Invoke(_) | Step::Event { .. } | Step::Advance { .. } => {}
            Step::Call { method, .. } if method == "authority/advance" || self.is_disposed() => {}
            _ => self.drain().await?,
        }
        Ok(match step {
            Step::Invoke(Invocation { action_id, arguments, credential, request_id, expect }) => {
                let (credential, request_id) = (given(credential), given(request_id));
                let arguments = arguments.map(Value::from).unwrap_or_default();
                let request = InvokeRequest { action_id, arguments, credential, request_id };
                self.queue(expect, move |testbed| testbed.queue_invoke(request)).await?
            }
            Step::Event { event_id, payload, expect, .. } => {
                self.queue(expect, move |testbed| testbed.queue_event(&event_id, payload)).await?
            }
            Step::Query(step) => self.query(step).await?,
            Step::Advance { ms } => {
                self.ask(move |testbed| testbed.advance(ms)).await.map(|_| Vec::new())?
            }
            Step::ExpectSubscription { subscription_id, expect } => expect::subscription(
                &expect,
                &self.ask(move |it| it.subscription_status(&subscription_id)).await?,
            ),
            Step::UploadBlob(Upload {
                storage_id,
                media_type,
                text,
                filename,
                credential,
                expect,
                expect_key,
            }) => {
                let answer = self.ask(move |testbed| {
                    testbed.stage_blob(
                        &storage_id,
                        credential.as_deref(),
                        &media_type,
                        filename.as_deref(),
                        text.into(),
                    )
                });
                expect::access(&expect.unwrap_or_default(), expect_key.as_deref(), &answer.await?)
            }
            Step::ReadBlob { storage_id, blob_key, credential, expect } => {
                let answer = self.ask(move |it| {
                    it.authorize_blob_read(&storage_id, &blob_key, credential.as_deref())
                });
                expect::access(&expect.unwrap_or_default(), None, &answer.await?)
            }
            Step::ExpectBlob { storage_id, blob_key, expect } => expect::blob(
                &expect,
                self.ask(move |it| Ok(it.blob_metadata(&storage_id, &blob_key))).await?.as_ref(),
            ),
            Step::Call { method, params, expect } => {
                let result = self.call(&method, params, table).await?;
                Vec::from_iter(
                    expect.and_then(|it| {
                        compare("/expect", "the result", &it, &result, Keys::Expected)
                    }),
                )
            }
        })
    }

    async fn query(&mut self, step: QueryStep) -> Result<Vec<ExpectationError>, CallError> {
        let QueryStep { query_id, arguments, credential, cursor, page_size, offset, expect } = step;
        let cursor = match cursor {
            Some(written) => self.cursors.resolve(CursorKind::Page, &written)?,
            None => None,
        };
        let (arguments, credential) =
            (arguments.map(Value::from).unwrap_or_default(), given(credential));
        let request = QueryRequest { query_id, arguments, cursor, page_size, offset, credential };
        let result = self.ask(|testbed| testbed.query(request)).await?;
        let cursors = result.page.iter().filter_map(|page| page.next_cursor.clone()).collect();
        self.cursors.note(self.index, GivenCursors { kind: CursorKind::Page, cursors });
        Ok(expect::query(expect.unwrap_or_default(), result))
    }

    async fn call(
        &mut self,
        name: &str,
        params: Option<Record>,
        table: &Table,
    ) -> Result<Value, CallError> {
        let method = table.find(name)?;
        if !name.starts_with("authority/") {
            return Err(CallError::invalid_params(format!(
                "{} is not an `authority/…` method",
                quoted(name)
            )));
        }
        let own_id = (name != "authority/start")
            .then(|| ("authorityId".into(), self.authority_id.as_str().into()));
        let mut members = Vec::from_iter(own_id);
        for (key, value) in params.iter().flat_map(Record::iter) {
            let value = match (CursorKind::taken_by(name), value.as_text()) {
                (Some(kind), Some(written)) if &**key == "cursor" => {
                    let cursor = self.cursors.resolve(kind, written)?;
                    cursor.as_deref().map(Value::from).unwrap_or_default()
                }
                _ => value.clone(),
            };
            members.push((key.clone(), value));
        }
        let params = to_raw_value(&members.into_iter().collect::<Record>())?;
        let result = method.call(&mut self.session, Some(params.get())).await?;
        if let Some(cursors) = GivenCursors::in_answer(name, result.get()) {
            self.cursors.note(self.index, cursors);
        }
        json::parse(result.get())
            .map_err(|error| CallError::refused("LIMIT_EXCEEDED", error.message))
    }

    async fn queue(
        &mut self,
        expected: Option<ExpectedResponse>,
        send: impl FnOnce(&mut Testbed) + Send + 'static,
    ) -> Result<Vec<ExpectationError>, CallError> {
        self.ask(|testbed| {
            send(testbed);
            Ok(())
        })
        .await?;
        self.outstanding.push((self.stage.clone(), expected.unwrap_or_default()));
        Ok(Vec::new())
    }

    /// Finishes all work that is due, and checks the answers to the queued requests.
    async fn drain(&mut self) -> Result<(), CallError> {
        let outstanding = take(&mut self.outstanding);
        let (settled, responses) =
            self.ask(|testbed| Ok((testbed.settle(), testbed.drain()))).await?;
        let mut responses = responses.into_iter();
        for (stage, expected) in outstanding {
            let errors = match responses.next() {
                Some(Ok(response)) => {
                    self.committed +=
                        u32::from(matches!(&response, Response::Result(result) if result.ok));
                    expect::response(&expected, &response)
                }
                Some(Err(error)) => vec![CallError::from(error).into()],
                None => vec![ExpectationError::plain("", "it got no answer")],
            };
            self.errors.extend(errors.into_iter().map(|error| (stage.clone(), error)));
        }
        Ok(settled?)
    }

    async fn drain_and_record(&mut self) {
        let drained = self.drain().await;
        self.record(drained.map(|()| Vec::new()));
    }

    fn is_disposed(&self) -> bool {
        !self.session.authorities.contains(&self.authority_id)
    }

    async fn finish(&mut self, scenario: &Scenario) {
        self.stage = Stage::default();
        if !self.is_disposed() {
            self.drain_and_record().await;
        }
        let expected = scenario.expect.as_ref().and_then(|totals| totals.committed_count);
        if let Some(expected) = expected.filter(|expected| *expected != self.committed) {
            let error = ExpectationError::new(
                "/expect/committedCount",
                "`committedCount` differs",
                expected,
                self.committed,
            );
            self.record(Ok(vec![error]));
        }
        self.check_state("/expectedState", &scenario.expected_state).await;
        if scenario.restart_and_reassert {
            self.stage.label = "after restart".to_owned();
            match self.ask(Testbed::restart).await {
                Ok(()) => self.check_state("/expectedState", &scenario.expected_state).await,
                Err(error) => self.record(Err(error)),
            }
        }
    }

    /// `pointer` leads to `states` in the file.
    pub(super) async fn check_state(&mut self, pointer: &str, states: &IndexMap<String, Value>) {
        for (id, expected) in states {
            let (pointer, own_id) = (format!("{pointer}{}", pointer_step(id)), id.clone());
            let error = match self.ask(move |testbed| state_or_rows(testbed, &own_id)).await {
                Ok(actual) => compare(&pointer, &quoted(id), expected, &actual, Keys::All),
                Err(error) => {
                    let is_gone = self.ask(|it| Ok(Arc::clone(it.program()))).await;
                    let is_gone = is_gone.is_ok_and(|program| !has_state(&program, id));
                    let correction = is_gone.then(|| Correction::removal(&pointer));
                    Some(ExpectationError { pointer, correction, ..error.into() })
                }
            };
            self.record(Ok(Vec::from_iter(error)));
        }
    }

    pub(super) async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Testbed) -> Result<T, testbed::Error> + Send + 'static,
    ) -> Result<T, CallError> {
        self.session.authorities.submit(&self.authority_id, 0, |testbed| Ok(work(testbed)?))?.await
    }

    pub(super) fn record(&mut self, outcome: Result<Vec<ExpectationError>, CallError>) {
        let errors = outcome.unwrap_or_else(|error| vec![error.into()]);
        self.errors.extend(errors.into_iter().map(|error| (self.stage.clone(), error)));
    }
}

impl From<CallError> for ExpectationError {
    fn from(error: CallError) -> Self {
        let message = match error.data.get("code").and_then(|code| code.as_str()) {
            Some(code) => format!("{code}: {}", error.message),
            None => error.message,
        };
        Self::plain("", message)
    }
}
