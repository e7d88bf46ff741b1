//! Where and how one operation is sent.

use axiom_runtime::adapter::Batch;
use axiom_runtime::{Record, Value};
use axiom_schema::ir::IntegrationOperationNode;
use axiom_schema::transport::{self, Outbound};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use smol_str::SmolStr;
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Room for an item's id, or for its failure.
const ITEM_FRAME_BYTES: usize = 1024;

pub(super) struct Route {
    pub method: Method,
    pub url: Url,
    pub max_response_bytes: usize,
    pub has_policy: bool,
}

impl Route {
    pub(super) fn by_name(
        origin: &Url,
        node: &IntegrationOperationNode,
        max_response_bytes: usize,
    ) -> Self {
        Self {
            method: Method::POST,
            url: at(origin, &path_of(node)),
            max_response_bytes,
            has_policy: false,
        }
    }

    pub(super) fn declared(origin: &Url, policy: &Outbound) -> Self {
        let method = match policy.method {
            transport::Method::Get => Method::GET,
            transport::Method::Head => Method::HEAD,
            transport::Method::Put => Method::PUT,
            transport::Method::Patch => Method::PATCH,
            transport::Method::Delete => Method::DELETE,
            _ => Method::POST,
        };
        let max_response_bytes = policy.max_response_bytes() as usize;
        Self { method, url: at(origin, &policy.path), max_response_bytes, has_policy: true }
    }

    /// Each item's answer may be as large as if it came alone.
    pub(super) fn of_batch(&self, batch: &Batch) -> Self {
        let max_response_bytes = self
            .max_response_bytes
            .saturating_add(ITEM_FRAME_BYTES)
            .saturating_mul(batch.items.len());
        Self {
            method: Method::POST,
            url: at(&self.url, &batch.path),
            max_response_bytes,
            has_policy: self.has_policy,
        }
    }

    /// The URL and the body that carry the arguments.
    pub(super) fn carrying(
        &self,
        arguments: &Record,
    ) -> serde_json::Result<(Url, Option<Vec<u8>>)> {
        let mut url = self.url.clone();
        if ![Method::GET, Method::HEAD].contains(&self.method) {
            return Ok((url, Some(serde_json::to_vec(arguments)?)));
        }
        let pair = |(name, value): (&SmolStr, &Value)| {
            let text = value
                .as_text()
                .map_or_else(|| serde_json::to_string(value), |text| Ok(text.into()))?;
            Ok(format!(
                "{}={}",
                utf8_percent_encode(name, RESERVED),
                utf8_percent_encode(&text, RESERVED)
            ))
        };
        let pairs = arguments.iter().filter(|(_, value)| !value.is_null()).map(pair);
        let query = pairs.collect::<serde_json::Result<Vec<_>>>()?.join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        Ok((url, None))
    }
}

/// Whatever the path holds, the origin stays.
fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url
}

/// "Page the technician" is `/page-the-technician`. A name of one word, such as `sendEmail`, is
/// kept as it is.
fn path_of(node: &IntegrationOperationNode) -> String {
    let is_letter =
        |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii();
    let name =
        node.name.as_deref().filter(|name| name.contains(is_letter)).unwrap_or(node.id.as_str());
    let words: Vec<_> =
        name.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty()).collect();
    format!(
        "/{}",
        if let [word] = words[..] { word.to_owned() } else { words.join("-").to_lowercase() }
    )
}
