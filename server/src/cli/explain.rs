//! `axiom explain`.

use axiom_agent_api::Rule;
use axiom_schema::{Severity, nearest};

use super::terminal::print;
use super::{Status, Stop};
use crate::failure::{Failure, quoted};

pub(super) fn run(code: Option<&str>) -> Result<Status, Stop> {
    if let Some(code) = code {
        return print(&format!("{}\n", find(code)?.page().trim_end()));
    }
    let mut rules: Vec<_> = Rule::all().collect();
    rules.sort_by_key(|rule| rule.code());
    let width = rules.iter().map(|rule| rule.code().len()).max().unwrap_or_default();
    let lines = rules.iter().map(|rule| {
        let severity = if rule.severity() == Severity::Error { "error" } else { "warning" };
        let level = format!("{severity}{}", if rule.is_lint() { " lint" } else { "" });
        format!("{:width$}  {level:12}  {}\n", rule.code(), rule.summary())
    });
    print(&lines.collect::<String>())
}

/// Takes `unused-node` for `UNUSED_NODE` too.
pub(super) fn find(code: &str) -> Result<&'static Rule, Failure> {
    let spelt = code.to_ascii_uppercase().replace('-', "_");
    Rule::find(&spelt).ok_or_else(|| {
        let suggestion = nearest(&spelt, Rule::all().map(|rule| rule.code()));
        let hint = if suggestion.is_none() { "; `axiom explain` lists them all" } else { "" };
        Failure::invalid_params(format!("unknown code {}{hint}", quoted(code))).suggesting(suggestion)
    })
}
