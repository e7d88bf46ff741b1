//! Who a caller is. No credential is anonymous; one that is not accepted refuses the request.

mod jwt;
mod static_tokens;

use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::{Authenticator, Failure};
use axiom_schema::ir::EntityNode;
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
    pub fn open(&self, context: &Context, program: &Arc<Program>) -> Result<Arc<dyn Authenticator>, SetupError> {
        let ir = program.ir();
        let entity: &EntityNode = (ir.entities.iter().find(|entity| Some(entity.id) == ir.principal_entity_id))
            .ok_or_else(|| SetupError("the graph has no `principalEntityId`; remove `authentication`".into()))?;
        Ok(match self {
            Self::Jwt(config) => Arc::new(config.open(context, program, entity)?),
            Self::StaticTokens { tokens } => Arc::new(static_tokens::StaticTokens::open(tokens, context, program)?),
        })
    }
}

/// `cause` is logged, so it holds nothing of the credential.
fn refused(cause: impl Into<String>) -> Failure {
    Failure::new("CREDENTIAL_REFUSED", cause).retryable(false)
}
