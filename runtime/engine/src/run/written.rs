//! The last check of an action: each row that it wrote must be one that a start and an import would
//! take.

use axiom_schema::graph::Type;
use axiom_schema::shape::Path;
use axiom_schema::{Diagnostic, FieldId};
use smol_str::SmolStr;

use super::Run;
use crate::program::{FitErrorKind, FitErrorRef, TypeCheck};
use crate::rows::{Apart, changed_members};
use crate::{Program, RowId, Value};

/// One row can be wrong in as many places as it has parts.
const MAX_PER_ROW: usize = 100;

impl Run<'_> {
    pub(super) fn judge_writes(&mut self) {
        let program = self.program;
        let old_rows = std::mem::take(&mut self.transaction.old_rows);
        for (&(state, row), old) in
            old_rows.iter().filter(|((state, _), _)| !program.ir().states[*state].draft)
        {
            let Some(new) = self.store.states[state].rows.get(row).cloned() else { continue };
            let mut errors = Vec::new();
            let mut refuse = |found: FitErrorRef| {
                // What an action writes is put into UTC, so such a time was there before, and it is
                // a valid one.
                let is_tolerated = matches!(found.kind, FitErrorKind::TimeSpelling { .. })
                    || (program.is_hidden_table(state) && is_inherited(&found, old.as_ref(), &new));
                if !is_tolerated && errors.len() < MAX_PER_ROW {
                    errors.push(diagnostic_of(program, state, row, &found));
                }
            };
            let apart: Vec<_> = Apart::all_in(row, &new).iter().map(|apart| apart.list).collect();
            let mut check = TypeCheck::of_stored(program, &mut refuse);
            check.skipped = &apart;
            check.row(state, row, &new);
            check.skipped = &[];
            if let Some(declared) = program.row_type(state, row).filter(|_| !apart.is_empty()) {
                for (member, _) in changed_members(row, old.as_ref(), Some(&new)) {
                    if let Some((apart, key)) = Apart::holding(member, &new)
                        && let Some(declared) = program.member_type(declared, &apart)
                    {
                        judge_member(
                            &mut check,
                            program,
                            (&apart, key),
                            declared,
                            &apart.path,
                            Path::Root,
                        );
                    }
                }
            }
            if let Some(identity @ (_, field)) = program.states[state].identity
                && self.has_twin((state, row), &new, field, program.states[state].identity_index)
            {
                check.repeated_identity(identity, Path::Root);
            }
            for &(entity_id, field, index) in &program.states[state].unique {
                if self.has_twin((state, row), &new, field.as_str(), index) {
                    check.repeated_value(entity_id, field);
                }
            }
            for error in errors {
                self.report(|| error);
            }
        }
        self.transaction.old_rows = old_rows;
        for position in 0..self.transaction.written.len() {
            self.judge_shape(self.transaction.written[position]);
        }
    }

    /// Refuses a list in a state that is not declared a collection. The check of rows cannot, since
    /// an empty list has none.
    fn judge_shape(&mut self, state: usize) {
        let (program, mut errors) = (self.program, Vec::new());
        let node = &program.ir().states[state];
        if self.store.states[state].rows.whole.is_none() && !program.is_list(state) && !node.draft {
            let mut refuse = |found: FitErrorRef| {
                errors.push(diagnostic_of(program, state, RowId::WHOLE, &found))
            };
            TypeCheck::of_stored(program, &mut refuse).list_in_place_of(&node.value_type);
        }
        for error in errors {
            self.report(|| error);
        }
    }

    /// Whether another row has what this row's `value` has in a field, other than null.
    fn has_twin(
        &mut self,
        (state, row): (usize, RowId),
        value: &Value,
        field: &str,
        index: Option<usize>,
    ) -> bool {
        let own = value.field(field);
        if own.is_null() || row == RowId::WHOLE {
            return false;
        }
        let table = self.store.states[state].rows.table.clone();
        let is_twin = |other: RowId| {
            other != row && table.rows().get(&other).is_some_and(|it| it.field(field).is_same(own))
        };
        match index {
            Some(index) => self.store.look_up(index, own.fingerprint()).any(is_twin),
            None => table.rows().keys().copied().any(is_twin),
        }
    }
}

/// Whether the error is in a field that the action left as it was. Axiom 1.0 takes the rows of its
/// tables unchecked, and its actions may change the other fields of such a row.
fn is_inherited(error: &FitErrorRef, old: Option<&Value>, new: &Value) -> bool {
    let (Some(old), Path::Key(Path::Root, field)) = (old, &error.at) else { return false };
    error.kind != FitErrorKind::RepeatedValue && old.get(field) == new.get(field)
}

/// Checks one member of a long list. Its position would take a walk to find, so the pointer has `-`
/// in its place. `path` is the rest
/// of the way to the list.
fn judge_member(
    check: &mut TypeCheck,
    program: &Program,
    (apart, key): (&Apart, i64),
    declared: &Type,
    path: &[&SmolStr],
    at: Path,
) {
    if let Some((field, rest)) = path.split_first() {
        return judge_member(check, program, (apart, key), declared, rest, at.key(field));
    }
    let Some(member) = apart.members.get(key) else { return };
    check.value(member, declared, at.key("-"));
    let Some(identity @ (_, field)) = program.identity_of(declared) else { return };
    let own = member.field(field);
    let is_twin = |other: i64| {
        other != key && apart.members.get(other).is_some_and(|it| it.field(field).is_same(own))
    };
    let has_twin = !own.is_null()
        && match apart.members.candidates(field, own) {
            Some(mut candidates) => candidates.any(is_twin),
            None => apart.members.iter().any(|(other, _)| is_twin(other)),
        };
    if has_twin {
        check.repeated_identity(identity, at.key("-"));
    }
}

/// Whether a diagnostic of an action is one of this check's. No other has one state as both its
/// node and its state.
pub(crate) fn is_about_stored_data(diagnostic: &Diagnostic) -> bool {
    diagnostic.state_id.is_some() && diagnostic.state_id == diagnostic.node_id
}

/// The diagnostic quotes no identity, since that may be a value which the caller is not to see.
fn diagnostic_of(program: &Program, state: usize, row: RowId, found: &FitErrorRef) -> Diagnostic {
    let code = match found.kind {
        FitErrorKind::RepeatedIdentity => "DUPLICATE_IDENTITY",
        FitErrorKind::RepeatedValue => "DUPLICATE_VALUE",
        FitErrorKind::OtherWord => "ENUM_VALUE_INVALID",
        FitErrorKind::MissingField => "REQUIRED_FIELD_MISSING",
        _ => "TYPE_MISMATCH",
    };
    let (id, pointer) = (program.ir().states[state].id, found.at.to_string());
    let holder =
        if row == RowId::WHOLE { format!("`{id}`") } else { format!("a member of `{id}`") };
    let place = pointer.strip_prefix('/').map(|part| format!("`{part}` of ")).unwrap_or_default();
    let mut error = Diagnostic::error(code, format!("{place}{holder} {}", found.message));
    (error.node_id, error.state_id) = (Some(id), Some(id));
    if let (FitErrorKind::RepeatedValue, Path::Key(_, field)) = (found.kind, &found.at) {
        error.field_id = Some(FieldId::new(field));
    }
    match found.entity_id {
        Some(entity_id) => error.with("entityId", entity_id),
        None => error,
    }
}
