use std::net::{Ipv4Addr, TcpStream};

use rustix::process::Signal;

use crate::Postgres;
use crate::daemon::{Daemon, Port, run};
use crate::postgres::{chown_to_nobody, psql, unprivileged};

/// A pooler in transaction mode, and otherwise as it comes: each transaction of a client may get
/// another session.
pub struct PgBouncer {
    daemon: Daemon,
    port: Port,
    sessions: usize,
}

impl PgBouncer {
    /// All clients share this many sessions of the database.
    pub fn start(database: &Postgres, sessions: usize) -> Self {
        let mut pooler = Self {
            daemon: Daemon::new("pgbouncer", Signal::KILL),
            port: Port::reserve(),
            sessions,
        };
        chown_to_nobody(pooler.daemon.folder());
        chown_to_nobody(&pooler.daemon.write("users", "\"axiom\" \"\"\n"));
        pooler.configure(database);
        let address = (Ipv4Addr::LOCALHOST, pooler.port.number);
        pooler.daemon.spawn(unprivileged("pgbouncer").arg("pgbouncer.ini"), || {
            TcpStream::connect(address).is_ok()
        });
        pooler
    }

    fn configure(&self, database: &Postgres) {
        let lines = [
            "[databases]",
            &format!("postgres = host=127.0.0.1 port={}", database.port.number),
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            &format!("listen_port = {}", self.port.number),
            "unix_socket_dir =",
            "auth_type = trust",
            "auth_file = users",
            "admin_users = axiom",
            "pool_mode = transaction",
            &format!("default_pool_size = {}\n", self.sessions),
        ];
        chown_to_nobody(&self.daemon.write("pgbouncer.ini", lines.join("\n")));
    }

    /// Sends later transactions to another database. The clients stay connected.
    pub fn switch_to(&self, database: &Postgres) {
        self.configure(database);
        run(psql(&self.url_of("pgbouncer")).args([
            "--command",
            "RELOAD",
            "--command",
            "WAIT_CLOSE",
        ]));
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://axiom@127.0.0.1:{}/{database}", self.port.number)
    }

    /// As [`Postgres::url`].
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// As [`Postgres::sql`], as one more client of the pool.
    pub fn sql(&self, sql: &str) -> String {
        run(psql(&self.url()).args(["--command", sql]))
    }
}
