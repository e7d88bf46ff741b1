//! What libpq's options mean here: where the database is, and how to connect to it. An error never
//! quotes a value.

use std::time::Duration;

use tokio_postgres::Config;

use super::connection::describe;
use super::host_list::{Host, take_hosts};
use super::tls::Tls;
use super::url::{Options, invalid};
use crate::SetupError;

/// The options that the driver carries out, by libpq's name and by its own.
const FOR_THE_DRIVER: [(&str, &str); 13] = [
    ("user", "user"),
    ("dbname", "dbname"),
    ("options", "options"),
    ("fallback_application_name", "application_name"),
    ("application_name", "application_name"),
    ("channel_binding", "channel_binding"),
    ("sslnegotiation", "sslnegotiation"),
    ("tcp_user_timeout", "tcp_user_timeout"),
    ("keepalives", "keepalives"),
    ("keepalives_idle", "keepalives_idle"),
    ("keepalives_interval", "keepalives_interval"),
    ("keepalives_count", "keepalives_retries"),
    ("keepalives_retries", "keepalives_retries"),
];

/// The options that change nothing here, whatever their value.
const IGNORED: [&str; 14] = [
    // These tune features of libpq that axiom does not use. Its text is always UTF-8.
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "sslcompression",
    // Hosted databases add these for the connection pools of other clients.
    "connection_limit",
    "pgbouncer",
    "pool_mode",
    "pool_timeout",
    "prepareThreshold",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
];

/// The options of which some values ask for what axiom does anyway, and the others for what it
/// cannot do.
const LIMITED: [(&str, &[(&str, ())]); 5] = [
    ("gssencmode", &[("disable", ()), ("prefer", ())]),
    ("min_protocol_version", &[("3.0", ())]),
    ("replication", &[("0", ()), ("false", ()), ("no", ()), ("off", ())]),
    ("sslaccept", &[("strict", ())]),
    ("sslcertmode", &[("disable", ()), ("allow", ())]),
];

pub(super) struct Address {
    pub hosts: Vec<Host>,
    /// What all hosts have in common. It names none of them.
    pub config: Config,
    pub tls: Tls,
    pub wanted: Option<SessionKind>,
    pub is_shuffled: bool,
    pub connect_timeout: Option<Duration>,
}

/// A value of `target_session_attrs`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, SetupError> {
        use SessionKind::*;
        let options = &mut Options::parse(url)?;
        let kinds = [
            ("any", Any),
            ("read-write", ReadWrite),
            ("read-only", ReadOnly),
            ("primary", Primary),
            ("standby", Standby),
            ("prefer-standby", PreferStandby),
        ];
        let hosts = take_hosts(options)?;
        let address = Self {
            config: take_config(options)?,
            tls: Tls::take(options, &hosts)?,
            hosts,
            wanted: options.take_word("target_session_attrs", &kinds)?,
            is_shuffled: options
                .take_word("load_balance_hosts", &[("disable", false), ("random", true)])?
                == Some(true),
            connect_timeout: take_connect_timeout(options)?,
        };
        for (name, words) in LIMITED {
            options.take_word(name, words)?;
        }
        match options.names().find(|name| !IGNORED.contains(name)) {
            Some(name) => Err(unsupported_option(name)),
            None => Ok(address),
        }
    }
}

fn take_config(options: &mut Options) -> Result<Config, SetupError> {
    let mut list = String::from("application_name=axiom");
    for (name, drivers_name) in FOR_THE_DRIVER {
        if let Some(value) = options.take(name) {
            list +=
                &format!(" {drivers_name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
    }
    let mut config: Config = list.parse().map_err(|error| SetupError(describe(&error)))?;
    if let Some(password) = options.take_bytes("password") {
        config.password(password);
    }
    Ok(config)
}

/// To libpq, zero or less means no limit. Here every wait has one, so it means `timeoutMs`.
fn take_connect_timeout(options: &mut Options) -> Result<Option<Duration>, SetupError> {
    let Some(text) = options.take("connect_timeout") else { return Ok(None) };
    let seconds: i32 =
        text.parse().map_err(|_| invalid("connect_timeout", "a whole number of seconds"))?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into())))
}

/// The error for an option that is not supported. Ignoring one would drop a check, or connect to
/// another host or as another user than the URL means.
fn unsupported_option(name: &str) -> SetupError {
    let why = match name {
        "sslcert" | "sslkey" | "sslpassword" => {
            "axiom sends no client certificate, so use a password"
        }
        "sslcrl" | "sslcrldir" => "axiom reads no list of revoked certificates",
        "passfile" | "service" => {
            "axiom reads no file of libpq's, so put the password and the host in the URL"
        }
        "require_auth" | "requirepeer" => {
            "axiom cannot make that check; it has `channel_binding=require`"
        }
        "schema" | "currentSchema" | "search_path" => {
            "name the schema with `schema` in the deployment"
        }
        _ => return SetupError(format!("unknown option `{name:.40}`")),
    };
    SetupError(format!("the option `{name}` is not supported: {why}"))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode::{Disable, Require};

    use super::*;

    #[test]
    fn only_a_local_database_goes_without_tls_unasked() {
        for (rest, modes) in [
            ("localhost/d", &[Disable][..]),
            ("[::1]:5433/d", &[Disable]),
            ("%2Frun%2Fpostgresql/d?sslmode=require", &[Disable]),
            ("localhost/d?sslmode=verify-full", &[Require]),
            ("localhost/d?ssl=true", &[Require]),
            ("localhost/d?sslrootcert=system", &[Require]),
            ("localhost/d?hostaddr=192.0.2.1", &[Require]),
            ("localhost,db.invalid/d", &[Disable, Require]),
            ("db.invalid/d?sslmode=prefer", &[Require]),
            ("db.invalid/d?sslmode=allow", &[Require]),
            ("db.invalid/d?sslmode=disable", &[Disable]),
        ] {
            let Address { hosts, config, tls, .. } =
                Address::parse(&format!("postgres://user:a?b@{rest}\n")).unwrap();
            assert_eq!(
                hosts.iter().map(|host| tls.mode(host)).collect::<Vec<_>>(),
                modes,
                "{rest}"
            );
            assert_eq!(config.get_password(), Some(&b"a?b"[..]));
        }
    }

    #[test]
    fn the_driver_gets_its_options_as_written() {
        let url = r"postgres://o'\@a,b:2/d?options=endpoint%3Dx%20-c&keepalives_count=3";
        let Address { hosts, config, .. } =
            Address::parse(&format!("{url}&fallback_application_name=f&sslmode=disable")).unwrap();
        assert_eq!(
            hosts.iter().map(|host| (&*host.name, host.port)).collect::<Vec<_>>(),
            [("a", 5432), ("b", 2)]
        );
        assert_eq!(
            (config.get_user(), config.get_options()),
            (Some(r"o'\"), Some("endpoint=x -c"))
        );
        assert_eq!(
            (config.get_keepalives_retries(), config.get_application_name()),
            (Some(3), Some("f"))
        );
    }

    #[test]
    fn an_option_that_cannot_be_honoured_is_named() {
        for (option, words) in [
            ("gssencmode=require", "`gssencmode` must be `disable` or `prefer`"),
            ("sslmode=no-verify", "`sslmode` must be `disable` or"),
            ("sslcert=client.pem", "no client certificate"),
            ("sslcrl=revoked.pem", "`sslcrl` is not supported"),
            ("schema=public", "`schema` in the deployment"),
            ("target_session_attrs=master", "`target_session_attrs` must be `any` or"),
            (
                "ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=TLSv1.2",
                "neither TLS 1.2 nor 1.3",
            ),
            ("connect_timeout=soon", "whole number of seconds"),
            ("keepalives=yes", "invalid value for option `keepalives`"),
            ("port=1,2", "one for each host"),
            ("port=70000", "`port` must be"),
            ("hostaddr=localhost", "an IP address"),
            ("host=", "lacks a host"),
        ] {
            let error =
                Address::parse(&format!("postgres://localhost/d?{option}")).err().expect(option).0;
            assert!(error.contains(words), "{error}");
        }
    }
}
