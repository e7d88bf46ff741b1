//! `addParameter`: the parameter, and its argument in every call.

use axiom_analysis::references::{Name, Reference};
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Node, NodeKind, Widget};
use axiom_schema::shape::Shape;
use axiom_schema::{Id, Role};
use serde_json::Value;

use super::OperationError;
use super::edit::{Edited, Editor, ensure_id, list_at, object_at, plain_expression};
use super::operation::Object;

impl Editor<'_> {
    pub(super) fn add_parameter(
        &mut self,
        owner: Id,
        mut parameter: Object,
        argument: Option<Object>,
    ) -> Edited<Id> {
        let wanted = match self.draft.graph().node(owner).map(|node| node.kind()) {
            Some(kind @ (NodeKind::Expression | NodeKind::IntegrationOperation)) => kind,
            _ => NodeKind::Action,
        };
        let callee = self.target(owner, Wanted::Kind(wanted))?;
        let id = ensure_id(&mut parameter, "param")?;
        if callee.parameters().iter().any(|other| other.id == id) {
            return Err(format!("`{owner}` already has a parameter `{id}`").into());
        }
        let is_required = parameter.get("required") == Some(&Value::Bool(true));
        self.edit(callee, |node| {
            list_at(node, "/parameters").map(|list| list.push(parameter.into()))
        })?;
        if let Some(argument) = plain_expression("argument", argument)? {
            self.pass_to(owner, id, &argument, is_required)?;
        }
        Ok(id)
    }

    fn pass_to(
        &mut self,
        callee: Id,
        parameter: Id,
        argument: &Value,
        is_required: bool,
    ) -> Edited<()> {
        let index = self.index();
        let mut without_arguments = Vec::new();
        for holder in Name::new(index, callee).holders(index) {
            let calls = calls_in(self.draft.graph(), &holder, holder.key(), callee);
            let runs_action = calls.iter().any(|call| call.role == Role::Action);
            match holder.as_widget().filter(|_| runs_action) {
                _ if calls.is_empty() => {}
                Some(Widget::Diagnostic { .. }) => {}
                // Its submit button makes the call.
                Some(Widget::Form(form)) if form.submit_button_id.is_some() => {}
                Some(Widget::Form(_) | Widget::Dialog(_)) => without_arguments.extend(calls),
                _ => {
                    let caller = self.target(holder.key(), Wanted::Node)?;
                    self.edit(caller, |json| {
                        calls.iter().try_for_each(|call| {
                            supply_argument(json, &call.pointer, parameter, argument)
                        })
                    })?;
                }
            }
        }
        if is_required && !without_arguments.is_empty() {
            let reason = format!(
                "`{parameter}` is required, but a dialog, or a form without a button, passes no argument"
            );
            return Err(OperationError::about(&reason, without_arguments));
        }
        Ok(())
    }
}

fn calls_in(
    graph: &axiom_syntax::graph::Graph,
    node: &Node,
    key: Id,
    callee: Id,
) -> Vec<Reference> {
    let mut calls = Vec::new();
    node.for_each_mention(|mention| {
        if mention.id == callee
            && matches!(mention.role, Role::Action | Role::Expression | Role::IntegrationOperation)
        {
            calls.push(Reference::in_node(graph, key, &mention));
        }
    });
    calls
}

/// Gives a call an argument, unless it has one for that parameter. `pointer` leads to the id of the
/// callee.
pub fn supply_argument(
    node: &mut Value,
    pointer: &str,
    parameter: Id,
    argument: &Value,
) -> Edited<()> {
    let arguments = match pointer.rsplit_once('/') {
        Some((call, "actionId" | "expressionId" | "operationId")) => format!("{call}/arguments"),
        Some((call, "routeId")) => format!("{call}/parameters"),
        _ => return Err(format!("the call at {pointer} takes no arguments").into()),
    };
    object_at(node, &arguments)?.entry(parameter.as_str()).or_insert_with(|| argument.clone());
    Ok(())
}
