//! Edits that mend a finding.

use axiom_analysis::index::List;
use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::suggested;
use axiom_edit::transaction::{Spelling, object_at, supply_argument};
use axiom_schema::graph::{Primitive, Type};
use axiom_schema::{FieldId, FileId, Finding, Id, with_stack};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::quoted;
use serde_json::{Value, json};

use crate::diagnostics::enclosing_node;
use crate::{Application, Diagnostic, Edit, FileEdit, Span, clamped, meet};

/// How deep records are filled in. An entity may require itself.
const BLANK_DEPTH: usize = 4;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fix {
    pub title: String,
    /// The code of the finding that it mends.
    pub code: &'static str,
    /// The span of that finding.
    pub span: Span,
    /// They may lie in any file. Those of one file are together, in the order of its text.
    pub edits: Vec<FileEdit>,
}

fn detail<'a>(finding: &'a Finding, key: &str) -> Option<&'a Value> {
    finding.details.as_ref()?.get(key)
}

/// The parameters or fields that a finding asks for.
fn missing(finding: &Finding) -> Vec<Id> {
    let one = ["parameterId", "fieldId"].into_iter().filter_map(|key| detail(finding, key));
    let ids = detail(finding, "missing").and_then(Value::as_array).into_iter().flatten().chain(one);
    ids.filter_map(|id| Id::existing(id.as_str()?)).collect()
}

fn literal(value: Value) -> Value {
    json!({"kind": "literal", "value": value})
}

fn respelling(
    text: &str,
    Diagnostic { finding, span, .. }: &Diagnostic,
) -> Option<(String, Vec<FileEdit>)> {
    // In a route's path, the misspelt word is only a part of the token.
    let word = suggested(finding).filter(|_| finding.code != "INVALID_ROUTE_PARAMETER")?;
    let edit = Edit { span: span.clone(), text: quoted(word) }.in_file(finding.file);
    text[span.clone()].starts_with('"').then(|| (format!("Change to `{word}`"), vec![edit]))
}

impl Application {
    /// The fixes for the findings on the lines of `span`.
    pub fn fixes(&mut self, file: FileId, span: Span) -> Vec<Fix> {
        let verdict = self.database.verdict();
        let span = self.widened_to_lines(file, clamped(self.text(file), span));
        let findings = self.findings_near(file, &span, &verdict);
        let mut fixes = Vec::new();
        for diagnostic in self.placed(file, &findings, &mut Presenter::new(self.index())) {
            if meet(&diagnostic.span, &span)
                && let Some((title, edits)) = respelling(self.text(file), &diagnostic)
                    .or_else(|| with_stack(|| self.repair(&diagnostic.finding)))
            {
                let code = diagnostic.finding.code;
                fixes.push(Fix { title, code, span: diagnostic.span, edits });
            }
        }
        fixes
    }

    /// A minified file is all one line, so `span` stays as it is if its lines hold other nodes.
    fn widened_to_lines(&self, file: FileId, span: Span) -> Span {
        let text = self.text(file);
        let start = text[..span.start].rfind('\n').map_or(0, |line_break| line_break + 1);
        let lines = start..text[span.end..].find('\n').map_or(text.len(), |it| span.end + it);
        let Some(source) = self.graph_file(file) else { return lines };
        let segments = |span: &Span| source.segment_at(span.end) - source.segment_at(span.start);
        if segments(&lines) > 1 + segments(&span) { span } else { lines }
    }

    fn repair(&self, finding: &Finding) -> Option<(String, Vec<FileEdit>)> {
        let node = self.index().node(enclosing_node(finding)?)?;
        let pointer =
            finding.pointer.match_indices('/').nth(2).map_or("", |(at, _)| &finding.pointer[at..]);
        let (mut value, missing) = (node.to_value(), missing(finding));
        let has_parent = self.index().list(List::Parents(node.key())).len() > 0;
        let title = match finding.code {
            "UNUSED_NODE" | "UNREACHABLE_UI_NODE" if !has_parent => {
                return self.removal(node.key());
            }
            "FORGEABLE_SYSTEM_ACTION" => {
                object_at(&mut value, "/invocation")
                    .ok()?
                    .insert("allowedSources".into(), json!(["system"]));
                format!("Make `{}` system-only", node.key())
            }
            _ if missing.is_empty() => return None,
            "MISSING_ACTION_ARGUMENT"
            | "MISSING_ARGUMENT"
            | "MISSING_EXPRESSION_ARGUMENT"
            | "INTEGRATION_ARGUMENT_MISMATCH" => {
                self.add_arguments(node, &mut value, pointer, &missing)?;
                format!("Add an argument for {}", axiom_analysis::checker::listed(&missing))
            }
            "INITIAL_VALUE_MISSING_REQUIRED_FIELD" | "INCOMPLETE_RECORD" => {
                self.add_fields(value.pointer_mut(pointer)?, finding, &missing)?;
                format!("Add the field {}", axiom_analysis::checker::listed(&missing))
            }
            _ => return None,
        };
        Some((title, vec![self.rewriting(node, &value)?]))
    }

    /// The edit that gives a node this JSON.
    pub(crate) fn rewriting(&self, node: &StoredNode, value: &Value) -> Option<FileEdit> {
        let file = self.file_holding(node.key());
        let (segment, spanned) = file.find(node.key())?;
        let start = segment.in_file(&spanned.value).start;
        let after =
            self.graph().rewrite_node(node, value).ok().filter(|_| !node.has_repeated_key())?;
        Some(Edit::between(node.member().value(), after.member().value(), start).in_file(file.id))
    }

    /// `pointer` leads to the id of the callee.
    fn add_arguments(
        &self,
        node: &StoredNode,
        value: &mut Value,
        pointer: &str,
        missing: &[Id],
    ) -> Option<()> {
        let callee = self.index().node(Id::existing(value.pointer(pointer)?.as_str()?)?)?;
        callee.parameters().iter().filter(|parameter| missing.contains(&parameter.id)).try_for_each(
            |parameter| {
                let argument = match node.parameters().iter().any(|own| own.id == parameter.id) {
                    true => json!({"kind": "ref", "targetId": parameter.id}),
                    false => literal(
                        self.blank(parameter.value_type.as_ref().unwrap_or(&Type::STRING), 0),
                    ),
                };
                supply_argument(value, pointer, parameter.id, &argument).ok()
            },
        )
    }

    /// `record` is one in a seed or a literal, or an expression that gives one.
    fn add_fields(&self, record: &mut Value, finding: &Finding, missing: &[Id]) -> Option<()> {
        let entity = self
            .index()
            .node(Id::existing(detail(finding, "entityId")?.as_str()?)?)?
            .as_entity()?;
        let mut fields = missing
            .iter()
            .filter_map(|id| Some((*id, self.blank(&entity.field(FieldId(*id))?.value_type, 0))));
        let pointer = match record["kind"].as_str().filter(|_| finding.code == "INCOMPLETE_RECORD")
        {
            Some("object") => {
                // An entry that is there, and counts as missing, is a null.
                let entries = record.get_mut("entries")?.as_array_mut()?;
                entries.retain(|entry| missing.iter().all(|id| entry["fieldId"] != id.as_str()));
                return fields.try_for_each(|(id, it)| {
                    Spelling::Constructor.supply(record, "", id, &literal(it)).ok()
                });
            }
            Some("literal") => "/value",
            Some(_) => return None,
            None => "",
        };
        fields
            .try_for_each(|(id, value)| Spelling::Constant.supply(record, pointer, id, &value).ok())
    }

    /// The plainest value of a type that is not `null`, since a required one may not be that.
    fn blank(&self, wanted: &Type, depth: usize) -> Value {
        match wanted.bare() {
            Type::Primitive { primitive: Primitive::Number } => json!(0),
            Type::Primitive { primitive: Primitive::Boolean } => json!(false),
            Type::Enum { values } => json!(values.first()),
            Type::Collection { .. } => json!([]),
            Type::Entity { entity_id } => {
                let entity = self
                    .index()
                    .node(*entity_id)
                    .and_then(|node| node.as_entity())
                    .filter(|_| depth < BLANK_DEPTH);
                let required = entity
                    .into_iter()
                    .flat_map(|entity| &entity.fields)
                    .filter(|field| field.required);
                required
                    .map(|field| (field.id.as_str(), self.blank(&field.value_type, depth + 1)))
                    .collect()
            }
            _ => json!(""),
        }
    }
}
