//! The triggers of each event, worked out once.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::Type;
use rustc_hash::FxHashMap;

use crate::Program;

pub(in crate::authority) struct Event {
    pub id: Id,
    /// `None` if the graph lacks the event, which something that was stored under an earlier graph
    /// may still name.
    pub payload_type: Option<Type>,
    /// Positions in the IR's triggers.
    pub triggers: Vec<usize>,
    /// Whether a trigger's action may have to wait for an adapter.
    pub may_wait: bool,
}

pub(in crate::authority) struct Events(FxHashMap<&'static str, Arc<Event>>);

impl Events {
    pub(in crate::authority) fn new(program: &Program) -> Self {
        let ir = program.ir();
        let mut triggers_by_event = FxHashMap::<_, Vec<usize>>::default();
        for (position, trigger) in ir.triggers.iter().enumerate() {
            triggers_by_event.entry(trigger.event_id()).or_default().push(position);
        }
        let mut events = FxHashMap::default();
        for node in &ir.events {
            let triggers = triggers_by_event.remove(&Some(node.id)).unwrap_or_default();
            let may_wait = triggers.iter().any(|&at| program.may_ask(ir.triggers[at].action_id));
            let payload_type = Some(node.payload_type.clone());
            let event = Event { id: node.id, payload_type, triggers, may_wait };
            events.insert(node.id.as_str(), Arc::new(event));
        }
        Self(events)
    }

    pub(in crate::authority) fn get(&self, id: &str) -> Option<Arc<Event>> {
        self.0.get(id).cloned()
    }

    /// The event, or a stand-in that takes no payload if the graph lacks it.
    pub(in crate::authority) fn named(&self, id: Id) -> Arc<Event> {
        self.get(id.as_str()).unwrap_or_else(|| {
            Arc::new(Event { id, payload_type: None, triggers: Vec::new(), may_wait: false })
        })
    }

    pub(in crate::authority) fn ids(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }
}
