//! JSON Web Tokens. The deployment chooses the algorithm and the keys; a token's header chooses
//! nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use axiom_runtime::adapter::{Authenticator, Completion};
use axiom_runtime::{Program, Value};
use axiom_schema::ir::EntityNode;
use axiom_schema::json;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tracing::Instrument;

use super::error::{CredentialError, CredentialErrorLog};
use super::keys::{self, Key};
use crate::{Context, Env, SetupError};

const LONGEST_TOKEN: usize = 64 << 10;
/// Issuers set `nbf` to the moment of issue, so without leeway a clock that is a little behind
/// refuses new tokens.
const LEAST_NBF_LEEWAY_SECONDS: u64 = 60;
/// The weight of the principals of all remembered tokens. It is room for some 50,000 usual ones.
const MAX_REMEMBERED_WEIGHT: u64 = 1 << 20;
/// What remembering a token takes apart from its principal, in the same unit.
const TOKEN_WEIGHT: u64 = 8;
const EXPIRED: &str = "the token has expired";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JwtConfig {
    /// The only algorithm that is accepted.
    #[schemars(with = "String", extend("enum" = [
        "HS256", "HS384", "HS512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512",
        "ES256", "ES384", "EdDSA"
    ]))]
    algorithm: Algorithm,
    /// For `HS…`, a secret of at least 32 bytes. Otherwise public keys in PEM, or a JSON Web Key
    /// Set.
    key: Env,
    /// What `iss` must be.
    #[schemars(length(min = 1))]
    issuer: String,
    /// What `aud` must be or hold.
    #[schemars(length(min = 1))]
    audience: String,
    /// For each field of the principal, by id: the name of a claim, or a JSON pointer such as
    /// `/realm/role`.
    claims: BTreeMap<String, String>,
    /// How far the issuer's clock may be from ours, for `exp` and `nbf`. For `nbf`, 60 s are always
    /// allowed.
    #[serde(default)]
    #[schemars(range(max = 300))]
    leeway_seconds: u16,
}

impl JwtConfig {
    pub(super) fn open(
        &self,
        context: &Context,
        program: &Arc<Program>,
    ) -> Result<Jwt, SetupError> {
        let keys = keys::read(context.read(&self.key)?, self.algorithm);
        let keys = keys.map_err(|cause| SetupError(format!("{} {cause}", self.key.env)))?;
        let mut validation = Validation::new(self.algorithm);
        // The library checks `iss` and `aud` only where they are present.
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        let expiry_leeway = u64::from(self.leeway_seconds);
        (validation.leeway, validation.validate_nbf) =
            (expiry_leeway.max(LEAST_NBF_LEEWAY_SECONDS), true);
        let (claims, program, error_log) =
            (self.claims.clone(), Arc::clone(program), CredentialErrorLog::default());
        let verified = Mutex::default();
        let verifier =
            Verifier { keys, validation, expiry_leeway, claims, program, error_log, verified };
        Ok(Jwt { verifier: Arc::new(verifier), tokio: context.tokio.clone() })
    }

    /// The claims that name no field of the principal, and the fields that lack a claim.
    pub(super) fn unmapped(&self, principal: &EntityNode) -> Vec<String> {
        let mut errors = Vec::new();
        for id in self.claims.keys() {
            if principal.fields.iter().all(|field| field.id.as_str() != id) {
                errors.push(format!(
                    "`claims` names `{id}`, which is no field of `{}`",
                    principal.id
                ));
            }
        }
        for field in &principal.fields {
            let is_required = field.required && !field.value_type.is_optional();
            let is_identity = Some(field.id) == principal.identity_field_id;
            if (is_required || is_identity) && !self.claims.contains_key(field.id.as_str()) {
                errors.push(format!("`claims` must name a claim for `{}`", field.id));
            }
        }
        errors
    }
}

pub(super) struct Jwt {
    verifier: Arc<Verifier>,
    tokio: tokio::runtime::Handle,
}

impl Authenticator for Jwt {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        match credential {
            None | Some("") => done.succeed(Value::Null),
            Some(token) if token.len() > LONGEST_TOKEN => {
                done.fail(self.verifier.error_log.record("the token is longer than 64 KiB"));
            }
            Some(token) => {
                let mut token_digest = TokenDigest::default();
                token_digest.copy_from_slice(digest(&SHA256, token.as_bytes()).as_ref());
                let known = self.verifier.verified.lock().principal(&token_digest);
                if let Some(principal) = known {
                    return done.succeed(principal);
                }
                // Checking a signature can take longer than a turn, so the authority's thread is
                // spared it.
                let (verifier, token) = (Arc::clone(&self.verifier), token.to_owned());
                let verify = async move {
                    let principal = verifier.principal(&token, token_digest);
                    done.complete(principal.map_err(|why| verifier.error_log.record(why)));
                };
                self.tokio.spawn(verify.in_current_span());
            }
        }
    }
}

type TokenDigest = [u8; SHA256_OUTPUT_LEN];

/// The tokens that have been accepted. Keys never change while a server runs, so only its expiry
/// can make such a token wrong. This spares each query, and each message of a live query, the check
/// of a signature on another thread.
#[derive(Default)]
struct Verified {
    /// Each token's principal, and the last second in which it is accepted.
    tokens: HashMap<TokenDigest, (Value, f64)>,
    weight: u64,
}

impl Verified {
    fn principal(&self, token: &TokenDigest) -> Option<Value> {
        let (principal, last_second) = self.tokens.get(token)?;
        (!has_passed(*last_second)).then(|| principal.clone())
    }

    fn remember(&mut self, token: TokenDigest, principal: &Value, last_second: f64) {
        if self.weight > MAX_REMEMBERED_WEIGHT {
            *self = Self::default();
        }
        self.weight += TOKEN_WEIGHT + principal.weight();
        self.tokens.insert(token, (principal.clone(), last_second));
    }
}

fn has_passed(second: f64) -> bool {
    second < jsonwebtoken::get_current_timestamp() as f64
}

struct Verifier {
    keys: Vec<Key>,
    validation: Validation,
    /// The leeway for `exp`, in seconds. The library has one leeway for both claims, and is given
    /// that of `nbf`.
    expiry_leeway: u64,
    claims: BTreeMap<String, String>,
    program: Arc<Program>,
    error_log: CredentialErrorLog,
    verified: Mutex<Verified>,
}

impl Verifier {
    fn principal(&self, token: &str, token_digest: TokenDigest) -> Result<Value, CredentialError> {
        let claims = self.verified_claims(token)?;
        let claims = json::well_formed(claims.get());
        let expiry = claim(&claims, "exp")
            .and_then(|seconds| seconds.parse::<f64>().ok())
            .unwrap_or_default();
        let last_second = expiry.round() + self.expiry_leeway as f64;
        if has_passed(last_second) {
            return Err(EXPIRED.into());
        }
        let mut fields = Vec::new();
        for (field, name) in &self.claims {
            let Some(text) = claim(&claims, name).filter(|text| *text != "null") else { continue };
            // Two callers whose ids round to one number would be one principal.
            let value = json::parse_exact::<Value>(text).map_err(|error| {
                CredentialError::with_detail(
                    "a claim cannot be read",
                    format!("in `{name}`, {}", error.message),
                )
            })?;
            fields.push((field.as_str(), value));
        }
        let principal = Value::Record(fields.into_iter().collect());
        match self.program.principal_fit_errors(&principal).into_iter().next() {
            Some(fit_error) => {
                Err(CredentialError::with_detail("the token's claims do not fit", fit_error))
            }
            None => {
                self.verified.lock().remember(token_digest, &principal, last_second);
                Ok(principal)
            }
        }
    }

    /// Verifies a token, and gives its claims as they were written.
    fn verified_claims(&self, token: &str) -> Result<Box<RawValue>, &'static str> {
        for key in &self.keys {
            match jsonwebtoken::decode(token, &key.decoding, &self.validation)
                .map_err(|error| error.into_kind())
            {
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::InvalidSignature) => {}
                Err(kind) => return Err(cause(&kind)),
            }
        }
        let key_id = jsonwebtoken::decode_header(token).ok().and_then(|header| header.kid);
        if key_id.is_some() && self.keys.iter().all(|key| key.id.is_some() && key.id != key_id) {
            return Err("the token's signature is by a key id (`kid`) that the key set lacks");
        }
        Err("the token's signature is wrong")
    }
}

/// The JSON of the claim that a name or a pointer stands for.
fn claim<'a>(claims: &'a str, name: &str) -> Option<&'a str> {
    if name.starts_with('/') {
        json::pointer_keys(name).try_fold(claims, |parent, key| member(parent, &key))
    } else {
        member(claims, name)
    }
}

fn member<'a>(parent: &'a str, key: &str) -> Option<&'a str> {
    if parent.starts_with('[') {
        let items: Vec<&RawValue> = json::parse_shallow(parent).ok()?;
        return Some(items.get(key.parse::<usize>().ok()?)?.get());
    }
    json::member(parent, key)
}

/// Says why a token is refused, since the library's own messages can quote the token.
fn cause(kind: &ErrorKind) -> &'static str {
    match kind {
        ErrorKind::ExpiredSignature => EXPIRED,
        ErrorKind::ImmatureSignature => "the token is not valid yet, by its `nbf`",
        ErrorKind::InvalidAlgorithm => "the token is signed with another algorithm",
        ErrorKind::InvalidIssuer => "the token has another issuer",
        ErrorKind::InvalidAudience => "the token is for another audience",
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            match claim.as_str() {
                "iss" => "the token has no valid `iss`, which names its issuer",
                "aud" => "the token has no valid `aud`, which names its audience",
                "exp" => "the token has no valid `exp`, which says when it expires",
                _ => "the token has no valid `nbf`",
            }
        }
        _ => "the credential is not a signed JSON Web Token, or its algorithm is unknown",
    }
}
