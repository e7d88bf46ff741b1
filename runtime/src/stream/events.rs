//! The newest payloads of an event. They live in one process: the store keeps no history of events.

use axiom_schema::FieldId;
use imbl::OrdMap;
use smol_str::SmolStr;

use crate::Value;

const MAX_PAYLOADS: usize = 4096;
/// About 8 MiB of text.
const MAX_WEIGHT: u64 = 1 << 20;
const MAX_ID_BYTES: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Recent {
    /// By serial number.
    payloads: OrdMap<u64, Value>,
    end: u64,
    weight: u64,
    id_field: Option<FieldId>,
}

impl Recent {
    pub(crate) fn new(id_field: Option<FieldId>, first_serial: u64) -> Self {
        Self { id_field, end: first_serial, ..Self::default() }
    }

    pub(crate) fn push(&mut self, payload: Value) {
        self.weight += payload.weight();
        self.payloads.insert(self.end, payload);
        self.end += 1;
        while self.payloads.len() > MAX_PAYLOADS
            || (self.weight > MAX_WEIGHT && self.payloads.len() > 1)
        {
            self.weight -= self.payloads.remove(&self.start()).map_or(0, |oldest| oldest.weight());
        }
    }

    pub(crate) fn start(&self) -> u64 {
        self.end - self.payloads.len() as u64
    }

    /// The serial number of the next payload.
    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn get(&self, serial: u64) -> Option<&Value> {
        self.payloads.get(&serial)
    }

    /// The payload's id, if it is one that can stand on a line of an event stream and come back in
    /// a header.
    pub(crate) fn id_of(&self, payload: &Value) -> Option<SmolStr> {
        let id = Some(payload.field(self.id_field?.as_str()));
        let id = id.filter(|id| matches!(id, Value::Text(_) | Value::Number(_)))?.text();
        ((1..=MAX_ID_BYTES).contains(&id.len())
            && id.trim() == id
            && !id.contains(char::is_control))
        .then_some(id)
    }

    /// Where a listener goes on that last saw this id. If ids repeat, it gets too much rather than
    /// too little.
    pub(crate) fn after(&self, id: &str) -> Option<u64> {
        let found = self
            .payloads
            .iter()
            .find(|(_, payload)| self.id_of(payload).is_some_and(|own| own == id));
        found.map(|(serial, _)| serial + 1)
    }
}
