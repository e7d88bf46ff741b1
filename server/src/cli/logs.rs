//! Logs, on stderr.

use tracing_subscriber::EnvFilter;

use super::progress;

/// The filter in `AXIOM_LOG`, or else `default`. salsa logs a line for each node that is checked,
/// so it is off unless the filter names it.
fn filter(default: &str) -> EnvFilter {
    let wanted = std::env::var("AXIOM_LOG")
        .ok()
        .and_then(|it| EnvFilter::try_new(format!("salsa=off,{it}")).ok());
    wanted.unwrap_or_else(|| EnvFilter::new(default))
}

pub(super) fn as_text() {
    let logs = tracing_subscriber::fmt().with_env_filter(filter("warn"));
    logs.with_writer(|| progress::Stderr).log_internal_errors(false).init();
}

/// One object a line.
pub(super) fn as_json() {
    let logs = tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter("warn,axiom=info"));
    logs.with_writer(|| progress::Stderr).log_internal_errors(false).init();
    std::panic::set_hook(Box::new(|panic| {
        // Only a literal message is logged, since a formatted one may quote a value of the
        // application.
        let (cause, place) =
            (panic.payload().downcast_ref::<&str>(), panic.location().map(ToString::to_string));
        tracing::error!(cause, place, "a thread panicked");
    }));
}
