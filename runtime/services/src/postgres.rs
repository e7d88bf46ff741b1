use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Signal, geteuid};

use crate::Certificate;
use crate::daemon::{Daemon, Port, run, try_run};

const NOBODY: u32 = 65534;

/// A database cluster with the default durability, whose superuser `axiom` needs no password.
pub struct Postgres {
    daemon: Daemon,
    pub(crate) port: Port,
    has_tls: bool,
}

impl Postgres {
    pub fn start() -> Self {
        Self::create(None)
    }

    /// Starts a cluster that offers TLS as well.
    pub fn start_tls(certificate: &Certificate) -> Self {
        Self::create(Some(certificate))
    }

    fn create(certificate: Option<&Certificate>) -> Self {
        let daemon = Daemon::new("postgres", Signal::QUIT);
        chown_to_nobody(daemon.folder());
        let options =
            "--pgdata=data --username=axiom --auth=trust --encoding=UTF8 --no-locale --no-sync";
        run(unprivileged("initdb").current_dir(daemon.folder()).args(options.split(' ')));
        if let Some(certificate) = certificate {
            for (from, name) in
                [(certificate.chain(), "data/server.crt"), (certificate.key(), "data/server.key")]
            {
                let to = daemon.folder().join(name);
                std::fs::copy(from, &to).expect("a copy of the certificate");
                chown_to_nobody(&to);
            }
        }
        let mut database = Self { daemon, port: Port::reserve(), has_tls: certificate.is_some() };
        database.restart();
        database
    }

    /// A standby that holds what this database holds at present, and never gets more.
    /// `SELECT pg_promote()` ends that.
    pub fn lagging_standby(&self) -> Self {
        let daemon = Daemon::new("postgres", Signal::QUIT);
        chown_to_nobody(daemon.folder());
        let options = ["--pgdata=data", "--checkpoint=fast", "--no-sync", "--dbname", &self.url()];
        run(unprivileged("pg_basebackup").current_dir(daemon.folder()).args(options));
        chown_to_nobody(&daemon.write("data/standby.signal", ""));
        let mut standby = Self { daemon, port: Port::reserve(), has_tls: self.has_tls };
        standby.restart();
        standby
    }

    /// The host and the port, as a URL has them.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number)
    }

    /// A URL of the database `postgres`, without a query.
    pub fn url(&self) -> String {
        format!("postgres://axiom@{}/postgres", self.address())
    }

    /// Runs SQL, and gives one line for each row, with `|` between its columns.
    pub fn sql(&self, sql: &str) -> String {
        run(psql(&self.url()).args(["--command", sql]))
    }

    /// As [`sql`](Self::sql), for a statement that may fail.
    pub fn try_sql(&self, sql: &str) -> Result<String, String> {
        try_run(psql(&self.url()).args(["--command", sql]))
    }

    /// The script that `pg_dump` prints with these options.
    pub fn dump(&self, options: &[&str]) -> String {
        run(Command::new("pg_dump").args(options).arg(self.url()))
    }

    /// Runs a script as psql does by default, with a transaction for each statement.
    pub fn restore(&self, script: &str) {
        let file = self.daemon.write("restore.sql", format!("{script}\n"));
        run(psql(&self.url()).args(["--set=ON_ERROR_STOP=1", "--file"]).arg(file));
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }

    /// Ends every connection and shuts down cleanly.
    pub(crate) fn stop(&mut self) {
        self.daemon.end(Signal::INT);
    }

    /// Ends at once, so that the next start must recover from the write-ahead log.
    pub fn crash(&mut self) {
        self.daemon.end(Signal::QUIT);
    }

    /// Stops it if it runs, and starts it.
    pub fn restart(&mut self) {
        self.stop();
        let mut command = unprivileged("postgres");
        command.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &self.port.number.to_string(),
        ]);
        command.arg(format!("--ssl={}", self.has_tls));
        let status = self.daemon.folder().join("data/postmaster.pid");
        let is_ready = |status: String| status.lines().any(|line| line.trim_end() == "ready");
        self.daemon.spawn(&mut command, || std::fs::read_to_string(&status).is_ok_and(is_ready));
    }
}

pub(crate) fn psql(url: &str) -> Command {
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--dbname", url]);
    command
}

/// PostgreSQL and PgBouncer refuse to run as root.
pub(crate) fn unprivileged(program: &str) -> Command {
    let mut command = Command::new(program);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

pub(crate) fn chown_to_nobody(path: &Path) {
    if geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY))
            .expect("root may give files away");
    }
}
