//! How a command ends.

use std::process::ExitCode;

use axiom_providers::SetupError;
use axiom_session::CallError;
use axiom_session::scenario::SuiteError;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Success = 0,
    /// The input was read and judged wrong.
    Wrong = 1,
    /// The call could not be carried out.
    NotDone = 2,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// What ends a command early. Its message is printed last.
#[derive(Debug)]
pub(super) struct CommandError {
    pub status: Status,
    pub message: String,
}

impl CommandError {
    pub(super) fn wrong(message: impl Into<String>) -> Self {
        Self { status: Status::Wrong, message: message.into() }
    }

    pub(super) fn not_done(message: impl Into<String>) -> Self {
        Self { status: Status::NotDone, message: message.into() }
    }
}

impl From<SetupError> for CommandError {
    fn from(SetupError(message): SetupError) -> Self {
        Self::not_done(message)
    }
}

impl From<SuiteError> for CommandError {
    fn from(error: SuiteError) -> Self {
        Self::not_done(error.to_string())
    }
}

impl From<CallError> for CommandError {
    fn from(error: CallError) -> Self {
        if error.judges_input() {
            Self::wrong(error.message)
        } else {
            Self::not_done(error.message)
        }
    }
}
