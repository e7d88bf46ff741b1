//! `addField`: the field, and its value in every record of the entity that the graph spells out.

use std::any::Any;
use std::cell::LazyCell;

use axiom_analysis::checker::Notes;
use axiom_analysis::database::Database;
use axiom_analysis::index::{Index, List};
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Def, Expr, NodeKind};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::edit::{Edited, Editor, ensure_id, list_at, object_at, plain_expression};
use super::operation::Object;
use super::record::{DeclaredField, Record};

/// How a record is written.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// As a JSON object, in a seed or a literal.
    Constant,
    /// As an `object` expression.
    Constructor,
}

impl Spelling {
    /// Gives the record at `pointer` a field, unless it has that one. A constructor's `value` is an
    /// expression.
    pub fn supply(self, node: &mut Value, pointer: &str, field: Id, value: &Value) -> Edited<()> {
        match self {
            Self::Constant => {
                let record = node
                    .pointer_mut(pointer)
                    .ok_or_else(|| format!("there is no record at {pointer}"))?;
                let member = object_at(record, "")?.entry(field.as_str()).or_insert(Value::Null);
                if member.is_null() {
                    *member = value.clone();
                }
            }
            Self::Constructor => {
                let entries = list_at(node, &format!("{pointer}/entries"))?;
                if entries.iter().all(|entry| entry["fieldId"] != field.as_str()) {
                    entries.push(json!({"fieldId": field, "value": value}));
                }
            }
        }
        Ok(())
    }
}

impl Editor<'_> {
    pub(super) fn add_field(
        &mut self,
        entity_id: Id,
        mut field: Object,
        seed: Option<Value>,
        constructor: Option<Object>,
    ) -> Edited<Id> {
        let before = self.target(entity_id, Wanted::Kind(NodeKind::Entity))?;
        let id = ensure_id(&mut field, "field")?;
        let constructor = plain_expression("constructorValue", constructor)?;
        let after = self.edited(&before, |entity| {
            list_at(entity, "/fields").map(|fields| fields.push(field.into()))
        })?;
        self.draft
            .records
            .push(Record::AddField(DeclaredField { entity: after.clone(), id: FieldId(id) }));
        self.draft.update_node(before.clone(), after);
        if seed.is_some() || constructor.is_some() {
            self.fill_records(&before, id, seed.as_ref(), constructor.as_ref())?;
        }
        Ok(id)
    }

    fn fill_records(
        &mut self,
        entity: &StoredNode,
        field: Id,
        seed: Option<&Value>,
        constructor: Option<&Value>,
    ) -> Edited<()> {
        let fields = entity.as_entity().into_iter().flat_map(|entity| &entity.fields);
        let search = Search {
            entity: entity.key(),
            fields: fields.map(|field| field.id.as_str()).collect(),
        };
        let constant =
            constructor.filter(|it| it["kind"] == "literal").and_then(|it| it.get("value"));
        let database = self.database();
        let found = search.candidates(database.index()).into_iter().map(|node| {
            let value_for = |spelling| match spelling {
                Spelling::Constructor => constructor,
                // A literal in an expression builds a record too.
                Spelling::Constant => seed.or(constant.filter(|_| !is_seeded(node))),
            };
            let records = search.records(node, database).into_iter();
            let fills = records
                .filter_map(|(spelling, pointer)| Some((spelling, pointer, value_for(spelling)?)));
            (node.key(), fills.collect::<Vec<_>>())
        });
        for (id, fills) in found.filter(|(_, fills)| !fills.is_empty()).collect::<Vec<_>>() {
            let node = self.target(id, Wanted::Node)?;
            self.edit(node, |json| {
                fills.iter().try_for_each(|(spelling, pointer, value)| {
                    spelling.supply(json, pointer, field, value)
                })
            })?;
        }
        Ok(())
    }
}

fn is_seeded(node: &StoredNode) -> bool {
    node.as_state().is_some_and(|state| state.derivation.is_none())
}

/// The search for the records of one entity. A field's id is unique, so one key tells whose record
/// it is.
struct Search {
    entity: Id,
    fields: FxHashSet<&'static str>,
}

impl Search {
    /// The nodes that may hold one, in document order. An empty record mentions nothing, but its
    /// place has a type that leads to the entity: in the node itself, or in the state that it
    /// writes or the node that it calls.
    fn candidates<'a>(&self, index: &'a Index) -> Vec<&'a StoredNode> {
        let (mut found, mut pending) = (FxHashSet::from_iter([self.entity]), vec![self.entity]);
        let mut users: Vec<_> = self.fields.iter().map(|field| Id::new(field)).collect();
        while let Some(entity) = pending.pop() {
            for node in
                index.nodes_on(List::Mentioning(entity)).filter(|node| found.insert(node.key()))
            {
                match node.def {
                    Def::Entity(_) => pending.push(node.key()),
                    Def::State(_) => users.push(node.key()),
                    _ if !node.parameters().is_empty() => users.push(node.key()),
                    _ => {}
                }
            }
        }
        found.extend(users.into_iter().flat_map(|id| index.list(List::Mentioning(id))));
        let mut nodes: Vec<_> =
            found.into_iter().filter_map(|id| index.node(id).map(|node| &**node)).collect();
        nodes.sort_by_key(|node| index.order(node.key()));
        nodes
    }

    fn records(&self, node: &StoredNode, database: &Database) -> Vec<(Spelling, String)> {
        let typed = LazyCell::new(|| Notes::records_of(&database.reader(), node, self.entity));
        let is_field = |key: &str| self.fields.contains(key);
        let spelling_of =
            |part: &dyn Any| match (part.downcast_ref::<Expr>(), part.downcast_ref::<Value>()) {
                (Some(expr @ Expr::Object { entity_id, entries }), _) => match entity_id {
                    Some(named) => *named == self.entity,
                    None if entries.is_empty() => typed.contains(&Part::of(expr)),
                    None => entries.iter().any(|entry| is_field(entry.field_id.as_str())),
                }
                .then_some(Spelling::Constructor),
                (_, Some(value @ Value::Object(members))) => match members.is_empty() {
                    true => typed.contains(&Part::of(value)),
                    false => members.keys().any(|key| is_field(key)),
                }
                .then_some(Spelling::Constant),
                _ => None,
            };
        let mut found = Vec::new();
        node.for_each_part(|part, at| {
            found.extend(spelling_of(part).map(|spelling| (spelling, at.to_string())));
            true
        });
        found
    }
}
