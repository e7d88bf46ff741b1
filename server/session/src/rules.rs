//! Every code that a finding can have, with the page that explains it.

use axiom_agent_api::Rule;
use axiom_schema::{Severity, nearest};

use crate::error::CallError;
use crate::store::policies;
use crate::wording::quoted;

pub(crate) const NODES_WITHOUT_GRAPH: &str = "NODES_WITHOUT_GRAPH";
pub(crate) const NOT_PORTABLE: &str = "NOT_PORTABLE";

/// A kind of finding: a rule about a graph, or one that only `axiom check` or a commit raises.
pub struct Entry {
    pub code: &'static str,
    pub severity: Severity,
    pub is_lint: bool,
    /// In Markdown.
    pub page: &'static str,
    /// Where the page lies in the repository.
    pub folder: &'static str,
}

impl Entry {
    pub fn all() -> impl Iterator<Item = Self> {
        let of_graphs = Rule::all().map(|rule| Self {
            code: rule.code(),
            severity: rule.severity(),
            is_lint: rule.is_lint(),
            page: rule.page(),
            folder: "agent-api/rules",
        });
        let of_check = [
            (NODES_WITHOUT_GRAPH, include_str!("../rules/NODES_WITHOUT_GRAPH.md")),
            ("MIGRATION_INCOMPLETE", include_str!("../rules/MIGRATION_INCOMPLETE.md")),
            ("MIGRATION_REQUIRED", include_str!("../rules/MIGRATION_REQUIRED.md")),
            (NOT_PORTABLE, include_str!("../rules/NOT_PORTABLE.md")),
            (policies::WITHOUT_GRAPH, include_str!("../rules/POLICIES_WITHOUT_GRAPH.md")),
        ];
        of_graphs.chain(of_check.map(|(code, page)| Self {
            code,
            severity: Severity::Error,
            is_lint: code == NOT_PORTABLE,
            page,
            folder: "server/session/rules",
        }))
    }

    /// The page's first paragraph, on one line.
    pub fn summary(&self) -> String {
        self.page.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// All that the page says before its examples, on one line.
    pub fn description(&self) -> String {
        let prose = self
            .page
            .lines()
            .take_while(|line| !line.starts_with("Wrong") && !line.starts_with("```"));
        prose.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

/// Takes `unused-node` for `UNUSED_NODE` too.
pub fn find(code: &str) -> Result<Entry, CallError> {
    let spelt = code.to_ascii_uppercase().replace('-', "_");
    Entry::all().find(|entry| entry.code == spelt).ok_or_else(|| {
        let suggestion = nearest(&spelt, Entry::all().map(|entry| entry.code));
        let hint = if suggestion.is_none() { "; `axiom explain` lists them all" } else { "" };
        CallError::invalid_params(format!("unknown code {}{hint}", quoted(code)))
            .suggesting(suggestion)
    })
}
