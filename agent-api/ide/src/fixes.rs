//! Edits that mend a finding.

use axiom_analysis::index::List;
use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::suggested;
use axiom_edit::transaction::{supply_arguments, supply_entry, supply_member};
use axiom_schema::graph::{Def, Expr, Invocation, InvocationSource, Node, Op, Primitive, Type};
use axiom_schema::shape::{Encoder, Part, Shape};
use axiom_schema::{FieldId, FileId, Finding, Id, with_stack};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::quoted;
use serde_json::{Value, json};

use crate::diagnostics::enclosing_node;
use crate::{Application, Diagnostic, Edit, FileEdit, Span, clamped, meet, table_fixes};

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

pub(crate) fn detail<'a>(finding: &'a Finding, key: &str) -> Option<&'a Value> {
    finding.details.as_ref()?.get(key)
}

/// The parameters or fields that a finding asks for.
fn missing(finding: &Finding) -> Vec<Id> {
    let one = ["parameterId", "fieldId"].into_iter().filter_map(|key| detail(finding, key));
    let ids = detail(finding, "missing").and_then(Value::as_array).into_iter().flatten().chain(one);
    ids.filter_map(|id| Id::existing(id.as_str()?)).collect()
}

fn literal(value: Value) -> Expr {
    Expr::Literal { value: value.into() }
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
        let (mut mended, missing) = (Node::clone(node), missing(finding));
        let has_parent = self.index().list(List::Parents(node.key())).len() > 0;
        let title = match finding.code {
            "UNUSED_NODE" | "UNREACHABLE_UI_NODE" if !has_parent => {
                return self.removal(node.key());
            }
            "FORGEABLE_SYSTEM_ACTION" => {
                let Def::Action(action) = &mut mended.def else { return None };
                action.invocation =
                    Some(Invocation { allowed_sources: Some(vec![InvocationSource::System]) });
                format!("Make `{}` system-only", node.key())
            }
            "MISSING_READ_POLICY" => return self.first_read_policy(finding),
            "INVALID_MIGRATION_VERSION" => return self.raised_schema_version(finding),
            "MIGRATION_DESTRUCTIVE_UNMARKED" | "MIGRATION_TRANSFORM_TYPE_MISMATCH" => {
                self.mend_migration(&mut mended, finding)?
            }
            "INVALID_QUERY_OPERATION" => {
                let missing = self.missing_query_arguments(node, pointer)?;
                self.add_arguments(&mut mended, pointer, &missing)?;
                format!("Add an argument for {}", axiom_analysis::checker::listed(&missing))
            }
            code if missing.is_empty() && node.as_workflow().is_some() => {
                self.mend_workflow(&mut mended, code, pointer)?
            }
            code if missing.is_empty() => table_fixes::mend(&mut mended, code, pointer)?,
            "MISSING_ACTION_ARGUMENT"
            | "MISSING_ARGUMENT"
            | "MISSING_EXPRESSION_ARGUMENT"
            | "WORKFLOW_ARGUMENT_MISMATCH"
            | "INTEGRATION_ARGUMENT_MISMATCH" => {
                self.add_arguments(&mut mended, pointer, &missing)?;
                format!("Add an argument for {}", axiom_analysis::checker::listed(&missing))
            }
            "INITIAL_VALUE_MISSING_REQUIRED_FIELD" | "INCOMPLETE_RECORD" => {
                self.add_fields(&mut mended, pointer, finding, &missing)?;
                format!("Add the field {}", axiom_analysis::checker::listed(&missing))
            }
            _ => return None,
        };
        // Nothing changes where the place cannot take the fix, as a dialog takes no arguments.
        if mended == ***node {
            return None;
        }
        Some((title, vec![self.rewriting(node, &mended)?]))
    }

    /// The edit of the text that turns `node` into `changed`.
    pub(crate) fn rewriting(&self, node: &StoredNode, changed: &Node) -> Option<FileEdit> {
        if node.has_repeated_key() {
            return None;
        }
        let file = self.file_holding(node.key());
        let (segment, spanned) = file.find(node.key())?;
        let start = segment.in_file(&spanned.value).start;
        let json = node.encoded(changed, &mut Encoder::default()).ok()?;
        let after = self.graph().rewrite_node(node, &json).ok()?;
        Some(Edit::between(node.member().value(), after.member().value(), start).in_file(file.id))
    }

    /// `pointer` leads to the `queryId` of a `query` operation.
    fn missing_query_arguments(&self, node: &Node, pointer: &str) -> Option<Vec<Id>> {
        let position = pointer.strip_prefix("/operations/")?.strip_suffix("/queryId")?;
        let operation = node.as_action()?.operations.get(position.parse::<usize>().ok()?)?;
        let Op::Query { query_id, arguments, .. } = operation else { return None };
        let required = self.index().node(*query_id)?.parameters().iter().filter(|it| it.required);
        Some(required.map(|it| it.id).filter(|id| arguments.get(*id).is_none()).collect())
    }

    /// `pointer` leads to the id of the callee.
    fn add_arguments(&self, node: &mut Node, pointer: &str, missing: &[Id]) -> Option<()> {
        let mut callee = None;
        node.for_each_part(|part, at| {
            if let Some(id) = part.downcast_ref::<Id>()
                && at.to_string() == pointer
            {
                callee = Some((*id, Part::of(id)));
            }
            true
        });
        let (callee, mention) = callee?;

        let mut arguments = Vec::new();
        for parameter in self.index().node(callee)?.parameters() {
            if !missing.contains(&parameter.id) {
                continue;
            }
            // A caller with a parameter of the same id most likely means to pass that on.
            let argument = if node.parameters().iter().any(|own| own.id == parameter.id) {
                Expr::Ref { target_id: parameter.id }
            } else {
                literal(self.blank(parameter.value_type.as_ref().unwrap_or(&Type::STRING), 0))
            };
            arguments.push((parameter.id, argument));
        }
        supply_arguments(node, |id| Part::of(id) == mention, &arguments);
        Some(())
    }

    /// `pointer` leads to a record in a seed or a literal, or to an `object` expression.
    fn add_fields(
        &self,
        node: &mut Node,
        pointer: &str,
        finding: &Finding,
        missing: &[Id],
    ) -> Option<()> {
        let entity_id = Id::existing(detail(finding, "entityId")?.as_str()?)?;
        let entity = self.index().node(entity_id)?.as_entity()?;
        let fields = missing.iter().filter_map(|id| entity.field(FieldId(*id)));
        let blanks: Vec<_> =
            fields.map(|field| (field.id, self.blank(&field.value_type, 0))).collect();

        node.for_each_mut(|part: &mut Value, at| {
            if let Value::Object(record) = part
                && at.to_string() == pointer
            {
                for (field, blank) in &blanks {
                    supply_member(record, *field, blank);
                }
            }
        });
        node.for_each_mut(|part: &mut Expr, at| {
            if let Expr::Object { entries, .. } = part
                && at.to_string() == pointer
            {
                // An entry that is there, and counts as missing, is a null.
                entries.retain(|entry| !missing.contains(&entry.field_id.0));
                for (field, blank) in &blanks {
                    supply_entry(entries, *field, &literal(blank.clone()));
                }
            }
        });
        Some(())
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
