//! A Server IR with its policies, a world, and calls. What is admitted must run, and keep the
//! promises of a commit.

#![no_main]

use std::sync::Arc;

use axiom_fuzz::{json_target, sections, text};
use axiom_runtime::authority::InvokeOptions;
use axiom_runtime::testbed::{Clock, Error, Testbed, World};
use axiom_runtime::{KeyOrder, Program};
use axiom_schema::protocol::{InvokeRequest, LiveRequest, QueryRequest, SnapshotRequest};
use serde_json::{Value, json};

json_target!(run);

const MAX_CALLS: usize = 24;

fn run(input: &[u8]) -> Option<()> {
    let [ir, policies, world, calls] = sections(input).map(text);
    let program = match Program::admit_with_policies(&ir, &policies, KeyOrder::Written) {
        Ok(program) => Arc::new(program),
        Err(diagnostics) => {
            assert!(!diagnostics.is_empty(), "a refusal has a cause");
            return Some(());
        }
    };
    let (world, calls): (World, Vec<Value>) =
        (serde_json::from_str(&world).ok()?, serde_json::from_str(&calls).ok()?);
    let Ok(testbed) = Testbed::start(Arc::clone(&program), world, Clock::Virtual) else {
        return Some(());
    };
    let mut trial = Trial { testbed, ir: serde_json::from_str(&ir).ok()? };
    for call in calls.iter().take(MAX_CALLS) {
        // Work that reaches a limit is slow, and the next call would only go on with it.
        if let Err(Error::Limit(_)) = trial.call(call) {
            return None;
        }
    }
    let testbed = &mut trial.testbed;
    _ = testbed
        .snapshot(SnapshotRequest { since_revision: None, credential: None })
        .map(|it| json!(it));
    _ = json!([
        testbed.check_state(&program),
        testbed.effect_log(),
        testbed.mutation_log(),
        testbed.telemetry()
    ]);
    let before = trial.stored();
    if trial.testbed.restart().is_ok() && trial.is_self_contained() {
        assert_eq!(trial.stored(), before, "a restart loses nothing");
    }
    Some(())
}

struct Trial {
    testbed: Testbed,
    ir: Value,
}

impl Trial {
    /// `call` has the parameters of a method of `authority/*`, which say what method it is.
    fn call(&mut self, call: &Value) -> Result<(), Error> {
        let (word, testbed) = (|key: &str| call[key].as_str(), &mut self.testbed);
        if let Some(action_id) = word("actionId") {
            self.invoke(action_id, call)
        } else if let Some(query_id) = word("queryId") {
            self.query(query_id, call)
        } else if let Some(event_id) = word("eventId") {
            testbed.event(event_id, (&call["payload"]).into()).map(drop)
        } else if let (Some(id), Some(payloads)) =
            (word("subscriptionId"), call["payloads"].as_array())
        {
            let outcomes = testbed.deliver(
                id,
                payloads.iter().map(Into::into).collect(),
                call["burst"] == true,
            )?;
            assert_eq!(outcomes.len(), payloads.len(), "each payload has an outcome");
            Ok(())
        } else if let Some(id) = word("subscriptionId") {
            if call["method"] == "authority/disconnect" {
                testbed.disconnect(id)
            } else {
                testbed.activate(id)
            }
        } else if let Some(ms) = call["ms"].as_f64() {
            // A few hundred timers reach all that a quarter of a million do.
            testbed.advance(ms.min(200.0 * shortest_ms(&self.ir))).map(drop)
        } else if call["method"] == "authority/restart" {
            testbed.restart()
        } else {
            Ok(())
        }
    }

    fn invoke(&mut self, action_id: &str, call: &Value) -> Result<(), Error> {
        let (before, dry_run) = (self.stored(), call["dryRun"] == true);
        let request = InvokeRequest {
            action_id: action_id.to_owned(),
            arguments: (&call["arguments"]).into(),
            credential: call["credential"].as_str().map(Into::into),
            request_id: call["requestId"].as_str().map(Into::into),
        };
        let result = self
            .testbed
            .invoke(request, InvokeOptions { as_system: call["source"] == "system", dry_run })?;
        assert!(
            result.ok || !result.diagnostics.is_empty(),
            "a refusal has a cause: {}",
            json!(result)
        );
        if (dry_run || !result.ok) && self.is_self_contained() {
            assert_eq!(self.stored(), before, "a refusal or a dry run changes nothing");
        }
        Ok(())
    }

    /// Also leaves the query open as a live one, which later calls then keep up.
    fn query(&mut self, query_id: &str, call: &Value) -> Result<(), Error> {
        let mut request = QueryRequest {
            query_id: query_id.to_owned(),
            arguments: axiom_runtime::Value::from(&call["arguments"]),
            credential: call["credential"].as_str().map(Into::into),
            page_size: call["pageSize"].as_u64(),
            offset: call["offset"].as_u64(),
            cursor: None,
        };
        let result = self.testbed.query(request.clone())?;
        assert_eq!(result.ok, result.diagnostics.is_empty(), "a refusal has a cause");
        request.cursor = result.page.and_then(|page| page.next_cursor);
        if request.cursor.is_some() {
            let next = self.testbed.query(request.clone())?;
            let is_refused = next.diagnostics.iter().any(|it| it.code == "QUERY_CURSOR_INVALID");
            assert!(!is_refused, "a cursor is good for the next page");
        }
        let QueryRequest { query_id, arguments, credential, .. } = request;
        let live = LiveRequest { query_id, arguments, credential, cursor: None };
        self.testbed.open_live_query(live).map(drop)
    }

    /// Whether nothing but an invocation writes state.
    fn is_self_contained(&self) -> bool {
        ["triggers", "integrations", "storages"]
            .iter()
            .all(|key| self.ir[key].as_array().is_none_or(Vec::is_empty))
    }

    /// Reads every state, and gives those that persistence holds.
    fn stored(&mut self) -> Vec<Value> {
        let states = self.ir["states"].as_array().into_iter().flatten();
        let read = states.filter_map(|state| {
            let value = json!(self.testbed.get_state(state["id"].as_str()?).ok()?);
            (state["derivation"].is_null() && state["ephemeral"] != true).then_some(value)
        });
        read.collect()
    }
}

fn shortest_ms(value: &Value) -> f64 {
    let own = |(key, it): (&String, &Value)| {
        it.as_f64().filter(|_| key.ends_with("Ms")).unwrap_or_else(|| shortest_ms(it))
    };
    match value {
        Value::Array(items) => items.iter().map(shortest_ms).fold(1000.0, f64::min),
        Value::Object(members) => members.iter().map(own).fold(1000.0, f64::min),
        _ => 1000.0,
    }
}
