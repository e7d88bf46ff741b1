//! The open graph's history: the commits that are only in memory, and before them those beside its
//! file.

use axiom_agent_api::{ChangeSet, StoredChange, WorkspaceError};

use super::OpenGraph;
use crate::error::CallError;
use crate::store::saved_changes;

/// Restoring is most of the cost, so it waits until a change is wanted.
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
        let restored = changes.filter_map(|change| change.map(Change::restore).transpose());
        let mut page = restored.take(limit.unwrap_or(usize::MAX)).collect::<Result<Vec<_>, _>>()?;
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

fn find<'a>(
    changes: &mut impl Iterator<Item = Result<Change<'a>, CallError>>,
    id: &str,
) -> Result<Change<'a>, CallError> {
    let found = changes.find(|change| change.as_ref().map_or(true, |change| change.id() == id));
    found.unwrap_or_else(|| Err(WorkspaceError::UnknownChange(id.to_owned()).into()))
}

fn unreadable(error: std::io::Error) -> CallError {
    CallError::refused("HISTORY_UNREADABLE", error.to_string())
}
