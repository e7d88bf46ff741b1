//! Where the database is, and how it proves that it is the one.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::describe;
use crate::{SetupError, remote};

pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// An error never quotes the URL.
    pub(super) fn parse(url: &str) -> Result<Self, SetupError> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(SetupError("it is not a URL like postgres://USER:PASSWORD@HOST:5432/DATABASE".into()));
        }
        let (url, roots) = without_verification_options(url);
        let mut config: Config = url.parse().map_err(|error| SetupError(describe(&error)))?;
        // Falling back to plain text would let anyone on the way turn verification off.
        if config.get_ssl_mode() == SslMode::Prefer {
            config.ssl_mode(if is_local(&config) && roots.is_none() { SslMode::Disable } else { SslMode::Require });
        }
        if config.get_application_name().is_none() {
            config.application_name("axiom");
        }
        let roots = match config.get_ssl_mode() {
            SslMode::Disable => RootCertStore::empty(),
            _ => remote::roots(roots.as_deref().filter(|path| *path != "system"), "`sslrootcert`")?,
        };
        let mut tls = remote::tls(roots)?;
        tls.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

/// Takes out the options of libpq that the driver does not know, and gives `sslrootcert`.
fn without_verification_options(url: &str) -> (String, Option<String>) {
    let host = url.find('@').unwrap_or(0);
    let Some(mark) = url[host..].find('?') else { return (url.into(), None) };
    let (start, query) = url.split_at(host + mark + 1);
    let (mut options, mut roots) = (Vec::new(), None);
    for option in query.split('&') {
        match option.split_once('=') {
            Some(("sslrootcert", path)) => roots = Some(percent_decode_str(path).decode_utf8_lossy().into_owned()),
            Some(("sslmode", "verify-ca" | "verify-full")) => options.push("sslmode=require"),
            _ => options.push(option),
        }
    }
    (format!("{start}{}", options.join("&")), roots)
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_database_goes_without_tls_unasked() {
        for (rest, mode) in [
            ("localhost/d", SslMode::Disable),
            ("[::1]:5433/d", SslMode::Disable),
            ("%2Frun%2Fpostgresql/d", SslMode::Disable),
            ("localhost/d?sslmode=verify-full", SslMode::Require),
            ("localhost/d?sslrootcert=system", SslMode::Require),
            ("localhost/d?hostaddr=192.0.2.1", SslMode::Require),
            ("localhost,db.invalid/d", SslMode::Require),
            ("db.invalid/d?sslmode=prefer", SslMode::Require),
            ("db.invalid/d?sslmode=disable", SslMode::Disable),
        ] {
            let config = Address::parse(&format!("postgres://user:a?b@{rest}\n")).unwrap().config;
            assert_eq!((config.get_ssl_mode(), config.get_password()), (mode, Some(&b"a?b"[..])), "{rest}");
        }
    }
}
