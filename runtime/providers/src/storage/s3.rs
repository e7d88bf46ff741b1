//! Reaching an S3 bucket, with nothing but what the deployment names.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::client::{HttpClient, HttpConnector};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, RetryConfig, StaticCredentialProvider};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::bucket::Bucket;
use crate::remote::is_loopback;
use crate::{Context, Env, SetupError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct S3Config {
    /// It must exist.
    bucket: String,
    /// Such as `eu-west-1`.
    region: String,
    /// Goes before every name, so that applications can share a bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
    /// The origin of a server other than Amazon's, without the bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    endpoint: Option<Env>,
    /// Allows an `http` endpoint that is not on loopback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    allow_http: bool,
    access_key_id: Env,
    secret_access_key: Env,
    /// For temporary credentials. It is read once, at startup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session_token: Option<Env>,
}

/// Goes to the endpoint alone: through no proxy from the environment, and after no redirect.
#[derive(Debug)]
struct Direct(reqwest::Client);

impl HttpConnector for Direct {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl S3Config {
    pub(super) fn open(&self, context: &Context, name: &str) -> Result<Bucket, SetupError> {
        let mut hidden = Vec::new();
        let mut secret = |variable: &Env| {
            let value = context.read(variable)?;
            // The client panics on a value that cannot be in a header.
            if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(self.setup_error(format!(
                    "${} holds a space, a line break or a letter outside ASCII",
                    variable.env
                )));
            }
            hidden.push((value.trim_end_matches('/').to_owned(), format!("${}", variable.env)));
            Ok(value.to_owned())
        };
        let credential = AwsCredential {
            key_id: secret(&self.access_key_id)?,
            secret_key: secret(&self.secret_access_key)?,
            token: self.session_token.as_ref().map(&mut secret).transpose()?,
        };
        // With a provider of credentials, the builder looks for no others.
        let mut builder =
            self.builder()?.with_credentials(Arc::new(StaticCredentialProvider::new(credential)));
        if let Some(variable) = &self.endpoint {
            let endpoint = self.endpoint(variable, context.read(variable)?)?;
            hidden.push((endpoint.clone(), format!("${}", variable.env)));
            builder = builder.with_endpoint(endpoint);
        }
        let prefix = Path::parse(self.prefix.as_deref().unwrap_or_default());
        let prefix = prefix
            .map_err(|cause| self.setup_error(format!("`prefix` is not a path: {cause}")))?
            .join(name);
        let objects =
            PrefixStore::new(builder.build().map_err(|cause| self.setup_error(cause))?, prefix);
        // One value may hold another.
        hidden.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        let bucket = Bucket::new(Arc::new(objects), hidden.into(), context.tokio.clone());
        context.tokio.block_on(bucket.check_format()).map_err(|cause| self.setup_error(cause))?;
        Ok(bucket)
    }

    fn builder(&self) -> Result<AmazonS3Builder, SetupError> {
        // Both become part of an address.
        for (field, text, marks) in
            [("bucket", &self.bucket, "-._"), ("region", &self.region, "-_")]
        {
            let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
            if !is_plain || !text.starts_with(|it: char| it.is_ascii_alphanumeric()) {
                return Err(self.setup_error(format!(
                    "`{field}` must be a name of letters, digits and `{marks}`"
                )));
            }
        }
        // No limit on a whole request, since a download takes as long as its reader does.
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .read_timeout(Duration::from_secs(120));
        Ok(AmazonS3Builder::new()
            .with_http_connector(Direct(client.build().map_err(|cause| self.setup_error(cause))?))
            .with_bucket_name(&self.bucket)
            .with_region(&self.region)
            .with_disable_bulk_delete(true)
            .with_retry(RetryConfig { max_retries: 4, ..RetryConfig::default() }))
    }

    fn endpoint(&self, Env { env }: &Env, text: &str) -> Result<String, SetupError> {
        let is_origin =
            |url: &Url| url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && is_origin(url));
        let url = url.ok_or_else(|| {
            self.setup_error(format!("${env} must be an origin, such as https://s3.example.com"))
        })?;
        let is_loopback = url.host().is_some_and(|host| is_loopback(&host));
        if url.scheme() == "http" && !is_loopback && !self.allow_http {
            return Err(
                self.setup_error(format!("${env} is not encrypted; use https, or set `allowHttp`"))
            );
        }
        Ok(url.origin().ascii_serialization())
    }

    fn setup_error(&self, cause: impl std::fmt::Display) -> SetupError {
        SetupError(format!("cannot keep blobs in the bucket `{}`: {cause}", self.bucket))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn plain_http_is_for_loopback_unless_allowed() {
        let (variable, plain) = (Env { env: "ORIGIN".into() }, "http://files.invalid:9000");
        let config = json!({
            "bucket": "b", "region": "r", "accessKeyId": variable, "secretAccessKey": variable,
        });
        let config: S3Config = serde_json::from_value(config).unwrap();
        for origin in ["https://files.invalid", "http://localhost:9000", "http://[::1]:9000"] {
            assert_eq!(config.endpoint(&variable, &format!("{origin}/\n")).unwrap(), origin);
        }
        assert!(config.endpoint(&variable, plain).unwrap_err().0.contains("set `allowHttp`"));
        assert_eq!(
            S3Config { allow_http: true, ..config }.endpoint(&variable, plain).unwrap(),
            plain
        );
    }
}
