//! `setPolicy` and `removePolicy`, and what renames, cascades and replays do to the policies.

use std::sync::Arc;

use axiom_analysis::index::Index;
use axiom_analysis::references::{Name, Reference};
use axiom_schema::shape::{Path, ShapeErrorKind};
use axiom_schema::transport::StreamPolicy;
use axiom_schema::{Id, Mention};
use axiom_syntax::compact::expand;
use axiom_syntax::graph::{
    Declaration, DeclarationId, Graph, Listed, PolicyKey, Splice, TransportPolicy,
};
use serde_json::Value;

use super::edit::{Edited, Editor};
use super::operation::Object;
use super::record::{PolicyEdit, Record};
use super::{Draft, OperationError, patch};

/// The declaration that is about to change, if there is one.
fn editable(graph: &Graph, id: DeclarationId) -> Edited<Option<&Listed>> {
    match graph.declaration(DeclarationId { repeat: 1, ..id }) {
        Some(_) => {
            Err(format!("the policies file declares {id} twice; remove one of them there").into())
        }
        None => Ok(graph.declaration(id)),
    }
}

impl Draft {
    /// `after` names what the splice writes, if it writes a declaration.
    fn splice_policies(
        &mut self,
        before: Option<DeclarationId>,
        after: Option<DeclarationId>,
        splice: Splice,
    ) -> Edited<()> {
        let graph = self.graph().spliced(&splice).expect("the splice was made for this text");
        if let Some(cause) =
            graph.unreadable_policies().and_then(|unreadable| unreadable.cause.clone())
        {
            return Err(cause.into());
        }
        let sides = [
            before.and_then(|id| self.graph().declaration(id)),
            after.and_then(|id| graph.declaration(id)),
        ];
        let Some(position) = sides[0].or(sides[1]).map(|listed| listed.position) else {
            return Ok(());
        };
        let [before, after] = sides.map(|listed| listed.map(|listed| listed.declaration.clone()));
        self.set_policies(
            graph,
            Record::EditPolicy(PolicyEdit { before, after, position, splice }),
        );
        Ok(())
    }

    /// Fails unless the edit finds what it found the first time. A new layout alone is no conflict.
    pub(super) fn replay_policy(&mut self, edit: &PolicyEdit) -> Edited<()> {
        let (graph, [old_id, new_id]) =
            (self.graph(), [&edit.before, &edit.after].map(|it| Some(it.as_ref()?.id())));
        let page = graph.policies_page()?;
        let current = old_id.map(|id| editable(graph, id)).transpose()?.flatten();
        let is_taken = new_id != old_id && new_id.is_some_and(|id| graph.declaration(id).is_some());
        let is_expected =
            |it: &Arc<Declaration>| current.is_some_and(|current| current.declaration.same_as(it));
        if is_taken || !edit.before.as_ref().is_none_or(is_expected) {
            return Err("it has changed".to_owned().into());
        }
        let splice = match (current, &edit.after) {
            (Some(current), Some(after)) => page.rewriting(current, &after.to_value()),
            (Some(current), None) => page.removing(current),
            (None, Some(after)) => page.adding(after.key, &after.to_value(), edit.position)?,
            (None, None) => return Ok(()),
        };
        // Where the recorded splice still comes to the same, it also restores the layout, an empty
        // key, or no file.
        let outcomes = graph.spliced(&edit.splice).zip(graph.spliced(&splice));
        let is_exact = outcomes.is_some_and(|(exact, meant)| exact.has_same_policies(&meant));
        self.splice_policies(old_id, new_id, if is_exact { edit.splice.clone() } else { splice })
    }
}

impl Editor<'_> {
    pub(super) fn set_policy(&mut self, key: PolicyKey, value: Object) -> Edited<()> {
        let mut value = Value::from(value);
        if key == PolicyKey::StreamPolicy {
            value = expand::<StreamPolicy>(&value)
                .map_err(|bad| format!("in `value`, {bad}"))?
                .into_owned();
        }
        let target = key.target_key().map_or(Ok(""), |member| {
            value[member]
                .as_str()
                .ok_or_else(|| format!("`{key}` needs a string `{member}`, to say what it is for"))
        })?;
        let (graph, id) = (self.draft.graph(), DeclarationId::new(key, Id::new(target)));
        let (page, current) = (graph.policies_page()?, editable(graph, id)?);
        let splice = match current {
            Some(listed) => page.rewriting(listed, &value),
            None => page.adding(key, &value, usize::MAX)?,
        };
        self.draft.splice_policies(current.map(|_| id), Some(id), splice)
    }

    pub(super) fn remove_policy(&mut self, key: PolicyKey, target: Option<Id>) -> Edited<()> {
        let target = match (key.target_key(), target) {
            (Some(member), None) => {
                return Err(format!("`target` must be the `{member}` of a declaration").into());
            }
            (None, Some(_)) => {
                return Err(format!("there is only one `{key}`, so leave `target` out").into());
            }
            (_, target) => target.unwrap_or(Id::new("")),
        };
        self.remove_declaration(DeclarationId::new(key, target))
    }

    fn remove_declaration(&mut self, id: DeclarationId) -> Edited<()> {
        let graph = self.draft.graph();
        let page = graph.policies_page()?;
        let Some(listed) = editable(graph, id)? else {
            let known = graph
                .declarations()
                .filter(|(it, _)| it.key == id.key)
                .map(|(it, _)| it.target.as_str());
            let nearest = axiom_schema::nearest(id.target.as_str(), known);
            return Err(OperationError::suggesting(
                format!("the policies declare no {id}"),
                nearest,
            ));
        };
        self.draft.splice_policies(Some(id), None, page.removing(listed))
    }

    pub(super) fn rename_in_policies(&mut self, name: Name, to: Id) -> Edited<()> {
        let holders: Vec<_> =
            self.index().declarations_mentioning(name.id).map(|(id, _)| id).collect();
        for id in holders {
            let Some(listed) = editable(self.draft.graph(), id)? else { continue };
            let Declaration { text, policy, .. } = &*listed.declaration;
            if let Some(text) = axiom_syntax::graph::respelled(
                text,
                |it| name.is_meant(it),
                to,
                |visit| policy.for_each_mention(visit),
            ) {
                let after = Declaration::new(id.key, &text)?.id();
                self.draft.splice_policies(Some(id), Some(after), listed.replaced_by(text))?;
            }
        }
        Ok(())
    }

    pub(super) fn trim_policy(&mut self, PolicyTrim { id, pointers }: PolicyTrim) -> Edited<()> {
        let graph = self.draft.graph();
        let (Some(pointers), Some(listed)) = (pointers, editable(graph, id)?) else {
            return self.remove_declaration(id);
        };
        if listed.declaration.has_error(ShapeErrorKind::DuplicateKey) {
            return Err(format!(
                "{id} has a key twice, and an edit would lose one value; use setPolicy"
            )
            .into());
        }
        let mut value = listed.declaration.to_value();
        // Last first, so that no index shifts.
        for pointer in pointers.iter().rev() {
            patch::delete(&mut value, pointer)?;
        }
        let splice = graph.policies_page()?.rewriting(listed, &value);
        self.draft.splice_policies(Some(id), Some(id), splice)
    }
}

/// What a cascade does to one declaration.
pub(super) struct PolicyTrim {
    id: DeclarationId,
    /// The mentions that it loses; `None` if it goes whole.
    pointers: Option<Vec<String>>,
}

impl PolicyTrim {
    /// Adds to `undecided` the mentions that can neither be dropped nor take their declaration
    /// along.
    pub(super) fn plan(
        index: &Index,
        mut lost: impl Iterator<Item = Id>,
        is_lost: impl Fn(&Mention) -> bool,
        undecided: &mut Vec<Reference>,
    ) -> Vec<Self> {
        if !lost.any(|id| index.is_in_policies(id)) {
            return Vec::new();
        }
        let plans = index.graph().declarations().filter_map(|(id, listed)| {
            let (mut goes, mut pointers, mut open, mut lost_states) =
                (false, Vec::new(), Vec::new(), 0);
            listed.declaration.policy.for_each_mention(|mention| match mention.path {
                _ if !is_lost(&mention) => {}
                Path::Key(Path::Root, "operationId" | "actionId" | "storageId" | "eventId") => {
                    goes = true
                }
                Path::Index(Path::Key(Path::Root, list), _) => {
                    lost_states += usize::from(*list == "stateIds");
                    pointers.push(mention.path.to_string());
                }
                _ => open.push(Reference::in_policy(index.graph(), listed, &mention)),
            });
            if let TransportPolicy::StreamPolicy(stream) = &listed.declaration.policy {
                goes |= lost_states > 0 && lost_states == stream.state_ids.len();
            }
            if goes {
                return Some(Self { id, pointers: None });
            }
            undecided.extend(open);
            (!pointers.is_empty()).then_some(Self { id, pointers: Some(pointers) })
        });
        plans.collect()
    }
}
