//! The folders of storages that the graph lacks.

use std::fs;
use std::path::{Path, PathBuf};

use axiom_schema::Id;

use super::folder_name;
use super::local::DATA;
use super::object::Key;

pub(crate) struct StrayFolders(Vec<PathBuf>);

impl StrayFolders {
    /// `None` if the data folder has none.
    pub(crate) fn find(data: &Path, storage_ids: &[Id]) -> Option<Self> {
        let is_stray =
            |folder: &PathBuf| storage_ids.iter().all(|id| !folder.ends_with(folder_name(*id)));
        let folders = fs::read_dir(data.join("blobs")).ok()?.flatten().map(|entry| entry.path());
        Some(Self(folders.filter(is_stray).collect())).filter(|strays| !strays.0.is_empty())
    }

    /// The name of the folder that has the object.
    pub(crate) fn holder_of(&self, key: &str) -> Option<Id> {
        let object = format!("stored/{}{DATA}", Key::parse(key).ok()?);
        Some(Id::new(
            self.0.iter().find(|folder| folder.join(&object).exists())?.file_name()?.to_str()?,
        ))
    }
}
