//! Validation, queries, transactions and compilers over an Axiom graph, at a cost that follows the
//! change.
//!
//! This is what front ends use of the four crates beside it: `syntax`, `analysis`, `edit` and
//! `ide`. None of them knows files, the wire or async.

pub use axiom_analysis::compile::{CompileTarget, Ir};
pub use axiom_analysis::database::validate;
pub use axiom_analysis::loader::{Loader, Sources};
pub use axiom_analysis::picture;
pub use axiom_analysis::query::{Answer, Detail, Query};
pub use axiom_analysis::references::Reference;
pub use axiom_analysis::rule::Rule;
pub use axiom_analysis::timers::places_of_datetime_timers;
pub use axiom_analysis::totals::reads_of_totals;
pub use axiom_analysis::verdict::Target;
pub use axiom_edit::diff::{Change, ChangeKind, Diff, Risk, RiskCode};
pub use axiom_edit::merge::{Branches, Clash, Marked, Merge, MergeError};
pub use axiom_edit::transaction::{
    AddedMigration, AnyReport, Carrier, ChangeSet, CommitOptions, CompanionEdit, Conflict,
    Followed, Gate, GraphProperty, NewReadPolicy, Operation, Outcome, Refactoring, ReportForm,
    Rewriting, RunOptions, StoredChange, TransactionId, WorkspaceError,
};
pub use axiom_edit::workspace::{Companions, Unsaved, Workspace};
pub use axiom_ide as editor;
pub use axiom_syntax::compact::{with_id_renamed, with_value_renamed};
pub use axiom_syntax::graph::{
    FileLimitError, Graph, PolicyKey, SharedText, SkippedFile, UnreadableError, rewritten_text,
};
pub use axiom_syntax::include::{Includes, MAX_INCLUDED_FILES};
pub use axiom_syntax::markers::{self, Side};
