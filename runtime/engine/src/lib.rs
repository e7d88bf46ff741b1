//! Runs the actions and queries of a Server IR. The engine does no I/O, reads no clock and starts
//! no thread.
//!
//! A [`Program`] is a Server IR that is ready to run, and a [`State`] holds the data of one.
//! [`step`] takes a state and a [`Call`], and does all that the language asks of an invocation:
//! admission, the check of the arguments, authorization, guards, operations and constraints.
//!
//! A step is pure. The time and fresh ids come in with the call, as [`Draws`]. What an action needs
//! to know from outside comes out as a [`Question`], and what it wants done there as an [`Intent`].
//! A state is cheap to clone, so a call can be tried without consequence.
//!
//! ```
//! use std::sync::Arc;
//!
//! use axiom_engine::{Call, Caller, CountedDraws, KeyOrder, Program, State, Step, Value, step};
//!
//! let ir = r#"{
//!     "contract": "axiom.server.v5",
//!     "states": [{"id": "is_open", "valueType": {"kind": "primitive", "primitive": "boolean"}}],
//!     "actions": {"open": {"id": "open", "operations": [{
//!         "kind": "set",
//!         "target": {"kind": "state", "stateId": "is_open"},
//!         "value": {"kind": "literal", "value": true}
//!     }]}}
//! }"#;
//! let mut state = State::new(Arc::new(Program::admit(ir, KeyOrder::Written).unwrap()));
//! let mut draws = CountedDraws::at("2026-01-01T00:00:00.000Z");
//!
//! let mut trial = state.clone();
//! let outcome = step(&mut trial, Call::new("open", &Value::Null, &Caller::default(), &mut draws));
//!
//! assert!(matches!(outcome, Step::Applied(_)));
//! assert_eq!(trial.read("is_open", &mut draws), Some(Ok(true.into())));
//! assert_eq!(state.read("is_open", &mut draws), Some(Ok(false.into())));
//! ```
//!
//! A [`BoundQuery`] reads a snapshot of the [`Tables`], and [`LiveQueries`] keeps the results of
//! many up to date.
//!
//! Deep values recurse, so each call allocates a large stack unless its thread already has one. To
//! make many calls quickly, make them all inside one `axiom_schema::with_stack`.

#![warn(unreachable_pub)]

mod applied;
mod caller;
pub mod constant;
mod decision;
mod draws;
mod error;
mod library;
mod live;
pub mod migrate;
mod narrowing;
mod plan;
mod program;
mod query;
mod rows;
mod run;
mod state;
mod step;
mod store;
mod stored;
mod tables;
#[cfg(test)]
mod tests;
mod value;
pub mod workflow;

pub use applied::{Applied, Detail, Intent, Shown, StorageIntent, Undo};
pub use caller::{Caller, PageLimit};
pub use decision::{Decision, RuleResult};
pub use draws::{CountedDraws, Draws};
pub use live::{LiveQueries, LiveResult, WatchId};
pub use plan::{IndexPlan, Scan, plan_indexes};
pub use program::{
    EFFECT_RESULT_FIELD, FitError, Formula, Formulas, Program, Sender, StorageOperation,
};
pub use query::{AggregateRow, BoundQuery, Page, Position, QueryAnswer, Reading};
pub use rows::StateWrite;
pub use state::State;
pub use step::{BlobReference, Call, Question, Step, Waiting, admit, blob_denial, step};
pub use stored::{StoredData, StoredDataError, StoredDataReport, StoredDataReports, Tolerance};
pub use tables::Tables;
pub use value::{KeyOrder, List, Record, RowId, Table, Value};
