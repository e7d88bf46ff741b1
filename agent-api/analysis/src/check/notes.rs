//! What a check knows at each part of a node, kept for the editor, which thus needs no rules of
//! scope or type.

use axiom_schema::graph::{Expr, Location, Selector, Type, Widget};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::CURSOR;
use rustc_hash::FxHashSet;

use crate::checker::{Check, Notes};
use crate::db::Reader;

impl Notes {
    /// `node` may be malformed, and need not be in the graph.
    pub fn of(read: &Reader, node: &StoredNode) -> Self {
        let mut cx = Check { notes: Some(Self::default()), ..Check::new(read, node) };
        cx.definition_or_ui();
        let holder = match node.as_widget() {
            Some(Widget::FieldDisplay { source, field_id, .. }) if is_cursor(*field_id) => {
                cx.infer_precisely(source)
            }
            Some(Widget::Input(input)) => (input.options.as_ref())
                .filter(|options| {
                    options
                        .label_field_id
                        .into_iter()
                        .chain([options.value_field_id])
                        .any(is_cursor)
                })
                .and_then(|options| cx.infer_precisely(&options.source)?.item().cloned()),
            _ => None,
        };
        cx.note_holder(holder);
        cx.notes.unwrap_or_default()
    }

    /// The values and `object`s in `node` whose place takes a record of this entity.
    pub fn records_of(read: &Reader, node: &StoredNode, entity_id: Id) -> FxHashSet<Part> {
        let mut cx = Check { notes: Some(Self::default()), ..Check::new(read, node) };
        cx.definition_or_ui();
        if !node.is_malformed() {
            crate::lint::node(&mut cx);
        }
        let records = cx.notes.unwrap_or_default().records.into_iter();
        records.filter(|(_, entity)| *entity == entity_id).map(|(part, _)| part).collect()
    }
}

fn is_cursor(id: impl Into<Id>) -> bool {
    id.into().as_str() == CURSOR
}

impl Check<'_> {
    pub(super) fn note_expression(&mut self, expr: &Expr) {
        let Some(mut notes) = self.notes.take() else { return };
        notes.expressions.push((Part::of(expr), self.infer_precisely(expr)));
        match expr {
            Expr::Ref { target_id } if is_cursor(*target_id) => {
                notes.locals_at_cursor = self.locals.clone()
            }
            Expr::Field { source, field_id } if is_cursor(*field_id) => {
                notes.holder_at_cursor = self.infer_precisely(source);
            }
            Expr::Object { entity_id, entries }
                if entries.iter().any(|entry| is_cursor(entry.field_id)) =>
            {
                notes.holder_at_cursor = entity_id.map(|entity_id| Type::Entity { entity_id });
            }
            _ => {}
        }
        self.notes = Some(notes);
    }

    pub(super) fn note_binder(&mut self, binder: &impl Shape, value_type: Option<&Type>) {
        if let Some(notes) = &mut self.notes {
            notes.binders.push((Part::of(binder), value_type.cloned()));
        }
    }

    /// `parent` is the type of what `location` is a step into.
    pub(super) fn note_step(&mut self, location: &Location, parent: Option<&Type>) {
        if let Some(notes) = &mut self.notes {
            notes.expressions.push((Part::of(location), self.types.of_location(location)));
        }
        match location {
            Location::Field { field_id, .. } if is_cursor(*field_id) => {
                self.note_holder(parent.cloned())
            }
            Location::CollectionItem { selector: Selector::Identity { field_id, .. }, .. }
                if is_cursor(*field_id) =>
            {
                self.note_holder(parent.and_then(Type::item).cloned());
            }
            _ => {}
        }
    }

    /// For a place that takes a field of this entity.
    pub(super) fn note_field(&mut self, field_id: &FieldId, entity_id: Id) {
        if is_cursor(*field_id) {
            self.note_holder(Some(Type::Entity { entity_id }));
        }
    }

    fn note_holder(&mut self, holder: Option<Type>) {
        if let Some(notes) = self.notes.as_mut().filter(|_| holder.is_some()) {
            notes.holder_at_cursor = holder;
        }
    }
}
