//! The calls about workflows. Each may be refused, which is its inner error.

use std::sync::Arc;

use axiom_schema::protocol::{InspectWorkflows, InstanceRequest, StartWorkflow};
use axiom_schema::{Diagnostic, Id};

use super::setup::Environment;
use super::{Clock, Error, Testbed, World};
use crate::adapter::{Integration, Persistence};
use crate::authority::{
    Asker, CancelledWorkflow, StartedWorkflow, WorkflowHistoryEntry, WorkflowView,
};
use crate::{Program, Value};

type Answer<T> = Result<Result<T, Diagnostic>, Error>;

impl Testbed {
    /// Starts on the clock of workflow fixtures, with one integration of the caller's own.
    pub fn start_workflow_fixture(
        store: Arc<dyn Persistence>,
        program: Arc<Program>,
        (integration_id, integration): (Id, Arc<dyn Integration>),
    ) -> Result<Self, Error> {
        let clock = Clock::WorkflowFixture;
        let mut environment = Environment::new(store, &program, World::default(), clock)
            .map_err(Error::StartFailed)?;
        environment.adapters.integrations.insert(integration_id, integration);
        Self::start_in(environment, program, clock)
    }

    pub fn start_workflow(&mut self, request: StartWorkflow<Value>) -> Answer<StartedWorkflow> {
        self.call(|authority, reply| authority.start_workflow(request, Asker::Host, reply))
    }

    pub fn cancel_workflow(&mut self, request: InstanceRequest) -> Answer<CancelledWorkflow> {
        self.call(|authority, reply| authority.cancel_workflow(request, Asker::Host, reply))
    }

    pub fn get_workflow(&mut self, request: InstanceRequest) -> Answer<Option<WorkflowView>> {
        self.call(|authority, reply| authority.get_workflow(request, Asker::Host, reply))
    }

    pub fn inspect_workflows(&mut self, request: InspectWorkflows) -> Answer<Vec<WorkflowView>> {
        self.call(|authority, reply| authority.inspect_workflows(request, Asker::Host, reply))
    }

    pub fn workflow_history(
        &mut self,
        request: InstanceRequest,
    ) -> Answer<Vec<WorkflowHistoryEntry>> {
        self.call(|authority, reply| authority.workflow_history(request, Asker::Host, reply))
    }

    /// Offers an event to the instances that wait for it. It is not checked, and fires no trigger.
    pub fn offer_event(&mut self, event_id: &str, payload: Value) -> Result<(), Error> {
        self.authority.offer_event(event_id, payload);
        self.settle()
    }
}
