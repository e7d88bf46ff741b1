//! Questions about how the user interface looks.

use axiom_schema::graph::presentation::{Adaptation, Density, Style, TextRole, Token, UxRole};
use axiom_schema::graph::{Action, Location, NodeKind, Presentation, Text, Ui, Widget};
use axiom_schema::{Finding, Id};
use axiom_syntax::graph::StoredNode;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::QueryContext;
use super::parts::{AsWritten, Look, Nodes};
use crate::error::QueryError;
use crate::index::List;
use crate::presentation::{self, Children, Resolver, Tree};
use crate::presenter::Presenter;

/// A form's sections, inputs and actions, as far as they are ordinarily shown.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FormStructure {
    form_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    density: Option<Token<Density>>,
    /// The action that it submits, itself or through its submit button.
    #[serde(skip_serializing_if = "Option::is_none")]
    submit_action_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    submit_button_id: Option<Id>,
    sections: Vec<FormSection>,
    /// The inputs that are in no section.
    ungrouped_input_ids: Vec<Id>,
    /// Its action groups and toolbars.
    action_group_ids: Vec<Id>,
    primary_action_ids: Vec<Id>,
    destructive_action_ids: Vec<Id>,
    /// The inputs that edit a required field.
    required_input_ids: Vec<Id>,
}

/// A node with the `uxRole` `form-section`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FormSection {
    node_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// The text of each heading in it; empty for one that is computed.
    headings: Vec<String>,
    input_ids: Vec<Id>,
}

impl<'db> QueryContext<'db> {
    fn resolver(&self) -> Resolver<'_> {
        Resolver::new(self.edges.database.inputs(), self.read)
    }

    fn ui(&self, id: Id) -> Option<&'db Ui> {
        self.index.node(id)?.as_ui()
    }

    fn ui_nodes(&self) -> impl Iterator<Item = (Id, &'db Ui)> + use<'db> {
        self.index.graph().nodes().filter_map(|(_, node)| Some((node.key(), node.as_ui()?)))
    }

    pub(super) fn declared_presentation(&self, id: Id) -> Option<AsWritten<Presentation>> {
        self.ui(id).and_then(|_| self.property(id, "presentation"))
    }

    pub(super) fn resolved(&self, id: Id) -> Option<Look> {
        self.resolver().resolve(id).map(Look)
    }

    pub(super) fn all_resolved(&self) -> IndexMap<Id, Look> {
        let mut resolver = self.resolver();
        self.ui_nodes().filter_map(|(id, _)| Some((id, Look(resolver.resolve(id)?)))).collect()
    }

    pub(super) fn ux_role(&self, id: Id) -> Option<AsWritten<String>> {
        let mut tree = Tree::new(self.read);
        let outline = tree.outline(id)?;
        Some(json!(tree.ux_role(id, &outline)?).into())
    }

    pub(super) fn responsive_behavior(&self, id: Id) -> IndexMap<Box<str>, Adaptation> {
        let Some(resolved) = self.resolver().resolve(id) else { return IndexMap::new() };
        resolved.responsive.iter().cloned().collect()
    }

    /// The UI nodes for which this member of the resolved style is `word`.
    pub(super) fn styled<T: Serialize>(&self, word: &str, member: impl Fn(Style) -> T) -> Vec<Id> {
        let mut resolver = self.resolver();
        let looks = self
            .ui_nodes()
            .filter_map(|(id, _)| Some((id, resolver.resolve(id)?.look.style.clone())));
        looks.filter_map(|(id, style)| (json!(member(style)) == word).then_some(id)).collect()
    }

    pub(super) fn opaque_nodes(&self) -> Nodes {
        let is_opaque =
            |ui: &Ui| ui.presentation.as_ref().is_some_and(|own| own.renderer_overrides.is_some());
        self.nodes(self.ui_nodes().filter(|(_, ui)| is_opaque(ui)).map(|(id, _)| id))
    }

    /// The actions of the buttons with this purpose at or below a node; for primary ones, those of
    /// its forms too.
    pub(super) fn actions_serving(&self, id: Id, purpose: UxRole) -> Nodes {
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

    pub(super) fn forms_without_primary_action(&self) -> Nodes {
        let mut tree = Tree::new(self.read);
        self.nodes(self.index.list(List::Kind(NodeKind::Form)).filter(|&form| {
            tree.outline(form).and_then(|outline| tree.submit_action(&outline)).is_none()
                && (tree.contents(form, Children::Primary).collect::<Option<Vec<_>>>()).is_some_and(
                    |contents| tree.actions(None, contents, UxRole::PrimaryAction).is_empty(),
                )
        }))
    }

    pub(super) fn diagnostics_for(&self, action: Id) -> impl Iterator<Item = Id> {
        self.mentioning(action, move |node| match node.as_widget() {
            Some(Widget::Diagnostic { action_id, .. }) => *action_id == action,
            _ => false,
        })
    }

    pub(super) fn actions_without_diagnostic(&self) -> Nodes {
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
    pub(super) fn presentation_warnings(&self, within: Option<Id>) -> Vec<Finding> {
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
        findings.into_iter().map(|raw| presenter.show(raw)).collect()
    }

    pub(super) fn form_structure(&self, id: Id) -> Result<FormStructure, QueryError> {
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

        let (mut sections, mut grouped) = (Vec::new(), FxHashSet::default());
        for node_id in section_ids {
            let headings = below(node_id).filter_map(|(id, _)| self.heading(&mut resolver, id));
            let section = FormSection {
                node_id,
                name: self.index.node(node_id).and_then(|node| node.name.clone()),
                headings: headings.map(str::to_owned).collect(),
                input_ids: inputs(node_id),
            };
            grouped.extend(section.input_ids.iter().copied());
            sections.push(section);
        }
        let submit_action = tree.outline(id).and_then(|outline| tree.submit_action(&outline));
        let primary = tree.actions(submit_action, below(id), UxRole::PrimaryAction);
        let destructive = tree.actions(None, below(id), UxRole::DestructiveAction);
        let inputs = inputs(id).into_iter();
        Ok(FormStructure {
            form_id: id,
            density: resolver.resolve(id).and_then(|resolved| resolved.look.style.density.clone()),
            submit_action_id: submit_action,
            submit_button_id: form.submit_button_id,
            sections,
            ungrouped_input_ids: inputs.clone().filter(|input| !grouped.contains(input)).collect(),
            action_group_ids: action_groups,
            primary_action_ids: primary.into_iter().collect(),
            destructive_action_ids: destructive.into_iter().collect(),
            required_input_ids: inputs.filter(|input| self.is_required_input(*input)).collect(),
        })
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
