//! How two schemas differ. A rename is never guessed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::projection::find;
use super::{ProjectedEntity, Projection};
use crate::graph::Type;
use crate::{FieldId, Id};

/// What a change means for stored data, from mildest to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DiffClass {
    PresentationOnly,
    PersistenceCompatible,
    MigrationRequired,
    Destructive,
    IncompatibleAmbiguous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DiffKind {
    EntityAdded,
    EntityRemoved,
    IdentityChanged,
    FieldAdded,
    FieldRemoved,
    FieldTypeChanged,
    FieldRequiredChanged,
    StateAdded,
    StateRemoved,
    StateKindChanged,
    StateTypeChanged,
    RelationshipAdded,
    RelationshipRemoved,
    RelationshipChanged,
    ReadPolicyAdded,
    ReadPolicyMoved,
    ReadPolicyRemoved,
}

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffEntry {
    pub kind: DiffKind,
    pub class: DiffClass,
    /// `+` for added, `-` for removed, and else `~`.
    pub mark: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_id: Option<FieldId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relationship_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_policy_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_loss: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub authorization_change: bool,
    /// `{from, to}`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}

/// All differences between two schemas.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchemaDiff {
    pub from_version: u32,
    pub to_version: u32,
    pub entries: Vec<DiffEntry>,
    /// The worst class.
    pub verdict: DiffClass,
    pub by_class: BTreeMap<DiffClass, usize>,
    pub destructive: Vec<DiffEntry>,
    /// The entries that are `migration-required` or `destructive`.
    pub needs_migration: Vec<DiffEntry>,
}

use DiffClass::{Destructive, MigrationRequired, PersistenceCompatible as Compatible};
use DiffKind as Kind;

#[derive(Default)]
struct Entries(Vec<DiffEntry>);

impl Entries {
    /// `what` completes a sentence that begins with the subject.
    fn add(&mut self, kind: DiffKind, class: DiffClass, subject: Id, what: &str) -> &mut DiffEntry {
        use DiffKind::*;
        let mark = match kind {
            EntityAdded | FieldAdded | StateAdded | RelationshipAdded | ReadPolicyAdded => "+",
            EntityRemoved | FieldRemoved | StateRemoved | RelationshipRemoved
            | ReadPolicyRemoved => "-",
            _ => "~",
        };
        let may_lose = matches!(
            kind,
            EntityRemoved | FieldRemoved | StateRemoved | FieldTypeChanged | StateTypeChanged
        );
        let mut entry = DiffEntry {
            kind,
            class,
            mark,
            message: format!("`{subject}` {what}"),
            entity_id: None,
            field_id: None,
            state_id: None,
            relationship_id: None,
            read_policy_id: None,
            data_loss: may_lose.then_some(class == Destructive),
            authorization_change: false,
            details: None,
        };
        match kind {
            EntityAdded | EntityRemoved | IdentityChanged => entry.entity_id = Some(subject),
            FieldAdded | FieldRemoved | FieldTypeChanged | FieldRequiredChanged => {
                entry.field_id = Some(FieldId(subject));
            }
            StateAdded | StateRemoved | StateKindChanged | StateTypeChanged => {
                entry.state_id = Some(subject);
            }
            RelationshipAdded | RelationshipRemoved | RelationshipChanged => {
                entry.relationship_id = Some(subject);
            }
            ReadPolicyAdded | ReadPolicyMoved | ReadPolicyRemoved => {
                (entry.read_policy_id, entry.authorization_change) = (Some(subject), true);
            }
        }
        self.0.push_mut(entry)
    }

    fn retyped(&mut self, kind: DiffKind, subject: Id, old: &Type, new: &Type) {
        if old != new {
            let what = format!("changes from {old} to {new}");
            self.add(kind, class_of_retyping(old, new), subject, &what).change(old, new);
        }
    }

    fn entities(&mut self, old: &Projection, new: &Projection) {
        for added in new.entities.iter().filter(|it| old.entity(it.id).is_none()) {
            self.add(Kind::EntityAdded, Compatible, added.id, "is a new entity");
        }
        for before in &old.entities {
            let Some(after) = new.entity(before.id) else {
                self.add(Kind::EntityRemoved, Destructive, before.id, "is removed");
                continue;
            };
            if before.identity_field_id != after.identity_field_id {
                let class = DiffClass::IncompatibleAmbiguous;
                self.add(Kind::IdentityChanged, class, before.id, "has another identity field")
                    .change(before.identity_field_id, after.identity_field_id);
            }
            let first = self.0.len();
            self.fields(before, after);
            for entry in &mut self.0[first..] {
                entry.entity_id = Some(before.id);
            }
        }
    }

    fn fields(&mut self, old: &ProjectedEntity, new: &ProjectedEntity) {
        for added in &new.fields {
            if find(&old.fields, added.id.0, |it| it.id.0).is_none() {
                let what =
                    if added.required { "is a new required field" } else { "is a new field" };
                self.add(Kind::FieldAdded, needs_migration_if(added.required), added.id.0, what);
            }
        }
        for before in &old.fields {
            let id = before.id.0;
            let Some(after) = find(&new.fields, id, |it| it.id.0) else {
                self.add(Kind::FieldRemoved, Destructive, id, "is removed");
                continue;
            };
            self.retyped(Kind::FieldTypeChanged, id, &before.value_type, &after.value_type);
            if before.required != after.required {
                let what = if after.required { "becomes required" } else { "becomes optional" };
                self.add(Kind::FieldRequiredChanged, needs_migration_if(after.required), id, what);
            }
        }
    }

    fn states(&mut self, old: &Projection, new: &Projection) {
        for added in new.states.iter().filter(|it| old.state(it.id).is_none()) {
            self.add(Kind::StateAdded, Compatible, added.id, "is a new state");
        }
        for before in &old.states {
            let id = before.id;
            match new.state(id) {
                None => {
                    let class = if before.derived { Compatible } else { Destructive };
                    self.add(Kind::StateRemoved, class, id, "is removed");
                }
                Some(after) if (before.derived, before.draft) != (after.derived, after.draft) => {
                    let what = "changes between stored, derived and draft";
                    self.add(Kind::StateKindChanged, MigrationRequired, id, what).change(
                        json!({"derived": before.derived, "draft": before.draft}),
                        json!({"derived": after.derived, "draft": after.draft}),
                    );
                }
                Some(after) => {
                    self.retyped(Kind::StateTypeChanged, id, &before.value_type, &after.value_type);
                }
            }
        }
    }

    fn relationships(&mut self, old: &Projection, new: &Projection) {
        for added in &new.relationships {
            if find(&old.relationships, added.id, |it| it.id).is_none() {
                let class = needs_migration_if(added.required);
                self.add(Kind::RelationshipAdded, class, added.id, "is a new relationship");
            }
        }
        for before in &old.relationships {
            match find(&new.relationships, before.id, |it| it.id) {
                None => {
                    self.add(Kind::RelationshipRemoved, Compatible, before.id, "is removed");
                }
                Some(after) if after != before => self
                    .add(Kind::RelationshipChanged, MigrationRequired, before.id, "is changed")
                    .change(before, after),
                Some(_) => {}
            }
        }
    }

    fn read_policies(&mut self, old: &Projection, new: &Projection) {
        for after in &new.read_policies {
            match find(&old.read_policies, after.id, |it| it.id) {
                None => {
                    self.add(Kind::ReadPolicyAdded, Compatible, after.id, "is a new read policy");
                }
                Some(before) if before != after => self
                    .add(Kind::ReadPolicyMoved, Compatible, after.id, "governs another entity")
                    .change(before.entity_id, after.entity_id),
                Some(_) => {}
            }
        }
        for before in &old.read_policies {
            if find(&new.read_policies, before.id, |it| it.id).is_none() {
                self.add(Kind::ReadPolicyRemoved, Compatible, before.id, "is removed");
            }
        }
    }
}

impl DiffEntry {
    fn change(&mut self, from: impl Serialize, to: impl Serialize) {
        // A malformed type has no JSON, and shows as null.
        let (from, to) = (serde_json::to_value(from).ok(), serde_json::to_value(to).ok());
        self.details = Some(json!({"from": from, "to": to}));
    }
}

fn needs_migration_if(is_needed: bool) -> DiffClass {
    if is_needed { MigrationRequired } else { Compatible }
}

fn class_of_retyping(old: &Type, new: &Type) -> DiffClass {
    match (old, new) {
        (_, Type::Optional { value_type }) if **value_type == *old => Compatible,
        (Type::Enum { values: before }, Type::Enum { values: after }) => {
            if before.iter().all(|value| after.contains(value)) { Compatible } else { Destructive }
        }
        (Type::Collection { .. }, Type::Collection { .. }) => MigrationRequired,
        (Type::Collection { .. }, _) => Destructive,
        _ => MigrationRequired,
    }
}

impl SchemaDiff {
    /// The message of the first change that stored data may not survive.
    pub fn first_unsafe_change(self) -> Option<String> {
        let mut entries = self.entries.into_iter();
        entries.find(|entry| entry.class > DiffClass::PersistenceCompatible).map(|it| it.message)
    }

    pub fn between(old: &Projection, new: &Projection) -> Self {
        let mut entries = Entries::default();
        entries.entities(old, new);
        entries.states(old, new);
        entries.relationships(old, new);
        entries.read_policies(old, new);
        let Entries(entries) = entries;
        let of = |classes: &[DiffClass]| -> Vec<_> {
            entries.iter().filter(|entry| classes.contains(&entry.class)).cloned().collect()
        };
        let (mildest, worst) = (DiffClass::PresentationOnly, DiffClass::IncompatibleAmbiguous);
        let count = |class| (class, entries.iter().filter(|entry| entry.class == class).count());
        Self {
            from_version: old.schema_version,
            to_version: new.schema_version,
            verdict: entries.iter().map(|entry| entry.class).max().unwrap_or(mildest),
            by_class: [mildest, Compatible, MigrationRequired, Destructive, worst]
                .map(count)
                .into(),
            destructive: of(&[Destructive]),
            needs_migration: of(&[MigrationRequired, Destructive]),
            entries,
        }
    }
}
