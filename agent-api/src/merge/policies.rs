//! The three-way merge of policies: by declaration, then by key.

use axiom_schema::json::pointer_step;
use axiom_schema::shape::{Path, ProblemKind};
use serde_json::{Map, Value};

use super::value::Merger;
use super::{Merge, Side, Unmergeable, order};
use crate::align::Aligner;
use crate::graph::{Graph, POLICIES, PolicyId, PolicyKey};

impl Merge {
    pub(super) fn policies(&mut self, graphs: [&Graph; 3], prefer: Option<Side>) -> Result<(), Unmergeable> {
        let [base, ours, theirs] = graphs.map(Graph::policies_text);
        if theirs == base || theirs == ours {
            return Ok(());
        }
        if ours == base {
            self.graph = self.graph.with_policies(theirs);
            return Ok(());
        }
        let refuse = |side| move |cause| Unmergeable::Policies(side, cause);
        check_whole(graphs[1]).map_err(refuse(Side::Ours))?;
        check_whole(graphs[2]).map_err(refuse(Side::Theirs))?;
        let page = graphs[1].policies_page().map_err(refuse(Side::Ours))?;

        let Value::Object(mut file) = page.to_value() else { unreachable!("a page is an object") };
        let others = graphs.map(|graph| graph.policy_file().map(|file| &file.other_members));
        let keys: indexmap::IndexSet<_> = others.iter().flatten().flat_map(|members| members.keys()).collect();
        for key in keys {
            let versions = others.map(|members| members?.get(key).cloned());
            put(&mut file, key, self.part(format!("{POLICIES}{}", pointer_step(key)), versions, prefer));
        }
        for &key in PolicyKey::ALL {
            let under = |graph: &Graph| graph.declarations().map(|(id, _)| id).filter(|id| id.key == key).collect();
            let [base_ids, our_ids, their_ids]: [Vec<PolicyId>; 3] = graphs.map(under);
            let merged = order::merged(&base_ids, &our_ids, &their_ids).into_iter().filter_map(|id| {
                let versions = graphs.map(|graph| graph.declaration(id));
                let pointer = versions[1].or(versions[2])?.pointer();
                self.part(pointer, versions.map(|listed| Some(listed?.declaration.to_value())), prefer)
            });
            let mut merged: Vec<_> = merged.collect();
            if !merged.is_empty() || !our_ids.is_empty() {
                let is_list = key.target_key().is_some() && !merged.is_empty();
                put(&mut file, key.as_str(), if is_list { Some(merged.into()) } else { merged.pop() });
            }
        }
        if !file.is_empty() || ours.is_some() {
            let splice = page.rewriting_all(&file.into());
            self.graph = self.graph.spliced(&splice).expect("the splice was made for our text");
        }
        Ok(())
    }

    fn part(&mut self, pointer: String, versions: [Option<Value>; 3], prefer: Option<Side>) -> Option<Value> {
        let earlier = self.clashes.len();
        let mut merger = Merger { node_id: None, aligner: Aligner::default(), prefer, clashes: &mut self.clashes };
        let merged = merger.value(&Path::Root, versions.each_ref().map(Option::as_ref));
        self.clashes[earlier..].iter_mut().for_each(|clash| clash.pointer.insert_str(0, &pointer));
        merged
    }
}

fn put(file: &mut Map<String, Value>, key: &str, value: Option<Value>) {
    match value {
        Some(value) => file.insert(key.to_owned(), value),
        None => file.shift_remove(key),
    };
}

/// Fails if printing the policies anew would drop some of them.
fn check_whole(graph: &Graph) -> Result<(), String> {
    graph.policies_page()?;
    if let Some(problem) =
        graph.policy_file().and_then(|file| file.problems.iter().find(|it| it.kind == ProblemKind::Malformed))
    {
        return Err(format!("at {}: {}", problem.pointer, problem.message));
    }
    match graph.declarations().find(|(_, listed)| listed.declaration.has_problem(ProblemKind::DuplicateKey)) {
        Some((id, _)) => Err(format!("{id} has a key twice")),
        None => Ok(()),
    }
}
