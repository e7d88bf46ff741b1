//! Makes a store, brings an older one to the current format, and tells whether one is whole.

use axiom_runtime::adapter::AdapterError;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::{Connection, column, postgres_error};
use super::mark::new_token;

const FORMAT: i32 = 2;

/// Tells a store from one that was made later in its place. A backup has the id of its store.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct StoreId(i64);

pub(super) fn incomplete() -> AdapterError {
    postgres_error(
        "the store is incomplete: a restore is under way, or its tables were emptied or changed",
    )
}

impl Connection {
    /// Makes the store ready for writing, in one transaction. Of several instances that start
    /// together, one does.
    pub(super) fn prepare_store(&self, may_create: bool) -> Result<StoreId, AdapterError> {
        let Self { schema, schema_name, .. } = self;
        let key = format!("pg_catalog.hashtextextended('axiom {schema_name}', 0)");
        self.begin_writing(&format!("SELECT pg_catalog.pg_advisory_xact_lock({key})"))?;
        if may_create && !self.has_store()? {
            self.create_store()?;
        }
        let is_older = self.format()? < FORMAT;
        if is_older {
            let explain = |why: AdapterError| {
                postgres_error(format!("it cannot be brought to format {FORMAT}: {}", why.message))
            };
            self.run_script(include_str!("from_format_1.sql")).map_err(explain)?;
        }
        // The functions name their schema, so those of a schema that was renamed would write to the
        // wrong one.
        let functions = format!(
            "SELECT FROM pg_catalog.pg_proc
              JOIN pg_catalog.pg_namespace ON pg_namespace.oid = pronamespace
            WHERE nspname = $1 AND proname = 'write_commit'
              AND pg_catalog.strpos(prosrc, '{schema}.log') > 0"
        );
        if is_older || self.ask_catalog(&functions)?.is_none() {
            self.run_script(include_str!("functions.sql"))?;
        }
        let id = self.store_id()?;
        self.run("COMMIT")?;
        if is_older {
            tracing::info!(
                schema = schema_name,
                "brought the store to format {FORMAT}, which an older axiom refuses"
            );
        }
        Ok(id)
    }

    fn create_store(&self) -> Result<(), AdapterError> {
        let encoding: String =
            self.wait(self.client.query_typed_one("SHOW server_encoding", &[]))?.get(0);
        if encoding != "UTF8" {
            return Err(postgres_error(format!(
                "its encoding is {encoding}; make one with `createdb -E UTF8 -T template0`"
            )));
        }
        // `IF NOT EXISTS` would need the right to make schemas even when this one is there.
        if self.ask_catalog("SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1")?.is_none() {
            self.run(&format!("CREATE SCHEMA {}", self.schema))?;
        }
        let advise = |why: AdapterError| {
            postgres_error(format!("{}; give axiom a schema of its own", why.message))
        };
        self.run_script(include_str!("schema.sql")).map_err(advise)
    }

    fn run_script(&self, script: &str) -> Result<(), AdapterError> {
        self.run(
            &script.replace("{schema}", &self.schema).replace("{token}", &new_token().to_string()),
        )
    }

    /// `$1` is the name of the schema.
    fn ask_catalog(&self, query: &str) -> Result<Option<Row>, AdapterError> {
        self.row(query, &[(&self.schema_name, Type::TEXT)])
    }

    fn has_store(&self) -> Result<bool, AdapterError> {
        let query =
            "SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'axiom_format'";
        Ok(self.ask_catalog(query)?.is_some())
    }

    /// The format of a store that is whole, and that this axiom can read.
    pub(super) fn format(&self) -> Result<i32, AdapterError> {
        let schema = &self.schema;
        if !self.has_store()? {
            return Err(postgres_error("the schema holds no store"));
        }
        let row = self
            .row(&format!("SELECT version FROM {schema}.axiom_format"), &[])?
            .ok_or_else(incomplete)?;
        let format = column(&row, 0)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(postgres_error(format!(
                "its format is {format}, and this axiom reads {FORMAT}; use a newer axiom"
            )));
        }
        // A restore fills the tables one by one, and gives each its primary key afterwards.
        let has_keys = "SELECT FROM pg_catalog.pg_constraint
              JOIN pg_catalog.pg_class ON pg_class.oid = conrelid
              JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
            WHERE nspname = $1 AND contype = 'p' AND relname IN ('states', 'rows', 'entries', 'log')
            HAVING count(*) = 4";
        // A restore of the data alone finds the keys in place. It fills `states` last.
        let had_states = if format == 1 { "false" } else { "has_states" };
        let has_data = format!(
            "SELECT FROM (SELECT * FROM {schema}.log ORDER BY sequence DESC LIMIT 1) AS head
            WHERE NOT {had_states} OR EXISTS (SELECT FROM {schema}.states)"
        );
        self.ask_catalog(has_keys)?.ok_or_else(incomplete)?;
        self.row(&has_data, &[])?.ok_or_else(incomplete)?;
        Ok(format)
    }

    pub(super) fn store_id(&self) -> Result<StoreId, AdapterError> {
        let row = self.row(&format!("SELECT store_id FROM {}.axiom_format", self.schema), &[])?;
        column(&row.ok_or_else(incomplete)?, 0).map(StoreId)
    }
}
