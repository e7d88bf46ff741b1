//! Policies that a call gives as a parameter, in place of a file.

use axiom_agent_api::editor::{self, Edit};
use axiom_schema::json;
use serde_json::value::RawValue;

use crate::error::CallError;

pub(super) const OWN_POLICIES: &str =
    "`policies` goes with `document`; a file brings those beside it";

/// The text of a file that holds these policies, or `None` if they call for no file.
pub(super) fn policies_file(policies: &RawValue) -> Result<Option<String>, CallError> {
    let text = policies.get();
    let members = json::members(text)
        .map_err(|_| CallError::invalid_params("`policies` must be an object"))?;
    let mut file = text.to_owned() + "\n";
    if let Some(Edit { span, text }) = editor::format(&file, "  ") {
        file.replace_range(span, &text);
    }
    Ok((!members.is_empty()).then_some(file))
}
