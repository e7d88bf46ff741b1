//! Finds out who a caller is. A caller without a credential is anonymous, and one whose credential
//! is not accepted is refused.

mod error;
mod jwt;
mod keys;
mod static_tokens;

use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::Authenticator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Context, SetupError};

/// How a credential becomes a principal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "provider", rename_all = "camelCase", deny_unknown_fields)]
pub enum AuthenticationConfig {
    /// Signed JSON Web Tokens, whose claims fill the principal's fields.
    Jwt(jwt::JwtConfig),
    /// A fixed list of secret tokens, each with its principal.
    StaticTokens { tokens: Vec<static_tokens::StaticToken> },
}

impl AuthenticationConfig {
    /// Why it cannot make this program's principals, whatever the environment holds.
    pub fn fit_errors(&self, program: &Program) -> Vec<String> {
        let ir = program.ir();
        match (self, ir.entities.iter().find(|entity| Some(entity.id) == ir.principal_entity_id)) {
            (_, None) => {
                vec!["the graph has no `principalEntityId`; remove `authentication`".into()]
            }
            (Self::Jwt(config), Some(entity)) => config.unmapped(entity),
            (Self::StaticTokens { tokens }, _) => {
                tokens.iter().flat_map(|token| token.fit_errors(program)).collect()
            }
        }
    }

    pub fn open(
        &self,
        context: &Context,
        program: &Arc<Program>,
    ) -> Result<Arc<dyn Authenticator>, SetupError> {
        let fit_errors = self.fit_errors(program);
        if !fit_errors.is_empty() {
            return Err(SetupError(fit_errors.join("; ")));
        }
        Ok(match self {
            Self::Jwt(config) => Arc::new(config.open(context, program)?),
            Self::StaticTokens { tokens } => {
                Arc::new(static_tokens::StaticTokens::open(tokens, context)?)
            }
        })
    }
}
