//! `axiom data status`.

use axiom_runtime::adapter::{Clock, SystemClock};
use axiom_runtime::migration::{self, Phase};
use axiom_session::wording::inert;
use serde_json::json;

use super::{Format, StoreArguments};
use crate::cli::terminal::{print, print_json};
use crate::cli::{CommandError, Status};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    #[command(flatten)]
    place: StoreArguments,
    #[arg(long, value_enum, default_value = "json")]
    format: Format,
}

pub(super) fn run(Arguments { place, format }: &Arguments) -> Result<Status, CommandError> {
    let stored = place.with(|store, context| Ok(store.read(context)?))?;
    let (status, now) = (migration::Status::of(&stored), SystemClock::default().unix_ms());
    let (stamp, lock) = (status.stamp.as_ref(), status.live_lock(now));
    let version = (stamp.is_some() || stored.has_data()).then(|| status.version());
    let history = stamp.map_or(&[][..], |stamp| &stamp.history);
    if *format == Format::Json {
        let lock = lock.map(|it| {
            json!({
                "holder": it.holder,
                "acquiredAt": it.acquired_at,
                "leaseExpiresAt": it.lease_expires_at,
            })
        });
        return print_json(&json!({
            "schemaVersion": version,
            "schemaFingerprint": stamp.and_then(|stamp| stamp.fingerprint.as_ref()),
            "history": history,
            "lock": lock,
            "checkpoint": status.checkpoint,
            "phase": status.phase(now),
        }));
    }
    let mut lines = vec![match version {
        Some(version) => format!("The data is at schema {version}."),
        None => "The store holds no data.".into(),
    }];
    for step in history {
        lines.push(format!("- {}: {} to {}", step.migration_id, step.from_schema, step.to_schema));
    }
    lines.extend(lock.map(|lock| format!("The lock of a migration is held by {}.", lock.holder)));
    if status.phase(now) == Phase::Checkpointed {
        lines.push("A migration was interrupted; run `axiom data migrate` again.".into());
    }
    print(&lines.iter().map(|line| inert(line) + "\n").collect::<String>())
}
