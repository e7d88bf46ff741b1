//! The shape of `deployment.json`.

use axiom_providers::{
    AuthenticationConfig, Env, IntegrationConfig, PersistenceConfig, SourceConfig, StorageConfig,
};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::limits::{AuthorityLimits, HttpLimits, Sweep};

pub(super) const VERSION: u64 = 1;

/// Operations, by the id of their integration or storage.
pub(super) type Grants = IndexMap<String, Vec<String>>;

/// Binds one server plan to providers, and grants it their operations.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "Axiom deployment")]
#[expect(dead_code, reason = "the `Outline` reads the rest")]
pub(super) struct File {
    /// For editors.
    #[serde(rename = "$schema")]
    schema: Option<String>,
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    version: u64,
    /// The hash of the plan that was reviewed. `axiom deployment --update` sets it.
    plan_hash: String,
    #[serde(default)]
    pub persistence: PersistenceConfig,
    /// Needed if the graph has a principal entity.
    pub authentication: Option<AuthenticationConfig>,
    /// By storage id.
    #[serde(default)]
    pub storages: IndexMap<String, StorageConfig>,
    /// What carries out an integration's operations, by integration id.
    #[serde(default)]
    pub integrations: IndexMap<String, IntegrationConfig>,
    /// What feeds an integration's subscriptions, by integration id.
    #[serde(default)]
    pub sources: IndexMap<String, SourceConfig>,
    /// Needed if the policies declare a `serverCache`.
    cache: Option<CacheConfig>,
    /// What the plan would use. `axiom deployment` writes this for the reviewer; it grants nothing.
    #[serde(default)]
    grants_needed: Grants,
    /// What the plan may use: for each integration or storage, by id, its operations and
    /// subscriptions.
    #[serde(default)]
    grants: Grants,
    #[serde(default)]
    pub webhooks: Vec<WebhookConfig>,
    /// The web origins whose pages may call this server, such as `https://app.example.com`.
    #[serde(default)]
    pub allowed_origins: Vec<Origin>,
    #[serde(default)]
    pub limits: HttpLimits,
    #[serde(default)]
    pub authority: AuthorityLimits,
    #[serde(default)]
    pub sweep: Sweep,
}

/// Where cached answers are kept.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "provider", rename_all = "camelCase", deny_unknown_fields)]
enum CacheConfig {
    /// In the memory of each instance.
    MemoryCache {},
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Origin {
    Written(String),
    Named(Env),
}

/// A path at which an outside system raises an event. The JSON body is the event's payload.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WebhookConfig {
    #[schemars(regex(pattern = "^/"))]
    pub path: String,
    /// The HMAC-SHA256 key.
    pub secret: Env,
    pub event_id: String,
    pub delivery_id: DeliveryIdConfig,
    /// Holds the signature in hex or base64, with or without `sha256=`. `x-axiom-signature` if left
    /// out.
    pub signature_header: Option<String>,
}

/// What tells a repeat from a new delivery.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) enum DeliveryIdConfig {
    /// A key of the body.
    Field(String),
    /// A header, where the sender signs its value, a dot and the body.
    SignedHeader(String),
    /// A header, where the sender signs the body alone. Whoever has seen a delivery can resend it
    /// under another id.
    Header(String),
}

/// What a file binds and grants, which can be read even where a provider's settings are wrong.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Outline {
    pub plan_hash: Option<String>,
    pub authentication: Option<IgnoredAny>,
    pub cache: Option<IgnoredAny>,
    pub storages: IndexMap<String, IgnoredAny>,
    pub integrations: IndexMap<String, IgnoredAny>,
    pub sources: IndexMap<String, IgnoredAny>,
    pub grants_needed: Grants,
    pub grants: Grants,
}
