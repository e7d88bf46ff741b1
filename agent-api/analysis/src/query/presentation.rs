//! Questions about how the user interface looks.

use axiom_schema::Id;
use axiom_schema::graph::presentation::{Style, TextRole, Token, UxRole};
use axiom_schema::graph::{Action, Location, NodeKind, Text, Ui, Widget};
use axiom_syntax::graph::StoredNode;
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Inquiry, Reply};
use crate::error::QueryError;
use crate::index::List;
use crate::presentation::{self, Children, Resolver, Tree};
use crate::presenter::Presenter;

fn data(value: impl Serialize) -> Reply {
    Reply::Value(json!(value))
}

impl<'db> Inquiry<'db> {
    fn resolver(&self) -> Resolver<'_> {
        Resolver::new(self.edges.database.inputs(), self.read)
    }

    fn ui(&self, id: Id) -> Option<&'db Ui> {
        self.index.node(id)?.as_ui()
    }

    fn ui_nodes(&self) -> impl Iterator<Item = (Id, &'db Ui)> + use<'db> {
        self.index.graph().nodes().filter_map(|(_, node)| Some((node.key(), node.as_ui()?)))
    }

    pub(super) fn declared_presentation(&self, id: Id) -> Reply {
        if self.ui(id).is_some() { self.property(id, "presentation") } else { data(()) }
    }

    pub(super) fn resolved(&self, id: Id) -> Reply {
        data(self.resolver().resolve(id))
    }

    pub(super) fn all_resolved(&self) -> Reply {
        let mut resolver = self.resolver();
        Reply::Looks(self.ui_nodes().filter_map(|(id, _)| resolver.resolve(id)).collect())
    }

    pub(super) fn ux_role(&self, id: Id) -> Reply {
        let mut tree = Tree::new(self.read);
        data(tree.outline(id).and_then(|outline| tree.ux_role(id, &outline)))
    }

    pub(super) fn responsive_behavior(&self, id: Id) -> Reply {
        let devices = self
            .resolver()
            .resolve(id)
            .into_iter()
            .flat_map(|resolved| resolved.responsive.clone());
        Reply::Value(devices.map(|(device, adaptation)| (device, json!(adaptation))).collect())
    }

    /// The UI nodes for which this member of the resolved style is `word`.
    pub(super) fn styled<T: Serialize>(&self, word: &str, member: impl Fn(Style) -> T) -> Vec<Id> {
        let mut resolver = self.resolver();
        let looks = self
            .ui_nodes()
            .filter_map(|(id, _)| Some((id, resolver.resolve(id)?.look.style.clone())));
        looks.filter_map(|(id, style)| (json!(member(style)) == word).then_some(id)).collect()
    }

    pub(super) fn opaque_nodes(&self) -> Reply {
        let is_opaque =
            |ui: &Ui| ui.presentation.as_ref().is_some_and(|own| own.renderer_overrides.is_some());
        self.nodes(self.ui_nodes().filter(|(_, ui)| is_opaque(ui)).map(|(id, _)| id))
    }

    /// The actions of the buttons with this purpose at or below a node; for primary ones, those of
    /// its forms too.
    pub(super) fn actions_serving(&self, id: Id, purpose: UxRole) -> Reply {
        let mut tree = Tree::new(self.read);
        let mut actions = tree.actions(None, tree.with_descendants(id), purpose);
        if purpose == UxRole::PrimaryAction {
            actions.extend(
                tree.with_descendants(id)
                    .filter_map(|(id, _)| submit_action_id(self.index.node(id)?)),
            );
        }
        self.only(NodeKind::Action, actions)
    }

    pub(super) fn forms_without_primary_action(&self) -> Reply {
        let mut tree = Tree::new(self.read);
        self.nodes(self.index.list(List::Kind(NodeKind::Form)).filter(|&form| {
            tree.outline(form).and_then(|outline| tree.submit_action(&outline)).is_none()
                && (tree.contents(form, Children::Primary).collect::<Option<Vec<_>>>()).is_some_and(
                    |contents| tree.actions(None, contents, UxRole::PrimaryAction).is_empty(),
                )
        }))
    }

    pub(super) fn diagnostics_for(&self, action: Id) -> impl Iterator<Item = Id> {
        self.mentioning(
            action,
            move |node| matches!(node.as_widget(), Some(Widget::Diagnostic { action_id, .. }) if *action_id == action),
        )
    }

    pub(super) fn actions_without_diagnostic(&self) -> Reply {
        let can_refuse = |action: &Action| {
            action.conditions().next().is_some() || !action.postconditions.is_empty()
        };
        self.matching(NodeKind::Action, |node| {
            let id = node.key();
            let is_offered = self.index.list(List::ButtonsFor(id)).len() > 0
                || self.mentioning(id, |form| submit_action_id(form) == Some(id)).next().is_some();
            is_offered
                && node.as_action().is_some_and(can_refuse)
                && self.diagnostics_for(id).next().is_none()
        })
    }

    /// Presentation's errors, then its warnings: all, or those about one node and its descendants.
    pub(super) fn presentation_warnings(&self, within: Option<Id>) -> Reply {
        let Self { index, read, verdict, .. } = self;
        let mut findings: Vec<_> = match within.filter(|id| !id.as_str().is_empty()) {
            None => verdict.findings(index, None).collect(),
            Some(id) => {
                let mut ids: Vec<_> = Tree::new(read)
                    .descendants(id, Children::All)
                    .map(|(id, _)| id)
                    .chain([id])
                    .collect();
                ids.sort_by_key(|id| index.order(*id));
                ids.into_iter().flat_map(|id| verdict.findings_of(Some(id))).collect()
            }
        };
        findings.retain(|raw| crate::check::PRESENTATION_RULES.contains(&raw.rule));
        findings.sort_by_key(|raw| raw.finding.severity);
        let mut presenter = Presenter::new(index);
        data(findings.into_iter().map(|raw| presenter.show(raw)).collect::<Vec<_>>())
    }

    pub(super) fn form_structure(&self, id: Id) -> Result<Reply, QueryError> {
        let Some(Widget::Form(form)) = self.ui(id).map(|ui| &ui.widget) else {
            return Err(QueryError::Query(format!("{id} is not a form")));
        };
        let (mut resolver, mut tree) = (self.resolver(), Tree::new(self.read));
        let walk = Tree::new(self.read);
        if walk.contents(id, Children::Primary).any(|found| found.is_none()) {
            let regions = presentation::NESTED_REGIONS;
            return Err(QueryError::Query(format!(
                "{id} nests {regions} sections, groups or forms, which is past the limit"
            )));
        }
        let below = |id| walk.descendants(id, Children::Primary);
        let inputs =
            |id| self.of_kind(NodeKind::Input, below(id).map(|(id, _)| id)).collect::<Vec<_>>();
        let mut serving = |purposes: &[UxRole]| {
            let found = below(id)
                .filter(|(id, node)| purposes.iter().any(|role| tree.serves_as(*id, node, *role)));
            found.map(|(id, _)| id).collect::<Vec<_>>()
        };
        let (section_ids, action_groups) =
            (serving(&[UxRole::FormSection]), serving(&[UxRole::ActionGroup, UxRole::Toolbar]));

        let mut grouped = FxHashSet::default();
        let sections = section_ids.into_iter().map(|section| {
            let headings: Vec<_> =
                below(section).filter_map(|(id, _)| self.heading(&mut resolver, id)).collect();
            let (name, inputs) =
                (self.index.node(section).and_then(|node| node.name.as_ref()), inputs(section));
            grouped.extend(inputs.iter().copied());
            without_nulls(
                json!({"nodeId": section, "name": name, "headings": headings, "inputIds": inputs}),
            )
        });
        let sections: Vec<_> = sections.collect();
        let submit_action = tree.outline(id).and_then(|outline| tree.submit_action(&outline));
        let inputs = inputs(id);
        Ok(Reply::Value(without_nulls(json!({
            "formId": id,
            "density": resolver.resolve(id).and_then(|resolved| resolved.look.style.density.clone()),
            "submitActionId": submit_action,
            "submitButtonId": form.submit_button_id,
            "sections": sections,
            "ungroupedInputIds": Vec::from_iter(inputs.iter().filter(|input| !grouped.contains(input))),
            "actionGroupIds": action_groups,
            "primaryActionIds": Vec::from_iter(tree.actions(submit_action, below(id), UxRole::PrimaryAction)),
            "destructiveActionIds": Vec::from_iter(tree.actions(None, below(id), UxRole::DestructiveAction)),
            "requiredInputIds": Vec::from_iter(inputs.iter().filter(|input| self.is_required_input(**input))),
        }))))
    }

    /// The words of a text that is set as a heading; empty if they are computed.
    fn heading(&self, resolver: &mut Resolver, id: Id) -> Option<&'db str> {
        let Widget::Text { value } = &self.ui(id)?.widget else { return None };
        let role = resolver.resolve(id)?.look.style.text_role.clone()?;
        matches!(role, Token::Known(TextRole::Heading | TextRole::Title | TextRole::Display))
            .then_some(if let Text::Plain(words) = value { words } else { "" })
    }

    fn is_required_input(&self, id: Id) -> bool {
        let Some(Widget::Input(input)) = self.ui(id).map(|ui| &ui.widget) else { return false };
        let Some(Location::Field { field_id, .. }) = input.location() else { return false };
        self.read.field(*field_id).is_some_and(|field| field.required)
    }
}

fn submit_action_id(node: &StoredNode) -> Option<Id> {
    if let Widget::Form(form) = node.as_widget()? { form.submit_action_id } else { None }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
