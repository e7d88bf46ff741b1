//! The statements of `insertBatch` policies: checked against the catalog at the start, and run
//! inside commits.

use std::collections::HashMap;

use axiom_runtime::adapter::{AdapterError, Insert};
use axiom_runtime::{Program, Value};
use axiom_schema::graph::{Primitive, Type};
use axiom_schema::transport::{ColumnValue, InsertBatch};
use axiom_schema::{FieldId, Id, json, nearest};
use tokio_postgres::error::{DbError, Severity};
use tokio_postgres::types::Type as SqlType;
use tokio_postgres::{Error, Row};

use super::connection::{Connection, describe, postgres_error};

/// The application's tables, and their triggers, are written for the role's own path. Behind a
/// pooler, another client may have left a different one.
pub(super) const USERS_PATH: &str = "SET LOCAL search_path TO DEFAULT";
const OWN_TABLES: [&str; 5] = ["axiom_format", "states", "rows", "entries", "log"];

/// The statement of each operation.
pub(super) type Statements = HashMap<Id, Statement>;

pub(super) struct Statement {
    /// Its one parameter is the rows, as JSON.
    sql: String,
    /// The field that each returned column gives.
    fields: Vec<Id>,
}

struct Column {
    name: String,
    /// As SQL, with its length or precision.
    declared: String,
    /// The name of the type that is under a domain, or `enum`.
    base: String,
    is_generated: bool,
    /// Nothing else gives it a value, and it must have one.
    is_needed: bool,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The column types that hold every value of a type as it is, or refuse it.
fn codecs(declared: &Type) -> &'static [&'static str] {
    match declared.bare() {
        Type::Primitive { primitive: Primitive::Number } => {
            &["float8", "int2", "int4", "int8", "numeric"]
        }
        Type::Primitive { primitive: Primitive::Boolean } => &["bool"],
        Type::Primitive { primitive: Primitive::Date } => &["date", "text"],
        Type::Primitive { primitive: Primitive::Datetime } => &["timestamptz", "text"],
        Type::Primitive { .. } | Type::Enum { .. } => &["text", "varchar", "uuid", "enum"],
        _ => &["jsonb", "json"],
    }
}

impl Connection {
    pub(super) fn plan_inserts(&self, program: &Program) -> Result<Statements, AdapterError> {
        self.run(&format!("BEGIN; {USERS_PATH}"))?;
        let mut statements = Statements::new();
        for policy in &program.policies().insert_batch {
            let InsertBatch { operation_id, table, .. } = policy;
            let statement = self.plan_insert(policy, program).map_err(|why| {
                postgres_error(format!(
                    "`{operation_id}` cannot insert into {table}: {}",
                    why.message
                ))
            })?;
            statements.insert(*operation_id, statement);
        }
        self.run("ROLLBACK")?;
        Ok(statements)
    }

    fn plan_insert(
        &self,
        policy: &InsertBatch,
        program: &Program,
    ) -> Result<Statement, AdapterError> {
        let (table, columns) = self.describe_table(&policy.table)?;
        let column = |name: &str, field: FieldId| {
            let found = columns.iter().find(|column| column.name == name).ok_or_else(|| {
                let guess = nearest(name, columns.iter().map(|column| column.name.as_str()));
                let guess =
                    guess.map(|guess| format!("; did you mean `{guess}`?")).unwrap_or_default();
                postgres_error(format!("it has no column `{name}`{guess}"))
            })?;
            let declared = program.ir().entities.iter().find_map(|entity| entity.field(field));
            let wanted = codecs(
                &declared
                    .ok_or_else(|| postgres_error(format!("there is no field `{field}`")))?
                    .value_type,
            );
            if wanted.contains(&found.base.as_str()) {
                return Ok(found);
            }
            Err(postgres_error(format!(
                "its column `{name}` is {}, and `{field}` needs {}",
                found.declared,
                wanted.join(" or ")
            )))
        };
        let (mut names, mut typed, mut returning) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in policy.values.iter() {
            let (ColumnValue::Item { field } | ColumnValue::Principal { field }) = value else {
                return Err(postgres_error(format!(
                    "the value of its column `{name}` is of no known kind"
                )));
            };
            let Column { name, declared, is_generated, .. } = column(name.as_str(), *field)?;
            if *is_generated {
                return Err(postgres_error(format!(
                    "its column `{name}` is generated; take it out of `values`"
                )));
            }
            names.push(quoted(name));
            typed.push(format!("{} {declared}", quoted(name)));
        }
        let is_set =
            |column: &Column| policy.values.iter().any(|(name, _)| name.as_str() == column.name);
        if let Some(Column { name, .. }) =
            columns.iter().find(|column| column.is_needed && !is_set(column))
        {
            return Err(postgres_error(format!(
                "its column `{name}` is NOT NULL and has no default; add it to `values`"
            )));
        }
        for (field, name) in policy.fields.iter() {
            returning.push(format!(
                "to_json({})::text",
                quoted(&column(name, FieldId::new(field.as_str()))?.name)
            ));
        }
        // A constant gives a row for each item, and needs no right to read the table.
        returning.push("1".into());
        let (names, typed, returning) = (names.join(", "), typed.join(", "), returning.join(", "));
        let sql = format!(
            "INSERT INTO {table} ({names}) SELECT * FROM json_to_recordset($1::json) AS item \
             ({typed}) RETURNING {returning}"
        );
        // `EXPLAIN` checks the role's rights, and fires no trigger.
        self.wait(self.client.query_typed(&format!("EXPLAIN {sql}"), &[(&"[]", SqlType::TEXT)]))?;
        Ok(Statement { sql, fields: policy.fields.iter().map(|(field, _)| *field).collect() })
    }

    /// The table's whole name as SQL, and its columns.
    fn describe_table(&self, table: &str) -> Result<(String, Vec<Column>), AdapterError> {
        let written = table.split('.').map(quoted).collect::<Vec<_>>().join(".");
        let query = "SELECT nspname::text, relname::text, attname::text,
              format_type(atttypid, atttypmod),
              CASE base.typtype WHEN 'e' THEN 'enum' ELSE base.typname::text END,
              attgenerated <> '' OR attidentity <> '',
              attnotnull AND NOT atthasdef AND attidentity = '' AND own.typdefault IS NULL
                AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger
                  WHERE tgrelid = attrelid AND NOT tgisinternal)
            FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
              JOIN pg_catalog.pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT
                attisdropped
              JOIN pg_catalog.pg_type own ON own.oid = atttypid
              JOIN pg_catalog.pg_type base
                ON base.oid = CASE own.typtype WHEN 'd' THEN own.typbasetype ELSE own.oid END
            WHERE pg_class.oid = to_regclass($1) AND relkind IN ('r', 'p') ORDER BY attnum";
        let rows = self.wait(self.client.query_typed(query, &[(&written, SqlType::TEXT)]))?;
        let first = rows.first().ok_or_else(|| {
            postgres_error("there is no such table; create it, since axiom does not")
        })?;
        let (schema, name): (&str, &str) = (first.get(0), first.get(1));
        if schema == self.schema_name && OWN_TABLES.contains(&name) {
            return Err(postgres_error(
                "that table is axiom's own; write `SCHEMA.TABLE` if you mean another",
            ));
        }
        let column = |row: &Row| Column {
            name: row.get(2),
            declared: row.get(3),
            base: row.get(4),
            is_generated: row.get(5),
            is_needed: row.get(6),
        };
        Ok((format!("{}.{}", quoted(schema), quoted(name)), rows.iter().map(column).collect()))
    }

    /// The outer error is the store's. The inner one is this insert's alone, and leaves the
    /// transaction aborted.
    pub(super) fn insert(
        &self,
        statements: &Statements,
        insert: &Insert,
    ) -> Result<Result<Vec<Value>, AdapterError>, AdapterError> {
        let Some(Statement { sql, fields }) = statements.get(&insert.operation_id) else {
            return Ok(Err(postgres_error("the store was opened for other policies")));
        };
        let rows = &*insert.rows;
        let answer = self.wait(async {
            Ok::<_, Error>(self.client.query_typed(sql, &[(&rows, SqlType::TEXT)]).await)
        })?;
        match answer {
            Ok(rows) => Ok(rows.iter().map(|row| record(row, fields)).collect()),
            Err(error) => {
                match error.as_db_error().filter(|it| it.parsed_severity() == Some(Severity::Error))
                {
                    Some(cause) => Ok(Err(insert_error(insert.operation_id, cause))),
                    None => Err(postgres_error(describe(&error))),
                }
            }
        }
    }
}

/// A NULL leaves its field out.
fn record(row: &Row, fields: &[Id]) -> Result<Value, AdapterError> {
    let unreadable = || {
        AdapterError::new("INSERT_RESULT_INVALID", "a returned column cannot be read as a value")
    };
    let cells = fields.iter().enumerate().filter_map(|(at, field)| {
        let value = json::parse::<Value>(row.get::<_, Option<&str>>(at)?);
        Some(value.map(|value| (field.as_str(), value)).map_err(|_| unreadable()))
    });
    cells.collect::<Result<_, _>>().map(Value::Record)
}

/// The database's own words may quote a row, so neither the caller nor the log gets them.
fn insert_error(operation_id: Id, cause: &DbError) -> AdapterError {
    let code = cause.code().code();
    let (constraint, column) = (cause.constraint(), cause.column());
    tracing::warn!(
        operationId = operation_id.as_str(),
        code,
        constraint,
        column,
        "the database refused an insert"
    );
    let why = match code {
        "23505" => "a row repeats a unique key",
        "23503" => "a row refers to one that does not exist",
        "23502" => "a row lacks a value that its table needs",
        _ if code.starts_with("23") => "a row breaks a constraint of its table",
        _ if code.starts_with("22") => "a value does not fit its column",
        _ if code.starts_with("P0") => "a trigger of its table refused a row",
        "57014" | "55P03" | "40P01" => "its table was too busy, so try again",
        _ if code.starts_with("42") => {
            "its table, or the right to write it, has changed since the server started"
        }
        _ => "the database refused it",
    };
    AdapterError::new(code.to_owned(), why)
}
