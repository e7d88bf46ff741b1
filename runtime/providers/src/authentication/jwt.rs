//! JSON Web Tokens. The deployment chooses the algorithm and the keys; a token's header chooses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_runtime::adapter::{Authenticator, Completion, Failure};
use axiom_runtime::{Program, Value};
use axiom_schema::ir::EntityNode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{JwkSet, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::refused;
use crate::{Context, Env, SetupError};

const SHORTEST_SECRET: usize = 32;
const LONGEST_TOKEN: usize = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JwtConfig {
    /// The only algorithm that is accepted.
    #[schemars(with = "String", extend("enum" = [
        "HS256", "HS384", "HS512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"
    ]))]
    algorithm: Algorithm,
    /// For `HS…`, a secret of at least 32 bytes. Otherwise a public key in PEM, or a JSON Web Key Set.
    key: Env,
    /// What `iss` must be.
    #[schemars(length(min = 1))]
    issuer: String,
    /// What `aud` must be or hold.
    #[schemars(length(min = 1))]
    audience: String,
    /// For each field of the principal, by id: the name of a claim, or a JSON pointer such as `/realm/role`.
    claims: BTreeMap<String, String>,
    /// How far the issuer's clock may be from ours, for `exp` and `nbf`.
    #[serde(default)]
    #[schemars(range(max = 300))]
    leeway_seconds: u16,
}

impl JwtConfig {
    pub(super) fn open(&self, context: &Context, program: &Arc<Program>) -> Result<Jwt, SetupError> {
        let keys = read_keys(context.read(&self.key)?, self.algorithm);
        let keys = keys.map_err(|cause| SetupError(format!("{} {cause}", self.key.env)))?;
        let mut validation = Validation::new(self.algorithm);
        // The library checks `iss` and `aud` only where they are present.
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        (validation.leeway, validation.validate_nbf) = (self.leeway_seconds.into(), true);
        let verifier = Verifier { keys, validation, claims: self.claims.clone(), program: Arc::clone(program) };
        Ok(Jwt { verifier: Arc::new(verifier), tokio: context.tokio.clone() })
    }

    pub(super) fn unmapped(&self, principal: &EntityNode) -> Vec<String> {
        let unknown = (self.claims.keys().filter(|id| principal.fields.iter().all(|field| field.id.as_str() != *id)))
            .map(|id| format!("`claims` names `{id}`, which is no field of `{}`", principal.id));
        let missing = (principal.fields.iter().filter(|field| !self.claims.contains_key(field.id.as_str())))
            .filter(|it| it.required && !it.value_type.is_optional() || Some(it.id) == principal.identity_field_id)
            .map(|field| format!("`claims` must name a claim for `{}`", field.id));
        unknown.chain(missing).collect()
    }
}

/// An error goes on from the name of the variable that holds `text`.
fn read_keys(text: &str, algorithm: Algorithm) -> Result<Vec<DecodingKey>, String> {
    let (family, is_set) = (algorithm.family(), text.trim_start().starts_with('{'));
    let is_pem = text.contains("-----BEGIN");
    let key = match family {
        AlgorithmFamily::Hmac if is_pem || is_set && serde_json::from_str::<JwkSet>(text).is_ok() => {
            return Err(format!("holds a key, but {algorithm:?} takes a shared secret; set `algorithm` to the key's"));
        }
        AlgorithmFamily::Hmac if text.len() < SHORTEST_SECRET => {
            return Err(format!("is shorter than {SHORTEST_SECRET} bytes; `openssl rand -hex 32` makes a secret"));
        }
        AlgorithmFamily::Hmac => DecodingKey::from_secret(text.as_bytes()),
        _ if is_set => return read_key_set(text, algorithm),
        _ if text.contains("PRIVATE KEY-----") => {
            return Err("holds a private key; `openssl pkey -pubout` prints its public half".into());
        }
        AlgorithmFamily::Rsa => DecodingKey::from_rsa_pem(text.as_bytes()),
        AlgorithmFamily::Ec => DecodingKey::from_ec_pem(text.as_bytes()),
        _ => DecodingKey::from_ed_pem(text.as_bytes()),
    };
    key.map(|key| vec![key]).map_err(|_| format!("holds no public key for {algorithm:?}, in PEM or as a key set"))
}

fn read_key_set(text: &str, algorithm: Algorithm) -> Result<Vec<DecodingKey>, String> {
    let set: JwkSet = serde_json::from_str(text).map_err(|_| r#"is not a JSON Web Key Set, {"keys": […]}"#)?;
    let keys: Vec<_> = (set.keys.iter())
        .filter(|key| key.common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature))
        .filter(|key| key.common.key_algorithm.as_ref().is_none_or(|own| own.to_string().parse() == Ok(algorithm)))
        .filter_map(|key| DecodingKey::from_jwk(key).ok())
        .filter(|key| key.family() == algorithm.family())
        .collect();
    if keys.is_empty() { Err(format!("holds no signing key for {algorithm:?}")) } else { Ok(keys) }
}

pub(super) struct Jwt {
    verifier: Arc<Verifier>,
    tokio: tokio::runtime::Handle,
}

impl Authenticator for Jwt {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        match credential {
            None | Some("") => done.succeed(Value::Null),
            Some(token) if token.len() > LONGEST_TOKEN => done.fail(refused("the token is longer than 64 KiB")),
            Some(token) => {
                // Checking a signature can take longer than a turn, so the authority's thread is spared it.
                let (verifier, token) = (Arc::clone(&self.verifier), token.to_owned());
                self.tokio.spawn(async move { done.complete(verifier.principal(&token)) });
            }
        }
    }
}

struct Verifier {
    keys: Vec<DecodingKey>,
    validation: Validation,
    claims: BTreeMap<String, String>,
    program: Arc<Program>,
}

impl Verifier {
    fn principal(&self, token: &str) -> Result<Value, Failure> {
        let claims = self.verified_claims(token).map_err(|kind| refused(cause(&kind)))?;
        let fields = self.claims.iter().filter_map(|(field, claim)| {
            let value = if claim.starts_with('/') { claims.pointer(claim) } else { claims.get(claim) };
            Some((field.as_str(), Value::from(value.filter(|value| !value.is_null())?)))
        });
        let principal = Value::Record(fields.collect());
        match self.program.principal_misfits(&principal).first() {
            Some(misfit) => Err(refused(format!("the token's claims do not fit: {misfit}"))),
            None => Ok(principal),
        }
    }

    fn verified_claims(&self, token: &str) -> Result<serde_json::Value, ErrorKind> {
        for key in &self.keys {
            match jsonwebtoken::decode(token, key, &self.validation).map_err(|error| error.into_kind()) {
                Err(ErrorKind::InvalidSignature) => {}
                verdict => return verdict.map(|token| token.claims),
            }
        }
        Err(ErrorKind::InvalidSignature)
    }
}

/// The library's own messages can quote the token.
fn cause(kind: &ErrorKind) -> String {
    match kind {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidSignature => "the token's signature is wrong".into(),
        ErrorKind::InvalidAlgorithm => "the token is signed with another algorithm".into(),
        ErrorKind::InvalidIssuer => "the token has another issuer".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            format!("the token has no valid `{claim}`")
        }
        _ => "the credential is not a signed JSON Web Token".into(),
    }
}
