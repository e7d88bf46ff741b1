//! The methods that start, inspect and cancel the instances of workflows.

use axiom_runtime::{Record, Value};
use axiom_schema::protocol::{self, InstanceRequest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::calls::{Refusable, parameters};
use crate::methods::Table;

pub(super) fn register(table: &mut Table) {
    table.add_call("authority/startWorkflow", |testbed, params| {
        let StartWorkflow { workflow_id, arguments, credential, idempotency_key } = params;
        let arguments = arguments.map(Value::from).unwrap_or_default();
        let request =
            protocol::StartWorkflow { workflow_id, arguments, credential, idempotency_key };
        Ok(Refusable::from(testbed.start_workflow(request)?))
    });
    table.add_call(
        "authority/cancelWorkflow",
        |testbed, CancelWorkflow { instance_id, credential }| {
            Ok(Refusable::from(
                testbed.cancel_workflow(InstanceRequest { instance_id, credential })?,
            ))
        },
    );
    table.add_call("authority/getWorkflow", |testbed, GetWorkflow { instance_id, credential }| {
        Ok(Refusable::from(testbed.get_workflow(InstanceRequest { instance_id, credential })?))
    });
    table.add_call(
        "authority/inspectWorkflows",
        |testbed, InspectWorkflows { limit, credential }| {
            let request = protocol::InspectWorkflows { limit, credential };
            Ok(Refusable::from(testbed.inspect_workflows(request)?))
        },
    );
    table.add_call(
        "authority/workflowHistory",
        |testbed, WorkflowHistory { instance_id, credential }| {
            Ok(Refusable::from(
                testbed.workflow_history(InstanceRequest { instance_id, credential })?,
            ))
        },
    );
}

parameters! {
    /// Starts an instance of a workflow, and answers once it waits or has ended. Here a workflow
    /// needs no `startPolicy`. A refusal is an answer with `error`.
    struct StartWorkflow {
        workflow_id: String,
        /// By input id.
        arguments: Option<Record>,
        /// A key of `principals`; anonymous if left out.
        credential: Option<String>,
        /// A repeat by the same caller with this key gets the same instance.
        idempotency_key: Option<String>,
    }

    /// Prevents all further steps of an instance, and undoes nothing. A refusal is an answer with
    /// `error`.
    struct CancelWorkflow {
        instance_id: String,
        /// The starter, unless the workflow has an `instanceAccessPolicy`.
        credential: Option<String>,
    }

    /// Where an instance stands, or null if it is unknown or its `instanceAccessPolicy` denies.
    struct GetWorkflow {
        /// On the virtual clock: `wf_1`, `wf_2` and so on.
        instance_id: String,
        credential: Option<String>,
    }

    /// The instances that the caller may see, last updated first.
    struct InspectWorkflows {
        /// 100 if left out.
        #[serde(default, deserialize_with = "protocol::limit")]
        #[schemars(!default)]
        limit: Option<u64>,
        credential: Option<String>,
    }

    /// Every transition of an instance, oldest first.
    struct WorkflowHistory {
        instance_id: String,
        credential: Option<String>,
    }
}
