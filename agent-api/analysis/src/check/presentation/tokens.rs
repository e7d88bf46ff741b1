//! Words the mistakes that decoding found in a presentation or the theme.

use axiom_schema::graph::presentation::{Mistake, MistakeKind};
use axiom_schema::shape::Shape;
use serde_json::{Value, json};

use crate::checker::listed;
use crate::rule::{self, RawFindings};

pub(super) fn report(findings: &mut RawFindings, owner: &impl Shape, mistakes: &[Mistake]) {
    for Mistake { kind, is_tolerated, path, pointer, value, allowed, .. } in mistakes {
        let rule = if *is_tolerated {
            &crate::rule::INVALID_PRESENTATION_VALUE
        } else {
            &rule::UNKNOWN_PRESENTATION_TOKEN
        };
        let found = match value {
            None => "missing".into(),
            Some(Value::Array(_)) => "an array".into(),
            Some(Value::Object(_)) => "an object".into(),
            Some(scalar) => scalar.to_string(),
        };
        let (message, help) = match kind {
            MistakeKind::Key => {
                (format!("`{path}` is not a known key"), format!("Use one of {}.", listed(allowed)))
            }
            MistakeKind::Token => (
                format!("`{path}` is {found}; expected a token"),
                format!("Use one of {}.", listed(allowed)),
            ),
            MistakeKind::NotAnObject => (
                format!("`{path}` is {found}; expected an object"),
                format!("Write an object with any of {}.", listed(allowed)),
            ),
            MistakeKind::NoCurrency => (
                "this currency format names no currency".into(),
                "Set `currency` to a code such as \"EUR\".".into(),
            ),
            _ => (format!("`{path}` cannot be {found}"), format!("Use {}.", allowed.join(" or "))),
        };
        let details = match value {
            _ if *kind == MistakeKind::NoCurrency => json!({"kind": "currency"}),
            Some(value) => json!({"value": value, "allowed": allowed}),
            None => json!({"allowed": allowed}),
        };
        let raw = findings
            .report(rule, owner, message)
            .below(pointer)
            .path(path)
            .details(details)
            .help(help);
        if let (MistakeKind::Key | MistakeKind::Token, Some(Value::String(word))) = (kind, value) {
            raw.suggest(word, allowed.iter().copied());
        }
    }
}
