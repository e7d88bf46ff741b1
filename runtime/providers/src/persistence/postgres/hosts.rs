//! Goes through the hosts of a URL as libpq does, until one is of the kind that is wanted.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axiom_runtime::adapter::AdapterError;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_postgres::tls::MakeTlsConnect;
use uuid::Uuid;

use super::address::SessionKind;
use super::connection::{Connection, column, postgres_error, wait};
use super::host_list::Host;
use super::tls::advice;
use super::{Target, socket};

const ABOUT_SESSION: &str = "SELECT pg_catalog.pg_is_in_recovery(),
  pg_catalog.current_setting('transaction_read_only') = 'on',
    pg_catalog.inet_client_addr(), pg_catalog.inet_client_port(),
    pg_catalog.inet_server_addr(), pg_catalog.inet_server_port()";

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
pub(super) fn connect_to_write(
    runtime: &Arc<Runtime>,
    target: &Target,
) -> Result<Connection, AdapterError> {
    if matches!(target.address.wanted, Some(SessionKind::ReadOnly | SessionKind::Standby)) {
        return Err(postgres_error(
            "`target_session_attrs` asks for a host that cannot be written to; use `read-write`",
        ));
    }
    Ok(find(runtime, target, SessionKind::ReadWrite, false)?.connection)
}

/// Connects as `target_session_attrs` says. Without it a primary comes first, since a standby may
/// lag.
pub(super) fn connect_to_read(
    runtime: &Arc<Runtime>,
    target: &Target,
) -> Result<Connection, AdapterError> {
    let session = match target.address.wanted {
        Some(kind) => find(runtime, target, kind, kind == SessionKind::PreferStandby)?,
        None => find(runtime, target, SessionKind::Primary, true)?,
    };
    if session.is_standby {
        tracing::warn!("the database is a standby, which may lack the latest commits");
    }
    Ok(session.connection)
}

fn find(
    runtime: &Arc<Runtime>,
    target: &Target,
    kind: SessionKind,
    takes_any: bool,
) -> Result<Session, AdapterError> {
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
    second_choice.ok_or_else(|| postgres_error(causes.join("; ")))
}

fn shuffle_if_asked<T>(target: &Target, choices: &mut [T]) {
    if target.address.is_shuffled {
        choices.sort_by_cached_key(|_| Uuid::new_v4());
    }
}

/// The addresses of a host, each of which gets the whole timeout. A Unix socket has `None`.
fn look_up(
    runtime: &Runtime,
    target: &Target,
    host: &Host,
) -> Result<Vec<Option<IpAddr>>, AdapterError> {
    if host.is_unix_socket() || host.address.is_some() {
        return Ok(vec![host.address]);
    }
    let lookup = async { Ok(tokio::net::lookup_host((host.name.as_str(), host.port)).await) };
    let found = wait(runtime, target.connect_timeout(), lookup)?
        .map_err(|error| postgres_error(error.to_string()))?;
    let mut addresses: Vec<_> = found.map(|socket| Some(socket.ip())).collect();
    shuffle_if_asked(target, &mut addresses);
    Ok(addresses)
}

fn connect(
    runtime: &Arc<Runtime>,
    target: &Target,
    host: &Host,
    address: Option<IpAddr>,
) -> Result<Session, AdapterError> {
    let (tls, limit) = (&target.address.tls, target.connect_timeout());
    let mut config = target.address.config.clone();
    config.host(&host.name).port(host.port).ssl_mode(tls.mode(host));
    // A pooler may let a client in while its database is silent, so the first query shares the
    // limit.
    let open = async {
        let (client, task, ends) = match address {
            Some(address) => {
                let (stream, ends) = match socket::open(&config, (address, host.port).into()).await
                {
                    Ok(opened) => opened,
                    Err(cause) => {
                        return Ok(Err(postgres_error(format!(
                            "error connecting to server: {cause}"
                        ))));
                    }
                };
                let Ok(tls) = MakeTlsConnect::<TcpStream>::make_tls_connect(
                    &mut tls.connector.clone(),
                    &host.name,
                );
                let (client, socket) = config.connect_raw(stream, tls).await?;
                (client, runtime.spawn(socket), Some(ends))
            }
            None => {
                let (client, socket) = config.connect(tls.connector.clone()).await?;
                (client, runtime.spawn(socket), None)
            }
        };
        let connection = Connection::new(client, task, runtime, target);
        let row = connection.client.query_typed_one(ABOUT_SESSION, &[]).await?;
        Ok(Ok((connection, row, ends)))
    };
    let (mut connection, row, ends) = wait(runtime, limit, open)??;
    let end_at = |index| {
        let (address, port) =
            (row.try_get::<_, IpAddr>(index).ok()?, row.try_get::<_, i32>(index + 1).ok()?);
        Some(SocketAddr::new(address.to_canonical(), port.try_into().ok()?))
    };
    // If the database sees the very same connection, nothing stands between, and the session is
    // ours alone.
    connection.is_direct = ends.is_some_and(|ends| ends.map(Some) == [2, 4].map(end_at));
    Ok(Session { connection, is_standby: column(&row, 0)?, is_read_only: column(&row, 1)? })
}
