//! The TCP connection to a host. The driver could open it, but would not tell its two ends, which
//! show a pooler.

use std::io;
use std::net::SocketAddr;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_postgres::Config;

/// With this end and the other.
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
        let probes = TcpKeepalive::new().with_time(config.get_keepalives_idle());
        let probes =
            config.get_keepalives_interval().into_iter().fold(probes, TcpKeepalive::with_interval);
        socket.set_tcp_keepalive(
            &config.get_keepalives_retries().into_iter().fold(probes, TcpKeepalive::with_retries),
        )?;
    }
    let ends = [stream.local_addr()?, stream.peer_addr()?];
    Ok((stream, ends))
}
