//! Turns the errors that decoding found in a presentation or the theme into findings.

use axiom_schema::graph::presentation::{GrammarError, GrammarErrorKind};
use axiom_schema::shape::Shape;
use serde_json::{Value, json};

use crate::checker::listed;
use crate::rule::{self, RawFindings};

pub(super) fn report(findings: &mut RawFindings, owner: &impl Shape, errors: &[GrammarError]) {
    for GrammarError { kind, is_tolerated, path, pointer, value, allowed, .. } in errors {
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
            GrammarErrorKind::Key => {
                (format!("`{path}` is not a known key"), format!("Use one of {}.", listed(allowed)))
            }
            GrammarErrorKind::Token => (
                format!("`{path}` is {found}; expected a token"),
                format!("Use one of {}.", listed(allowed)),
            ),
            GrammarErrorKind::NotAnObject => (
                format!("`{path}` is {found}; expected an object"),
                format!("Write an object with any of {}.", listed(allowed)),
            ),
            GrammarErrorKind::NoCurrency => (
                "this currency format names no currency".into(),
                "Set `currency` to a code such as \"EUR\".".into(),
            ),
            _ => (format!("`{path}` cannot be {found}"), format!("Use {}.", allowed.join(" or "))),
        };
        let details = match value {
            _ if *kind == GrammarErrorKind::NoCurrency => json!({"kind": "currency"}),
            Some(value) => json!({"value": value, "allowed": allowed}),
            None => json!({"allowed": allowed}),
        };
        let raw = findings
            .report(rule, owner, message)
            .below(pointer)
            .path(path)
            .details(details)
            .help(help);
        if let (GrammarErrorKind::Key | GrammarErrorKind::Token, Some(Value::String(word))) =
            (kind, value)
        {
            raw.suggest(word, allowed.iter().copied());
        }
    }
}
