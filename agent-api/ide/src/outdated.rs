//! Telling which files' diagnostics an edit may have changed, without working them all out.

use axiom_analysis::index::List;
use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::RawFinding;
use axiom_schema::{FileId, Id};
use rustc_hash::FxHashMap;

use crate::diagnostics::quoted_ids;
use crate::{Application, Diagnostics};

/// Follows the diagnostics of every file of one application.
#[derive(Default)]
pub struct DiagnosticsTracker {
    /// That of the application at the last call.
    revision: Option<u64>,
    /// Only the files that had something to show.
    inputs: FxHashMap<FileId, Inputs>,
}

/// All that a file's diagnostics are worked out from.
#[derive(PartialEq)]
struct Inputs {
    findings: Vec<RawFinding>,
    text_changed_at: u64,
    /// For each id that a message quotes, the file that declares it and when that last changed.
    declarations: Vec<Option<(FileId, u64)>>,
    /// The application's revision, if some help suggests an id. Any id might be the nearest.
    ids_changed_at: Option<u64>,
}

impl DiagnosticsTracker {
    /// The files whose diagnostics may differ from what they were at the last call, sorted. Before
    /// the first call, no file had any. This costs a pass over the findings, and reads no text.
    pub fn outdated_files(&mut self, application: &mut Application) -> Vec<FileId> {
        if self.revision.replace(application.revision()) == Some(application.revision()) {
            return Vec::new();
        }
        let verdict = application.database.verdict();
        let mut by_file = FxHashMap::<FileId, Vec<RawFinding>>::default();
        for broken in application.graph_files().filter(|file| !file.is_readable) {
            by_file.entry(broken.id).or_default();
        }
        if application.graph().unreadable_policies().is_some() {
            by_file.entry(application.policies()).or_default();
        }
        if application.is_complete() {
            let all = verdict.findings(application.index(), None);
            for raw in all.filter(|raw| application.is_shown(raw)) {
                by_file.entry(raw.finding.file).or_default().push(raw.clone());
            }
        }

        let mut old = std::mem::take(&mut self.inputs);
        let mut outdated = Vec::new();
        for (file, findings) in by_file {
            let inputs = Inputs::new(application, file, findings);
            if old.remove(&file).is_none_or(|old| old != inputs) {
                outdated.push(file);
            }
            self.inputs.insert(file, inputs);
        }
        outdated.extend(old.into_keys());
        outdated.sort_unstable();
        outdated
    }

    /// The diagnostics of each of `files`. [`Self::outdated_files`] must have been called since the
    /// application last changed. The files share the search for ids to suggest.
    pub fn diagnostics(
        &self,
        application: &Application,
        files: &[FileId],
        limit: usize,
    ) -> Vec<Diagnostics> {
        let mut presenter = Presenter::new(application.index());
        let mut all = Vec::new();
        for file in files {
            let findings = self.inputs.get(file).map_or(&[][..], |inputs| &inputs.findings);
            all.push(application.present(*file, findings.iter().collect(), limit, &mut presenter));
        }
        all
    }
}

impl Inputs {
    fn new(application: &Application, file: FileId, findings: Vec<RawFinding>) -> Self {
        let mut declarations = Vec::new();
        for id in findings.iter().flat_map(|raw| quoted_ids(&raw.finding)) {
            let declaring = declaring_file(application, id);
            declarations.push(declaring.map(|file| (file, application.changed_at(file))));
        }
        let suggests_id = findings.iter().any(|raw| raw.unknown.is_some());
        Self {
            findings,
            text_changed_at: application.changed_at(file),
            declarations,
            ids_changed_at: suggests_id.then(|| application.revision()),
        }
    }
}

/// The file of what [`Application::symbol`] finds.
fn declaring_file(application: &Application, id: &str) -> Option<FileId> {
    let (index, id) = (application.index(), Id::existing(id)?);
    let node =
        if index.node(id).is_some() { id } else { index.list(List::Declaring(id)).next()? };
    Some(application.graph().file_of(node))
}
