//! Where and how one operation is sent.

use axiom_runtime::Record;
use axiom_runtime::adapter::Batch;
use axiom_schema::ir::IntegrationOperationNode;
use axiom_schema::transport::{self, Outbound};
use reqwest::Method;
use url::Url;

use crate::remote::encode_component;

/// The bytes that a batch's answer may spend on an item's id, or on its error.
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

    /// The route of a batch, in which each item's answer may be as large as if it came alone.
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
        let mut pairs = Vec::new();
        for (name, value) in arguments.iter().filter(|(_, value)| !value.is_null()) {
            let encoded = match value.as_text() {
                Some(text) => encode_component(text),
                None => encode_component(&serde_json::to_string(value)?),
            };
            pairs.push(format!("{}={encoded}", encode_component(name)));
        }
        url.set_query((!pairs.is_empty()).then(|| pairs.join("&")).as_deref());
        Ok((url, None))
    }
}

/// The URL of a path at this origin. Unlike with `Url::join`, no path can change the origin.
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
