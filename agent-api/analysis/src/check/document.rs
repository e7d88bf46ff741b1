//! The findings that belong to no node.

use axiom_schema::graph::{Edge, EdgeKind, Header, NodeKind};
use axiom_schema::json::pointer_step;
use axiom_schema::shape::ShapeErrorKind;
use axiom_syntax::graph::{Frame, Repeat, StoredEdge};
use serde_json::json;

use super::{include, migration, not_a, presentation};
use crate::db::Reader;
use crate::index::List;
use crate::rule::{self, RawFinding, RawFindings, Wanted};
use crate::signature::Signature;

pub(crate) fn document(read: &Reader, frame: &Frame) -> Vec<RawFinding> {
    let header: &Header = &frame.header;
    let mut findings = RawFindings::default();
    // Axiom accepts any `schemaVersion`, so a wrong one is a lint.
    let mut shape_errors = frame.header_errors.to_vec();
    shape_errors
        .retain(|it| it.kind != ShapeErrorKind::Malformed || it.pointer != "/schemaVersion");
    findings.report_shape(header, &shape_errors);
    for id in frame.repeated_edge_ids() {
        let raw = findings.report(
            &rule::DUPLICATE_KEY,
            header,
            format!("there is already an edge `{id}`"),
        );
        raw.below("/edges").below(&pointer_step(id.as_str())).finding.edge_id = Some(id);
    }
    if let Some(id) = &header.principal_entity_id
        && read.kind(*id) != Some(NodeKind::Entity)
    {
        findings
            .report(&rule::INVALID_PRINCIPAL_ENTITY, id, not_a(*id, read.kind(*id), "an entity"))
            .details(json!({"principalEntityId": id}))
            .unknown(*id, Wanted::Kind(NodeKind::Entity));
    }
    if read.any(List::ServerStates) && !read.any(List::AuthorizedActions) && !guards_a_table(read) {
        let message = "the graph has server state, and no action has `authorization`: no rule \
             limits who may run them";
        findings
            .report(&rule::AUTHORIZATION_WITHOUT_PRINCIPAL, header, message)
            .warning()
            .details(json!({"serverActions": read.server_action_count()}))
            .help("Set `principalEntityId`, and give the server actions an `authorization`.");
    }
    migration::chain(read, header, &mut findings);
    crate::lint::schema_version(&mut findings, header);
    include::globs(&mut findings, frame);
    presentation::check_theme(&mut findings, header);
    crate::lint::spelling(&mut findings, header, &frame.header_errors);
    let mut located = findings.locate(header, String::new);
    crate::lint::drop_repeats(&mut located);
    located.extend(frame.edges.iter().flat_map(|edge| stored_edge(read, edge)));
    for raw in &mut located {
        raw.finding.file = frame.document_file;
    }
    let mut all = repeated_nodes(frame);
    all.extend(located);
    all.extend(include::misplaced_keys(frame));
    all
}

/// Whether some read policy limits what clients write, which only that of a declared table does.
fn guards_a_table(read: &Reader) -> bool {
    read.all(List::Kind(NodeKind::ReadPolicy)).any(|id| match read.signature(*id) {
        Some(Signature::ReadPolicy { entity_id, .. }) => read.table_of(entity_id).is_some(),
        _ => false,
    })
}

fn repeated_nodes(frame: &Frame) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    // A pointer cannot tell one repeat from another, so an id gets one finding in each file.
    let mut reported = rustc_hash::FxHashSet::default();
    for &Repeat { id, file, first_file } in &frame.repeats {
        if !reported.insert((id, file)) {
            continue;
        }
        let elsewhere =
            if first_file == file { String::new() } else { format!(", in {first_file}") };
        let message = format!("there is already a node `{id}`{elsewhere}");
        let pointer = format!("/nodes{}", pointer_step(id.as_str()));
        let mut raw = RawFinding::at(&rule::DUPLICATE_NODE_ID, file, pointer, message);
        raw.finding.node_id = Some(id);
        findings.push(raw);
    }
    findings
}

fn stored_edge(read: &Reader, stored: &StoredEdge) -> Vec<RawFinding> {
    let edge: &Edge = stored;
    let mut findings = RawFindings::default();
    findings.report_shape(edge, stored.shape_errors());
    if !stored.is_malformed() {
        if let EdgeKind::Unknown(kind) = edge.kind {
            findings
                .report(
                    &rule::INVALID_EDGE_KIND,
                    &edge.kind,
                    format!("`{kind}` is not a kind of edge"),
                )
                .suggest(kind.as_str(), EdgeKind::WORDS.iter().copied());
        }
        for end in [&edge.from, &edge.to].into_iter().filter(|end| read.kind(**end).is_none()) {
            findings
                .report(&rule::DANGLING_NODE_REF, end, format!("there is no node `{end}`"))
                .unknown(*end, Wanted::Node);
        }
    }
    let mut located =
        findings.locate(edge, || format!("/edges{}", pointer_step(stored.key().as_str())));
    for raw in &mut located {
        raw.finding.edge_id = Some(stored.key());
    }
    located
}
