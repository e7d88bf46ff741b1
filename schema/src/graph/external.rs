//! The nodes that connect an application to the outside world.

use std::sync::Arc;

use super::{
    Arguments, Call, Entry, Exposure, Expr, Facts, Kind, Parameter, Runs, Type, keywords, records,
    tagged,
};
use crate::{FieldId, Id};

keywords! {
    /// A `query` answers before the transaction; an `effect` is carried out after the commit.
    OperationMode { Query, Effect }
}

keywords! {
    /// How the delay between attempts grows. `none` means one attempt.
    RetryPolicy { None, Fixed, Exponential }
}

keywords! {
    /// What a tick does while the last one still runs; `skip` if left out.
    Overlap { Skip, Queue }
}

keywords! {
    /// A moment in an application's life.
    LifecycleEvent { ApplicationStart, RuntimeReady, RouteEnter, RouteLeave }
}

keywords! {
    /// What a full queue does with one more delivery; `block` if left out. The two `drop` policies
    /// lose data.
    #[shape(unknown = Validated)]
    Backpressure { Block, Reject, DropOldest, DropNewest }
}

keywords! {
    /// What a subscription does once a delivery has failed for good; `report` if left out.
    OnFailure { Report, Pause }
}

tagged! {
    /// What fires a trigger.
    pub enum When {
        /// Again and again.
        Interval { every_ms: f64, overlap: Option<Overlap> },
        /// Once, some time after the start.
        Delay { after_ms: f64 },
        /// At set times of the day, the week or the year. It fires once across a fleet, and once
        /// after an outage.
        Schedule {
            /// Five fields: minute, hour, day of the month, month and day of the week, as in
            /// `30 9 * * MON-FRI`.
            cron: String,
            /// An IANA name, such as `Europe/Oslo`; UTC if left out.
            time_zone: Option<String>,
        },
        /// The start of the application, or a change of route.
        Lifecycle {
            event: LifecycleEvent,
            #[shape(names = Route)]
            route_id: Option<Id>,
        },
        /// An event. A `ref` to the trigger's own id is the payload.
        Event {
            #[shape(names = Event)]
            event_id: Id,
        },
    }
}

records! {
    /// How often, and how soon, to try again.
    pub struct Retry {
        pub policy: RetryPolicy,
        /// 3 if left out, or 5 for reconnects.
        pub max_attempts: Option<f64>,
        /// 1000 if left out.
        pub delay_ms: Option<f64>,
    }

    /// One thing that an integration can be asked or made to do.
    pub struct IntegrationOperation {
        #[shape(names = Integration)]
        pub integration_id: Id,
        pub mode: OperationMode,
        #[serde(default)]
        pub parameters: Arc<[Parameter]>,
        pub result_type: Type,
        /// For effects. One attempt if left out.
        pub retry: Option<Retry>,
        /// Carried along, never read.
        #[serde(default)]
        pub client_safe: bool,
        /// Carried along, never read.
        #[serde(default)]
        pub idempotent: bool,
    }

    /// Something that happened, with a typed payload.
    pub struct Event {
        pub payload_type: Type,
    }

    /// Runs an action as the system.
    pub struct Trigger {
        #[shape(names = Action)]
        pub action_id: Id,
        pub when: When,
        #[serde(default)]
        #[shape(names = Parameter)]
        pub arguments: Arguments,
        /// Always if left out.
        pub enabled_when: Option<Expr>,
    }

    /// When a subscription starts, and how it comes back.
    pub struct Lifecycle {
        /// `true` if left out.
        pub auto_start: Option<bool>,
        /// Whether the authority refuses to start without it.
        #[serde(default)]
        pub required: bool,
        /// Exponential, 5 attempts, 1000 ms if left out; a server then starts the subscription
        /// again.
        pub reconnect: Option<Retry>,
    }

    /// How a subscription queues, deduplicates and retries.
    pub struct Delivery {
        /// At least 1; 64 if left out.
        pub max_queued: Option<f64>,
        pub backpressure: Option<Backpressure>,
        /// The payload's field that identifies a delivery.
        #[shape(verbatim, names = Field)]
        pub deduplicate_by: Option<FieldId>,
        /// How many identities are remembered; 512 if left out.
        pub deduplication_window: Option<f64>,
        /// At least 1; 1 if left out.
        pub max_attempts: Option<f64>,
        pub on_failure: Option<OnFailure>,
    }

    /// A standing feed from an integration. Each delivery raises the event.
    pub struct Subscription {
        #[shape(names = Integration)]
        pub integration_id: Id,
        #[shape(names = Event)]
        pub event_id: Id,
        /// The feed's name at the provider; the node's id if left out.
        pub source: Option<String>,
        /// Handed to the provider when the feed starts.
        #[serde(default)]
        pub arguments: Arguments,
        pub lifecycle: Option<Lifecycle>,
        pub delivery: Option<Delivery>,
    }

    /// A store of binary objects. State holds references to them, never their bytes.
    pub struct Storage {
        /// The entity of a reference, with the five `field_blob_*` fields.
        #[shape(names = Entity)]
        pub blob_entity_id: Id,
        /// Who may download; nobody if left out. A `ref` to the storage's own id is the object's
        /// record.
        pub read_authorization: Option<Expr>,
        /// Who may upload; nobody if left out.
        pub upload_authorization: Option<Expr>,
        /// Any if left out.
        pub accepted_media_types: Option<Vec<String>>,
        /// No limit if left out.
        pub max_size_bytes: Option<f64>,
        /// For commits and deletions. If left out, a server tries until one succeeds or the store
        /// refuses it for good.
        pub retry: Option<Retry>,
    }
}

impl Trigger {
    /// The event that fires it, if one does.
    pub fn event_id(&self) -> Option<Id> {
        if let When::Event { event_id } = self.when { Some(event_id) } else { None }
    }
}

impl Kind for IntegrationOperation {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.parameters,
            value_type: Some(&self.result_type),
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::Anywhere,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.integration_id == id
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Event {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: Some(&self.payload_type),
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::Anywhere,
            exposure: Exposure::Nothing,
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Trigger {
    fn facts(&self) -> Facts<'_> {
        let (entry, exposure) = match self.when {
            When::Interval { .. } | When::Delay { .. } => {
                (Some(Entry::Timer), Exposure::WholeUnlessSecret)
            }
            When::Schedule { .. } => (Some(Entry::Timer), Exposure::Nothing),
            When::Lifecycle { .. } => (Some(Entry::Lifecycle), Exposure::WholeUnlessSecret),
            When::Event { .. } => (None, Exposure::Nothing),
            When::Unknown(_) => (None, Exposure::WholeUnlessSecret),
        };
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry,
            admission: self.enabled_when.as_ref(),
            listens_to: self.event_id(),
            raises: None,
            runs: Runs::WithAction(self.action_id),
            exposure,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.arguments.values().chain(&self.enabled_when).for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.enabled_when.iter().for_each(visit);
    }

    fn for_each_call<'a>(&'a self, visit: &mut impl FnMut(Call<'a>)) {
        visit(Call::with(&self.action_id, &self.arguments));
    }

    fn needs(&self, id: Id) -> bool {
        let is_its_route =
            matches!(self.when, When::Lifecycle { route_id, .. } if route_id == Some(id));
        self.action_id == id || self.event_id() == Some(id) || is_its_route
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Subscription {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: Some(Entry::Subscription),
            admission: None,
            listens_to: None,
            raises: Some(self.event_id),
            runs: Runs::OnServer,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.arguments.values().for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.integration_id == id || self.event_id == id
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Storage {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServer,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.read_authorization.iter().chain(&self.upload_authorization).for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.read_authorization.iter().chain(&self.upload_authorization).for_each(visit);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
