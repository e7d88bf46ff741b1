//! A fixed list of secret tokens.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use axiom_runtime::adapter::{Authenticator, Completion};
use axiom_runtime::{Program, Record, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::CredentialErrorLog;
use crate::{Context, Env, SetupError};

const SHORTEST_TOKEN: usize = 16;

/// One caller.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaticToken {
    /// At least 16 bytes.
    token: Env,
    /// A record of the principal entity, keyed by field id.
    principal: Record,
}

impl StaticToken {
    pub(super) fn fit_errors(&self, program: &Program) -> Vec<String> {
        let fit_errors = program.principal_fit_errors(&Value::Record(self.principal.clone()));
        fit_errors
            .iter()
            .map(|fit_error| format!("for the token in {}, {fit_error}", self.token.env))
            .collect()
    }
}

/// Tokens are kept as digests, so that comparing them takes the same time whatever their lengths.
pub(super) struct StaticTokens {
    known: Vec<(Digest, Value)>,
    error_log: CredentialErrorLog,
}

impl StaticTokens {
    pub(super) fn open(tokens: &[StaticToken], context: &Context) -> Result<Self, SetupError> {
        let (mut known, mut errors) = (Vec::<(Digest, Value)>::new(), Vec::new());
        for StaticToken { token, principal } in tokens {
            // A secret that was read from a file ends in a line break, which no header can carry.
            let (name, secret) = (&token.env, context.read(token)?.trim());
            let (hash, principal) =
                (digest(&SHA256, secret.as_bytes()), Value::Record(principal.clone()));
            if secret.len() < SHORTEST_TOKEN {
                let mend = format!("run `export {name}=$(openssl rand -hex 32)`");
                errors.push(format!(
                    "the token in {name} is shorter than {SHORTEST_TOKEN} bytes; {mend}"
                ));
            } else if let Some(at) =
                known.iter().position(|(other, _)| other.as_ref() == hash.as_ref())
            {
                errors.push(format!("{} and {name} hold the same token", tokens[at].token.env));
            }
            known.push((hash, principal));
        }
        if errors.is_empty() {
            Ok(Self { known, error_log: CredentialErrorLog::default() })
        } else {
            Err(SetupError(errors.join("; ")))
        }
    }
}

impl Authenticator for StaticTokens {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        let Some(token) = credential.filter(|token| !token.is_empty()) else {
            return done.succeed(Value::Null);
        };
        let (offered, mut found) = (digest(&SHA256, token.as_bytes()), None);
        // No early exit: the time must not tell which token matched.
        for (known, principal) in &self.known {
            if verify_slices_are_equal(known.as_ref(), offered.as_ref()).is_ok() {
                found = Some(principal);
            }
        }
        done.complete(
            found
                .cloned()
                .ok_or_else(|| self.error_log.record("the token is not one of the deployment's")),
        );
    }
}
