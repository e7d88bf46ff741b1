//! MQTT 5 at quality of service 1, on a session that outlives the process.

mod wire;

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::time::Duration;

use axiom_runtime::Program;
use axiom_runtime::adapter::{Session, SourceRequest};
use axiom_schema::Id;
use futures::{StreamExt, stream};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{
    Connect, ConnectProperties, ConnectReturnCode, Filter, Login, Packet, RetainForwardRule,
    Subscribe, SubscribeReasonCode,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::task::TaskTracker;

use super::address::{Topic, is_topic_level};
use super::pump::{Body, Dial, Message, Messages};
use super::{Subscriptions, digest, message_limit};
use crate::remote::{Plaintext, Remote, Schemes, cause};
use crate::{Context, Env, SetupError};
use wire::{Incoming, Wire};

const SCHEMES: Schemes = Schemes { secure: ("mqtts", 8883), plain: ("mqtt", 1883) };
const KEEP_ALIVE_SECONDS: u16 = 30;
const WEEK_SECONDS: u32 = 7 * 24 * 3600;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MqttConfig {
    /// `mqtts://HOST[:PORT]`, or `mqtt://` without TLS.
    origin: Env,
    #[serde(skip_serializing_if = "Option::is_none")]
    username: Option<Env>,
    #[serde(skip_serializing_if = "Option::is_none")]
    password: Option<Env>,
    /// Names this instance's sessions: the same after a restart, and another on each instance.
    /// `axiom` if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_id: Option<Env>,
    /// Instances of one group divide the messages among them. Needs `clientId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_group: Option<String>,
    /// Topic filters by subscription id or source name; `{name}` is an argument. The source name if
    /// left out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    topics: BTreeMap<String, String>,
    /// How long the broker keeps messages for an instance that is away. A week if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    session_expiry_seconds: Option<u32>,
    /// A larger message is not read, and leaves an empty dead letter. 1 MiB if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_message_bytes: Option<NonZeroUsize>,
    /// A PEM file of the certificate authorities to trust in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_file: Option<Env>,
    /// Allows `mqtt://` to a host other than loopback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    allow_plaintext: bool,
}

impl MqttConfig {
    pub(super) fn open(
        &self,
        context: &Context,
        program: &Program,
        nodes: &Subscriptions,
    ) -> Result<Mqtt, SetupError> {
        match &self.shared_group {
            Some(group) if !is_topic_level(group) => {
                return Err(SetupError(
                    "`sharedGroup` must be a name without `/`, `+`, `#` or a leading `$`".into(),
                ));
            }
            Some(_) if self.client_id.is_none() => {
                return Err(SetupError(
                    "`sharedGroup` needs a `clientId` that differs on each instance".into(),
                ));
            }
            _ => {}
        }
        let read =
            |variable: &Option<Env>| variable.as_ref().map(|it| context.read(it)).transpose();
        let (username, password) = (read(&self.username)?, read(&self.password)?);
        let plaintext = Plaintext::LoopbackOr(self.allow_plaintext);
        Ok(Mqtt {
            remote: Remote::new(context, &self.origin, &SCHEMES, plaintext, self.ca_file.as_ref())?,
            login: username
                .or(password)
                .map(|_| Login::new(username.unwrap_or(""), password.unwrap_or(""))),
            application: program.ir().id.clone(),
            first_ids: nodes.0.iter().map(|node| (node.id, program.first_id(node.id))).collect(),
            instance: read(&self.client_id)?.unwrap_or("axiom").to_owned(),
            shared_group: self.shared_group.clone(),
            topics: nodes.prepare("topics", &self.topics, |node, topic| {
                Topic::new(node, topic.map(String::as_str))
            })?,
            session_expiry_seconds: self.session_expiry_seconds.unwrap_or(WEEK_SECONDS),
            limit: message_limit(self.max_message_bytes),
            tasks: context.connections.clone(),
        })
    }
}

pub(super) struct Mqtt {
    remote: Remote,
    login: Option<Login>,
    application: String,
    /// Sessions and groups are named after these, so that they outlast a rename.
    first_ids: HashMap<Id, Id>,
    instance: String,
    shared_group: Option<String>,
    topics: HashMap<Id, Topic>,
    session_expiry_seconds: u32,
    limit: usize,
    tasks: TaskTracker,
}

impl Mqtt {
    fn filter(&self, request: &SourceRequest) -> Result<String, String> {
        let topic = self.topics[&request.subscription_id].fill(&request.arguments)?;
        let filter = match &self.shared_group {
            // Two subscriptions to one topic each get every message.
            Some(group) => {
                format!(
                    "$share/{group}.{}/{topic}",
                    digest(&[self.first_ids[&request.subscription_id].as_str()])
                )
            }
            None => topic,
        };
        if filter.len() > u16::MAX.into() {
            Err("the topic is longer than 65,535 bytes".into())
        } else {
            Ok(filter)
        }
    }

    /// A session keeps every filter that it was ever given, so each filter has a session of its
    /// own.
    fn client_id(&self, subscription: Id, filter: &str) -> String {
        let subscription = self.first_ids[&subscription];
        format!("{}-{}", self.instance, digest(&[&self.application, subscription.as_str(), filter]))
    }

    fn greeting(&self, client_id: String, window: usize) -> Packet {
        let properties = Some(ConnectProperties {
            session_expiry_interval: Some(self.session_expiry_seconds),
            receive_maximum: Some(window.try_into().unwrap_or(u16::MAX)),
            ..ConnectProperties::new()
        });
        let connect =
            Connect { keep_alive: KEEP_ALIVE_SECONDS, client_id, clean_start: false, properties };
        Packet::Connect(connect, None, self.login.clone())
    }
}

impl Dial for Mqtt {
    async fn dial(&self, request: &SourceRequest, window: usize) -> Result<Messages, String> {
        let filter = self.filter(request)?;
        let socket = self.remote.connect().await.map_err(|error| cause(&error))?;
        let mut wire = Wire::new(
            socket,
            self.limit,
            Duration::from_secs(KEEP_ALIVE_SECONDS.into()),
            &self.tasks,
        );
        let client_id = self.client_id(request.subscription_id, &filter);
        wire.send(self.greeting(client_id.clone(), window));
        let Incoming::Control(Packet::ConnAck(answer)) = wire.receive().await? else {
            return Err("the server is not an MQTT 5 broker".into());
        };
        if answer.code != ConnectReturnCode::Success {
            return Err(format!("the broker refused the connection: {:?}", answer.code));
        }
        let granted_seconds =
            answer.properties.as_ref().and_then(|properties| properties.session_expiry_interval);
        let session = Session {
            name: digest(&[&client_id]),
            is_resumed: answer.session_present,
            shortened_to_seconds: granted_seconds
                .filter(|seconds| *seconds < self.session_expiry_seconds),
        };
        if let Some(seconds @ 1..) =
            answer.properties.and_then(|properties| properties.server_keep_alive)
        {
            wire.keep_alive(Duration::from_secs(seconds.into()));
        }
        // Every connection subscribes, since the broker may have lost the session. A retained
        // message is sent only to a new subscription.
        let retain_forward_rule = RetainForwardRule::OnNewSubscribe;
        let filter = Filter { retain_forward_rule, ..Filter::new(filter, QoS::AtLeastOnce) };
        wire.send(Packet::Subscribe(Subscribe { pkid: 1, ..Subscribe::new(filter, None) }));
        let mut backlog = vec![Ok(Message {
            body: Body::Session(session),
            key: None,
            bookmark: None,
            acknowledge: Box::new(|| ()),
        })];
        let granted = loop {
            match wire.receive().await? {
                Incoming::Message(message) => backlog.push(Ok(message)),
                Incoming::Control(Packet::SubAck(answer)) => break answer.return_codes,
                Incoming::Control(_) => {}
            }
        };
        if granted != [SubscribeReasonCode::Success(QoS::AtLeastOnce)] {
            return Err(format!("the broker did not grant the subscription at QoS 1: {granted:?}"));
        }
        let live = stream::unfold(wire, async |mut wire| Some((wire.next_message().await, wire)));
        Ok(stream::iter(backlog).chain(live).boxed())
    }
}
