//! The settings that WebSocket and SSE sources share.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::remote::{Plaintext, Remote, Schemes, authorization};
use crate::{Context, Env, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "{F}Server", bound = "F: JsonSchema + Serialize")]
pub struct Server<F> {
    /// A scheme, a host and perhaps a port.
    origin: Env,
    /// The whole Authorization header, or an empty string.
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<Env>,
    /// By subscription id or source name.
    #[serde(default = "BTreeMap::<String, F>::new", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) feeds: BTreeMap<String, F>,
    /// A larger message is skipped. 1 MiB if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_message_bytes: Option<NonZeroUsize>,
    /// A PEM file of the certificate authorities to trust in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_file: Option<Env>,
    /// Allows a connection without TLS to a host other than loopback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    allow_plaintext: bool,
}

impl<F> Server<F> {
    pub(super) fn remote(
        &self,
        context: &Context,
        schemes: &Schemes,
    ) -> Result<(Remote, HeaderMap), SetupError> {
        let plaintext = Plaintext::LoopbackOr(self.allow_plaintext);
        let remote = Remote::new(context, &self.origin, schemes, plaintext, self.ca_file.as_ref())?;
        Ok((remote, authorization(context, self.credential.as_ref())?))
    }
}
