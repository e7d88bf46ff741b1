//! Whether a type of the old graph and one of the new are compatible. Entities are compared by
//! their fields, not their ids.

use axiom_analysis::walk::Ids;
use axiom_schema::graph::{Entity, Field, Primitive, Type};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::Graph;
use rustc_hash::{FxHashMap, FxHashSet};

use super::migrated::Migrated;

/// Where values of the type come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// A server stored them under the old type, and the new must hold them once they are migrated.
    Stored,
    /// Likewise a browser, which no migration reaches.
    InBrowser,
    /// An old client sends them, and the new type must take them.
    Sent,
    /// An outside system sends them, and the new type must take them. Keys that it does not declare
    /// are dropped.
    Received,
    /// They have the new type, and an old client reads them. It ignores fields and words that it
    /// does not know.
    Read,
}

pub(super) struct Types<'a> {
    pub old: &'a Graph,
    pub new: &'a Graph,
    /// No other entity differs, so no other is looked into.
    pub reshaped: &'a Ids,
    pub migrated: &'a Migrated<'a>,
}

/// Why values may not fit.
pub(super) struct Clash {
    pub reason: String,
    /// What a transaction would add so that stored values do.
    pub remedy: String,
}

impl Clash {
    pub(super) fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: remedy.into() }
    }

    pub(super) fn repeating(reason: String, field: FieldId) -> Self {
        let remedy = format!(
            "Give each row a value of its own, with a `populate` for `{field}`. If no value \
             repeats, commit this change by itself, with `migrate: false`."
        );
        Self { reason, remedy }
    }
}

impl Types<'_> {
    /// The first reason why they do not, if there is one.
    pub(super) fn clash(&self, old: &Type, new: &Type, usage: Use) -> Option<String> {
        self.first_clash(old, new, usage).map(|clash| clash.reason)
    }

    /// For the stored records of an entity of the old graph.
    pub(super) fn rows_clash(&self, entity_id: Id) -> Option<Clash> {
        let new = Type::Entity { entity_id: self.migrated.fate(entity_id)? };
        self.first_clash(&Type::Entity { entity_id }, &new, Use::Stored)
    }

    pub(super) fn first_clash(&self, old: &Type, new: &Type, usage: Use) -> Option<Clash> {
        let mut pending = Vec::new();
        if !agree(old, new, usage, &mut pending) {
            let reason = format!("its type changes from `{old}` to `{new}`");
            return Some(Clash::new(reason, "Retype it with `changeState`, and give `populate`."));
        }
        let mut seen = FxHashSet::default();
        while let Some(ids @ (old_id, new_id)) = pending.pop() {
            if (old_id != new_id || self.reshaped.contains(&old_id))
                && seen.insert(ids)
                && let Some(old) = self.old.node(old_id).and_then(|node| node.as_entity())
            {
                let Some(new) = self.new.node(new_id).and_then(|node| node.as_entity()) else {
                    let remedy = "Use `renameId` or `removeNode` on the entity.";
                    return Some(Clash::new(format!("the entity `{new_id}` is gone"), remedy));
                };
                let migrated =
                    (usage == Use::Stored).then(|| self.migrated.entity(old_id, old, new));
                let old = migrated.as_ref().unwrap_or(old);
                if let Some(clash) = records_clash(old, new, usage, &mut pending) {
                    return Some(Clash {
                        reason: format!("in `{new_id}`, {}", clash.reason),
                        ..clash
                    });
                }
            }
        }
        None
    }
}

/// Whether every value of `old` is one of `new`, as it is.
pub(crate) fn holds_all_of(new: &Type, old: &Type) -> bool {
    let mut entities = Vec::new();
    agree(old, new, Use::Stored, &mut entities) && entities.iter().all(|(old, new)| old == new)
}

fn populating(operation: &str, field: FieldId) -> String {
    format!(
        "Give `{operation}` a `populate`: the value of `{field}` in stored rows that have none."
    )
}

fn records_clash(
    old: &Entity,
    new: &Entity,
    usage: Use,
    pending: &mut Vec<(Id, Id)>,
) -> Option<Clash> {
    fn by_id(entity: &Entity) -> FxHashMap<FieldId, &Field> {
        entity.fields.iter().map(|field| (field.id, field)).collect()
    }
    let (old_fields, new_fields) = (by_id(old), by_id(new));
    for Field { id, value_type, .. } in &old.fields {
        let after = match new_fields.get(id) {
            Some(after) => after,
            None if usage == Use::Received => continue,
            None => {
                let remedy = format!("Use `renameId` or `removeField` on `{id}`.");
                return Some(Clash::new(format!("the field `{id}` is gone"), remedy));
            }
        };
        // Null fits any field that is not required, so for what is received, the test of that below
        // covers null.
        let before = if usage == Use::Received { value_type.bare() } else { value_type };
        if !agree(before, &after.value_type, usage, pending) {
            let reason =
                format!("the field `{id}` changes from `{value_type}` to `{}`", after.value_type);
            if agree(before.bare(), &after.value_type, usage, pending) {
                return Some(Clash { reason, remedy: populating("changeField", *id) });
            }
            let remedy = format!(
                "Retype `{id}` with `changeField`, and give `populate`. For a new spelling of a \
                 value, use `renameEnumValue`."
            );
            return Some(Clash { reason, remedy });
        }
    }
    let is_needed = |field: &Field| field.required && !field.value_type.is_optional();
    for Field { id, .. } in new.fields.iter().filter(|field| usage != Use::Read && is_needed(field))
    {
        let (reason, operation) = match old_fields.get(id) {
            None => (format!("the new field `{id}` is required"), "addField"),
            Some(before) if !is_needed(before) => {
                (format!("the field `{id}` becomes required"), "changeField")
            }
            Some(_) => continue,
        };
        return Some(Clash { reason, remedy: populating(operation, *id) });
    }
    let is_kept = matches!(usage, Use::Stored | Use::InBrowser);
    let identity = new.identity_field_id.filter(|id| is_kept && old.identity_field_id != Some(*id));
    identity.map(|id| Clash::repeating(format!("`{id}` becomes the identity, and may repeat"), id))
}

/// Compares all but entities, which it adds to `pending`, since they can nest without end.
fn agree(old: &Type, new: &Type, usage: Use, pending: &mut Vec<(Id, Id)>) -> bool {
    let (given, taken) = if usage == Use::Read { (new, old) } else { (old, new) };
    if given.is_optional() && !taken.is_optional() {
        return false;
    }
    match (old.bare(), new.bare()) {
        (Type::Entity { entity_id: old }, Type::Entity { entity_id: new }) => {
            pending.push((*old, *new));
            true
        }
        (Type::Collection { item_type: old }, Type::Collection { item_type: new }) => {
            agree(old, new, usage, pending)
        }
        (
            Type::Group { key_type, item_type },
            Type::Group { key_type: new_key, item_type: new_item },
        ) => agree(key_type, new_key, usage, pending) && agree(item_type, new_item, usage, pending),
        (Type::Enum { values: old }, Type::Enum { values: new }) => {
            let allowed: FxHashSet<_> = new.iter().collect();
            usage == Use::Read || old.iter().all(|word| allowed.contains(word))
        }
        (old, new) => old == new || (*taken.bare() == Type::STRING && is_text(given.bare())),
    }
}

fn is_text(value_type: &Type) -> bool {
    use Primitive::{Binary, Date, Datetime};
    matches!(
        value_type,
        Type::Enum { .. } | Type::Primitive { primitive: Date | Datetime | Binary }
    )
}
