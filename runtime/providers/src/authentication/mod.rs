//! Who a caller is. No credential is anonymous; one that is not accepted refuses the request.

mod jwt;
mod keys;
mod refusals;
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
    pub fn misfits(&self, program: &Program) -> Vec<String> {
        let ir = program.ir();
        match (self, ir.entities.iter().find(|entity| Some(entity.id) == ir.principal_entity_id)) {
            (_, None) => {
                vec!["the graph has no `principalEntityId`; remove `authentication`".into()]
            }
            (Self::Jwt(config), Some(entity)) => config.unmapped(entity),
            (Self::StaticTokens { tokens }, _) => {
                tokens.iter().flat_map(|token| token.misfits(program)).collect()
            }
        }
    }

    pub fn open(
        &self,
        context: &Context,
        program: &Arc<Program>,
    ) -> Result<Arc<dyn Authenticator>, SetupError> {
        let misfits = self.misfits(program);
        if !misfits.is_empty() {
            return Err(SetupError(misfits.join("; ")));
        }
        Ok(match self {
            Self::Jwt(config) => Arc::new(config.open(context, program)?),
            Self::StaticTokens { tokens } => {
                Arc::new(static_tokens::StaticTokens::open(tokens, context)?)
            }
        })
    }
}
