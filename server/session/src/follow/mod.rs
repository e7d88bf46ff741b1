//! The scenarios, scripts and deployments beside a graph follow a change to it.
//!
//! - `places` says where each kind of file has ids and data.
//! - `step` applies one step of the change to such a place, and `removal` takes out of a scenario
//!   what is about something that is gone.

mod places;
mod removal;
mod step;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use axiom_agent_api::{
    ChangeSet, CompanionEdit, Companions, Followed, Refactoring, rewritten_text,
};
use axiom_schema::graph::Change;
use axiom_schema::shape;
use serde_json::Value;

use crate::files::{GRAPH_EXTENSION, found_below, is_graph, listed_in};
use crate::locate::without_bom;
use crate::store::{CompanionKind, edited_by, read_file};

/// The files in and below the folder of one document.
pub(crate) struct Beside(pub PathBuf);

impl Companions for Beside {
    fn follow(&self, refactoring: &Refactoring, unsaved: &[ChangeSet]) -> Vec<Followed> {
        let Ok(document) = self.0.canonicalize() else { return Vec::new() };
        let Some(folder) = document.parent() else { return Vec::new() };
        // A deployment is often kept out of git, so the folder itself is listed whole.
        let is_wanted = |path: &Path| CompanionKind::of(path).is_some();
        let paths: BTreeSet<_> = listed_in(folder).chain(found_below(folder, is_wanted)).collect();
        let edited = edited_by(unsaved);
        let mut followed = Vec::new();
        for path in &paths {
            let name = path.strip_prefix(folder).ok().and_then(Path::to_str);
            let Some((name, kind)) = name.zip(CompanionKind::of(path)) else { continue };
            let text = match edited.get(name) {
                Some([_, text]) => (*text).to_owned(),
                None => match read_file(path) {
                    Ok(text) => text,
                    Err(_) => continue,
                },
            };
            followed.extend(File { path, name, kind, text }.follow(refactoring, &document));
        }
        followed
    }
}

struct File<'a> {
    path: &'a Path,
    /// From the document's folder.
    name: &'a str,
    kind: CompanionKind,
    text: String,
}

/// Whose a file is.
#[derive(PartialEq)]
enum Owner {
    ThisGraph,
    Another,
    Unclear,
}

impl File<'_> {
    fn follow(self, refactoring: &Refactoring, document: &Path) -> Option<Followed> {
        let (mut after, mut notes) = (None, Vec::new());
        match shape::decode::<Value>(without_bom(&self.text)) {
            Ok((json, errors)) if errors.is_empty() => {
                let owner = self.owner(&json, document);
                if owner == Owner::Another {
                    return None;
                }
                let text = self.rewritten(json, refactoring, &mut notes);
                after = (text != self.text).then_some(text);
                let obstacle = match owner {
                    Owner::Unclear => Some("its folder has several graphs, and it names none"),
                    _ => self.path.is_symlink().then_some("it is a link"),
                };
                if let Some(obstacle) = obstacle {
                    notes.clear();
                    notes.extend(after.take().map(|_| format!("it was left alone: {obstacle}")));
                }
            }
            _ => {
                let mut renamed = refactoring.steps.iter().filter_map(|it| it.change().renaming());
                if renamed.any(|(from, _)| self.text.contains(from.as_str())) {
                    notes.push("it was left alone: it is not JSON, or has a key twice".to_owned());
                }
            }
        }
        if self.kind == CompanionKind::Deployment && after.is_some() {
            // A rename changes the plan like any edit, and only a person approves a plan.
            notes.push("its `planHash` stays; review with `axiom deployment --update`".to_owned());
        }
        let path = self.name.to_owned();
        let edit =
            after.map(|after| CompanionEdit { path: path.clone(), before: self.text, after });
        (edit.is_some() || !notes.is_empty()).then_some(Followed {
            path,
            changed: edit.is_some(),
            notes,
            edit,
        })
    }

    /// A scenario names its graph. Any other file belongs to the graph in the nearest folder that
    /// has one, and among several to the one whose name it starts with.
    fn owner(&self, json: &Value, document: &Path) -> Owner {
        let is_ours = |graph: &Path| graph.canonicalize().is_ok_and(|real| real == document);
        let whose = |graph: &Path| if is_ours(graph) { Owner::ThisGraph } else { Owner::Another };
        if self.kind == CompanionKind::Scenario {
            let named = json["graph"].as_str().map(|graph| self.path.with_file_name(graph));
            return named.map_or(Owner::Another, |graph| whose(&graph));
        }
        for folder in self.path.ancestors().skip(1) {
            let graphs: Vec<_> =
                listed_in(folder).filter(|path| is_graph(path) || path == document).collect();
            let is_namesake = |graph: &&PathBuf| {
                let [graph, own] = [graph, self.path].map(|it| it.file_name().unwrap_or_default());
                let stem = graph.to_string_lossy().replace(GRAPH_EXTENSION, ".");
                own.to_string_lossy().starts_with(&stem)
            };
            match (&graphs[..], graphs.iter().find(is_namesake)) {
                ([], _) => {}
                ([only], _) | (_, Some(only)) => return whose(only),
                _ if graphs.iter().any(|graph| is_ours(graph)) => return Owner::Unclear,
                _ => break,
            }
        }
        Owner::Another
    }

    fn rewritten(
        &self,
        mut json: Value,
        refactoring: &Refactoring,
        notes: &mut Vec<String>,
    ) -> String {
        if let Some(edit) = refactoring.reverted.iter().find(|edit| edit.path == self.name) {
            if edit.after == self.text {
                return edit.before.clone();
            }
            notes
                .push("it has changed since, so only renames and new fields are undone".to_owned());
        }
        let mut text = self.text.clone();
        // The text is rewritten after each step, so that a renamed key is known by its position.
        let mut edit = |change: &mut dyn FnMut(&mut Value)| {
            let before = json.clone();
            change(&mut json);
            if json != before {
                text = rewritten_text(&text, &before, &json);
            }
        };
        for rewriting in &refactoring.steps {
            edit(&mut |json| match (self.kind, rewriting.change()) {
                (CompanionKind::Script, _) => step::in_script(json, rewriting, notes),
                (
                    CompanionKind::Scenario,
                    Change::RemoveState { state_id: id }
                    | Change::RemoveEntity { entity_id: id, .. },
                ) => removal::drop_nodes(json, &[*id], notes),
                _ => step::in_data_file(json, self.kind, refactoring, rewriting, notes),
            });
        }
        if self.kind == CompanionKind::Scenario {
            edit(&mut |json| {
                removal::drop_nodes(json, &refactoring.removed, notes);
                removal::drop_arguments(json, &refactoring.removed_parameters);
            });
        }
        text
    }
}
