//! The files of an application, shared with other processes and with editors: its document, the
//! files that it includes, and its policies.
//!
//! - `included` finds the files, and `snapshot` reads them as they were at one moment.
//! - `graph_file` keeps an application open, and `monitor` tells it of outside changes.
//! - `save` replaces files under the `lock`, through `staged`, `pending` and `history`.
//! - `companions` are the scenarios, scripts and deployments that a save may replace with them.

mod access;
mod companions;
mod compared;
mod durable;
pub mod fence;
pub(crate) mod git;
mod graph_file;
mod history;
mod included;
mod lock;
mod monitor;
mod new_files;
mod notify;
mod open;
mod parts;
mod paths;
mod pending;
pub mod policies;
mod save;
mod snapshot;
mod staged;
mod text;
mod texts;
mod version;
mod watch;
mod whole;

pub(crate) use companions::{CompanionKind, edited_by, unsaved_texts};
pub(crate) use compared::Compared;
pub use graph_file::write_text;
pub(crate) use graph_file::{Existing, GraphFile};
pub(crate) use history::saved_changes;
pub use included::{IncludedFiles, Includers, included_files, is_named_as_included};
use open::open_regular;
pub use parts::{names_of, path_of};
pub(crate) use paths::in_real_folder;
pub(crate) use save::recover;
pub(crate) use text::read_file;
pub use text::{ReadError, read_text};
pub(crate) use texts::Texts;
pub use watch::Watch;
pub(crate) use whole::{include_errors, is_alone, unknown_nodes};
