//! What a migration makes of the instances of workflows, and of the definitions that they follow.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_engine::migrate::{RewriteError, Rewriter, Trace};
use axiom_engine::workflow::{Definition, HistoryEntry, Instance};
use axiom_schema::graph::{Type, Workflow};
use smol_str::SmolStr;

use super::EntryPass;
use crate::adapter::{EarlierHistory, Entry, EntryKey, Fact, PinnedDefinition, StoredInstance};
use crate::migration::error::MigrationError;
use crate::{Program, Value};

/// Each pinned definition with the renames carried into it, by the name that it had.
pub(super) struct Definitions(HashMap<SmolStr, Renamed>);

struct Renamed {
    name: SmolStr,
    pinned: Arc<PinnedDefinition>,
    workflow: Workflow,
    definition: Definition,
}

impl Definitions {
    pub(super) fn of(
        entries: &[(EntryKey, Entry)],
        program: &Program,
        rewriter: &Rewriter,
    ) -> Self {
        let workflows = program.ir().workflows.iter();
        let current: Vec<_> = workflows.map(|it| PinnedDefinition::new(it).name()).collect();
        let mut all = HashMap::new();
        for (key, entry) in entries {
            let Fact::Definition(old) = &entry.fact else { continue };
            let workflow = rewriter.workflow(&old.workflow());
            let pinned = Arc::new(PinnedDefinition::new(&workflow));
            let name = pinned.name();
            let definition = Definition::new(program, workflow.clone(), current.contains(&name));
            all.insert(key.key.clone(), Renamed { name, pinned, workflow, definition });
        }
        Self(all)
    }

    /// What becomes of the entry of a definition.
    pub(super) fn entry(&self, key: &EntryKey) -> (EntryKey, Option<Fact>) {
        match self.0.get(&key.key).filter(|new| new.name != key.key) {
            Some(Renamed { name, pinned, .. }) => {
                (EntryKey::of_definition(name.clone()), Some(Fact::Definition(Arc::clone(pinned))))
            }
            None => (key.clone(), None),
        }
    }
}

impl EntryPass<'_> {
    pub(super) fn instance(
        &mut self,
        key: &EntryKey,
        old: &StoredInstance,
        definitions: &Definitions,
    ) -> Result<Option<Fact>, MigrationError> {
        let (mut new, renamed) = (old.clone(), definitions.0.get(&old.definition));
        let (instance, workflow) = (&mut new.instance, renamed.map(|it| &it.workflow));
        instance.workflow_id = self.rewriter.renamed(instance.workflow_id);
        instance.step = self.rewriter.renamed(instance.step);
        instance.history = self.with_steps_renamed(&instance.history);
        if let Some(renamed) = renamed {
            new.definition = renamed.name.clone();
        }
        if instance.status.has_ended() {
            // Its values only tell its owner and a repeated start, which is not worth a refusal.
            _ = rewrite_values(instance, workflow, self.program, self.rewriter, self.trace);
        } else {
            rewrite_values(instance, workflow, self.program, self.rewriter, self.trace).map_err(
                |why| {
                    MigrationError::within(format_args!("the workflow instance {}", key.key), &why)
                },
            )?;
            let is_compatible = self.program.workflow(instance.workflow_id.as_str()).is_some()
                && renamed.is_some_and(|it| it.definition.suits(self.program, instance));
            self.report.incompatible_instances += usize::from(!is_compatible);
        }
        let is_changed = new.instance != old.instance || new.definition != old.definition;
        Ok(is_changed.then(|| Fact::Instance(Arc::new(new))))
    }

    pub(super) fn history(&self, old: &EarlierHistory) -> Option<Fact> {
        let new = self.with_steps_renamed(old);
        (new != **old).then(|| Fact::History(new.into()))
    }

    fn with_steps_renamed(&self, history: &[HistoryEntry]) -> Vec<HistoryEntry> {
        let renamed = |old: &HistoryEntry| HistoryEntry {
            step: self.rewriter.renamed(old.step),
            ..old.clone()
        };
        history.iter().map(renamed).collect()
    }
}

fn rewrite_values(
    instance: &mut Instance,
    workflow: Option<&Workflow>,
    program: &Program,
    rewriter: &Rewriter,
    trace: &mut Trace,
) -> Result<(), RewriteError> {
    let caller = program.ir().principal_entity_id.map(|entity_id| Type::Entity { entity_id });
    if let Some(principal) = rewriter.value(&instance.principal, None, caller.as_ref(), trace)? {
        instance.principal = principal;
    }
    let declared = |id| {
        let Workflow { inputs, bindings, .. } = workflow?;
        let of_input = inputs.iter().find(|input| input.id == id).map(|input| &input.value_type);
        of_input.or_else(|| Some(&bindings.iter().find(|it| it.id == id)?.value_type))?.as_ref()
    };
    let values = instance.values.clone().into();
    if let Some(Value::Record(values)) = rewriter.arguments(&values, declared, trace)? {
        instance.values = values;
    }
    Ok(())
}
