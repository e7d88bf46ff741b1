//! Which host a URL leads to, and whom it trusts.

use std::net::TcpListener;

use axiom_test_services::Certificate;

use super::*;

fn trusting(url: &str, certificate: &Certificate) -> String {
    format!("{url}?sslrootcert={}", certificate.authority().display())
}

/// The same database as `localhost`.
fn renamed(url: &str) -> String {
    url.replace("127.0.0.1", "localhost") + "&hostaddr=127.0.0.1"
}

#[track_caller]
fn assert_opens(url: &str) {
    open_with(url, json!({})).map(drop).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_needs_a_trusted_certificate_for_the_right_name() {
    let (certificate, other) = (Certificate::new("IP:127.0.0.1"), Certificate::new("IP:127.0.0.1"));
    let (database, plain) = (Postgres::start_tls(&certificate), Postgres::start());
    let (trusted, untrusted) =
        (trusting(&database.url(), &certificate), trusting(&database.url(), &other));
    let store = open_with(
        &format!("{trusted}&sslmode=verify-full&ssl_max_protocol_version=TLSv1.2"),
        json!({}),
    );
    write(&**store.as_ref().unwrap(), EMPTY);
    let version = "SELECT version FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'axiom'";
    assert_eq!(database.sql(version), "TLSv1.2");
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        assert_refused(
            &format!("{untrusted}&sslmode={mode}"),
            json!({}),
            "invalid peer certificate",
        );
        assert_refused(
            &format!("{}&sslmode={mode}", trusting(&plain.url(), &certificate)),
            json!({}),
            "not support TLS",
        );
    }
    for mode in ["require", "verify-ca"] {
        assert_refused(
            &format!("{}?sslmode={mode}", database.url()),
            json!({}),
            "set `sslrootcert`",
        );
    }
    for mode in ["prefer", "require", "verify-full"] {
        assert_refused(
            &format!("{}&sslmode={mode}", renamed(&trusted)),
            json!({}),
            "not valid for name",
        );
    }
    assert_opens(&format!("{}&sslmode=verify-ca", renamed(&trusted)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_home_made_certificate_is_trusted_where_it_is_named() {
    let recipes = [
        // The common name counts only where there is no other.
        || Certificate::self_signed("localhost", Some("IP:127.0.0.1")),
        || Certificate::self_signed("127.0.0.1", None),
        || Certificate::of_version_1("127.0.0.1"),
    ];
    for make in recipes {
        let (certificate, other) = (make(), make());
        let database = Postgres::start_tls(&certificate);
        let (trusted, untrusted) =
            (trusting(&database.url(), &certificate), trusting(&database.url(), &other));
        for mode in ["require", "verify-ca", "verify-full"] {
            assert_opens(&format!("{trusted}&sslmode={mode}"));
            assert_refused(
                &format!("{untrusted}&sslmode={mode}"),
                json!({}),
                "invalid peer certificate",
            );
        }
        assert_opens(&format!("{trusted}&ssl_max_protocol_version=TLSv1.2"));
        assert_refused(&(database.url() + "?sslmode=require"), json!({}), "set `sslrootcert`");
        assert_refused(&renamed(&trusted), json!({}), "not valid for name");
        assert_opens(&format!("{}&sslmode=verify-ca", renamed(&trusted)));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_forms_that_hosted_databases_hand_out_connect() {
    let database = Postgres::start();
    let (url, address) = (database.url(), database.address());
    let (host, port) = address.split_once(':').unwrap();
    for url in [
        format!(
            "{url}?gssencmode=disable&sslcompression=0&sslsni=1&client_encoding=UTF8&channel_binding=prefer"
        ),
        format!(
            "{url}?pgbouncer=true&connection_limit=1&supa=base-pooler.x&keepalives_count=3&connect_timeout=0"
        ),
        format!("{url}?options=-c%20work_mem%3D8MB&load_balance_hosts=random&sslmode=allow"),
        format!("postgresql:///postgres?hostaddr={host}&port={port}&user=axiom"),
        format!("jdbc:postgresql://{address}/postgres?user=axiom"),
        format!("host={host} port={port} dbname=postgres user=axiom password='a b'"),
    ] {
        assert_opens(&url);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_host_has_its_own_timeout() {
    let (database, listener) = (Postgres::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let silent = listener.local_addr().unwrap();
    let url = format!("postgres://axiom@{silent},{}/postgres", database.address());
    let version = write(&*open_with(&url, json!({"timeoutMs": 3000})).unwrap(), EMPTY);
    assert_eq!(
        read(&format!("{url}?connect_timeout=3"), json!({"timeoutMs": 3_600_000})).unwrap().version,
        version
    );
    let causes =
        "host 1: the database did not answer within 1000 ms; host 2: the database did not answer";
    assert_refused(
        &format!("postgres://axiom@{silent},{silent}/postgres"),
        json!({"timeoutMs": 1000}),
        causes,
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_export_reads_the_host_that_libpq_would_and_a_server_only_the_primary() {
    let primary = Postgres::start();
    let older = write(&*open(&primary, "axiom"), EMPTY);
    let standby = primary.lagging_standby();
    let newer = write(&*open(&primary, "axiom"), older);
    let url = |hosts: &[&Postgres], kind: &str| {
        let hosts: Vec<_> = hosts.iter().map(|host| host.address()).collect();
        format!("postgres://axiom@{}/postgres?target_session_attrs={kind}", hosts.join(","))
    };
    let exported = |hosts: &[&Postgres], kind| {
        read(&url(hosts, kind), json!({})).ok().map(|stored| stored.version)
    };
    let (lists, newer, older): ([&[&Postgres]; 4], _, _) = (
        [&[&primary, &standby], &[&standby, &primary], &[&primary], &[&standby]],
        Some(newer),
        Some(older),
    );
    for (kind, expected) in [
        ("", [newer, newer, newer, older]),
        ("any", [newer, older, newer, older]),
        ("read-write", [newer, newer, newer, None]),
        ("primary", [newer, newer, newer, None]),
        ("read-only", [older, older, None, older]),
        ("standby", [older, older, None, older]),
        ("prefer-standby", [older, older, newer, older]),
    ] {
        assert_eq!(lists.map(|hosts| exported(hosts, kind)), expected, "{kind}");
        if matches!(kind, "read-only" | "standby") {
            assert_refused(&url(&[&standby, &primary], kind), json!({}), "cannot be written to");
        } else {
            assert_eq!(
                Some(
                    contents(&*open_with(&url(&[&standby, &primary], kind), json!({})).unwrap()).0
                ),
                newer
            );
            assert_refused(&url(&[&standby], kind), json!({}), "it is a standby");
        }
    }

    primary.sql("ALTER ROLE axiom SET default_transaction_read_only = on");
    let kinds = ["primary", "read-only", "read-write", "standby"];
    assert_eq!(kinds.map(|kind| exported(&[&primary], kind)), [newer, newer, None, None]);
    assert_refused(&primary.url(), json!({}), "does not allow writes");
}

#[test]
fn wrong_settings_and_a_silent_server_are_refused_without_the_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = &format!("postgres://app:hunter2@{}/app", silent.local_addr().unwrap());
    assert_refused(url, json!({"timeoutMs": 1000}), "did not answer within 1000 ms");
    assert_refused(url, json!({"timeoutMs": 0}), "`timeoutMs` must be");
    assert_refused(url, json!({"schema": "a\"; b"}), "`schema` must be");
    assert_refused(&url.replace("postgres:", "mysql:"), json!({}), "not a URL like");
    assert_refused(&format!("{url}?pool=5"), json!({}), "unknown option `pool`");
    assert_refused(
        &format!("{url}?sslrootcert={}", env!("CARGO_MANIFEST_PATH")),
        json!({}),
        "no PEM certificate",
    );
}
