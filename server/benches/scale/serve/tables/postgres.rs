//! The same orders in PostgreSQL, with the same index, under row-level security.

use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::time::Duration;

use axiom_test_services::Postgres;
use tempfile::TempDir;

use super::{Order, order, tenants_of};

const SCHEMA: &str = "
    CREATE TABLE orders (
        id TEXT PRIMARY KEY, org TEXT NOT NULL, status TEXT NOT NULL,
        created TIMESTAMPTZ NOT NULL, title TEXT NOT NULL, total INTEGER NOT NULL);
    CREATE ROLE caller LOGIN;
    GRANT SELECT ON orders TO caller;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (org = current_setting('app.org'));";
/// It asks for one row more than a page, to know whether another follows.
const PAGE: &str = "SELECT * FROM orders WHERE status = 'open' ORDER BY created DESC, id LIMIT 51";

pub struct Peer {
    database: Postgres,
    folder: TempDir,
}

impl Peer {
    pub fn start(rows: usize) -> Self {
        let mut database = Postgres::start();
        // All of the table is to be in memory, as ours is.
        database.sql("ALTER SYSTEM SET shared_buffers = '1GB'");
        database.restart();
        let mut script = format!("{SCHEMA}\nCOPY orders FROM STDIN;\n");
        for n in 0..rows {
            let Order { id, org, status, created, title, total } = order(n, rows);
            writeln!(script, "{id}\t{org}\t{status}\t{created}\t{title}\t{total}").unwrap();
        }
        script += "\\.\nCREATE INDEX ON orders (org, status, created DESC, id);\n";
        database.restore(&(script + "VACUUM ANALYZE;\nCHECKPOINT;"));

        // The pipeline names the tenant and reads its page in one round trip.
        let (folder, last) = (crate::serve::scratch(), tenants_of(rows) - 1);
        let transaction = format!(
            "\\set tenant random(0, {last})\n\\startpipeline\n\
             SELECT set_config('app.org', 'org-' || :tenant, true);\n{PAGE};\n\\endpipeline\n"
        );
        fs::write(folder.path().join("page.sql"), transaction).unwrap();
        Self { database, folder }
    }

    /// Those of the first tenant.
    pub fn ids_of_first_page(&self) -> Vec<String> {
        let rows = self.database.sql(&format!("SET ROLE caller; SET app.org = 'org-0'; {PAGE}"));
        rows.lines().take(50).map(|row| row.split('|').next().unwrap().into()).collect()
    }

    pub fn pages_a_second(&self, callers: usize, threads: usize, round: Duration) -> f64 {
        let (url, seconds) = (self.database.url().replace("axiom@", "caller@"), round.as_secs());
        let options =
            format!("-n -M prepared -f page.sql -c {callers} -j {threads} -T {seconds} {url}");
        let mut pgbench = Command::new("pgbench");
        let ran =
            pgbench.args(options.split(' ')).current_dir(self.folder.path()).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        let report = String::from_utf8(ran.stdout).unwrap();
        let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
        rate.unwrap().parse().unwrap()
    }
}
