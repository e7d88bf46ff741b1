//! The methods that give an authority a compiled graph: `authority/start`,
//! `authority/checkState` and `authority/migrate`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use axiom_agent_api::TransactionId;
use axiom_runtime::KeyOrder;
use axiom_runtime::migration::Outcome;
use axiom_runtime::testbed::{
    BlobScript, Clock, InitialState, IntegrationScript, Principals, SourceScript, StateCheck,
    Testbed, World,
};
use axiom_schema::json;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{addressed, deferred};
use crate::compiled::Compiled;
use crate::error::CallError;
use crate::methods::{Method, Reply, Table};
use crate::params::{parse, parse_exact};
use crate::session::Session;
use crate::tables::Dataset;

pub(super) fn register(table: &mut Table) {
    table.0.push(Method {
        name: "authority/start",
        handler: deferred(start),
        params: |_, generator| Start::json_schema(generator).to_value(),
        result: |_, generator| generator.subschema_for::<Started>().to_value(),
    });
    table.add_addressed::<CheckState, StateCheck>("authority/checkState", deferred(check_state));
    table.add_addressed::<Migrate, Outcome>("authority/migrate", deferred(migrate));
}

/// Compiles the graph and runs it against test adapters. The graph must be valid; no lint refuses
/// it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Start {
    /// Runs this transaction's staged graph.
    transaction_id: Option<TransactionId>,
    /// Runs this document instead of the graph.
    #[serde(rename = "serverIR")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    server_ir: Option<Box<RawValue>>,
    /// The policies of `serverIR`, as in a policies file. A graph brings its own.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    policies: Option<Box<RawValue>>,
    /// The principal record of each credential. Any other credential is anonymous.
    principals: Option<Principals>,
    /// As under `axiom serve`: an anonymous caller reads no state, and reaches only what a rule
    /// opens to it.
    requires_principal: Option<bool>,
    /// What persistence holds at the start.
    initial_state: Option<Vec<InitialState>>,
    /// The rows that each table starts with, by entity id, in place of its seed.
    dataset: Option<Dataset>,
    /// The most rows that a page of any query has; 100 if left out.
    #[serde(default, deserialize_with = "crate::tables::page_limit")]
    #[schemars(!default)]
    page_limit: Option<NonZeroUsize>,
    /// The scripted answers of each integration. If left out, each gets an idle adapter; if given,
    /// it must be complete.
    external_adapters: Option<IndexMap<String, IntegrationScript>>,
    /// The script of each subscription's source; likewise.
    external_subscriptions: Option<IndexMap<String, SourceScript>>,
    /// The objects and failures of each store; likewise.
    blob_stores: Option<IndexMap<String, BlobScript>>,
    /// `virtual`, the default, moves only when it is told to.
    clock: Option<ClockName>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ClockName {
    Virtual,
    Real,
}

/// The part of [`Start`] that says what to compile. The rest may be large, so it is parsed on the
/// authority's own thread.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    transaction_id: Option<TransactionId>,
    #[serde(rename = "serverIR")]
    server_ir: Option<IgnoredAny>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Started {
    authority_id: String,
}

fn start(session: &mut Session, params: &str) -> Result<Reply, CallError> {
    let compiled = match json::parse_shallow(params) {
        Ok(Source { server_ir: Some(_), .. }) => Ok(None),
        Ok(Source { transaction_id, .. }) => compile(session, transaction_id.as_ref()).map(Some),
        Err(error) => Err(CallError::invalid_params(error.message)),
    };
    // An error in the parameters is told first, or a misspelt `serverIR` would be answered with "no
    // graph is open".
    let compiled = compiled.map_err(|error| parse::<Start>(params).err().unwrap_or(error))?;
    let text = params.to_owned();
    let started = session.authorities.start(move |recording| {
        let params: Start = parse_exact(&text)?;
        let compiled = match (params.server_ir, compiled) {
            (Some(_), _) if params.transaction_id.is_some() => {
                return Err(CallError::invalid_params(
                    "give `serverIR` or `transactionId`, not both",
                ));
            }
            (Some(ir), _) => {
                Arc::new(Compiled::new(ir, params.policies.as_deref().map(RawValue::get)))
            }
            (None, Some(compiled)) if params.policies.is_none() => compiled,
            (None, _) => {
                return Err(CallError::invalid_params(
                    "`policies` goes with `serverIR`; a graph brings its own",
                ));
            }
        };
        let world = World {
            principals: params.principals.unwrap_or_default(),
            requires_principal: params.requires_principal.unwrap_or_default(),
            initial_state: params.initial_state.unwrap_or_default(),
            dataset: params.dataset.unwrap_or_default(),
            page_limit: params.page_limit.map(NonZeroUsize::get),
            external_adapters: params.external_adapters,
            external_subscriptions: params.external_subscriptions,
            blob_stores: params.blob_stores,
        };
        let clock =
            if params.clock == Some(ClockName::Real) { Clock::Real } else { Clock::Virtual };
        let program = compiled.admit(KeyOrder::Written)?;
        let mut testbed = Testbed::start(program, world, clock)?;
        if clock == Clock::Virtual {
            recording.begin(text, compiled, &mut testbed);
        }
        Ok(testbed)
    })?;
    Ok(Box::pin(async { Ok(to_raw_value(&Started { authority_id: started.await? })?) }))
}

/// Whether the authority's current data fits the graph's types, and where it does not.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CheckState {
    /// Holds the data against this transaction's staged graph.
    transaction_id: Option<TransactionId>,
}

fn check_state(session: &mut Session, params: &str) -> Result<Reply, CallError> {
    let (id, own) = addressed::<CheckState>(params)?;
    let compiled = compile(session, parse::<CheckState>(&own)?.transaction_id.as_ref())?;
    Ok(Box::pin(session.authorities.submit(&id, 0, move |testbed| {
        Ok(to_raw_value(&testbed.check_state(&compiled.admit(KeyOrder::Written)?))?)
    })?))
}

/// Takes the authority, with its data, to the graph as it is now, by the graph's migrations. The
/// answer has sample rows before and after each step. A refusal has `ok: false`, and changes
/// nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Migrate {
    /// Takes it to this transaction's staged graph.
    transaction_id: Option<TransactionId>,
    /// The ids of the destructive steps that may run. A refusal lists those that it needs.
    approvals: Option<Vec<String>>,
    /// Only shows what would happen.
    dry_run: Option<bool>,
}

fn migrate(session: &mut Session, params: &str) -> Result<Reply, CallError> {
    let (id, own) = addressed::<Migrate>(params)?;
    let Migrate { transaction_id, approvals, dry_run } = parse(&own)?;
    let (compiled, is_dry_run) =
        (compile(session, transaction_id.as_ref())?, dry_run == Some(true));
    let recording = session.authorities.recording(&id)?;
    Ok(Box::pin(session.authorities.submit(&id, 0, move |testbed| {
        let program = compiled.admit(KeyOrder::Written)?;
        let migrated = testbed.migrate(program, approvals.unwrap_or_default(), is_dry_run)?;
        if migrated.is_ok() && !is_dry_run {
            recording.lock().end("the authority then went on under another graph");
        }
        Ok(to_raw_value(&Outcome::new(migrated, is_dry_run))?)
    })?))
}

pub(super) fn compile(
    session: &mut Session,
    transaction: Option<&TransactionId>,
) -> Result<Arc<Compiled>, CallError> {
    session.graph()?.compile(transaction)
}
