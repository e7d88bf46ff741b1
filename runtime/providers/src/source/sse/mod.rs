//! A client for server-sent events, which resumes after the last event that was settled.

mod parser;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::adapter::{Bookmark, SourceRequest};
use axiom_schema::Id;
use futures::{StreamExt, TryStreamExt, stream};
use mime::{Mime, TEXT_EVENT_STREAM};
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
struct ResumePoint {
    stream: String,
    /// The id of the last event that was settled. Each stream gets a cell of its own, since an id
    /// means nothing in another.
    id: Arc<Mutex<String>>,
}

impl ResumePoint {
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
    feeds: HashMap<Id, (Location, Option<String>, Mutex<ResumePoint>)>,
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
        let mut request = self
            .client
            .get(url)
            .header(ACCEPT, TEXT_EVENT_STREAM.as_ref())
            .header(CACHE_CONTROL, "no-cache");
        if let Some(id) = last_id {
            request = request.header("last-event-id", id);
        }
        let response = request.send().await.map_err(|error| cause(&error))?;
        if response.status() != StatusCode::OK {
            return Err(format!("the server answered {}", response.status()));
        }
        if response.headers().get(CONTENT_TYPE).and_then(media_type) != Some(TEXT_EVENT_STREAM) {
            return Err(format!("the server's answer is not {TEXT_EVENT_STREAM}"));
        }
        Ok(response)
    }
}

/// The type in a `Content-Type`, without its parameters. `mime` refuses some that RFC 9110 allows,
/// such as one with a space before its semicolon, so it is given none.
fn media_type(header: &HeaderValue) -> Option<Mime> {
    header.to_str().ok()?.split(';').next()?.trim().parse().ok()
}

impl Dial for Sse {
    async fn dial(&self, request: &SourceRequest, _: usize) -> Result<Messages, String> {
        let (location, wanted, resume_point) = &self.feeds[&request.subscription_id];
        let url = location.fill(&self.origin, &request.arguments)?;
        let (path, query) = location.stream(&request.arguments)?;
        let stream_name = digest(&[&path, &query]);
        let last_id = resume_point.lock().in_stream(&stream_name, request.bookmark.as_ref());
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
                acknowledge: Box::new(move || {
                    if let Some(id) = id {
                        *last_id.lock() = id;
                    }
                }),
            }
        });
        Ok(messages.boxed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_stream_is_named_in_any_case_and_with_any_parameters() {
        let is_stream =
            |text| media_type(&HeaderValue::from_static(text)) == Some(TEXT_EVENT_STREAM);
        for text in
            ["Text/Event-Stream", "text/event-stream ; charset=utf-8", "text/event-stream;a"]
        {
            assert!(is_stream(text), "{text}");
        }
        for text in
            ["", "*/*", "text/*", "text/event-stream+json", "text/html; a=text/event-stream"]
        {
            assert!(!is_stream(text), "{text}");
        }
    }
}
