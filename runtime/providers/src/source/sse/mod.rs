//! A client for server-sent events, which resumes after the last event that was settled.

mod parser;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::adapter::{Bookmark, SourceRequest};
use axiom_schema::Id;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::address::Location;
use super::pump::{Body, Dial, Message, Messages};
use super::web::Server;
use super::{Subscriptions, digest, message_limit};
use crate::remote::{HTTP, cause};
use crate::{Context, SetupError};
use parser::{Event, Parser};

const MEDIA_TYPE: &str = "text/event-stream";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SseFeed {
    /// With its query; `{name}` is an argument, and the other arguments join the query. `/SOURCE`
    /// if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// The one type of event to deliver; `message` is that of an event without one. Every type if
    /// left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<String>,
}

/// Where a subscription resumes. While this process runs, it is ahead of the bookmark in the store.
#[derive(Default)]
struct Place {
    stream: String,
    /// Of the last event that was settled. Each stream gets a cell of its own, since an id means
    /// nothing in another.
    id: Arc<Mutex<String>>,
}

impl Place {
    fn in_stream(&mut self, stream: &str, stored: Option<&Bookmark>) -> Arc<Mutex<String>> {
        if self.stream != stream {
            let position = stored
                .filter(|it| it.stream == stream)
                .map(|it| it.position.clone())
                .unwrap_or_default();
            *self = Self { stream: stream.to_owned(), id: Arc::new(Mutex::new(position)) };
        }
        Arc::clone(&self.id)
    }
}

pub(super) struct Sse {
    client: reqwest::Client,
    origin: Url,
    feeds: HashMap<Id, (Location, Option<String>, Mutex<Place>)>,
    limit: usize,
}

impl Sse {
    pub(super) fn open(
        config: &Server<SseFeed>,
        context: &Context,
        nodes: &Subscriptions,
    ) -> Result<Self, SetupError> {
        let (remote, headers) = config.remote(context, &HTTP)?;
        let feeds = nodes.prepare("feeds", &config.feeds, |node, feed| {
            let SseFeed { path, event } = feed.cloned().unwrap_or_default();
            Ok((Location::new(node, path.as_deref())?, event, Mutex::default()))
        })?;
        let (client, limit) =
            (remote.http_client(headers)?, message_limit(config.max_message_bytes));
        Ok(Self { client, origin: remote.origin, feeds, limit })
    }

    async fn request(
        &self,
        url: Url,
        last_id: Option<HeaderValue>,
    ) -> Result<reqwest::Response, String> {
        let mut request =
            self.client.get(url).header(ACCEPT, MEDIA_TYPE).header(CACHE_CONTROL, "no-cache");
        if let Some(id) = last_id {
            request = request.header("last-event-id", id);
        }
        let response = request.send().await.map_err(|error| cause(&error))?;
        if response.status() != StatusCode::OK {
            return Err(format!("the server answered {}", response.status()));
        }
        let media_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.split(';').next());
        if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(MEDIA_TYPE))
        {
            return Err(format!("the server's answer is not {MEDIA_TYPE}"));
        }
        Ok(response)
    }
}

impl Dial for Sse {
    async fn dial(&self, request: &SourceRequest, _: usize) -> Result<Messages, String> {
        let (location, wanted, place) = &self.feeds[&request.subscription_id];
        let url = location.fill(&self.origin, &request.arguments)?;
        let (path, query) = location.stream(&request.arguments)?;
        let stream_name = digest(&[&path, &query]);
        let last_id = place.lock().in_stream(&stream_name, request.bookmark.as_ref());
        let header =
            HeaderValue::from_bytes(last_id.lock().as_bytes()).ok().filter(|id| !id.is_empty());
        let response = self.request(url, header).await?;

        let mut parser = Parser::new(self.limit);
        let chunks = response.bytes_stream().map_err(|error| cause(&error));
        let events =
            chunks.map_ok(move |chunk| stream::iter(parser.push(&chunk)).map(Ok)).try_flatten();
        let wanted = wanted.clone();
        let messages = events.map_ok(move |Event { kind, id, data }| {
            let (last_id, stream) = (Arc::clone(&last_id), stream_name.clone());
            Message {
                body: if wanted.as_ref().is_none_or(|wanted| *wanted == kind) {
                    data
                } else {
                    Body::Ignored
                },
                key: id.clone().filter(|id| !id.is_empty()),
                bookmark: id.clone().map(|position| Bookmark { stream, position }),
                acknowledge: Box::new(move || _ = id.map(|id| *last_id.lock() = id)),
            }
        });
        Ok(messages.boxed())
    }
}
