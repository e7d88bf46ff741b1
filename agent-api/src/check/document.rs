//! The findings that belong to no node.

use axiom_schema::graph::{Edge, EdgeKind, Header, NodeKind};
use axiom_schema::json::pointer_step;
use serde_json::json;

use super::not_a;
use crate::db::{List, Reader};
use crate::graph::{Frame, StoredEdge};
use crate::presentation;
use crate::rule::{self, Flaw, Flaws, Wanted};

pub(crate) fn document(read: &Reader, frame: &Frame) -> Vec<Flaw> {
    let header: &Header = &frame.header;
    let mut flaws = Flaws::default();
    flaws.report_shape(header, &frame.header_problems);
    // A pointer cannot tell one repeat from another, so each id gets one finding, on its last.
    let mut reported = rustc_hash::FxHashSet::default();
    for id in frame.repeated_ids.iter().filter(|id| reported.insert(**id)) {
        let flaw = flaws.report(
            &rule::DUPLICATE_NODE_ID,
            header,
            format!("there is already a node `{id}`"),
        );
        flaw.below("/nodes").below(&pointer_step(id.as_str())).finding.node_id = Some(*id);
    }
    for id in frame.repeated_edge_ids() {
        let flaw =
            flaws.report(&rule::DUPLICATE_KEY, header, format!("there is already an edge `{id}`"));
        flaw.below("/edges").below(&pointer_step(id.as_str())).finding.edge_id = Some(id);
    }
    if let Some(id) = &header.principal_entity_id
        && read.kind(*id) != Some(NodeKind::Entity)
    {
        flaws
            .report(&rule::INVALID_PRINCIPAL_ENTITY, id, not_a(*id, read.kind(*id), "an entity"))
            .details(json!({"principalEntityId": id}))
            .unknown(*id, Wanted::Kind(NodeKind::Entity));
    }
    if read.any(List::ServerStates) && !read.any(List::AuthorizedActions) {
        let message = "the graph has server state, and no action has `authorization`: no rule limits who may run them";
        flaws
            .report(&rule::AUTHORIZATION_WITHOUT_PRINCIPAL, header, message)
            .warning()
            .details(json!({"serverActions": read.server_action_count()}))
            .help("Set `principalEntityId`, and give the server actions an `authorization`.");
    }
    presentation::check_theme(&mut flaws, header);
    crate::lint::spelling(&mut flaws, header, &frame.header_problems);
    let mut located = flaws.locate(header, String::new);
    crate::lint::drop_repeats(&mut located);
    located.extend(frame.edges.iter().flat_map(|edge| stored_edge(read, edge)));
    located
}

fn stored_edge(read: &Reader, stored: &StoredEdge) -> Vec<Flaw> {
    let edge: &Edge = stored;
    let mut flaws = Flaws::default();
    flaws.report_shape(edge, stored.problems());
    if !stored.is_malformed() {
        if let EdgeKind::Unknown(kind) = edge.kind {
            flaws
                .report(
                    &rule::INVALID_EDGE_KIND,
                    &edge.kind,
                    format!("`{kind}` is not a kind of edge"),
                )
                .suggest(kind.as_str(), EdgeKind::WORDS.iter().copied());
        }
        for end in [&edge.from, &edge.to].into_iter().filter(|end| read.kind(**end).is_none()) {
            flaws
                .report(&rule::DANGLING_NODE_REF, end, format!("there is no node `{end}`"))
                .unknown(*end, Wanted::Node);
        }
    }
    let mut located =
        flaws.locate(edge, || format!("/edges{}", pointer_step(stored.key().as_str())));
    located.iter_mut().for_each(|flaw| flaw.finding.edge_id = Some(stored.key()));
    located
}
