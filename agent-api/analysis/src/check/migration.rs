//! Migrations, and the chain that they form.

use axiom_schema::graph::{
    Change, Expr, FieldChange, Function, Header, Migration, MigrationOp, NodeKind, Type,
};
use axiom_schema::{FieldId, Id, evolution, json, reserved};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::{self, RawFindings};
use crate::types::Local;

/// Reports a version below the graph's that has no migration, or several.
pub(super) fn chain(read: &Reader, header: &Header, findings: &mut RawFindings) {
    let to = evolution::version_of(header.schema_version);
    let Some(declared) = header.schema_version.as_ref().filter(|_| to > 1) else { return };
    let all = read.all(List::Kind(NodeKind::Migration));
    let migrations = all.filter_map(|id| Some((*id, read.body(*id)?.as_migration()?)));
    if evolution::path(migrations, 1, to).is_none() {
        let gap = (1..to).find(|version| !read.any(List::MigrationsFrom(*version)));
        let cause = match gap {
            Some(version) => format!("no migration leads from {version} to {}", version + 1),
            None => "two migrations start from one version".to_owned(),
        };
        let message = format!("the graph is at schema {to}, but {cause}");
        findings
            .report(&rule::MIGRATION_PATH_NOT_FOUND, declared, message)
            .details(json!({"from": 1, "to": to}));
    }
}

impl Check<'_> {
    pub(super) fn migration(&mut self, migration: &Migration) {
        self.versions(migration);
        let mut seen = FxHashSet::default();
        for MigrationOp { id, .. } in migration.all_operations() {
            let first = self.read.first(List::MigrationsWithOperation(*id)).unwrap_or(self.id);
            if !seen.insert(*id) || first != self.id {
                let message = format!("`{first}` already has an operation `{id}`");
                self.report(&rule::DUPLICATE_MIGRATION_OPERATION_ID, id, message)
                    .details(json!({"operationId": id}));
            }
        }
        for op in migration.all_operations() {
            self.migration_operation(op);
            if let Some(transform) = op.change.transform() {
                self.transform(op, transform);
            }
            if let Change::TransformField { entity_id, field_id, to_type, .. } = &op.change {
                self.final_type(migration, op, (*entity_id, *field_id), to_type);
            }
        }
    }

    fn versions(&mut self, migration: &Migration) {
        // The details repeat the versions as they are written, whatever their type.
        let written = |key| -> Option<Value> { json::parse(json::member(self.text, key)?).ok() };
        let rule = &rule::INVALID_MIGRATION_VERSION;
        let Some(from) = migration.source().filter(|_| migration.is_one_step()) else {
            let details =
                json!({"fromSchema": written("fromSchema"), "toSchema": written("toSchema")});
            let message = "`fromSchema` is a whole number from 1 up, and `toSchema` is one more";
            match migration.source().and(migration.to_schema.as_ref()) {
                Some(to) => self.report(rule, to, message),
                None => match &migration.from_schema {
                    Some(from) => self.report(rule, from, message),
                    None => self.report(rule, self.node, message),
                },
            }
            .details(details);
            return;
        };
        let (to, version) = (u64::from(from) + 1, self.read.schema_version());
        if from >= version {
            let message =
                format!("this leads to schema {to}, but the graph's `schemaVersion` is {version}");
            self.report(rule, &migration.to_schema, message)
                .details(json!({"fromSchema": from, "toSchema": to, "schemaVersion": version}))
                .help(format!("Set `schemaVersion` to {to}."));
        }
        if let Some(first) = self.read.first(List::MigrationsFrom(from)).filter(|it| *it != self.id)
        {
            let message = format!("`{first}` already leads from schema {from}");
            self.report(&rule::MIGRATION_CHAIN_FORK, &migration.from_schema, message)
                .details(json!({"fromSchema": from, "first": first}));
        }
    }

    fn migration_operation(&mut self, op: &MigrationOp) {
        let (id, kind) = (op.id, op.change.kind());
        if op.change.is_removal() && !op.destructive {
            let message = format!("`{kind}` loses data, so `{id}` must say `destructive: true`");
            self.report(&rule::MIGRATION_DESTRUCTIVE_UNMARKED, op, message)
                .details(json!({"operationId": id, "kind": kind}));
        }
        let lack = match &op.change {
            Change::AddField { field, populate: None, .. } if field.required => {
                let message =
                    format!("`{}` is required, and stored records get no value", field.id);
                self.report(&rule::MIGRATION_REQUIRED_FIELD_WITHOUT_DEFAULT, field, message)
                    .details(json!({"operationId": id, "fieldId": field.id}));
                return;
            }
            Change::ChangeField {
                to: None | Some(FieldChange { value_type: None, required: None }),
                ..
            } => "a `to` with `valueType` or `required`",
            Change::TransformRecord { produce, .. }
                if !matches!(produce, Some(Expr::Object { .. })) =>
            {
                "an `object` expression as its `produce`"
            }
            Change::AddRelationship { relationship }
                if relationship
                    .as_ref()
                    .is_none_or(|it| it.kind != Some(NodeKind::Relationship)) =>
            {
                "a whole node of the kind `relationship`"
            }
            Change::RemoveRelationship { relationship_id }
                if relationship_id.is_none_or(|id| id.as_str().is_empty()) =>
            {
                "a `relationshipId`"
            }
            _ => return,
        };
        self.report(&rule::INVALID_MIGRATION_OPERATION, op, format!("`{kind}` needs {lack}"))
            .details(json!({"operationId": id}));
    }

    fn transform(&mut self, op: &MigrationOp, transform: &Expr) {
        let given = op.constants.iter().map(|constant| constant.id);
        let given: Vec<_> = given.chain([Id::new(reserved::MIGRATION_OLD)]).collect();
        let (mut names, mut draw) = (FxHashSet::from_iter(given.iter().copied()), None);
        transform.for_each(&mut |expr| {
            names.extend(expr.iteration().map(|each| *each.scope_id));
            if let Expr::Call { function: function @ (Function::Now | Function::Uuid), .. } = expr {
                draw.get_or_insert(function);
            }
        });
        let rule = &rule::MIGRATION_TRANSFORM_IMPURE;
        if let Some(function) = draw {
            let message = format!("`{function}` would give a migration that resumes other data");
            self.report(rule, function, message).details(json!({"operationId": op.id}));
        }
        let mut stranger = None;
        transform.for_each_ref(|id| stranger = (!names.contains(id)).then_some(id).or(stranger));
        if let Some(id) = stranger {
            let old = reserved::MIGRATION_OLD;
            let message = format!("a transform sees only `{old}` and its constants, not `{id}`");
            self.report(rule, id, message)
                .details(json!({"operationId": op.id, "scope": id}))
                .suggest(id.as_str(), given.iter().map(|id| id.as_str()));
        }
        self.locals.extend(given.into_iter().map(|id| Local::new(id, None)));
        self.unvalidated_expression(transform);
        self.locals.clear();
    }

    fn final_type(
        &mut self,
        migration: &Migration,
        op: &MigrationOp,
        (entity_id, id): (Id, FieldId),
        to_type: &Type,
    ) {
        let declared = self.read.field_of(entity_id, id).map(|field| &field.value_type);
        let Some(declared) = declared.filter(|declared| *declared != to_type) else { return };
        // Axiom has no renames, so its verdict does not bind a graph that has one. After a rename,
        // the graph's field may have other values, or be another field.
        if !self.read.changes_after(migration, op, id.0).any(Change::is_addition) {
            let message = format!("`toType` is {to_type}, but the graph's `{id}` is {declared}");
            self.report(&rule::MIGRATION_TRANSFORM_TYPE_MISMATCH, to_type, message)
                .details(json!({"operationId": op.id, "fieldId": id}));
        }
    }
}
