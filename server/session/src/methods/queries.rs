//! `query/*`: one method for each variant of [`Query`].

use std::future::ready;

use axiom_agent_api::{Detail, Graph, Query, TransactionId};
use axiom_schema::json::{self, SyntaxError};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::diff::Version;
use super::{Method, Table};
use crate::error::CallError;
use crate::params::explain;
use crate::session::Session;
use crate::store::is_alone;

const PREFIX: &str = "query/";

pub(super) fn register(table: &mut Table) {
    let mut variants = VariantNames(&[]);
    // serde tells a deserializer the names of the variants, which is much cheaper than making the
    // schema. That is all this one is for, so it always fails.
    let _ = Query::deserialize(&mut variants);
    for &query in variants.0 {
        table.0.push(Method {
            // jsonrpsee wants static names, and a process builds only a few tables.
            name: format!("{PREFIX}{query}").leak(),
            handler: Box::new(move |session, params| {
                Box::pin(ready(answer(session, query, params)))
            }),
            params: |name, generator| params_schema(&name[PREFIX.len()..], generator),
            result: |name, generator| {
                let schema = Query::result_schema(&name[PREFIX.len()..], generator);
                schema.expect("each query declares its result").to_value()
            },
        });
    }
}

/// What every query takes besides its own parameters.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Common {
    /// Answers from this transaction's staged graph.
    transaction_id: Option<TransactionId>,
    /// How each node in the result is written; `full` if left out.
    detail: Option<Detail>,
}

pub(super) const COMMON: [&str; 2] = ["transactionId", "detail"];

fn answer(session: &mut Session, name: &str, params: &str) -> Result<Box<RawValue>, CallError> {
    let (common, mut query) = parse(name, params)
        .map_err(|error| explain(params, &error, |generator| params_schema(name, generator)))?;
    if let Some(previous) = query.previous_mut() {
        let committed = session.graph()?.current()?.graph(None)?.clone();
        match json::member(params, "previous").filter(|text| *text != "null") {
            Some(text) => previous.set(&older_graph(text, session, &committed)?),
            None if common.transaction_id.is_some() => previous.set(&committed),
            None => {}
        }
    }
    let answer = session.graph()?.current()?.query(
        common.transaction_id.as_ref(),
        &query,
        common.detail.unwrap_or(Detail::Full),
    )?;
    Ok(to_raw_value(&answer)?)
}

/// The graph that the parameter `previous` gives.
fn older_graph(text: &str, session: &mut Session, open: &Graph) -> Result<Graph, CallError> {
    let is_document = json::member(text, "nodes").is_some();
    let text = if is_document { format!(r#"{{"document":{text}}}"#) } else { text.to_owned() };
    let version: Version = json::parse(&text).map_err(|_| {
        let forms = "`{path}`, `{document}`, `{revision}`, or a document with its `nodes`";
        CallError::invalid_params(format!("`previous` is one of {forms}"))
    })?;
    let graph = version.graph("previous", session, Some(open))?.graph;
    if is_alone(&graph) {
        let message = "`previous` has `include`, and brings no files; give a `path`";
        return Err(CallError::invalid_params(message));
    }
    Ok(graph)
}

fn parse(name: &str, params: &str) -> Result<(Common, Query), SyntaxError> {
    let own = json::members(params)?.into_iter().filter(|(key, _)| !COMMON.contains(&key.as_ref()));
    let own: Vec<_> = own.map(|(key, value)| format!("{}:{value}", Value::from(key))).collect();
    Ok((json::parse(params)?, json::parse(&format!(r#"{{"{name}":{{{}}}}}"#, own.join(",")))?))
}

fn params_schema(name: &str, generator: &mut SchemaGenerator) -> Value {
    generator.subschema_for::<Query>();
    let variants = generator.definitions()[Query::schema_name().as_ref()]["oneOf"].as_array();
    let variant =
        variants.into_iter().flatten().find(|variant| variant["properties"].get(name).is_some());
    let variant = variant.expect("the schema of an enum has each of its variants");
    let mut params = variant["properties"][name].clone();
    params["description"] = variant["description"].clone();
    let common = Common::json_schema(generator).to_value();
    for key in COMMON {
        params["properties"][key] = common["properties"][key].clone();
    }
    params
}

/// A deserializer that only notes the names of the variants of an enum.
struct VariantNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut VariantNames {
    type Error = serde::de::value::Error;

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = variants;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Error::custom("only the names were wanted"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
