//! Where the objects of a `storage` node are kept.

mod bucket;
mod local;
mod object;
mod root;
mod s3;
mod strays;

use std::sync::Arc;

use axiom_runtime::adapter::BlobStore;
use axiom_schema::Id;
use object_store::memory::InMemory;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use s3::S3Config;
pub(crate) use strays::StrayFolders;

use crate::{Context, Env, SetupError};

/// Where a storage keeps its objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "provider", rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum StorageConfig {
    /// Files on this machine, for one process.
    LocalDirectory {
        /// An absolute path free of symbolic links, to a folder of the server's user with mode
        /// 0700. Each storage gets a folder in it. The default is `blobs` in the data folder.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        root: Option<Env>,
    },
    /// A bucket of Amazon S3, or of a server that speaks its protocol. Any number of processes can
    /// share it.
    S3(S3Config),
    /// Lost when the process ends.
    Memory {},
}

impl Default for StorageConfig {
    fn default() -> Self {
        Self::LocalDirectory { root: None }
    }
}

impl StorageConfig {
    /// Whether the other instances of a fleet see its objects.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::S3(_) => true,
            Self::LocalDirectory { .. } | Self::Memory {} => false,
        }
    }

    /// `storage` is the [first id](axiom_runtime::Program::first_id) of the node.
    pub fn open(&self, context: &Context, storage: Id) -> Result<Arc<dyn BlobStore>, SetupError> {
        let (name, tokio) = (folder_name(storage), context.tokio.clone());
        Ok(match self {
            Self::LocalDirectory { root } => Arc::new(local::LocalStore::new(
                root::Folder::open(context, root.as_ref(), &name)?,
                tokio,
            )),
            Self::S3(config) => Arc::new(config.open(context, &name)?),
            Self::Memory {} => {
                Arc::new(bucket::Bucket::new(Arc::new(InMemory::new()), Arc::default(), tokio))
            }
        })
    }
}

/// One plain segment of a path, whatever the id holds. No two ids share one, even where case is
/// ignored.
fn folder_name(storage: Id) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("={byte:02x}"),
    };
    storage.as_str().bytes().map(escape).collect()
}
