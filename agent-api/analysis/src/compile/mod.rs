//! The two documents that a valid graph compiles to.

mod client;
mod document;
mod fingerprint;
mod node;
mod routes;
mod server;
#[cfg(test)]
mod tests;

use axiom_schema::{Finding, Severity, with_stack};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::database::Database;
use crate::error::QueryError;
use crate::presenter::Presenter;
use crate::rule::{self, Rule};
use crate::verdict::Target;
use client::ClientDocument;
use server::ServerDocument;

pub(crate) use fingerprint::{fingerprint_of, projection_of};
pub(crate) use server::server_contract;

/// The lints whose errors [`Ir::hazards`] lists.
static HAZARDS: [&Rule; 7] = [
    &rule::AUTHORITY_MISMATCH,
    &rule::DEPENDENCY_CYCLE,
    &rule::INCOMPLETE_STEP,
    &rule::INVALID_TABLE,
    &rule::MISSING_READ_POLICY,
    &rule::ROUNDED_INTEGER,
    &rule::SERVER_ONLY_LEAK,
];

/// Which half of an application to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CompileTarget {
    /// What an authority runs.
    Server,
    /// What a browser renders.
    Client,
}

/// A compiled document. It shares the graph's nodes and copies them only as it is serialized, which
/// any thread can do.
pub struct Ir {
    document: Document,
    hazards: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Document {
    Server(Box<ServerDocument>),
    Client(Box<ClientDocument>),
}

impl Ir {
    /// The error lints that say that the application could not run, or would leak hidden state.
    pub fn hazards(&self) -> &[Finding] {
        &self.hazards
    }
}

impl Serialize for Ir {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_stack(|| self.document.serialize(serializer))
    }
}

/// Compiles the graph that the database is switched to.
pub fn compile(database: &mut Database, target: CompileTarget) -> Result<Ir, QueryError> {
    let (verdict, index) = (database.verdict(), database.index());
    let host = (target == CompileTarget::Client).then_some(Target::Browser);
    if verdict.error_count(host) > 0 {
        return Err(QueryError::Invalid(verdict.report(index, host).errors));
    }
    let mut presenter = Presenter::new(index);
    let hazards = verdict
        .findings(index, host)
        .filter(|raw| raw.finding.severity == Severity::Error && HAZARDS.contains(&raw.rule));
    let hazards = hazards.map(|raw| presenter.show(raw)).collect();
    let document = match target {
        CompileTarget::Server => Document::Server(ServerDocument::of(database).into()),
        CompileTarget::Client => Document::Client(ClientDocument::of(database)?.into()),
    };
    Ok(Ir { document, hazards })
}
