//! Workflows and schedules on an authority.

mod access;
mod changes;
mod events;
mod schedules;
mod steps;

use axiom_runtime::authority::{Asker, EventKey, StartedWorkflow};
use axiom_schema::Diagnostic;
use axiom_schema::protocol::{InstanceRequest, StartWorkflow};

use crate::simulation::*;

type Started = Later<Result<StartedWorkflow, Diagnostic>>;

fn timer(id: &str, seconds: f64, next: &str) -> Json {
    json!({"id": id, "type": "timer", "after": {"seconds": seconds}, "next": next})
}

/// Waits for `heard` with the text `x`.
fn wait(id: &str, next: &str) -> Json {
    let is_ours = op(get("EVENT.text"), "eq", get("x"));
    json!({"id": id, "type": "wait-event", "event": "heard", "where": is_ours, "next": next})
}

fn with(mut step: Json, more: Json) -> Json {
    step.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    step
}

/// The application of `Ir::new` without its trigger of `heard`, and with the workflow `flow`.
fn flow<const N: usize>(steps: [Json; N]) -> Ir {
    let mut ir = Ir::new().workflow("flow", steps);
    ir.0["triggers"].as_array_mut().unwrap().remove(0);
    ir
}

fn start_request(user: Option<&str>, x: impl Into<Json>) -> StartWorkflow<axiom_runtime::Value> {
    StartWorkflow {
        workflow_id: "flow".into(),
        arguments: (&json!({"x": x.into()})).into(),
        credential: user.map(Into::into),
        idempotency_key: None,
    }
}

fn instance(id: &str, user: Option<&str>) -> InstanceRequest {
    InstanceRequest { instance_id: id.into(), credential: user.map(Into::into) }
}

impl Host {
    fn begin(&mut self, x: &str) -> Started {
        self.ask(|it, reply| it.start_workflow(start_request(Some("ann"), x), Asker::Host, reply))
    }

    fn view(&mut self, id: &str) -> Json {
        let view = self.ask(|it, reply| it.get_workflow(instance(id, None), Asker::Host, reply));
        as_json(view.get().unwrap())
    }

    fn history(&mut self, id: &str) -> Vec<Json> {
        let all = self.ask(|it, reply| it.workflow_history(instance(id, None), Asker::Host, reply));
        all.get().unwrap().iter().map(as_json).collect()
    }

    fn kinds(&mut self, id: &str) -> String {
        let kinds = self.history(id).into_iter().map(|it| it["kind"].as_str().unwrap().to_owned());
        kinds.collect::<Vec<_>>().join(" ")
    }

    fn cancel(&mut self, id: &str) -> Json {
        let request = instance(id, Some("ann"));
        as_json(
            self.ask(|it, reply| it.cancel_workflow(request, Asker::Host, reply)).get().unwrap(),
        )
    }

    fn hear(&mut self, payload: Json, key: Option<&str>) {
        let key = key.map(|key| EventKey { channel: "/hook".into(), key: key.into() });
        self.ask(|it, reply| it.event("heard", (&payload).into(), key, reply));
    }

    /// Another graph takes over the store.
    fn deploy(&mut self, ir: &Ir) {
        *self = Host::new(ir.admit().unwrap(), self.outside.clone(), Settings::default()).started();
    }
}
