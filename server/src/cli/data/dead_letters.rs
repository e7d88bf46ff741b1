//! `axiom data dead-letters`.

use axiom_providers::{dead_letters, handle_dead_letters};
use axiom_runtime::authority::Handling;
use axiom_session::wording::counted;
use clap::Subcommand;

use super::{StoreArguments, report};
use crate::cli::terminal::{print, print_json};
use crate::cli::{CommandError, Status};

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
    /// Print them as JSON, oldest first and with their payloads. A server may be running on the
    /// store
    List(StoreArguments),
    /// Have a server try them again: one that shares the store, or else the next to start
    Retry(Choice),
    /// Delete them
    Drop(Choice),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Choice {
    /// The ids that `list` prints
    #[arg(required_unless_present = "all")]
    ids: Vec<String>,
    /// Every dead letter
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    #[command(flatten)]
    place: StoreArguments,
}

pub(super) fn run(command: &Command) -> Result<Status, CommandError> {
    match command {
        Command::List(place) => {
            place.with(|store, context| print_json(&dead_letters(store.read(context)?)))
        }
        Command::Retry(choice) => handle(choice, Handling::Retry),
        Command::Drop(choice) => handle(choice, Handling::Drop),
    }
}

fn handle(Choice { ids, all, place }: &Choice, handling: Handling) -> Result<Status, CommandError> {
    let handled = place.with(|store, context| {
        // Reading first refuses a place that holds no store, where opening would make one.
        let known = dead_letters(store.read(context)?);
        if let Some(unknown) = ids.iter().find(|id| known.iter().all(|letter| letter.id != **id)) {
            let message = format!(
                "there is no dead letter `{unknown}`; `axiom data dead-letters list` shows them"
            );
            return Err(CommandError::wrong(message));
        }
        let store = store.open(context).map_err(|error| {
            CommandError::not_done(format!(
                "{error}. While a server runs on SQLite, its --admin port handles dead letters"
            ))
        })?;
        let is_chosen = |id: &str| *all || ids.iter().any(|chosen| chosen == id);
        handle_dead_letters(&*store, is_chosen, handling)
            .map_err(|error| report(error, "try again"))
    })?;
    let letters = counted(handled.len(), "dead letter");
    print(&match handling {
        Handling::Retry => format!("A server will retry {letters}.\n"),
        Handling::Drop => format!("Dropped {letters}.\n"),
    })
}
