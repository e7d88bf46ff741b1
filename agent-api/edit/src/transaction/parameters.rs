//! `addParameter`: the parameter, and its argument in every call.

use std::sync::Arc;

use axiom_analysis::references::{Name, Reference};
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Arguments, Expr, Kind, Node, NodeKind, Parameter, Passes};
use axiom_schema::shape::{Part, Path, Shape};
use axiom_schema::{Id, Role};
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::OperationError;
use super::edit::{Edited, Editor, ensure_id, plain_expression};
use super::operation::Object;

impl Editor<'_> {
    pub(super) fn add_parameter(
        &mut self,
        owner: Id,
        mut parameter: Object,
        argument: Option<Object>,
    ) -> Edited<Id> {
        // A route's parameters come from its path, so no caller could pass a new one.
        let node = self.draft.graph().node(owner).filter(|node| node.as_route().is_none());
        let wanted = match node {
            Some(node) if required_by_default(node).is_some() || has_parameter_list(node) => {
                node.kind()
            }
            _ => NodeKind::Action,
        };
        let callee = self.target(owner, Wanted::Kind(wanted))?;
        let id = ensure_id(&mut parameter, "param")?;
        if callee.parameters().iter().any(|other| other.id == id) {
            return Err(format!("`{owner}` already has a parameter `{id}`").into());
        }
        let list = required_by_default(&callee);
        let is_required =
            parameter.get("required").and_then(Value::as_bool).unwrap_or(list.is_some());
        if let Some(key) = list {
            // The typed view cannot tell `"required": true` from the default, and would drop it.
            self.edit_json(callee, |node| append(node, key, parameter))?;
        } else {
            self.edit(callee, |node, encoder| {
                let added: Parameter = encoder.quote(parameter.into());
                node.for_each_mut(|list: &mut Arc<[Parameter]>, _| {
                    *list = list.iter().chain([&added]).cloned().collect();
                });
            })?;
        }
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
            if !argument_lists(&holder, |id| *id == callee).is_empty() {
                let caller = self.target(holder.key(), Wanted::Node)?;
                self.edit(caller, |node, encoder| {
                    let argument = encoder.quote(argument.clone());
                    supply_arguments(node, |id| *id == callee, &[(parameter, argument)]);
                })?;
            }
            let mut passes_nothing = false;
            holder.for_each_call(&mut |call| {
                passes_nothing |= *call.callee == callee && matches!(call.passes, Passes::Nothing);
            });
            if passes_nothing {
                holder.for_each_mention(|mention| {
                    if mention.id == callee && mention.role == Role::Action {
                        let graph = self.draft.graph();
                        without_arguments.push(Reference::in_node(graph, holder.key(), &mention));
                    }
                });
            }
        }
        if is_required && !without_arguments.is_empty() {
            let reason = format!(
                "`{parameter}` is required, but a dialog, or a form without a button, passes no \
                 argument"
            );
            return Err(OperationError::about(&reason, without_arguments));
        }
        Ok(())
    }
}

/// The key of the node's parameters, if they are required unless they say otherwise.
fn required_by_default(node: &Node) -> Option<&'static str> {
    node.as_query().map(|_| "parameters").or(node.as_workflow().map(|_| "inputs"))
}

fn append(node: &mut Value, key: &str, parameter: Object) -> Edited<()> {
    let list = &mut node[key];
    match list {
        Value::Null => *list = vec![parameter].into(),
        Value::Array(items) => items.push(parameter.into()),
        _ => return Err(format!("the value at /{key} is not a list").into()),
    }
    Ok(())
}

/// Whether the node's kind declares parameters, even if this node has none.
fn has_parameter_list(node: &Node) -> bool {
    let mut is_found = false;
    node.for_each_part(|part, at| {
        is_found |= part.is::<Arc<[Parameter]>>();
        matches!(at, Path::Root)
    });
    is_found
}

/// The arguments of each call in the node for which `is_meant` holds of the callee's id.
fn argument_lists(node: &Node, is_meant: impl Fn(&Id) -> bool) -> Vec<Part> {
    let mut lists = Vec::new();
    node.for_each_written_call(|call| {
        if let Passes::Arguments(arguments) = call.passes
            && is_meant(call.callee)
        {
            lists.push(Part::of(arguments));
        }
    });
    lists
}

/// Adds the arguments to each call that is meant, except where it has one for that parameter.
/// `is_meant` gets the callee's id as a reference into `node`, so it can go by its address.
pub fn supply_arguments(node: &mut Node, is_meant: impl Fn(&Id) -> bool, supplied: &[(Id, Expr)]) {
    let places: FxHashSet<_> =
        node.pointers(argument_lists(node, is_meant)).into_values().collect();
    node.for_each_mut(|arguments: &mut Arguments, at| {
        if places.contains(&at.to_string()) {
            for (parameter, argument) in supplied {
                arguments.insert_if_absent(*parameter, argument.clone());
            }
        }
    });
}
