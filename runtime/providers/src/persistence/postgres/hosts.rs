//! Goes through the hosts of a URL as libpq does, until one is of the kind that is wanted.

use std::net::IpAddr;
use std::sync::Arc;

use axiom_runtime::adapter::Failure;
use tokio::runtime::Runtime;
use uuid::Uuid;

use super::Target;
use super::address::{Host, SessionKind};
use super::connection::{Connection, column, failure, wait};
use super::tls::advice;

/// A connection, and what kind of session it has.
struct Session {
    connection: Connection,
    is_standby: bool,
    is_read_only: bool,
}

impl Session {
    /// Why it is not of this kind.
    fn mismatch(&self, kind: SessionKind) -> Option<&'static str> {
        use SessionKind::*;
        match kind {
            ReadWrite | Primary if self.is_standby => Some("it is a standby"),
            ReadWrite if self.is_read_only => Some("it does not allow writes"),
            ReadOnly if !self.is_read_only => Some("it is not read-only"),
            Standby | PreferStandby if !self.is_standby => Some("it is not a standby"),
            _ => None,
        }
    }
}

/// Connects to a primary that allows writes.
pub(super) fn connect_to_write(runtime: &Arc<Runtime>, target: &Target) -> Result<Connection, Failure> {
    if matches!(target.address.wanted, Some(SessionKind::ReadOnly | SessionKind::Standby)) {
        return Err(failure("`target_session_attrs` asks for a host that cannot be written to; use `read-write`"));
    }
    Ok(find(runtime, target, SessionKind::ReadWrite, false)?.connection)
}

/// Connects as `target_session_attrs` says. Without it a primary comes first, since a standby may lag.
pub(super) fn connect_to_read(runtime: &Arc<Runtime>, target: &Target) -> Result<Connection, Failure> {
    let session = match target.address.wanted {
        Some(kind) => find(runtime, target, kind, kind == SessionKind::PreferStandby)?,
        None => find(runtime, target, SessionKind::Primary, true)?,
    };
    if session.is_standby {
        tracing::warn!("the database is a standby, which may lack the latest commits");
    }
    Ok(session.connection)
}

fn find(runtime: &Arc<Runtime>, target: &Target, kind: SessionKind, takes_any: bool) -> Result<Session, Failure> {
    let mut hosts: Vec<_> = (1..).zip(&target.address.hosts).collect();
    shuffle_if_asked(target, &mut hosts);
    let (mut second_choice, mut causes) = (None, Vec::new());
    for &(number, host) in &hosts {
        let place = if hosts.len() > 1 { format!("host {number}: ") } else { String::new() };
        let addresses = look_up(runtime, target, host).unwrap_or_else(|why| {
            causes.push(format!("{place}{}", why.message));
            Vec::new()
        });
        for address in addresses {
            let session = match connect(runtime, target, host, address) {
                Ok(session) => session,
                Err(why) => {
                    causes.push(format!("{place}{}{}", why.message, advice(&why.message)));
                    continue;
                }
            };
            let Some(cause) = session.mismatch(kind) else { return Ok(session) };
            causes.push(format!("{place}{cause}"));
            if takes_any {
                second_choice.get_or_insert(session);
            }
        }
    }
    causes.dedup();
    second_choice.ok_or_else(|| failure(causes.join("; ")))
}

fn shuffle_if_asked<T>(target: &Target, choices: &mut [T]) {
    if target.address.is_shuffled {
        choices.sort_by_cached_key(|_| Uuid::new_v4());
    }
}

/// The addresses of a host, each of which gets the whole timeout. A Unix socket has `None`.
fn look_up(runtime: &Runtime, target: &Target, host: &Host) -> Result<Vec<Option<IpAddr>>, Failure> {
    if host.is_unix_socket() || host.address.is_some() {
        return Ok(vec![host.address]);
    }
    let lookup = async { Ok(tokio::net::lookup_host((host.name.as_str(), host.port)).await) };
    let found = wait(runtime, target.connect_timeout(), lookup)?.map_err(|error| failure(error.to_string()))?;
    let mut addresses: Vec<_> = found.map(|socket| Some(socket.ip())).collect();
    shuffle_if_asked(target, &mut addresses);
    Ok(addresses)
}

fn connect(runtime: &Arc<Runtime>, target: &Target, host: &Host, address: Option<IpAddr>) -> Result<Session, Failure> {
    let (tls, limit) = (&target.address.tls, target.connect_timeout());
    let mut config = target.address.config.clone();
    config.host(&host.name).port(host.port).ssl_mode(tls.mode(host));
    if let Some(address) = address {
        config.hostaddr(address);
    }
    // A pooler may let a client in while its database is silent, so the first query shares the limit.
    let open = async {
        let (client, socket) = config.connect(tls.connector.clone()).await?;
        let connection = Connection::new(client, runtime.spawn(socket), runtime, target);
        let kind = "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('transaction_read_only') = 'on'";
        let row = connection.client.query_typed_one(kind, &[]).await?;
        Ok((connection, row))
    };
    let (connection, row) = wait(runtime, limit, open)?;
    Ok(Session { connection, is_standby: column(&row, 0)?, is_read_only: column(&row, 1)? })
}
