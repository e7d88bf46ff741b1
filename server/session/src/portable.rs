//! The uses of what Axiom does not have, for `axiom check --portable`.

use axiom_agent_api::{Graph, Reference, places_of_datetime_timers, reads_of_totals};
use axiom_schema::graph::{Node, for_each_addition};
use axiom_schema::json::pointer_step;
use axiom_schema::{Finding, Id, Severity, with_stack};

use crate::rules::NOT_PORTABLE;

/// One finding for each use.
pub(crate) fn findings(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !graph.header().include.is_empty() {
        let message = "Axiom does not have `include`, and would miss the included nodes".to_owned();
        let mut finding = Finding::new(NOT_PORTABLE, Severity::Error, message, "/include".into());
        finding.file = graph.frame().document_file;
        finding.help =
            Some("Give it the document that `axiom compile --target graph` prints.".into());
        findings.push(finding);
    }
    with_stack(|| {
        for (_, stored) in graph.nodes() {
            let (id, node): (_, &Node) = (stored.key(), stored);
            for_each_addition(node, |addition, at| {
                let message = format!("Axiom does not have {addition}");
                findings.push(in_node(graph, id, &at.to_string(), message));
            });
        }
        for Reference { node_id, pointer, .. } in places_of_datetime_timers(graph) {
            let message = "Axiom takes only a number as a timer's `at`, and no datetime".to_owned();
            findings.extend(node_id.map(|id| in_node(graph, id, &pointer, message)));
        }
        for (id, field, at) in reads_of_totals(graph) {
            let message =
                format!("Axiom does not let an action read `{field}` of a query's totals");
            findings.push(in_node(graph, id, &at, message));
        }
    });
    findings
}

fn in_node(graph: &Graph, id: Id, at: &str, message: String) -> Finding {
    let pointer = format!("/nodes{}{at}", pointer_step(id.as_str()));
    let mut finding = Finding::new(NOT_PORTABLE, Severity::Error, message, pointer);
    (finding.node_id, finding.file) = (Some(id), graph.file_of(id));
    finding.help = Some("Do without it, if Axiom must open or run this graph.".into());
    finding
}
