//! The TCP connection to a host. The driver could open it, but would not tell its two ends, which
//! show a pooler.

use std::io;
use std::net::SocketAddr;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_postgres::Config;

/// Connects, and gives the local and the remote address with the stream.
pub(super) async fn open(
    config: &Config,
    address: SocketAddr,
) -> io::Result<(TcpStream, [SocketAddr; 2])> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let socket = SockRef::from(&stream);
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(config.get_tcp_user_timeout().copied())?;
    if config.get_keepalives() {
        let mut probes = TcpKeepalive::new().with_time(config.get_keepalives_idle());
        if let Some(interval) = config.get_keepalives_interval() {
            probes = probes.with_interval(interval);
        }
        if let Some(retries) = config.get_keepalives_retries() {
            probes = probes.with_retries(retries);
        }
        socket.set_tcp_keepalive(&probes)?;
    }
    let ends = [stream.local_addr()?, stream.peer_addr()?];
    Ok((stream, ends))
}
