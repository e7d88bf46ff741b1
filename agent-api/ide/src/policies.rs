//! The policies file beside a graph. Its text is a part of the graph's snapshot, and its spans are
//! offsets in that text.

use axiom_analysis::presenter::Presenter;
use axiom_analysis::references::Name;
use axiom_schema::graph::Type;
use axiom_schema::shape::{self, Shape};
use axiom_schema::transport::Policies;
use axiom_schema::{Id, Mention, Role, reserved, with_stack};
use axiom_syntax::tree::{Step, Syntax, Tree};

use crate::candidates::Slot;
use crate::diagnostics::{conflicts, unreadable};
use crate::locate::Locator;
use crate::{Buffer, Diagnostic, Diagnostics, Edit, Fix, Span, Symbol, meet};

/// Visits each id that is written in `tree`, which need not be finished, with its token.
fn for_each_id(tree: &Tree, mut visit: impl FnMut(&Mention, &Syntax)) {
    shape::decode_value::<Policies>(&tree.to_value(&tree.root)).0.for_each_mention(|mention| {
        let part = tree.follow(&tree.root, mention.path).map(|step| step.part(mention.is_key));
        // A placeholder is written nowhere.
        if let Some(part) =
            part.filter(|part| !part.is_container() && tree.string(part) == mention.id.as_str())
        {
            visit(&mention, part);
        }
    });
}

fn role_at(tree: &Tree, offset: usize) -> Option<(Id, Role)> {
    let mut found = None;
    for_each_id(tree, |mention, part| {
        found = found.or(part.span.contains(&offset).then_some((mention.id, mention.role)));
    });
    found
}

/// The node that the declaration around `trail` names under `key`.
fn named(tree: &Tree, trail: &[Step], key: &str) -> Option<Id> {
    Id::existing(&tree.string_at(trail.get(1)?.value, key)?)
}

/// The node whose parameters that declaration speaks of.
fn subject(tree: &Tree, trail: &[Step]) -> Option<Id> {
    named(tree, trail, "operationId").or_else(|| named(tree, trail, "actionId"))
}

impl Buffer {
    /// Gives the graph the text of its policies file, or none.
    pub fn set_policies(&mut self, text: Option<&str>) {
        let graph = self.graph().with_policies(text);
        with_stack(|| self.database.switch_to(&graph));
    }

    /// The findings that lie in the policies. What they are related to lies in the graph's text.
    pub fn policy_diagnostics(&mut self, limit: usize) -> Diagnostics {
        let verdict = self.database.verdict();
        let text = self.graph().policies_text().unwrap_or_default();
        if let Some(cause) = self.graph().unreadable_policies() {
            let shown = vec![unreadable(text, (*cause.finding).clone(), cause.offset)];
            return conflicts(text, cause.finding.file, limit)
                .unwrap_or(Diagnostics { shown, omitted: 0 });
        }
        let mut findings: Vec<_> = verdict
            .findings(self.index(), None)
            .filter(|raw| raw.finding.file.is_policies())
            .collect();
        findings.sort_by_key(|raw| raw.finding.severity != axiom_schema::Severity::Error);
        let (mut presenter, mut locator) = (Presenter::new(self.index()), Locator::new(text));
        let placed = findings.iter().take(limit).map(|raw| {
            let finding = presenter.show(raw);
            Diagnostic {
                span: locator.span(&finding),
                related: self.related(&finding, None),
                finding,
            }
        });
        Diagnostics {
            shown: with_stack(|| placed.collect()),
            omitted: findings.len().saturating_sub(limit),
        }
    }

    /// The fixes for the findings that meet `span` in the policies.
    pub fn policy_fixes(&mut self, span: Span) -> Vec<Fix> {
        let found = self
            .policy_diagnostics(usize::MAX)
            .shown
            .into_iter()
            .filter(|it| meet(&it.span, &span));
        let text = self.graph().policies_text().unwrap_or_default();
        let fix = |diagnostic: Diagnostic| {
            let (title, edits) = crate::fixes::respelling(text, &diagnostic)?;
            Some(Fix { title, code: diagnostic.finding.code, span: diagnostic.span, edits })
        };
        found.filter_map(fix).collect()
    }

    /// Where the policies mention the id that is at `offset` in the graph's text.
    pub fn occurrences_in_policies(&self, offset: usize) -> Vec<Span> {
        let mut found = Vec::new();
        with_stack(|| {
            let (text, name) = (
                self.graph().policies_text()?,
                Name::new(self.index(), self.shared_id_at(offset)?),
            );
            for_each_id(&Tree::parse(text), |mention, part| {
                found.extend(name.is_meant(mention).then(|| part.inside()))
            });
            Some(())
        });
        found.sort_by_key(|span| span.start);
        found.dedup();
        found
    }

    /// What goes with the edits of a [`Self::rename`] that was not refused.
    pub fn rename_in_policies(&self, offset: usize, to: &str) -> Vec<Edit> {
        let edit = |span| Edit { span, text: axiom_syntax::tree::escaped(to) };
        self.occurrences_in_policies(offset).into_iter().map(edit).collect()
    }

    /// The declaration of the id at `offset` in `tree`, which is that of the policies.
    pub(crate) fn policy_target(
        &self,
        tree: &Tree,
        trail: &[Step],
        offset: usize,
    ) -> Option<Symbol> {
        match role_at(tree, offset)? {
            (id, Role::Parameter) => self.symbol_in(subject(tree, trail)?, id),
            (id, Role::Value) if id.as_str() == reserved::PRINCIPAL => {
                self.node_symbol(self.graph().header().principal_entity_id?)
            }
            // Any other name there is a scope of the rule itself.
            (id, Role::Value) => self.node_symbol(id),
            (_, Role::Binder) => None,
            (id, _) => self.symbol(id.as_str()),
        }
    }

    /// What the marker at `offset` in `tree` stands for, if that is an id.
    pub(crate) fn policy_slot(&self, tree: &Tree, trail: &[Step], offset: usize) -> Option<Slot> {
        Some(match role_at(tree, offset)?.1 {
            Role::Parameter => Slot::ParameterOf(subject(tree, trail)?),
            Role::Field | Role::RecordKey => Slot::Field(self.field_holder(tree, trail)),
            Role::Value => Slot::AccessRule,
            role => Slot::of(role)?,
        })
    }

    /// The type of record whose field is wanted at the end of `trail`.
    fn field_holder(&self, tree: &Tree, trail: &[Step]) -> Option<Type> {
        let node = |key| self.index().node(named(tree, trail, key)?);
        let member = |list: &Type| Some(list.item().unwrap_or(list).clone());
        let around = trail.last()?.container;
        let is_principal = |it: &Syntax| {
            tree.string_at(it, "targetId").is_some_and(|id| id == reserved::PRINCIPAL)
        };
        let principal =
            || Some(Type::Entity { entity_id: self.graph().header().principal_entity_id? });
        match &*tree.key(trail.get(2)?)? {
            "tenantFieldId" => principal(),
            "idField" => Some(node("eventId")?.as_event()?.payload_type.clone()),
            "fields" => member(&node("operationId")?.as_integration_operation()?.result_type),
            "values" if tree.string_at(around, "kind").is_some_and(|kind| kind == "principal") => {
                principal()
            }
            "values" => {
                let (operation, input) = (node("operationId")?, named(tree, trail, "inputField")?);
                member(
                    operation.parameters().iter().find(|it| it.id == input)?.value_type.as_ref()?,
                )
            }
            _ => principal().filter(|_| around.steps().any(|step| is_principal(step.value))),
        }
    }
}
