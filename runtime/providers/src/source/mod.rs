//! The brokers and servers that feed subscriptions.

mod address;
mod mqtt;
mod pump;
mod sse;
mod web;
mod websocket;

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::Source;
use axiom_runtime::testbed::{ScriptedSource, SourceScript};
use axiom_schema::Id;
use axiom_schema::ir::SubscriptionNode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scripted::Clocked;
use crate::{Context, SetupError};
use pump::Pumped;

/// What feeds the subscriptions of one integration.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "provider", rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum SourceConfig {
    /// An MQTT 5 broker. A message is acknowledged once its outcome is durable.
    Mqtt(mqtt::MqttConfig),
    /// A WebSocket server that sends one JSON payload a message.
    Websocket(web::Server<websocket::WebsocketFeed>),
    /// A stream of server-sent events, each with a JSON payload.
    Sse(web::Server<sse::SseFeed>),
    /// Deliveries that are listed here, as in a scenario.
    Scripted {
        /// By subscription id or source name. A subscription that is left out stays silent.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        scripts: BTreeMap<String, SourceScript>,
    },
}

impl SourceConfig {
    /// Checks the settings. Nothing connects until a subscription starts.
    pub fn open(
        &self,
        context: &Context,
        program: &Program,
        integration: Id,
    ) -> Result<Arc<dyn Source>, SetupError> {
        let ir = program.ir();
        let nodes = Subscriptions(
            ir.subscriptions.iter().filter(|node| node.integration_id == integration).collect(),
        );
        Ok(match self {
            Self::Mqtt(config) => {
                Pumped::source(context, ir, &nodes, config.open(context, program, &nodes)?)
            }
            Self::Websocket(config) => Pumped::source(
                context,
                ir,
                &nodes,
                websocket::Websocket::open(config, context, &nodes)?,
            ),
            Self::Sse(config) => {
                Pumped::source(context, ir, &nodes, sse::Sse::open(config, context, &nodes)?)
            }
            Self::Scripted { scripts } => {
                nodes.check_names("scripts", scripts)?;
                Arc::new(Clocked::new(context, |timers| {
                    ScriptedSource::new(scripts.clone(), timers)
                }))
            }
        })
    }
}

/// A short name for a session or a stream. Brokers and stores hold sessions and bookmarks under
/// these names, so a change here strands the messages behind them.
fn digest(parts: &[&str]) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, parts.join("\0").as_bytes());
    hex::encode(&digest.as_ref()[..6])
}

fn message_limit(setting: Option<NonZeroUsize>) -> usize {
    setting.map_or(1 << 20, NonZeroUsize::get)
}

/// The subscriptions of one integration.
struct Subscriptions<'a>(Vec<&'a SubscriptionNode>);

fn source_name(node: &SubscriptionNode) -> &str {
    node.source.as_deref().unwrap_or(node.id.as_str())
}

impl Subscriptions<'_> {
    /// A misspelt name would leave its subscription listening to the wrong place, in silence.
    fn check_names<T>(
        &self,
        setting: &str,
        entries: &BTreeMap<String, T>,
    ) -> Result<(), SetupError> {
        let is_known = |name: &str| {
            self.0.iter().any(|node| [node.id.as_str(), source_name(node)].contains(&name))
        };
        let Some(name) = entries.keys().find(|name| !is_known(name)) else { return Ok(()) };
        let known = self
            .0
            .iter()
            .map(|node| format!("`{}`", source_name(node)))
            .collect::<Vec<_>>()
            .join(", ");
        Err(SetupError(format!(
            "`{setting}` names `{name}`, which is not a source of this integration; it has {known}"
        )))
    }

    /// Prepares each subscription from its entry, which is under its id or else its source name.
    fn prepare<T, U>(
        &self,
        setting: &str,
        entries: &BTreeMap<String, T>,
        prepare: impl Fn(&SubscriptionNode, Option<&T>) -> Result<U, String>,
    ) -> Result<HashMap<Id, U>, SetupError> {
        self.check_names(setting, entries)?;
        let prepared = self.0.iter().map(|node| {
            let entry = entries.get(node.id.as_str()).or_else(|| entries.get(source_name(node)));
            let refuse =
                |why| SetupError(format!("`{setting}`, for `{}`: {why}", source_name(node)));
            Ok((node.id, prepare(node, entry).map_err(refuse)?))
        });
        prepared.collect()
    }
}
