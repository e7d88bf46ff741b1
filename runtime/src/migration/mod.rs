//! Takes a store from one schema version to a later one.
//!
//! The [`gate`] says whether an application may start on a store. [`migrate`] first computes and
//! checks all new data in memory, which is all that [`preview`] does. It then takes the store's
//! lock, and changes the data and the stamp in one commit, so a kill at any point leaves the old
//! data or the new.

mod entries;
mod error;
mod gate;
mod lock;
mod outcome;
mod pass;
mod report;
mod run;
mod states;

pub use crate::adapter::schema::{Checkpoint, Completed, Lock, Phase, Stamp, Status};
pub use axiom_engine::migrate::hidden_table_of;
pub use error::MigrationError;
pub(crate) use error::{IN_PROGRESS, INCOMPATIBLE};
pub use gate::{GateStatus, Verdict, gate_of};
pub(crate) use gate::{barrier, gate};
pub use outcome::Outcome;
pub use pass::Progress;
pub use report::{Approval, MovedState, OperationReport, Report, Sample};
pub use run::{Options, abandon, migrate, preview};
