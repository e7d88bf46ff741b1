//! A WebSocket client. The protocol has no acknowledgement, so what is sent while it is away is
//! missed.

use std::collections::HashMap;
use std::time::Duration;

use axiom_runtime::adapter::SourceRequest;
use axiom_schema::Id;
use futures::{SinkExt, StreamExt, stream};
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message as Frame};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::address::Location;
use super::pump::{Body, Dial, Message, Messages};
use super::web::Server;
use super::{Subscriptions, message_limit};
use crate::remote::{Remote, Schemes, Socket, cause};
use crate::{Context, SetupError};

const SCHEMES: Schemes = Schemes { secure: ("wss", 443), plain: ("ws", 80) };
/// After this much silence the server is pinged, and after as much again it is given up.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// A message must be read whole to be skipped. One beyond this costs the connection instead.
const MAX_SKIPPED_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebsocketFeed {
    /// With its query; `{name}` is an argument, and the other arguments join the query. `/SOURCE`
    /// if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// Sent as JSON on every connection, for a server that waits to be asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    send: Vec<serde_json::Value>,
}

pub(super) struct Websocket {
    remote: Remote,
    headers: HeaderMap,
    feeds: HashMap<Id, (Location, Vec<serde_json::Value>)>,
    limit: usize,
}

impl Websocket {
    pub(super) fn open(
        config: &Server<WebsocketFeed>,
        context: &Context,
        nodes: &Subscriptions,
    ) -> Result<Self, SetupError> {
        let (remote, headers) = config.remote(context, &SCHEMES)?;
        let feeds = nodes.prepare("feeds", &config.feeds, |node, feed| {
            let WebsocketFeed { path, send } = feed.cloned().unwrap_or_default();
            Ok((Location::new(node, path.as_deref())?, send))
        })?;
        Ok(Self { remote, headers, feeds, limit: message_limit(config.max_message_bytes) })
    }

    async fn connect(
        &self,
        url: &str,
        greetings: &[serde_json::Value],
    ) -> Result<Connection, Error> {
        let mut request = url.into_client_request()?;
        request.headers_mut().extend(self.headers.clone());
        let most = Some(self.limit.max(MAX_SKIPPED_BYTES));
        let config = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
        let (mut connection, _) =
            client_async_with_config(request, self.remote.connect().await?, Some(config)).await?;
        for greeting in greetings {
            connection.send(Frame::text(greeting.to_string())).await?;
        }
        Ok(connection)
    }
}

type Connection = WebSocketStream<Box<dyn Socket>>;

impl Dial for Websocket {
    async fn dial(&self, request: &SourceRequest, _: usize) -> Result<Messages, String> {
        let ((location, greetings), limit) = (&self.feeds[&request.subscription_id], self.limit);
        let url = location.fill(&self.remote.origin, &request.arguments)?;
        let connection =
            self.connect(url.as_str(), greetings).await.map_err(|error| cause(&error))?;
        Ok(stream::unfold(connection, move |mut connection| async move {
            Some((receive(&mut connection, limit).await, connection))
        })
        .boxed())
    }
}

async fn receive(connection: &mut Connection, limit: usize) -> Result<Message, String> {
    let mut has_pinged = false;
    loop {
        let Ok(frame) = tokio::time::timeout(SILENCE_TIMEOUT, connection.next()).await else {
            if std::mem::replace(&mut has_pinged, true) {
                return Err("the server has gone silent".into());
            }
            connection
                .send(Frame::Ping(Default::default()))
                .await
                .map_err(|error| cause(&error))?;
            continue;
        };
        let bytes = match frame.ok_or("the server closed the connection")? {
            Ok(frame @ (Frame::Text(_) | Frame::Binary(_))) => frame.into_data(),
            Ok(_) => {
                has_pinged = false;
                continue;
            }
            Err(Error::Utf8(_)) => return Err("the server sent text that is not UTF-8".into()),
            Err(error) => return Err(cause(&error)),
        };
        let body = if bytes.len() > limit { Body::TooLarge } else { Body::Bytes(bytes) };
        return Ok(Message { body, key: None, bookmark: None, acknowledge: Box::new(|| ()) });
    }
}
