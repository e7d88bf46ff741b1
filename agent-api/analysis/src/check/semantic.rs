//! The kinds of node that are not part of the user interface.

use axiom_schema::graph::{
    Action, Backpressure, Def, Delivery, Entity, Expr, ExpressionDef, NodeKind, Parameter,
    Persistence, Route, State, Storage, TransitionConstraint, Trigger, Type, When,
};
use axiom_schema::schedule::Schedule;
use axiom_schema::{FieldId, Id, reserved};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::checker::{Check, listed};
use crate::index::List;
use crate::rule::{self, Rule, Wanted};
use crate::signature::Signature;
use crate::types::Local;

/// Each definition on a cycle reports all of it. One that is not closed within this many
/// definitions is reported only by the one definition for which `leads_cycle` holds. Otherwise a
/// long cycle would cost the square of its length.
const DEFINITIONS_SEARCHED: usize = 64;

impl Check<'_> {
    /// Leaves the locals of the node's start in scope.
    pub(super) fn semantic_node(&mut self) {
        match &self.node.def {
            Def::Entity(entity) => self.entity(entity),
            Def::State(state) => self.state(state),
            Def::Action(action) => self.action(action),
            Def::Constraint(constraint) => {
                if let Some(id) = &constraint.entity_id {
                    let record = self.record_type(id, &rule::DANGLING_NODE_REF);
                    self.locals.push(Local::new(*id, record));
                }
                self.expression(&constraint.expression);
            }
            Def::TransitionConstraint(constraint) => self.transition_constraint(constraint),
            Def::Route(route) => self.route(route),
            Def::Expression(definition) => self.definition(definition),
            Def::IntegrationOperation(operation) => {
                self.expect_kind(
                    &operation.integration_id,
                    NodeKind::Integration,
                    &rule::UNKNOWN_INTEGRATION,
                );
                self.parameter_types(&operation.parameters);
                self.declared_type(&operation.result_type, None);
            }
            Def::Event(event) => self.declared_type(&event.payload_type, None),
            Def::Trigger(trigger) => self.trigger(trigger),
            Def::Subscription(subscription) => {
                self.expect_kind(
                    &subscription.integration_id,
                    NodeKind::Integration,
                    &rule::UNKNOWN_INTEGRATION,
                );
                self.expect_kind(&subscription.event_id, NodeKind::Event, &rule::UNKNOWN_EVENT);
                self.expressions(subscription.arguments.values());
                if let Some(delivery) = &subscription.delivery {
                    self.delivery(delivery, subscription.event_id);
                }
            }
            Def::Storage(storage) => self.storage(storage),
            Def::Query(query) => self.query(query),
            Def::Relationship(relationship) => self.relationship(relationship),
            Def::ReadPolicy(policy) => self.read_policy(policy),
            Def::AuthorizationPolicy(policy) => self.authorization_policy(policy),
            Def::Unknown(kind) => {
                _ = self.unknown_kind(
                    &rule::DANGLING_NODE_REF,
                    self.node,
                    "node",
                    *kind,
                    NodeKind::WORDS,
                )
            }
            Def::Migration(migration) => self.migration(migration),
            Def::Workflow(workflow) => self.workflow(workflow),
            Def::Integration | Def::Ui(_) => {}
        }
    }

    /// The type of the entity's records. Reports an id that is not an entity's.
    pub(super) fn record_type(&mut self, entity_id: &Id, rule: &'static Rule) -> Option<Type> {
        self.expect_kind(entity_id, NodeKind::Entity, rule)
            .then_some(Type::Entity { entity_id: *entity_id })
    }

    pub(super) fn payload_type(&self, event_id: Id) -> Option<Type> {
        if let Signature::Event { payload_type } = self.read.signature(event_id)? {
            Some(payload_type.clone())
        } else {
            None
        }
    }

    fn bind_parameters(&mut self, parameters: &[Parameter]) {
        self.locals.extend(
            parameters
                .iter()
                .map(|parameter| Local::new(parameter.id, parameter.value_type.clone())),
        );
    }

    fn entity(&mut self, entity: &Entity) {
        let mut seen = FxHashSet::default();
        for field in &entity.fields {
            let id = field.id;
            let first =
                self.read.field_declarations(id).first().map_or(self.id, |first| first.entity_id);
            if !seen.insert(id) || first != self.id {
                self.report(
                    &rule::DUPLICATE_FIELD_ID,
                    &field.id,
                    format!("`{first}` already has a field `{id}`"),
                )
                .field(id);
            }
            if id.is_group_field() {
                self.report(
                    &rule::RESERVED_FIELD_ID,
                    &field.id,
                    format!("`{id}` is reserved for groups"),
                )
                .field(id)
                .details(json!({"reserved": [reserved::GROUP_KEY, reserved::GROUP_ITEMS]}));
            }
            self.declared_type(&field.value_type, Some(id));
        }
        if let Some(id) = entity.identity_field_id.as_ref().filter(|id| !seen.contains(id)) {
            self.report(
                &rule::DANGLING_FIELD_REF,
                id,
                format!("the identity field `{id}` is not one of this entity's fields"),
            )
            .field(*id)
            .suggest(id.as_str(), entity.fields.iter().map(|field| field.id.as_str()));
        }
    }

    fn state(&mut self, state: &State) {
        self.declared_type(&state.value_type, None);
        if let Some(value) = &state.initial_value {
            self.seed(value, &state.value_type);
        }
        self.expressions(&state.derivation);
        if state.derivation.is_none() && matches!(state.value_type.core(), Type::Group { .. }) {
            self.report(&rule::INVALID_TYPE_REF, &state.value_type, "groups cannot be stored")
                .help("Derive this state with a `group` expression.");
        }
        let Some(persistence) = &state.persistence else { return };
        if state.ephemeral {
            let kind = match persistence {
                Persistence::Memory => "memory",
                Persistence::LocalStorage { .. } => "local-storage",
                Persistence::Remote { .. } => "remote",
                Persistence::Unknown(kind) => kind.as_str(),
            };
            self.report(
                &rule::EPHEMERAL_STATE_PERSISTED,
                persistence,
                "an ephemeral state cannot have `persistence`",
            )
            .details(json!({"persistence": kind}));
        }
        if let Persistence::Remote { source_id } = persistence
            && self.read.kind(*source_id).is_none()
        {
            self.report(
                &rule::DANGLING_NODE_REF,
                source_id,
                format!("there is no node `{source_id}`"),
            )
            .unknown(*source_id, Wanted::Node);
        }
    }

    fn action(&mut self, action: &Action) {
        self.expressions(action.authorization.as_deref());
        self.named_authorization_policy(&action.authorization_policy);
        self.parameter_types(&action.parameters);
        let sources =
            action.invocation.as_ref().and_then(|invocation| invocation.allowed_sources.as_ref());
        if let Some(sources) = sources.filter(|sources| sources.is_empty()) {
            self.report(
                &rule::INVALID_INVOCATION_SOURCE,
                sources,
                "`allowedSources` is empty, so nothing can run this action",
            );
        }
        if !action.guards.is_empty() && !action.preconditions.is_empty() {
            self.report(
                &rule::UNSUPPORTED_OPERATION,
                &action.preconditions,
                "this action has both `guards` and `preconditions`",
            )
            .help("Move the preconditions into `guards`.");
        }
        self.bind_parameters(&action.parameters);
        self.expressions(action.conditions().chain(&action.postconditions));
        for op in &action.operations {
            self.operation(op);
        }
        self.expressions(action.result.as_deref());
        self.locals.truncate(action.parameters.len());
    }

    fn transition_constraint(&mut self, constraint: &TransitionConstraint) {
        let TransitionConstraint { entity_id, previous_scope_id, proposed_scope_id, .. } =
            constraint;
        let record = self.record_type(entity_id, &rule::DANGLING_NODE_REF);
        if self.read.signature(*entity_id) == Some(Signature::Entity { identity: None }) {
            let message = format!(
                "`{entity_id}` has no identity field, so a record cannot be matched with its \
                 earlier self"
            );
            self.report(&rule::UNSUPPORTED_CONSTRAINT_SCOPE, entity_id, message)
                .help("Give the entity an `identityFieldId`.");
        }
        if previous_scope_id == proposed_scope_id {
            let message = format!(
                "`{proposed_scope_id}` names both the previous record and the proposed one"
            );
            self.report(&rule::UNSUPPORTED_CONSTRAINT_SCOPE, proposed_scope_id, message)
                .help("Use two different ids.");
        }
        for id in [previous_scope_id, proposed_scope_id] {
            self.note_binder(id, record.as_ref());
        }
        self.locals.extend(
            [previous_scope_id, proposed_scope_id].map(|id| Local::new(*id, record.clone())),
        );
        self.expression(&constraint.expression);
    }

    fn route(&mut self, route: &Route) {
        if let Some(first) =
            self.read.first(List::RoutesAt(Id::new(&route.path))).filter(|first| *first != self.id)
        {
            self.report(
                &rule::DUPLICATE_ROUTE_PATH,
                &route.path,
                format!("`{first}` already has the path `{}`", route.path),
            );
        }
        self.expect_kind(&route.view_id, NodeKind::View, &rule::INVALID_ROUTE_VIEW);
        let placeholders = || route.segments().filter_map(|segment| segment.strip_prefix(':'));
        let names = || route.parameters.iter().filter_map(|parameter| parameter.name.as_deref());
        for placeholder in
            placeholders().filter(|placeholder| names().all(|name| name != *placeholder))
        {
            self.report(
                &rule::INVALID_ROUTE_PARAMETER,
                &route.path,
                format!("no parameter is named `{placeholder}`"),
            )
            .suggest(placeholder, names());
        }
        for unbound in route
            .parameters
            .iter()
            .filter(|parameter| placeholders().all(|name| Some(name) != parameter.name.as_deref()))
        {
            self.report(
                &rule::INVALID_ROUTE_PARAMETER,
                unbound,
                format!("no segment of the path binds `{}`", unbound.id),
            )
            .warning()
            .help("Add a `:name` segment with the parameter's name, or remove the parameter.");
        }
    }

    fn definition(&mut self, definition: &ExpressionDef) {
        let mut seen = FxHashSet::default();
        for id in definition.parameters.iter().map(|parameter| &parameter.id) {
            if !seen.insert(*id) || self.read.kind(*id) == Some(NodeKind::State) {
                self.report(
                    &rule::SCOPE_COLLIDES_WITH_NODE,
                    id,
                    format!("`{id}` is already the id of a state or of another parameter"),
                );
            }
        }
        self.parameter_types(&definition.parameters);
        if let Some(declared) = &definition.value_type {
            self.declared_type(declared, None);
        }
        self.bind_parameters(&definition.parameters);
        match self.read.flow(self.id).is_on_cycle.then(|| self.definition_cycle()).flatten() {
            Some(cycle) => {
                let message = format!("`{}` uses itself, through {}", self.id, listed(&cycle[1..]));
                self.report(&rule::EXPRESSION_DEF_CYCLE, &definition.expression, message)
                    .details(json!({"cycle": cycle}));
            }
            None => self.expression(&definition.expression),
        }
    }

    /// The first path, depth first, from this definition back to itself through `expression-ref`s
    /// alone.
    fn definition_cycle(&self) -> Option<Vec<Id>> {
        let uses = |id| {
            let mut used = Vec::new();
            if let Some(definition) = self.read.body(id).and_then(|node| node.as_expression()) {
                definition.expression.for_each(&mut |expr| {
                    if let Expr::ExpressionRef { expression_id, .. } = expr {
                        used.push(*expression_id);
                    }
                });
            }
            used.into_iter()
        };
        let mut seen = FxHashSet::default();
        let mut path = vec![(self.id, uses(self.id))];
        let (is_leader, mut searched) = (self.read.flow(self.id).leads_cycle, 0);
        while let Some((_, rest)) =
            path.last_mut().filter(|_| is_leader || searched < DEFINITIONS_SEARCHED)
        {
            match rest.next() {
                Some(next) if next == self.id => {
                    return Some(path.iter().map(|(id, _)| *id).chain([next]).collect());
                }
                Some(next) if seen.insert(next) && self.read.flow(next).is_on_cycle => {
                    searched += 1;
                    path.push((next, uses(next)));
                }
                Some(_) => {}
                None => _ = path.pop(),
            }
        }
        None
    }

    fn trigger(&mut self, trigger: &Trigger) {
        let has_action =
            self.expect_kind(&trigger.action_id, NodeKind::Action, &rule::TRIGGER_ACTION_NOT_FOUND);
        match &trigger.when {
            When::Interval { every_ms: ms, .. } | When::Delay { after_ms: ms } if *ms <= 0.0 => {
                self.report(
                    &rule::TRIGGER_INTERVAL_NOT_POSITIVE,
                    ms,
                    format!("a timer needs more than 0 ms, not {ms}"),
                );
            }
            When::Schedule { cron, time_zone } => {
                if let Err(error) = Schedule::parse(cron, time_zone.as_deref()) {
                    self.report(&rule::INVALID_SCHEDULE, &trigger.when, error.to_string())
                        .below(&format!("/{}", error.key()));
                }
            }
            When::Lifecycle { route_id: Some(id), .. } => {
                _ = self.expect_kind(id, NodeKind::Route, &rule::DANGLING_NODE_REF)
            }
            When::Event { event_id } => {
                self.expect_kind(event_id, NodeKind::Event, &rule::UNKNOWN_EVENT);
                self.locals.push(Local::new(self.id, self.payload_type(*event_id)));
            }
            _ => {}
        }
        self.expressions(&trigger.enabled_when);
        if has_action {
            self.expressions(trigger.arguments.values());
            self.required_arguments(&trigger.action_id, &trigger.arguments);
            self.no_stray_arguments(trigger.action_id, &trigger.arguments);
        }
    }

    fn delivery(&mut self, delivery: &Delivery, event_id: Id) {
        let rule = &rule::SUBSCRIPTION_INVALID_POLICY;
        for (key, limit) in
            [("maxQueued", &delivery.max_queued), ("maxAttempts", &delivery.max_attempts)]
        {
            if let Some(limit) = limit.as_ref().filter(|limit| **limit < 1.0) {
                let written =
                    if limit.fract() == 0.0 { json!(*limit as i64) } else { json!(limit) };
                self.report(rule, limit, format!("`{key}` must be at least 1, not {limit}"))
                    .details(json!({key: written}));
            }
        }
        if let Some(policy @ Backpressure::Unknown(word)) = &delivery.backpressure {
            self.report(
                rule,
                policy,
                format!("`{word}` is not one of {}", listed(Backpressure::WORDS)),
            )
            .details(json!({"known": Backpressure::WORDS}))
            .suggest(word.as_str(), Backpressure::WORDS.iter().copied());
        }
        if let Some(id) = &delivery.deduplicate_by {
            let entity_id = self.payload_type(event_id).and_then(|payload| payload.bare().entity());
            if entity_id.and_then(|entity_id| self.read.field_of(entity_id, *id)).is_none() {
                self.report(rule, id, format!("the payload of `{event_id}` has no field `{id}`"))
                    .field(*id)
                    .unknown(id.0, Wanted::Field);
            }
        }
    }

    fn storage(&mut self, storage: &Storage) {
        let entity_id = &storage.blob_entity_id;
        let record = self.record_type(entity_id, &rule::UNKNOWN_STORAGE);
        let lacks = |field: &&str| {
            record.is_some() && self.read.field_of(*entity_id, FieldId::new(field)).is_none()
        };
        let missing: Vec<_> = reserved::BLOB_FIELDS.into_iter().filter(lacks).collect();
        if !missing.is_empty() {
            self.report(
                &rule::INVALID_BLOB_ENTITY,
                entity_id,
                format!("`{entity_id}` lacks {}", listed(&missing)),
            )
            .details(json!({"missing": missing}));
        }
        self.expressions(&storage.upload_authorization);
        self.locals.push(Local::new(self.id, record));
        self.expressions(&storage.read_authorization);
    }
}
