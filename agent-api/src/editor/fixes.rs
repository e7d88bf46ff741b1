//! Edits that mend a finding.

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::{FieldId, Finding, Id, with_stack};
use serde_json::{Map, Value, json};

use super::{Buffer, Diagnostic, Edit, Span, meet};
use crate::db::List;
use crate::graph::StoredNode;
use crate::rule::suggested;
use crate::syntax::quoted;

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
    pub edits: Vec<Edit>,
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

/// The object under `key`, which is made if it is not there.
fn object_under<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Map<String, Value>> {
    let value = parent.as_object_mut()?.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut()
}

impl Buffer {
    /// The fixes for the findings on the lines of `span`.
    pub fn fixes(&mut self, span: Span) -> Vec<Fix> {
        let span = self.clamped(span);
        let start = self.text[..span.start].rfind('\n').map_or(0, |line_break| line_break + 1);
        let lines = start..self.text[span.end..].find('\n').map_or(self.text.len(), |length| span.end + length);
        // A minified file is all one line.
        let span = if self.piece_at(lines.end) - self.piece_at(lines.start)
            > 1 + self.piece_at(span.end) - self.piece_at(span.start)
        {
            span
        } else {
            lines
        };
        let verdict = self.database.verdict();
        let pieces = self.pieces.iter().take(self.piece_at(span.end) + 1).skip(self.piece_at(span.start));
        let subjects = pieces.flat_map(|piece| &piece.nodes).map(|held| Some(held.node.key())).chain([None]);
        let flaws = subjects
            .flat_map(|subject| verdict.flaws_of(subject))
            .filter(|flaw| !flaw.browser_only && self.is_shown(flaw));
        let fix = |diagnostic: Diagnostic| {
            let (title, edit) = self.respelling(&diagnostic).or_else(|| self.repair(&diagnostic.finding))?;
            Some(Fix { title, code: diagnostic.finding.code, span: diagnostic.span, edits: vec![edit] })
        };
        with_stack(|| self.placed(flaws).into_iter().filter(|it| meet(&it.span, &span)).filter_map(fix).collect())
    }

    fn respelling(&self, Diagnostic { finding, span, .. }: &Diagnostic) -> Option<(String, Edit)> {
        // There the misspelt word is only a part of the token.
        let word = suggested(finding).filter(|_| finding.code != "INVALID_ROUTE_PARAMETER")?;
        let edit = Edit { span: span.clone(), text: quoted(word) };
        self.text[span.clone()].starts_with('"').then(|| (format!("Change to `{word}`"), edit))
    }

    fn repair(&self, finding: &Finding) -> Option<(String, Edit)> {
        let node = self.index().node(Self::holder(finding)?)?;
        let pointer = finding.pointer.match_indices('/').nth(2).map_or("", |(at, _)| &finding.pointer[at..]);
        let (mut value, missing) = (node.to_value(), missing(finding));
        let is_unmentioned = self.index().list(List::Mentioning(node.key())).len() == 0;
        let title = match finding.code {
            "UNUSED_NODE" | "UNREACHABLE_UI_NODE" if is_unmentioned => return self.removal(node.key()),
            "FORGEABLE_SYSTEM_ACTION" => {
                object_under(&mut value, "invocation")?.insert("allowedSources".into(), json!(["system"]));
                format!("Make `{}` system-only", node.key())
            }
            _ if missing.is_empty() => return None,
            "MISSING_ACTION_ARGUMENT"
            | "MISSING_ARGUMENT"
            | "MISSING_EXPRESSION_ARGUMENT"
            | "INTEGRATION_ARGUMENT_MISMATCH" => {
                self.add_arguments(node, &mut value, pointer, &missing)?;
                format!("Add an argument for {}", crate::check::listed(&missing))
            }
            "INITIAL_VALUE_MISSING_REQUIRED_FIELD" | "INCOMPLETE_RECORD" => {
                self.add_fields(value.pointer_mut(pointer)?, finding, &missing)?;
                format!("Add the field {}", crate::check::listed(&missing))
            }
            _ => return None,
        };
        let (at, position) = self.places[&node.key()];
        let start = self.pieces[at].start + self.pieces[at].nodes[position].value.start;
        let after = self.graph().rewrite_node(node, &value).ok().filter(|_| !node.has_repeated_key())?;
        Some((title, Edit::between(node.member().value(), after.member().value(), start)))
    }

    /// `pointer` leads to the id of the callee.
    fn add_arguments(&self, node: &StoredNode, value: &mut Value, pointer: &str, missing: &[Id]) -> Option<()> {
        let callee = self.index().node(Id::existing(value.pointer(pointer)?.as_str()?)?)?;
        let (call, key) = match pointer.rsplit_once('/')? {
            (call, "actionId" | "expressionId" | "operationId") => (call, "arguments"),
            (call, "routeId") => (call, "parameters"),
            _ => return None,
        };
        let arguments = object_under(value.pointer_mut(call)?, key)?;
        for parameter in callee.parameters().iter().filter(|parameter| missing.contains(&parameter.id)) {
            let argument = match node.parameters().iter().any(|own| own.id == parameter.id) {
                true => json!({"kind": "ref", "targetId": parameter.id}),
                false => {
                    json!({"kind": "literal", "value": self.blank(parameter.value_type.as_ref().unwrap_or(&Type::STRING), 0)})
                }
            };
            arguments.insert(parameter.id.to_string(), argument);
        }
        Some(())
    }

    /// `record` is one in a seed or a literal, or an expression that gives one.
    fn add_fields(&self, mut record: &mut Value, finding: &Finding, missing: &[Id]) -> Option<()> {
        let entity = self.index().node(Id::existing(detail(finding, "entityId")?.as_str()?)?)?.as_entity()?;
        let fields =
            missing.iter().filter_map(|id| Some((*id, self.blank(&entity.field(FieldId(*id))?.value_type, 0))));
        match record["kind"].as_str().filter(|_| finding.code == "INCOMPLETE_RECORD") {
            Some("object") => {
                let entries = record.get_mut("entries")?.as_array_mut()?;
                entries.retain(|entry| missing.iter().all(|id| entry["fieldId"] != id.as_str()));
                entries.extend(
                    fields.map(|(id, value)| json!({"fieldId": id, "value": {"kind": "literal", "value": value}})),
                );
                return Some(());
            }
            Some("literal") => record = record.get_mut("value")?,
            Some(_) => return None,
            None => {}
        }
        record.as_object_mut().map(|record| record.extend(fields.map(|(id, value)| (id.to_string(), value))))
    }

    /// The plainest value of a type that is not `null`, since a required one may not be that.
    fn blank(&self, wanted: &Type, depth: usize) -> Value {
        match wanted.bare() {
            Type::Primitive { primitive: Primitive::Number } => json!(0),
            Type::Primitive { primitive: Primitive::Boolean } => json!(false),
            Type::Enum { values } => json!(values.first()),
            Type::Collection { .. } => json!([]),
            Type::Entity { entity_id } => {
                let entity =
                    self.index().node(*entity_id).and_then(|node| node.as_entity()).filter(|_| depth < BLANK_DEPTH);
                let required = entity.into_iter().flat_map(|entity| &entity.fields).filter(|field| field.required);
                required.map(|field| (field.id.as_str(), self.blank(&field.value_type, depth + 1))).collect()
            }
            _ => json!(""),
        }
    }

    /// Takes the comma after the node, or that before the last one.
    fn removal(&self, id: Id) -> Option<(String, Edit)> {
        let node = self.node_symbol(id)?.span;
        let before = self.text[..node.start].trim_ascii_end();
        let span = match self.text[node.end..].trim_ascii_start().strip_prefix(',') {
            Some(rest) => node.start..self.text.len() - rest.trim_ascii_start().len(),
            None => before.strip_suffix(',').unwrap_or(before).len()..node.end,
        };
        Some((format!("Remove `{id}`"), Edit { span, text: String::new() }))
    }
}
