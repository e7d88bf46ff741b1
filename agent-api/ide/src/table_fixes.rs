//! Edits that mend a finding about a table or a query.

use axiom_edit::transaction::{null_test, unused_id};
use axiom_schema::graph::{
    AggregateFunction, Authority, Def, Expr, Node, Pagination, PaginationStrategy,
};
use axiom_schema::shape::Shape;
use axiom_schema::{Finding, Id};
use serde_json::json;

use crate::{Application, Edit, FileEdit};

/// Mends the node, and gives the fix's title. `pointer` leads from the node to the finding.
pub(crate) fn mend(node: &mut Node, code: &str, pointer: &str) -> Option<String> {
    let id = node.id;
    match (code, &mut node.def) {
        ("INVALID_TABLE", Def::State(state)) if state.table => {
            (state.authority, state.server_only) = (Some(Authority::Server), true);
            Some(format!("Keep `{id}` on the server"))
        }
        ("UNSTABLE_PAGINATION", Def::Query(query)) => {
            let strategy = PaginationStrategy::Offset;
            let plain = Pagination { strategy, max_page_size: None, default_page_size: None };
            query.pagination.get_or_insert(plain).strategy = strategy;
            Some("Page by offset".to_owned())
        }
        ("INVALID_QUERY_AGGREGATE", Def::Query(query)) => {
            let position = pointer.strip_prefix("/aggregate/")?.strip_suffix("/key")?;
            let aggregate = query.aggregate.get_mut(position.parse::<usize>().ok()?)?;
            aggregate.key.take_if(|_| aggregate.function == AggregateFunction::Count)?;
            Some("Remove the `key` of `count`".to_owned())
        }
        ("COMPARISON_WITH_NULL", _) => {
            node.for_each_mut(|part: &mut Expr, at| {
                if at.to_string() == pointer
                    && let Some(test) = null_test(part)
                {
                    *part = test;
                }
            });
            Some("Test for null with `required`".to_owned())
        }
        _ => None,
    }
}

impl Application {
    /// Only the author knows who owns a row, so the new read policy starts by hiding them all.
    pub(crate) fn first_read_policy(&self, finding: &Finding) -> Option<(String, Vec<FileEdit>)> {
        let named = |key| Id::existing(finding.details.as_ref()?.get(key)?.as_str()?);
        let (entity, state) = (named("entityId")?, named("stateId")?);
        let stem = entity.as_str().strip_prefix("entity_").unwrap_or(entity.as_str());
        let id = unused_id(self.index(), &format!("read_policy_{stem}"), &[]);
        let policy = json!({"id": id, "kind": "read-policy", "entityId": entity,
            "rowScopeId": unused_id(self.index(), "row", &[]),
            "predicate": {"kind": "literal", "value": false}});
        let table = self.node_symbol(state)?;
        let node = self.graph().write_node(id, &policy, table.file.included()).ok()?;
        let text = format!(",{}", node.member().text().trim_end());
        let edit = Edit { span: table.span.end..table.span.end, text }.in_file(table.file);
        Some((format!("Add a read policy for `{entity}` that hides every row"), vec![edit]))
    }
}
