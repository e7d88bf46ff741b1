//! Edits that mend a finding about a migration.

use axiom_schema::Finding;
use axiom_schema::graph::{Change, Def, Node};

use crate::fixes::detail;
use crate::{Application, Edit, FileEdit};

impl Application {
    /// Mends the operation that the finding is about, and gives the fix's title.
    pub(crate) fn mend_migration(&self, node: &mut Node, finding: &Finding) -> Option<String> {
        let Def::Migration(migration) = &mut node.def else { return None };
        let id = detail(finding, "operationId")?.as_str()?;
        let mut all = migration.operations.iter_mut().chain(&mut migration.reverse_operations);
        let op = all.find(|op| op.id.as_str() == id)?;
        if let Change::TransformField { entity_id, field_id, to_type, .. } = &mut op.change {
            let entity = self.index().node(*entity_id)?.as_entity()?;
            to_type.clone_from(&entity.field(*field_id)?.value_type);
            return Some(format!("Set `toType` to {to_type}"));
        }
        op.destructive = true;
        Some(format!("Mark `{id}` as destructive"))
    }

    /// For a migration that leads past the graph's version.
    pub(crate) fn raised_schema_version(
        &self,
        finding: &Finding,
    ) -> Option<(String, Vec<FileEdit>)> {
        let version = detail(finding, "schemaVersion").and(detail(finding, "toSchema"))?;
        let excerpt = self.outer_excerpt(self.document());
        let edit = match excerpt.tree.member(excerpt.body(), "schemaVersion") {
            Some(member) => Edit { span: member.value.span.clone(), text: version.to_string() },
            None => {
                // The new member goes before `nodes`, and repeats the space in front of that.
                let at = excerpt.tree.member(excerpt.body(), "nodes")?.key?.span.start;
                let before = &excerpt.tree.text[..at];
                let space = &before[before.trim_end().len()..];
                Edit { span: at..at, text: format!("\"schemaVersion\": {version},{space}") }
            }
        };
        Some((format!("Raise `schemaVersion` to {version}"), vec![edit.in_file(excerpt.file)]))
    }
}
