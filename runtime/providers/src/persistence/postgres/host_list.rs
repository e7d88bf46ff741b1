//! The hosts that libpq's options `host`, `hostaddr` and `port` name together.

use std::net::IpAddr;

use super::url::{Options, invalid};
use crate::SetupError;

pub(super) struct Host {
    /// A DNS name, an IP address, or the folder of a Unix socket.
    pub name: String,
    /// Where to connect without looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub(super) fn is_unix_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    pub(super) fn is_loopback(&self) -> bool {
        let is_named_so =
            self.name == "localhost" || self.name.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        is_named_so && self.address.is_none_or(|address| address.is_loopback())
    }
}

pub(super) fn take_hosts(options: &mut Options) -> Result<Vec<Host>, SetupError> {
    let (names, addresses) = (options.take_list("host"), options.take_list("hostaddr"));
    let (ports, count) = (options.take_list("port"), names.len().max(addresses.len()));
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(invalid("hostaddr", "one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(invalid("port", "one port, or one for each host"));
    }
    let mut hosts = Vec::new();
    for position in 0..count.max(1) {
        let is_given = |value: &&String| !value.is_empty();
        let address = addresses.get(position).filter(is_given);
        let Some(name) = names.get(position).filter(is_given).or(address) else {
            return Err(SetupError(
                "it lacks a host; for a Unix socket, add `?host=FOLDER`".into(),
            ));
        };
        let address = match address {
            Some(text) => Some(text.parse().map_err(|_| invalid("hostaddr", "an IP address"))?),
            None => None,
        };
        let port = match ports.get(position).or(ports.first()).filter(is_given) {
            Some(text) => text.parse().map_err(|_| invalid("port", "from 1 to 65535"))?,
            None => 5432,
        };
        hosts.push(Host { name: name.clone(), address, port });
    }
    Ok(hosts)
}
