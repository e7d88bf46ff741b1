//! Makes room for the connections among the process's file descriptors.

use crate::HttpSettings;

/// Kept from live queries, so that other requests, the store and the blobs still get descriptors.
const RESERVED: usize = 1024;

/// Raises the limit as far as the settings need and the system allows. If that is not enough, fewer
/// WebSockets of live queries are taken.
pub(crate) fn make_room(settings: &mut HttpSettings, has_queries: bool) {
    let limit = raise_limit(settings.max_connections + settings.max_live_connections + RESERVED);
    let room = limit - RESERVED.min(limit / 2);
    if room < settings.max_live_connections {
        settings.max_live_connections = room;
        if has_queries {
            tracing::warn!(
                "the process may open only {limit} files, so it takes {room} connections for live \
                 queries; raise `ulimit -Hn` for more"
            );
        }
    }
}

/// Gives the limit that holds afterwards.
#[cfg(unix)]
fn raise_limit(wanted: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(current) = current else { return usize::MAX };
    let raised = maximum.unwrap_or(u64::MAX).min(wanted as u64);
    let is_raised = raised > current
        && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok();
    usize::try_from(if is_raised { raised } else { current }).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn raise_limit(_: usize) -> usize {
    usize::MAX
}
