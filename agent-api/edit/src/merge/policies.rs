//! The three-way merge of policies: by declaration, then by key.

use axiom_schema::json::pointer_step;
use axiom_schema::shape::ShapeErrorKind;
use axiom_schema::transport::{
    BatchPolicy, InsertBatch, Multipart, Outbound, ServerCache, ServerTelemetry, StreamPolicy,
};
use axiom_syntax::exact;
use axiom_syntax::graph::{DeclarationId, Graph, PolicyKey};
use axiom_syntax::markers::Side;
use serde_json::Value;

use super::value::{Merger, put};
use super::wholes::Wholes;
use super::{Branches, MergeError, Run, Versions, ancestor, order};
use crate::align::Aligner;

impl Run<'_> {
    /// `graph`, which has our policies, with the merged ones.
    pub(super) fn with_policies(&mut self, graph: Graph) -> Result<Graph, MergeError> {
        let Branches { mut ancestors, ours, theirs, .. } = self.branches;
        if self.blamed.declarations.is_empty() {
            let is_unchanged = |side: &Graph| matches!(ancestors, [base] if base.policies_text() == side.policies_text());
            if is_unchanged(theirs) || theirs.policies_text() == ours.policies_text() {
                return Ok(graph);
            }
            if is_unchanged(ours) {
                return Ok(graph.with_policies(theirs.policies_text()));
            }
        }
        // Unreadable policies list no declaration, which would make each one look newly added.
        if ancestors.iter().any(|ancestor| ancestor.unreadable_policies().is_some()) {
            ancestors = &[];
        }
        let refuse = |side| move |cause| MergeError::Policies(side, cause);
        check_whole(ours).map_err(refuse(Side::Ours))?;
        check_whole(theirs).map_err(refuse(Side::Theirs))?;
        let page = ours.policies_page().map_err(refuse(Side::Ours))?;
        let Value::Object(mut file) = page.to_value() else { unreachable!("a page is an object") };

        let files = [ours, theirs].into_iter().filter_map(Graph::policy_file);
        let other_keys: indexmap::IndexSet<_> =
            files.flat_map(|file| file.other_members.keys()).collect();
        for key in other_keys {
            let value_in = |graph: &Graph| graph.policy_file()?.other_members.get(key).cloned();
            let values = [
                ancestor::agreed(ancestors.iter().map(value_in)),
                value_in(ours),
                value_in(theirs),
            ];
            let pointer = pointer_step(key);
            put(
                &mut file,
                key,
                self.part(&pointer, values.each_ref().map(Option::as_ref), &Wholes::default()),
            );
        }
        for &key in PolicyKey::ALL {
            let under = |graph: &Graph| {
                graph.declarations().map(|(id, _)| id).filter(|id| id.key == key).collect()
            };
            let [base_ids, our_ids, their_ids]: [Vec<DeclarationId>; 3] =
                [ancestors.first().unwrap_or(ours), ours, theirs].map(under);
            let mut merged = Vec::new();
            for id in order::merged(&base_ids, &our_ids, &their_ids) {
                merged.extend(self.declaration(id, ancestors));
            }
            if !merged.is_empty() || !our_ids.is_empty() {
                let is_list = key.target_key().is_some() && !merged.is_empty();
                put(
                    &mut file,
                    key.as_str(),
                    if is_list { Some(merged.into()) } else { merged.pop() },
                );
            }
        }
        if file.is_empty() && ours.policies_text().is_none() {
            return Ok(graph);
        }
        Ok(graph
            .spliced(&page.rewriting_all(&file.into()))
            .expect("the splice was made for our text"))
    }

    fn declaration(&mut self, id: DeclarationId, ancestors: &[Graph]) -> Option<Value> {
        let Branches { ours, theirs, .. } = self.branches;
        let value_in = |graph: &Graph| Some(exact::parse(&graph.declaration(id)?.declaration.text));
        if self.blamed.declarations.contains(&id) {
            return Some(self.disputes.leave_open([ours, theirs].map(value_in)));
        }
        let values =
            [ancestor::agreed(ancestors.iter().map(value_in)), value_in(ours), value_in(theirs)];
        let versions = values.each_ref().map(Option::as_ref);
        let wholes = match id.key {
            PolicyKey::Outbound => Wholes::of::<Outbound>(versions),
            PolicyKey::ServerCache => Wholes::of::<ServerCache>(versions),
            PolicyKey::BatchPolicy => Wholes::of::<BatchPolicy>(versions),
            PolicyKey::InsertBatch => Wholes::of::<InsertBatch>(versions),
            PolicyKey::Multipart => Wholes::of::<Multipart>(versions),
            PolicyKey::StreamPolicy => Wholes::of::<StreamPolicy>(versions),
            PolicyKey::ServerTelemetry => Wholes::of::<ServerTelemetry>(versions),
        };
        self.part(&ours.declaration(id).or(theirs.declaration(id))?.pointer(), versions, &wholes)
    }

    fn part(&mut self, pointer: &str, versions: Versions, wholes: &Wholes) -> Option<Value> {
        let (earlier, aligner) = (self.disputes.clashes.len(), &Aligner::default());
        let merged = Merger {
            node_id: None,
            file: self.branches.ours.frame().policies_file,
            aligner,
            wholes,
            disputes: &mut self.disputes,
        }
        .root(versions);
        self.disputes.clashes[earlier..]
            .iter_mut()
            .for_each(|clash| clash.pointer.insert_str(0, pointer));
        merged
    }
}

/// Fails if printing the policies anew would drop some of them.
fn check_whole(graph: &Graph) -> Result<(), String> {
    graph.policies_page()?;
    if let Some(error) = graph
        .policy_file()
        .and_then(|file| file.shape_errors.iter().find(|it| it.kind == ShapeErrorKind::Malformed))
    {
        return Err(format!("at {}: {}", error.pointer, error.message));
    }
    match graph
        .declarations()
        .find(|(_, listed)| listed.declaration.has_error(ShapeErrorKind::DuplicateKey))
    {
        Some((id, _)) => Err(format!("{id} has a key twice")),
        None => Ok(()),
    }
}
