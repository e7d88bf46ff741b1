//! The one table of methods. Dispatch, `rpc.discover`, `axiom query` and the reference page all
//! come from it.

mod access;
mod authority;
mod describe;
mod diff;
mod graph;
mod inline_policies;
mod queries;
mod transactions;

use std::future::ready;
use std::pin::Pin;

use axiom_schema::{json, nearest};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{CallError, CallErrorKind};
use crate::params::parse;
use crate::session::Session;
use crate::wording::quoted;
pub use access::writes;
pub use describe::{open_rpc, reference_page};

/// A method's result, which may not be ready yet. The call has already had its effect on the
/// session, and the future must not need the session again.
pub type Reply = Pin<Box<dyn Future<Output = Result<Box<RawValue>, CallError>> + Send>>;

type Handler = Box<dyn Fn(&mut Session, &str) -> Reply + Send + Sync>;

pub struct Method {
    pub name: &'static str,
    handler: Handler,
    /// Given the method's name, makes the schema of its parameters, whose description is that of
    /// the method. Schemas are slow to make, so none is made until it is asked for.
    params: fn(&str, &mut SchemaGenerator) -> Value,
    result: fn(&str, &mut SchemaGenerator) -> Value,
}

impl Method {
    /// `params` is JSON text.
    pub fn call(&self, session: &mut Session, params: Option<&str>) -> Reply {
        match params {
            None | Some("null") => (self.handler)(session, "{}"),
            Some(object) if object.starts_with('{') => (self.handler)(session, object),
            Some(list) if json::parse_shallow::<[IgnoredAny; 0]>(list).is_ok() => {
                (self.handler)(session, "{}")
            }
            Some(_) => Box::pin(ready(Err(CallError::invalid_params(
                "parameters go by name, in an object",
            )))),
        }
    }
}

pub struct Table(Vec<Method>);

impl Table {
    pub fn new() -> Self {
        let mut table = Self(Vec::new());
        graph::register(&mut table);
        transactions::register(&mut table);
        authority::register(&mut table);
        queries::register(&mut table);
        table.add("rpc.discover", |_, Discover {}| Ok(open_rpc()));
        table
    }

    pub fn find(&self, name: &str) -> Result<&Method, CallError> {
        let names = self.0.iter().map(|method| method.name);
        self.0.iter().find(|method| method.name == name).ok_or_else(|| unknown(name, names))
    }

    /// Adds a method that answers at once. The doc comment of `P` describes it.
    fn add<P, R>(&mut self, name: &'static str, run: fn(&mut Session, P) -> Result<R, CallError>)
    where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        self.add_checked(name, |_| Ok(()), run);
    }

    /// As [`Self::add`], with a `check` on the text of the parameters, for what parsing them would
    /// hide.
    fn add_checked<P, R>(
        &mut self,
        name: &'static str,
        check: fn(&str) -> Result<(), CallError>,
        run: fn(&mut Session, P) -> Result<R, CallError>,
    ) where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        let answer = move |session: &mut Session, params: &str| {
            let parsed = parse(params)?;
            check(params)?;
            Ok(to_raw_value(&run(session, parsed)?)?)
        };
        self.0.push(Method {
            name,
            handler: Box::new(move |session, params| Box::pin(ready(answer(session, params)))),
            params: |_, generator| P::json_schema(generator).to_value(),
            result: |_, generator| generator.subschema_for::<R>().to_value(),
        });
    }

    #[cfg(test)]
    pub(crate) fn add_for_test(
        &mut self,
        name: &'static str,
        handler: impl Fn(&mut Session, &str) -> Reply + Send + Sync + 'static,
    ) {
        self.0.push(Method {
            name,
            handler: Box::new(handler),
            params: |_, _| true.into(),
            result: |_, _| true.into(),
        });
    }
}

impl Default for Table {
    fn default() -> Self {
        Self::new()
    }
}

impl IntoIterator for Table {
    type Item = Method;
    type IntoIter = std::vec::IntoIter<Method>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Describes every method, as an OpenRPC document.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discover {}

/// The error for a method that is none of `names`, with the one that was probably meant.
pub fn unknown<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> CallError {
    fn last_word(name: &str) -> &str {
        name.rsplit(['/', '.']).next().unwrap_or(name)
    }
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    // The right word under a wrong or missing prefix is a likelier slip than a wrong word.
    let ending_in = |word: &str| names.iter().copied().find(|name| last_word(name) == word);
    let suggestion = ending_in(last_word(name))
        .or_else(|| nearest(name, names.iter().copied()))
        .or_else(|| ending_in(nearest(last_word(name), names.iter().copied().map(last_word))?));
    let hint = if suggestion.is_none() { "; rpc.discover lists them all" } else { "" };
    CallError::new(CallErrorKind::UnknownMethod, format!("unknown method {}{hint}", quoted(name)))
        .suggesting(suggestion)
}
