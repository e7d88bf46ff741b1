//! Queries, the relationships that they follow, and the operation that runs one.

use axiom_schema::graph::{
    Aggregate, AggregateFunction, Arguments, Cardinality, Expr, NodeKind, PaginationStrategy,
    Primitive, Projection, Query, Relationship, RelationshipUse, Type,
};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::a_kind;
use rustc_hash::FxHashSet;

use crate::checker::{Check, missing_arguments, stray_arguments};
use crate::rule::{self, Rule};
use crate::signature::Signature;
use crate::types::Local;

fn is_orderable(found: &Type) -> bool {
    match found {
        Type::Primitive { primitive } => *primitive != Primitive::Binary,
        _ => matches!(found, Type::Enum { .. }),
    }
}

impl Check<'_> {
    /// Leaves the row, the parameters and each `bindAs` in scope.
    pub(super) fn query(&mut self, query: &Query) {
        let row = self.record_type(&query.source, &rule::UNKNOWN_QUERY_ENTITY);
        self.named_authorization_policy(&query.authorization_policy);
        self.bind(&query.row_scope_id, Local::new(query.row_scope_id, row));
        self.query_parameters(query);
        for used in &query.relationships {
            self.relationship_use(used, query.source);
        }
        self.no_state_in(query.clauses(), "a query");
        if let Some(filter) = &query.filter {
            self.row_condition(filter, &rule::INVALID_QUERY_PREDICATE);
        }
        for sort in &query.sort {
            self.ordering_key(&sort.key, &rule::INVALID_QUERY_SORT);
        }
        if let Some(projection) = &query.projection {
            self.projection(projection);
        }
        if !query.group_by.is_empty() && !query.is_aggregate() {
            let message = "`groupBy` needs an `aggregate` to compute for each group";
            self.report(&rule::INVALID_QUERY_GROUPING, &query.group_by, message);
        }
        for key in &query.group_by {
            self.ordering_key(key, &rule::INVALID_QUERY_GROUPING);
        }
        for aggregate in &query.aggregate {
            self.aggregate(aggregate);
        }
        self.pagination(query);
        self.named_read_policy(query);
    }

    fn query_parameters(&mut self, query: &Query) {
        let rule = &rule::INVALID_QUERY_PARAMETER;
        let mut seen = FxHashSet::default();
        for parameter in query.parameters.iter() {
            let id = &parameter.id;
            if !seen.insert(*id) {
                self.report(rule, id, format!("this query already has a parameter `{id}`"));
            }
            if let Some(kind) = self.read.kind(*id) {
                self.report(rule, id, format!("`{id}` is already the id of {}", a_kind(kind)));
            } else if self.is_local(*id) {
                self.report(rule, id, format!("`{id}` is already in scope here"));
            } else if self.is_global_without_node(*id) {
                let message = format!(
                    "`{id}` already names the caller, or a parameter of an action or a route"
                );
                self.report(rule, id, message);
            }
            self.parameter_types(std::slice::from_ref(parameter));
            self.locals.push(Local::new(*id, parameter.value_type.clone()));
        }
    }

    fn relationship_use(&mut self, used: &RelationshipUse, source: Id) {
        let RelationshipUse { relationship_id: id, bind_as, .. } = used;
        self.expect_kind(id, NodeKind::Relationship, &rule::UNKNOWN_RELATIONSHIP);
        if self.read.kind(*bind_as).is_some() || self.is_local(*bind_as) {
            let message = format!("`{bind_as}` is already the id of a node, or in scope here");
            self.report(&rule::INVALID_QUERY_PARAMETER, bind_as, message);
        }
        let Some(link) = self.read.relationship(*id) else { return };
        if link.from.entity_id != source {
            let start = link.from.entity_id;
            let message = format!("`{id}` starts at `{start}`, and this query reads `{source}`");
            self.report(&rule::INVALID_RELATIONSHIP, id, message)
                .help("Use a relationship whose `from` is the query's source.");
        }
        let mut joined = Type::Entity { entity_id: link.to.entity_id };
        if link.cardinality == Cardinality::ToMany {
            joined = Type::collection_of(joined);
        }
        self.note_binder(bind_as, Some(&joined));
        self.locals.push(Local::new(*bind_as, Some(joined)));
    }

    /// Reports each state that the expressions name themselves, at its first mention.
    pub(super) fn no_state_in<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>, owner: &str) {
        let mut seen = FxHashSet::default();
        for expr in all {
            expr.for_each_ref(|id| {
                if !self.is_local(*id) && self.read.state(*id).is_some() && seen.insert(*id) {
                    let message = format!("`{id}` is a state, and {owner} cannot read one");
                    self.report(&rule::QUERY_STATE_REF_NOT_ALLOWED, id, message);
                }
            });
        }
    }

    pub(super) fn row_condition(&mut self, condition: &Expr, rule: &'static Rule) {
        self.typed_clause(condition, rule, "a boolean", |found| *found == Type::BOOLEAN);
    }

    fn ordering_key(&mut self, key: &Expr, rule: &'static Rule) {
        self.typed_clause(
            key,
            rule,
            "a number, a text, a time, a boolean or an enum",
            is_orderable,
        );
    }

    fn typed_clause(
        &mut self,
        clause: &Expr,
        rule: &'static Rule,
        wanted: &str,
        fits: fn(&Type) -> bool,
    ) {
        self.expression(clause);
        if let Some(found) = self.infer(clause).filter(|found| !fits(found.bare())) {
            self.report(rule, clause, format!("expected {wanted}, but this is {found}"));
        }
    }

    fn projection(&mut self, Projection { entity_id, fields }: &Projection) {
        let rule = &rule::INVALID_QUERY_PROJECTION;
        let is_entity = self.expect_kind(entity_id, NodeKind::Entity, rule);
        for field in fields {
            self.expression(&field.value);
            if is_entity
                && let Some(wanted) = self.declared_field(*entity_id, &field.id, rule)
                && let Some(found) = self.infer(&field.value).filter(|it| it.clashes_with(&wanted))
            {
                let message = format!("`{}` takes {wanted}, but this is {found}", field.id);
                self.report(rule, &field.value, message).field(field.id);
            }
        }
    }

    /// The field's type. Reports a field that the entity does not declare.
    fn declared_field(&mut self, entity_id: Id, id: &FieldId, rule: &'static Rule) -> Option<Type> {
        self.note_field(id, entity_id);
        let declared = self.read.field_of(entity_id, *id);
        if declared.is_none() {
            let entity = self.read.body(entity_id).and_then(|node| node.as_entity());
            let known = entity.into_iter().flat_map(|entity| &entity.fields);
            self.report(rule, id, format!("`{entity_id}` has no field `{id}`"))
                .field(*id)
                .suggest(id.as_str(), known.map(|field| field.id.as_str()));
        }
        declared.map(|field| field.value_type.clone())
    }

    fn aggregate(&mut self, aggregate: &Aggregate) {
        use AggregateFunction::{Average, Count, Sum};
        let rule = &rule::INVALID_QUERY_AGGREGATE;
        match (aggregate.function, &aggregate.key) {
            (Count, None) => {}
            (Count, Some(key)) => {
                self.report(rule, key, "`count` counts rows, and takes no `key`");
            }
            (function, None) => {
                self.report(rule, aggregate, format!("`{function}` needs a `key`"));
            }
            (Sum | Average, Some(key)) => {
                self.typed_clause(key, rule, "a number", |found| *found == Type::NUMBER);
            }
            (_, Some(key)) => self.ordering_key(key, rule),
        }
        if aggregate.r#as.is_none_or(|name| name.as_str().is_empty()) {
            self.report(rule, aggregate, "this aggregate has no `as` to name its result");
        }
    }

    fn pagination(&mut self, query: &Query) {
        let size = query.pagination.as_ref().and_then(|paging| paging.max_page_size.as_ref());
        if let Some(size) = size.filter(|size| **size <= 0.0) {
            let message = format!("`maxPageSize` must be above 0, not {size}");
            self.report(&rule::INVALID_QUERY_PARAMETER, size, message)
                .help("Raise it, or leave it out for 100.");
        }
        let source = &query.source;
        if query.strategy() == PaginationStrategy::Cursor
            && self.read.signature(*source) == Some(Signature::Entity { identity: None })
        {
            let message = format!("a cursor needs an identity field, and `{source}` has none");
            self.report(&rule::UNSTABLE_PAGINATION, source, message);
        }
    }

    fn named_read_policy(&mut self, Query { read_policy_id, source, .. }: &Query) {
        let Some(id) = read_policy_id else { return };
        self.expect_kind(id, NodeKind::ReadPolicy, &rule::UNKNOWN_READ_POLICY);
        if let Some(Signature::ReadPolicy { entity_id, .. }) = self.read.signature(*id)
            && entity_id != *source
        {
            let message = format!("`{id}` governs `{entity_id}`, and this query reads `{source}`");
            self.report(&rule::INVALID_READ_POLICY, id, message)
                .help("Leave `readPolicyId` out: the read policy of the source then applies.");
        }
    }

    pub(super) fn relationship(
        &mut self,
        Relationship { from, to, cardinality, .. }: &Relationship,
    ) {
        let rule = &rule::INVALID_RELATIONSHIP;
        let types = [from, to].map(|end| {
            self.record_type(&end.entity_id, &rule::UNKNOWN_QUERY_ENTITY)?;
            self.declared_field(end.entity_id, &end.field_id, rule)
        });
        let single_end = match cardinality {
            Cardinality::ToOne => Some((to, "leads to")),
            Cardinality::ToMany => Some((from, "starts at")),
            Cardinality::Unknown(_) => None,
        };
        if let Some((end, verb)) = single_end
            && let Some(Signature::Entity { identity }) = self.read.signature(end.entity_id)
            && identity != Some(end.field_id)
        {
            let message = format!(
                "a `{cardinality}` relationship {verb} an identity field, and `{}` is not that of \
                 `{}`",
                end.field_id, end.entity_id
            );
            self.report(rule, &end.field_id, message);
        }
        if let [Some(one), Some(other)] = types.each_ref().map(|it| it.as_ref().map(Type::bare))
            && matches!((one, other), (Type::Primitive { .. }, Type::Primitive { .. }))
            && one != other
        {
            let message = format!("`{}` is {one}, and `{}` is {other}", from.field_id, to.field_id);
            self.report(rule, &to.field_id, message).help("Link two fields of the same type.");
        }
    }

    /// Leaves `bind_as` in scope for the operations that follow.
    pub(super) fn query_operation(&mut self, id: &Id, arguments: &Arguments, bind_as: &Id) {
        self.expect_kind(id, NodeKind::Query, &rule::UNKNOWN_RELATIONSHIP);
        let mut items = None;
        if let Some(Signature::Query { parameters, item_entity_id }) = self.read.signature(*id) {
            let rule = &rule::INVALID_QUERY_OPERATION;
            for missing in missing_arguments(parameters, arguments) {
                self.report(rule, id, format!("`{id}` requires `{missing}`"));
            }
            for key in stray_arguments(parameters, arguments) {
                self.stray_argument(rule, *id, parameters, key);
            }
            items = item_entity_id.map(|entity_id| Type::collection_of(Type::Entity { entity_id }));
        }
        self.expressions(arguments.values());
        // Axiom 1.0 does not know the type, so only the lints may go by it.
        self.bind(bind_as, Local { id: *bind_as, compatible: None, best: items });
    }
}
