//! Carrying out the call of a tool.

use axiom_schema::json;
use axiom_session::CallError;
use axiom_session::methods::{self, writes};
use axiom_session::wording::quoted;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::answer::Answer;
use super::tools::{NextPage, Reference, Tool};
use super::{Server, advice, arguments, reference, scenarios};

impl Server {
    pub(super) async fn call(
        &self,
        tool: Tool,
        arguments: Map<String, Value>,
    ) -> Result<Answer, CallError> {
        if self.is_read_only && tool.writes() {
            return Err(read_only(tool.name()));
        }
        match tool {
            Tool::Reference => {
                let Reference { topic } = arguments::own(arguments)?;
                Ok(Answer::Prose(reference::page(
                    topic.as_deref().unwrap_or_default(),
                    &self.catalog,
                )?))
            }
            Tool::NextPage => Ok(Answer::Page(
                self.kept_answers.lock().page(&arguments::own::<NextPage>(arguments)?.page)?,
            )),
            Tool::SaveScenario => self.save_scenario(arguments::own(arguments)?).await,
            Tool::RunScenarios => scenarios::run(arguments::own(arguments)?).await,
            _ => {
                let (method, params) = match tool.sole_method() {
                    Some(method) => (method.to_owned(), arguments),
                    None => arguments::routed(arguments)?,
                };
                self.call_method(tool, &method, params).await
            }
        }
    }

    /// Any tool takes any method, except that a tool that only reads takes no method that writes.
    /// That saves a call when a model picks the wrong tool.
    async fn call_method(
        &self,
        tool: Tool,
        name: &str,
        params: Map<String, Value>,
    ) -> Result<Answer, CallError> {
        let method = self.catalog.method_called(name).ok_or_else(|| self.unknown_method(name))?;
        let name = method.name.as_str();
        if writes(name) && !tool.writes() {
            return Err(if self.is_read_only {
                read_only(name)
            } else {
                elsewhere(name, Tool::of(name))
            });
        }
        let answer =
            async { self.ask(name, &arguments::for_method(method, params, &self.catalog)?).await };
        let answer = answer.await.map_err(|error| advice::about(error, name))?;
        if writes(name) && json::parse_shallow(&answer).is_ok_and(|Gated { accepted }| !accepted) {
            return Ok(Answer::Unsuccessful(format!(
                r#"{{"next":{},{}"#,
                json!(advice::BLOCKED),
                &answer[1..]
            )));
        }
        Ok(Answer::Json(answer))
    }

    pub(super) async fn ask(&self, method: &str, params: &str) -> Result<String, CallError> {
        let reply = self.table.find(method)?.call(&mut self.session.lock(), Some(params));
        Ok(Box::<str>::from(reply.await?).into())
    }

    fn unknown_method(&self, name: &str) -> CallError {
        if self.catalog.operations.iter().any(|operation| operation.name == name) {
            return if self.is_read_only { read_only(name) } else { elsewhere(name, Tool::Change) };
        }
        let mut error =
            methods::unknown(name, self.catalog.methods.iter().map(|method| method.name.as_str()));
        if !error.data.contains_key("suggestion") {
            error.message = format!("unknown method {}", quoted(name));
        }
        error
    }
}

/// The part of a commit's outcome that says whether the gate passed.
#[derive(Deserialize)]
struct Gated {
    accepted: bool,
}

fn read_only(name: &str) -> CallError {
    CallError::refused(
        "READ_ONLY",
        format!("`{name}` writes, and this server was started with --read-only"),
    )
}

fn elsewhere(name: &str, tool: Tool) -> CallError {
    CallError::refused("WRONG_TOOL", format!("`{name}` belongs to another tool")).with(
        "next",
        format!("Use the tool `{}`. `reference` with topic `{name}` shows how.", tool.name()),
    )
}
