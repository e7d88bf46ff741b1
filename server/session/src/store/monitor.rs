//! Telling whether the included files are still as they were seen, at a cost that does not grow
//! with their number.

use std::io::{self, ErrorKind};
use std::path::Path;

use axiom_agent_api::Graph;

use super::included::{IncludedFiles, included_files};
use super::notify::Notifier;
use super::parts::Part;
use super::snapshot::Seen;

/// Setting up notification, and closing it, costs as much as several looks at every file. A command
/// that looks this few times does without.
const LOOKS_WITHOUT_NOTIFICATION: usize = 2;

#[derive(Default)]
pub(super) struct Monitor {
    notifier: Option<Notifier>,
    /// Whether every file was as it was seen at some moment after its watch began, and every event
    /// since has been dealt with.
    is_in_step: bool,
    /// Set once the system has refused notification.
    is_unavailable: bool,
    looks: usize,
}

impl Monitor {
    /// Makes the next look one at every file.
    pub(super) fn reset(&mut self) {
        self.is_in_step = false;
    }

    /// Whether the document at `path` includes the files that `graph` was read from, with the same
    /// content.
    pub(super) fn is_current(
        &mut self,
        path: &Path,
        graph: &Graph,
        seen: &mut Seen,
    ) -> io::Result<bool> {
        let includes = &graph.frame().includes;
        if includes.is_empty() {
            return Ok(true);
        }
        if std::mem::take(&mut self.is_in_step)
            && let Some(touched) = self.notifier.as_mut().and_then(|it| it.touched(includes))
        {
            for (path, place) in touched {
                let Some(file) = seen.files.get_mut(&Part::Included(path)) else {
                    return Ok(false);
                };
                if !file.confirm(&place)? {
                    return Ok(false);
                }
            }
            self.is_in_step = true;
            return Ok(true);
        }

        let mut listed = included_files(path, includes)?;
        let mut is_watched = false;
        if self.start_watching(&listed) {
            // What changed before its watch began has raised no event.
            let again = included_files(path, includes)?;
            is_watched = again == listed;
            listed = again;
        }
        let is_current = listed.skipped == graph.frame().skipped && are_as_seen(&listed, seen)?;
        self.is_in_step = is_watched && is_current;
        Ok(is_current)
    }

    fn start_watching(&mut self, listed: &IncludedFiles) -> bool {
        self.looks += 1;
        // Where a link leads can change through folders that are not watched.
        let is_watchable = !listed.has_links && listed.skipped.is_empty();
        if self.is_unavailable || self.looks <= LOOKS_WITHOUT_NOTIFICATION || !is_watchable {
            return false;
        }
        let notifier = self.notifier.take().map_or_else(Notifier::new, Ok);
        let Err(error) = notifier.and_then(|it| self.notifier.insert(it).watch(listed)) else {
            return true;
        };
        // A file that has just gone is no reason to give up.
        if error.kind() != ErrorKind::NotFound {
            tracing::info!("cannot watch {:?}, so every file is polled: {error}", listed.folder);
            (self.notifier, self.is_unavailable) = (None, true);
        }
        false
    }
}

fn are_as_seen(listed: &IncludedFiles, seen: &mut Seen) -> io::Result<bool> {
    for (path, stamp) in listed.paths.iter().zip(&listed.stamps) {
        let Some(file) = seen.files.get_mut(&Part::Included(*path)) else { return Ok(false) };
        if !file.version.is_unchanged(*stamp)
            && !file.confirm(&listed.folder.join(path.as_str()))?
        {
            return Ok(false);
        }
    }
    // The one more is the document.
    Ok(seen.files.len() == listed.paths.len() + 1)
}
