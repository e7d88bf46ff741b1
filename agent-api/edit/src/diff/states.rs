//! The risks to the value of a state that outlives the application's process.

use axiom_schema::Id;
use axiom_schema::graph::{State, Type};

use super::RiskCode::StoredStateIncompatible;
use super::risks::{RiskFinder, storing_place};
use super::types::{Clash, Use};

const WAS_DRAFT: &str = "it was a draft, which need not be whole";

impl RiskFinder<'_> {
    pub(super) fn stored_state(&mut self, old: &State) {
        if old.derivation.is_none()
            && let Some(clash) = self.stored_state_clash(old)
        {
            self.unfit("stored data", clash);
        }
    }

    fn stored_state_clash(&self, old: &State) -> Option<Clash> {
        let id = self.types.migrated.fate(self.id)?;
        let new = self.types.new.node(id).and_then(|node| node.as_state());
        let Some(new) = new.filter(|new| new.is_server() && new.derivation.is_none()) else {
            let step = format!(r#"{{"kind": "remove-state", "stateId": "{id}"}}"#);
            let remedy =
                format!("Use `renameId` or `removeNode` on it, or `addMigrationStep` with {step}.");
            return Some(Clash::new("it is no longer kept by the server", remedy));
        };
        let held = self.types.migrated.value_type(self.id, &old.value_type)?;
        if old.draft && !new.draft {
            return Some(Clash::new(WAS_DRAFT, "Give it a whole value, with `changeState`."));
        }
        if new.draft && held == new.value_type {
            return None;
        }
        let clash = self.types.first_clash(&held, &new.value_type, Use::Stored);
        clash.or_else(|| self.new_unique(entity_of_rows(old)?, entity_of_rows(new)?))
    }

    pub(super) fn browser_state(&mut self, old: &State, new: Option<&State>) {
        let Some(place) = storing_place(self.types.old, self.id, old) else { return };
        let new_id = self.successors.of(self.id);
        let is_there =
            |new: &&State| storing_place(self.types.new, new_id, new).as_ref() == Some(&place);
        let reason = match new.filter(is_there) {
            None => Some(format!("it is no longer kept {place}")),
            Some(new) if old.draft && !new.draft => Some(WAS_DRAFT.to_owned()),
            Some(new) if new.draft && old.value_type == new.value_type => None,
            Some(new) => self.types.clash(&old.value_type, &new.value_type, Use::InBrowser),
        };
        if let Some(reason) = reason {
            self.report(StoredStateIncompatible, format!("stored data may not fit: {reason}"));
        }
    }
}

fn entity_of_rows(state: &State) -> Option<Id> {
    state.value_type.item().map(Type::bare)?.entity()
}
