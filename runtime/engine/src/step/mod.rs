//! One invocation of an action, from the admission of its caller to its changes.

mod admission;
mod blobs;
mod questions;

use std::sync::Arc;

use axiom_schema::{Diagnostic, with_stack};

pub(crate) use blobs::blob_references;
pub use blobs::{BlobReference, blob_denial};
use questions::Progress;
pub use questions::{Question, Waiting};

use crate::program::ActionCode;
use crate::run::is_about_stored_data;
use crate::{Applied, Caller, Draws, Program, State, Value};

/// The input of one [`step`]: an invocation, and the source of its time and its ids.
pub struct Call<'a> {
    start: Start<'a>,
    draws: &'a mut dyn Draws,
}

enum Start<'a> {
    New { action_id: &'a str, arguments: &'a Value, caller: &'a Caller },
    Resumed(Box<Waiting>),
}

impl<'a> Call<'a> {
    /// `arguments` should be a record keyed by parameter id, or null. Neither they nor `action_id`
    /// need to have been checked.
    pub fn new(
        action_id: &'a str,
        arguments: &'a Value,
        caller: &'a Caller,
        draws: &'a mut dyn Draws,
    ) -> Self {
        Self { start: Start::New { action_id, arguments, caller }, draws }
    }

    /// Goes on with an invocation that [asked](Step::Asks) something, using the answers that it has
    /// been given. The state may have changed meanwhile, or be another one of the same program.
    pub fn resume(waiting: Box<Waiting>, draws: &'a mut dyn Draws) -> Self {
        Self { start: Start::Resumed(waiting), draws }
    }
}

/// How a [`step`] ended. Only `Applied` changes the state.
#[derive(Debug)]
pub enum Step {
    /// The action is unknown, is not for this caller, or was given arguments that do not fit.
    Refused(Vec<Diagnostic>),
    /// The action needs an answer from outside. Give it to the waiting invocation, and
    /// [resume](Call::resume) that.
    Asks(Box<Waiting>, Question),
    /// A question could not be formed, got an error for an answer, or showed that a blob is not the
    /// caller's to use. Another try may go differently, even on the same state.
    Aborted(Diagnostic),
    /// The action ran, and a guard, an operation or a constraint failed.
    Failed(Vec<Diagnostic>),
    Applied(Applied),
}

/// Carries an invocation as far as it can go without the outside world. In order, it
///
/// 1. admits the caller by its source, and by whether it is anonymous;
/// 2. checks the arguments;
/// 3. evaluates the action's authorization policy and its `authorization`, and does so again on
///    resuming if the state has changed;
/// 4. runs or asks each query, and then asks about the blobs that the arguments refer to;
/// 5. runs the guards, the operations, the constraints, the postconditions and the `result`.
///
/// The outcome depends on the state and the call alone.
///
/// # Panics
///
/// If an invocation is resumed on a state of another program.
pub fn step(state: &mut State, call: Call) -> Step {
    let program = Arc::clone(state.program());
    with_stack(|| match call.start {
        Start::New { action_id, arguments, caller } => {
            match begin(&program, action_id, arguments, caller) {
                Ok((action, progress)) => advance(state, action, caller, progress, call.draws),
                Err(diagnostics) => Step::Refused(diagnostics),
            }
        }
        Start::Resumed(waiting) => {
            let (action, caller, progress) = waiting.into_parts(&program);
            advance(state, action, &caller, progress, call.draws)
        }
    })
}

/// Whether [`step`] would let this caller invoke the action, supposing that the arguments fit.
pub fn admit(
    state: &mut State,
    action_id: &str,
    caller: &Caller,
    draws: &mut dyn Draws,
) -> Result<(), Diagnostic> {
    let program = Arc::clone(state.program());
    let action = admission::open_action(&program, action_id, caller)?;
    admission::authorize(state, action, caller, draws)
}

/// The checks that need no state.
fn begin<'p>(
    program: &'p Program,
    action_id: &str,
    arguments: &Value,
    caller: &Caller,
) -> Result<(&'p ActionCode, Progress), Vec<Diagnostic>> {
    let action = admission::open_action(program, action_id, caller).map_err(|why| vec![why])?;
    let locals =
        program.bind(action.id, &action.parameters, arguments, "ARGUMENT_TYPE_MISMATCH")?;
    let blobs = blob_references(program, &action.parameters, &locals).map_err(|why| vec![why])?;
    Ok((action, Progress::new(locals, blobs)))
}

fn advance(
    state: &mut State,
    action: &ActionCode,
    caller: &Caller,
    mut progress: Progress,
    draws: &mut dyn Draws,
) -> Step {
    // Other actions may have run while this one waited, and taken the caller's right away.
    if !progress.was_authorized_on(state)
        && let Err(denial) = admission::authorize(state, action, caller, draws)
    {
        return Step::Refused(vec![denial]);
    }
    match progress.next_question(state, action, caller, draws) {
        Ok(None) => run(state, action, caller, &progress, draws),
        Ok(Some(question)) => Step::Asks(progress.wait(state, action, caller), question),
        Err(mut error) => {
            (error.node_id, error.action_id) = (Some(action.id), Some(action.id));
            Step::Aborted(error)
        }
    }
}

fn run(
    state: &mut State,
    action: &ActionCode,
    caller: &Caller,
    progress: &Progress,
    draws: &mut dyn Draws,
) -> Step {
    // The action runs even if a blob is denied, so that its own diagnostics come first.
    match state.run(action, progress.locals(), caller, draws) {
        Ok(applied) if progress.is_blob_denied() => {
            state.undo(applied.undo);
            blob_denied(action)
        }
        Ok(applied) => Step::Applied(applied),
        // The check of the written rows is the exception, since it could reveal that another row
        // holds the blob.
        Err(errors) if progress.is_blob_denied() && errors.iter().all(is_about_stored_data) => {
            blob_denied(action)
        }
        Err(errors) => Step::Failed(errors),
    }
}

fn blob_denied(action: &ActionCode) -> Step {
    let mut denial = blob_denial();
    denial.action_id = Some(action.id);
    Step::Aborted(denial)
}
