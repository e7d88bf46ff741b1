//! `renameEnumValue`.

use axiom_analysis::checker::listed;
use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Reference;
use axiom_analysis::walk::Ids;
use axiom_schema::graph::{Change, Kind, Node, NodeKind, Type};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::TransportPolicy;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::OperationError;
use super::edit::{Edited, Editor};
use super::kept::is_stored;
use super::names::check_unused_by_migrations;
use super::populate::declaration;
use super::step::{Carrier, Step};
use super::value_flow::{Flow, Holder, Slot};
use crate::transform::rename_enum_value;

/// The type of a place, with the node that declares it.
fn declared(index: &Index, slot: Slot) -> Option<(Id, &Type)> {
    let (node, value_type) = match slot {
        Slot::Field(id) => (
            index.list(List::EntitiesDeclaring(id)).next_back()?,
            &declaration(index, id)?.value_type,
        ),
        Slot::Node(id) => (id, index.node(id)?.facts().value_type?),
        Slot::Member { owner, id } => {
            let node = index.node(owner)?;
            let parameters = node.parameters().iter().map(|it| (it.id, &it.value_type));
            let bindings = node.as_workflow().into_iter().flat_map(|it| it.bindings.iter());
            let mut all = parameters.chain(bindings.map(|it| (it.id, &it.value_type)));
            (owner, all.find(|(declared, _)| *declared == id)?.1.as_ref()?)
        }
        Slot::Part(_) => return None,
    };
    match value_type.core() {
        Type::Group { key_type, .. } => Some((node, key_type.core())),
        core => Some((node, core)),
    }
}

/// All that a rename changes.
#[derive(Default)]
struct Reach {
    carriers: Vec<Carrier>,
    /// The types and the texts that spell the value, by what has them.
    parts: IndexMap<Holder, Vec<Part>>,
    /// The stored texts that exchange values with the enum. They may hold anything else too.
    texts: Ids,
    /// The nodes with a type that has both words.
    clashes: Ids,
}

impl Reach {
    fn of(index: &Index, field: FieldId, own: &[String], from: &str, to: &str) -> Self {
        let (mut reach, mut flow, mut parts) =
            (Self::default(), Flow::new(index, from), Vec::new());
        // A parameter that takes any text may serve enums that have nothing else in common, so past
        // one of those only the very same enum counts.
        flow.spread(Slot::Field(field), false, |slot, is_past_text| {
            let carrier = match slot {
                Slot::Part(part) => {
                    parts.push(part);
                    return Some(is_past_text);
                }
                Slot::Field(FieldId(id)) | Slot::Node(id) => Carrier { owner: None, id },
                Slot::Member { owner, id } => Carrier { owner: Some(owner), id },
            };
            let is_text = match declared(index, slot) {
                Some((node, value_type @ Type::Enum { values })) => {
                    let has = |word: &str| values.iter().any(|value| value == word);
                    let is_same = values.len() == own.len() && own.iter().all(|word| has(word));
                    if !has(from) || is_past_text && !is_same {
                        return None;
                    }
                    reach.clashes.extend(has(to).then_some(node));
                    reach.parts.entry(Holder::Node(node)).or_default().push(Part::of(value_type));
                    false
                }
                Some((_, value_type)) if *value_type != Type::STRING => return None,
                Some(_) if is_stored_text(index, slot) => {
                    reach.texts.insert(carrier.id);
                    return None;
                }
                Some(_) => true,
                None => is_past_text || carrier.owner.is_some(),
            };
            reach.carriers.push(carrier);
            Some(is_text)
        });
        for part in parts {
            if let Some(holder) = flow.spellings.get(&part) {
                reach.parts.entry(*holder).or_default().push(part);
            }
        }
        reach.texts.retain(|id| !flow.option_fields.contains(&FieldId(*id)));
        reach
    }

    /// The carriers under whose ids values may be stored.
    fn holder_ids(&self, index: &Index) -> Vec<Id> {
        let holds = |carrier: &&Carrier| match (carrier.owner, index.node(carrier.id)) {
            (Some(owner), _) => declared(index, Slot::Member { owner, id: carrier.id }).is_some(),
            (None, Some(node)) => {
                matches!(
                    node.kind(),
                    NodeKind::State | NodeKind::Event | NodeKind::IntegrationOperation
                )
            }
            (None, None) => true,
        };
        let ids: Ids = self.carriers.iter().filter(holds).map(|carrier| carrier.id).collect();
        ids.into_iter().collect()
    }
}

fn is_stored_text(index: &Index, slot: Slot) -> bool {
    match slot {
        Slot::Node(id) => {
            let state = index.node(id).and_then(|node| node.as_state());
            state.is_some_and(is_stored)
        }
        _ => matches!(slot, Slot::Field(_)),
    }
}

impl Editor<'_> {
    pub(super) fn rename_enum_value(
        &mut self,
        field_id: FieldId,
        from: String,
        to: String,
    ) -> Edited {
        let entity = self.entity_declaring(field_id)?;
        let field = entity.as_entity().and_then(|it| it.field(field_id)).expect("it declares it");
        let Type::Enum { values } = field.value_type.core() else {
            return Err(format!("`{field_id}` is a `{}`, not an enum", field.value_type).into());
        };
        if !values.contains(&from) {
            let nearest = axiom_schema::nearest(&from, values.iter().map(String::as_str));
            let reason =
                format!("`{field_id}` has no value `{from}`, only {}", listed(values.iter()));
            return Err(OperationError::suggesting(reason, nearest.map(|it| Id::new(it).as_str())));
        }
        if values.contains(&to) {
            let reason = format!("`{field_id}` has the value `{to}` already");
            return Err(format!("{reason}; changeField with `populate` joins two values").into());
        }

        let index = self.index();
        // A rule in policies that cannot be read would be left behind.
        index.graph().policies_page()?;
        let reach = Reach::of(index, field_id, values, &from, &to);
        if !reach.clashes.is_empty() {
            let places = reach.clashes.iter().map(|id| Reference::at(index.graph(), *id, ""));
            let cause = format!("an enum that takes the values of `{field_id}` has `{to}` already");
            return Err(OperationError::about(&cause, places.collect()));
        }
        let holder_ids = reach.holder_ids(index);
        let mut result = json!({
            "references": reach.parts.values().map(Vec::len).sum::<usize>(),
            "holderIds": holder_ids,
        });
        if !reach.texts.is_empty() {
            let texts = listed(&reach.texts);
            result["note"] =
                format!("a `{from}` in {texts} stays as it is, since that holds any text").into();
        }

        let (mut nodes, mut policies) = (Vec::new(), Vec::new());
        for (holder, parts) in reach.parts {
            match holder {
                Holder::Node(id) => {
                    let node = index.node(id).expect("it was scanned");
                    nodes.push((node.clone(), respelled(node, parts, &from, &to)));
                }
                Holder::Policy(id) => {
                    let listed = index.graph().declaration(id).expect("it was scanned");
                    let TransportPolicy::StreamPolicy(old) = &listed.declaration.policy else {
                        continue;
                    };
                    let mut json = listed.declaration.to_value();
                    for pointer in old.pointers(parts).values() {
                        json.pointer_mut(pointer).into_iter().for_each(|it| *it = json!(to));
                    }
                    policies.extend(json.as_object().map(|json| (id.key, json.clone())));
                }
            }
        }
        check_unused_by_migrations(index, nodes.iter().map(|(node, _)| node.key()))?;
        let step = Step::implied(Change::RenameEnumValue { holder_ids, from, to });
        self.log(Step { carriers: reach.carriers, ..step });
        self.stage_all(nodes)?;
        for (key, value) in policies {
            self.set_policy(key, value)?;
        }
        Ok(result)
    }
}

fn respelled(node: &Node, parts: Vec<Part>, from: &str, to: &str) -> Node {
    let places: FxHashSet<_> = node.pointers(parts).into_values().collect();
    let mut changed = node.clone();
    changed.for_each_mut(|value: &mut Value, at| {
        if *value == from && places.contains(&at.to_string()) {
            *value = to.into();
        }
    });
    changed.for_each_mut(|value_type: &mut Type, at| {
        if places.contains(&at.to_string()) {
            rename_enum_value(value_type, from, to);
        }
    });
    changed
}
