//! The definitions that instances are pinned to, each compiled once.

use std::sync::Arc;

use axiom_engine::workflow::Definition;
use axiom_schema::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::Program;
use crate::adapter::{EntryKey, Fact, PinnedDefinition, StoredInstance};
use crate::authority::core::Core;

pub(super) struct Definitions {
    program: Arc<Program>,
    /// By name. None is ever dropped, so an instance leaves the index as it entered it.
    compiled: FxHashMap<SmolStr, Arc<Definition>>,
    /// Those of the program, by workflow.
    current: FxHashMap<Id, (SmolStr, Arc<PinnedDefinition>)>,
    /// The events that some step of those waits for.
    awaited: FxHashSet<Id>,
}

impl Definitions {
    pub(super) fn new(program: &Arc<Program>) -> Self {
        let (compiled, current, awaited) = Default::default();
        let mut all = Self { program: Arc::clone(program), compiled, current, awaited };
        for workflow in &program.ir().workflows {
            let pinned = PinnedDefinition::new(workflow);
            let (name, definition) =
                (pinned.name(), Definition::new(program, workflow.def.clone(), true));
            all.awaited.extend(workflow.steps.iter().filter_map(|step| step.event_id()));
            all.compiled.insert(name.clone(), Arc::new(definition));
            all.current.insert(workflow.id, (name, Arc::new(pinned)));
        }
        all
    }

    /// Compiles the definition of an instance, unless that has been done or the store lacks it.
    pub(super) fn compile_for(&mut self, core: &Core, stored: &StoredInstance) {
        let name = &stored.definition;
        if !self.compiled.contains_key(name)
            && let Some(Fact::Definition(pinned)) =
                core.ledger.get(&EntryKey::of_definition(name.clone()))
        {
            let definition = Definition::new(&core.program, pinned.workflow(), false);
            self.compiled.insert(name.clone(), Arc::new(definition));
        }
    }

    /// `None` if the instance has ended, or is not compatible with the program.
    pub(super) fn of(&self, stored: &StoredInstance) -> Option<&Arc<Definition>> {
        let StoredInstance { instance, definition: name, .. } = stored;
        let is_live =
            !instance.status.has_ended() && self.current.contains_key(&instance.workflow_id);
        self.compiled.get(name).filter(|it| is_live && it.suits(&self.program, instance))
    }

    /// The current definition of a workflow and its name. It is staged unless the store has it.
    pub(super) fn pin(&self, core: &mut Core, workflow_id: Id) -> (SmolStr, &Definition) {
        let (name, pinned) = &self.current[&workflow_id];
        let key = EntryKey::of_definition(name.clone());
        if core.ledger.get(&key).is_none() {
            core.stage_fact(key, Some(Fact::Definition(Arc::clone(pinned))));
        }
        (name.clone(), &self.compiled[name])
    }

    pub(super) fn is_current(&self, name: &str) -> bool {
        self.current.values().any(|(current, _)| current == name)
    }

    pub(super) fn awaits(&self, event_id: Id) -> bool {
        self.awaited.contains(&event_id)
    }
}
