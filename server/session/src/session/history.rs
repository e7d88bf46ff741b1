//! The open graph's history: the commits that are only in memory, and before them those beside its
//! file.

use axiom_agent_api::{ChangeSet, StoredChange, WorkspaceError};

use super::OpenGraph;
use crate::error::CallError;
use crate::store::saved_changes;

/// A change in the history. Restoring a saved one is most of the cost of reading it, so that waits
/// until the change is wanted.
enum Change<'a> {
    Unsaved(&'a ChangeSet),
    Saved(StoredChange),
}

impl Change<'_> {
    fn id(&self) -> &str {
        match self {
            Self::Unsaved(change) => &change.id,
            Self::Saved(change) => &change.id,
        }
    }

    fn restore(self) -> Option<ChangeSet> {
        match self {
            Self::Unsaved(change) => Some(change.clone()),
            Self::Saved(change) => {
                let id = change.id.clone();
                change.restore().or_else(|| {
                    tracing::warn!("the record of {id:?} in the history is damaged");
                    None
                })
            }
        }
    }
}

impl OpenGraph {
    /// The newest `limit` changes that are older than the change `before`, oldest first.
    pub fn history(
        &self,
        limit: Option<usize>,
        before: Option<&str>,
    ) -> Result<Vec<ChangeSet>, CallError> {
        let mut changes = self.newest_first()?;
        if let Some(id) = before {
            find(&mut changes, id)?;
        }
        let mut page = Vec::new();
        while limit.is_none_or(|limit| page.len() < limit) {
            let Some(change) = changes.next() else { break };
            page.extend(change?.restore());
        }
        page.reverse();
        Ok(page)
    }

    pub fn change(&self, id: &str) -> Result<ChangeSet, CallError> {
        let change = find(&mut self.newest_first()?, id)?.restore();
        change.ok_or_else(|| {
            CallError::refused("HISTORY_UNREADABLE", format!("the record of `{id}` is damaged"))
        })
    }

    fn newest_first(
        &self,
    ) -> Result<impl Iterator<Item = Result<Change<'_>, CallError>>, CallError> {
        let unsaved =
            self.workspace.history().iter().rev().map(|change| Ok(Change::Unsaved(change)));
        let saved = self
            .file
            .as_ref()
            .map(|file| saved_changes(file.path()))
            .transpose()
            .map_err(unreadable)?;
        Ok(unsaved.chain(
            saved.into_iter().flatten().map(|change| change.map(Change::Saved).map_err(unreadable)),
        ))
    }
}

/// Takes changes from the iterator up to the one with this id, and returns that.
fn find<'a>(
    changes: &mut impl Iterator<Item = Result<Change<'a>, CallError>>,
    id: &str,
) -> Result<Change<'a>, CallError> {
    for change in changes {
        let change = change?;
        if change.id() == id {
            return Ok(change);
        }
    }
    Err(WorkspaceError::UnknownChange(id.to_owned()).into())
}

fn unreadable(error: std::io::Error) -> CallError {
    CallError::refused("HISTORY_UNREADABLE", error.to_string())
}
