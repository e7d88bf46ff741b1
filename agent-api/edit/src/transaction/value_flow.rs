//! Where the values of one enum field go and come from. A type does not tell, since two enums that
//! have nothing to do with each other may be spelt alike.
//!
//! Places that exchange values are linked, one node at a time, and only the nodes that mention a
//! place which has been reached are looked at.

use std::any::Any;
use std::collections::VecDeque;

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::closure;
use axiom_schema::graph::{
    BinaryOperator, Def, Expr, Function, Input, Kind, Location, Node, Op, Passes, Selector,
    StepDef, Widget, WorkflowStep,
};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::graph::{DeclarationId, TransportPolicy};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::kept::is_stored;

/// A place that holds values. One that holds a collection counts as holding its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Field(FieldId),
    /// A state, a repeat's member, an event's payload, or what a node gives.
    Node(Id),
    /// A parameter, an input, a binding, a `bindAs` or a key of a workflow's output.
    Member {
        owner: Id,
        id: Id,
    },
    /// An expression, or a value in a seed or a literal.
    Part(Part),
}

/// What has a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Node(Id),
    Policy(DeclarationId),
}

pub(super) struct Flow<'a> {
    index: &'a Index,
    word: &'a str,
    links: FxHashMap<Slot, Vec<Slot>>,
    scanned: FxHashSet<Holder>,
    /// Each text that spells the word.
    pub spellings: FxHashMap<Part, Holder>,
    /// The fields that give an input its options, which are followed list by list.
    pub option_fields: FxHashSet<FieldId>,
}

fn slot(part: &impl Shape) -> Slot {
    Slot::Part(Part::of(part))
}

fn slot_of(location: &Location) -> Option<Slot> {
    location.steps().find_map(|step| match step {
        Location::Field { field_id, .. } => Some(Slot::Field(*field_id)),
        Location::State { state_id } => Some(Slot::Node(*state_id)),
        _ => None,
    })
}

impl<'a> Flow<'a> {
    pub(super) fn new(index: &'a Index, word: &'a str) -> Self {
        let (links, scanned, spellings, option_fields) = Default::default();
        Self { index, word, links, scanned, spellings, option_fields }
    }

    /// Visits all that is linked to `start`, nearest first. `visit` is given what it returned for
    /// the place before, and ends the way with `None`.
    pub(super) fn spread<T: Copy>(
        &mut self,
        start: Slot,
        first: T,
        mut visit: impl FnMut(Slot, T) -> Option<T>,
    ) {
        let (mut pending, mut entered) = (VecDeque::from([(start, first)]), FxHashSet::default());
        while let Some((slot, before)) = pending.pop_front() {
            if entered.contains(&slot) {
                continue;
            }
            let Some(state) = visit(slot, before) else { continue };
            entered.insert(slot);
            self.scan_around(slot);
            pending.extend(self.links.get(&slot).into_iter().flatten().map(|next| (*next, state)));
        }
    }

    fn scan_around(&mut self, slot: Slot) {
        let index = self.index;
        let ids = match slot {
            Slot::Field(FieldId(id)) | Slot::Node(id) => vec![id],
            Slot::Member { owner, id } => vec![owner, id],
            Slot::Part(_) => Vec::new(),
        };
        for id in ids {
            let lists = [List::Mentioning(id), List::EntitiesDeclaring(FieldId(id))];
            for node in
                lists.into_iter().flat_map(|list| index.nodes_on(list)).chain(index.node(id))
            {
                self.scan(node);
            }
            for (declared, listed) in index.declarations_mentioning(id) {
                if let TransportPolicy::StreamPolicy(stream) = &listed.declaration.policy
                    && self.scanned.insert(Holder::Policy(declared))
                {
                    self.scan_parts(stream, Holder::Policy(declared), None);
                }
            }
        }
    }

    /// Values go one way only, and what else goes there has nothing to do with them.
    fn lead(&mut self, from: Slot, to: Slot) {
        self.links.entry(from).or_default().push(to);
    }

    fn link(&mut self, one: Slot, other: Slot) {
        self.lead(one, other);
        self.lead(other, one);
    }

    fn scan(&mut self, node: &Node) {
        // A migration tells of the values as they were.
        if node.as_migration().is_some() || !self.scanned.insert(Holder::Node(node.id)) {
            return;
        }
        self.scan_parts(node, Holder::Node(node.id), Some(node));
        node.for_each_written_call(|call| {
            if let Passes::Arguments(arguments) = call.passes {
                for (id, value) in arguments.iter() {
                    self.link(Slot::Member { owner: *call.callee, id: *id }, slot(value));
                }
            }
        });
        let own = Slot::Node(node.id);
        if let Some(formula) = node.facts().formula {
            self.link(own, slot(formula));
        }
        match &node.def {
            Def::Entity(entity) => {
                for field in &entity.fields {
                    if let Some(value) = &field.default_value {
                        self.link(Slot::Field(field.id), slot(&**value));
                    }
                }
            }
            Def::State(state) => state.initial_value.iter().for_each(|it| self.link(own, slot(it))),
            Def::Action(action) => action.result.iter().for_each(|it| self.link(own, slot(&**it))),
            Def::Subscription(feed) => self.lead(Slot::Node(feed.event_id), own),
            Def::IntegrationOperation(op) => self.lead(own, Slot::Node(op.integration_id)),
            Def::Relationship(link) => {
                self.link(Slot::Field(link.from.field_id), Slot::Field(link.to.field_id));
            }
            Def::Query(query) => {
                for field in query.projection.iter().flat_map(|projection| &projection.fields) {
                    self.link(Slot::Field(field.id), slot(&field.value));
                }
                for key in &query.group_by {
                    self.lead(slot(key), own);
                }
            }
            Def::Workflow(workflow) => {
                workflow.steps.iter().for_each(|step| self.scan_step(node.id, step));
            }
            Def::Ui(ui) => match &ui.widget {
                Widget::Repeat { source, .. } => self.link(own, slot(source)),
                Widget::Input(input) => self.scan_options(input),
                _ => {}
            },
            _ => {}
        }
    }

    fn scan_step(&mut self, owner: Id, step: &WorkflowStep) {
        match &step.def {
            StepDef::WaitEvent { event: Some(event), bind, .. } => {
                for (id, value) in bind.iter() {
                    self.link(Slot::Member { owner, id: *id }, slot(value));
                }
                for expr in step.expressions() {
                    self.bind(expr, Id::new(reserved::WORKFLOW_EVENT), Slot::Node(*event));
                }
            }
            StepDef::Complete { output: Some(map) } | StepDef::Fail { error: Some(map) } => {
                for (id, value) in map.iter() {
                    self.lead(slot(value), Slot::Member { owner, id: *id });
                }
            }
            _ => {}
        }
    }

    /// One entity may serve the options of many inputs, so only this input's own list is linked.
    fn scan_options(&mut self, input: &Input) {
        let Some((options, target)) =
            input.options.as_ref().zip(input.location().and_then(slot_of))
        else {
            return;
        };
        let field = options.value_field_id;
        self.link(target, Slot::Field(field));
        let link_values = |flow: &mut Self, part: &dyn Any| {
            if let Some(value) = part.downcast_ref::<Value>().and_then(|it| it.get(field.as_str()))
            {
                flow.link(target, slot(value));
            } else if let Some(Expr::Object { entries, .. }) = part.downcast_ref() {
                for entry in entries.iter().filter(|entry| entry.field_id == field) {
                    flow.link(target, slot(&entry.value));
                }
            }
            true
        };
        options.source.for_each_part(|part, _| link_values(self, part));
        let (index, mut has_stored_rows) = (self.index, false);
        let named = |expr: &Expr| {
            let mut ids = Vec::new();
            expr.for_each_mention(|mention| ids.push(mention.id));
            ids
        };
        let formula = |id| index.node(id).and_then(|node| node.facts().formula);
        let lists =
            closure(named(&options.source), |id| formula(id).map(named).unwrap_or_default());
        for node in lists.iter().filter_map(|id| index.node(*id)) {
            if node.as_state().is_some_and(is_stored) {
                has_stored_rows = true;
            } else if node.facts().value_type.is_some() || node.facts().formula.is_some() {
                self.scan(node);
                node.for_each_part(|part, _| link_values(self, part));
            }
        }
        if !has_stored_rows {
            self.option_fields.insert(field);
        }
    }

    fn scan_parts(&mut self, root: &impl Shape, holder: Holder, node: Option<&Node>) {
        root.for_each_part(|part, _| {
            if let Some(expr) = part.downcast_ref() {
                self.scan_expression(expr, node);
            } else if let Some(value) = part.downcast_ref() {
                self.scan_value(value, holder);
            } else if let Some((op, node)) = part.downcast_ref().zip(node) {
                self.scan_operation(op, node.id);
            } else if let Some(
                Location::CollectionItem {
                    selector: Selector::Identity { field_id, value }, ..
                }
                | Location::ProviderRecord {
                    identity_field_id: field_id, identity_value: value, ..
                },
            ) = part.downcast_ref()
            {
                self.link(Slot::Field(*field_id), slot(value));
            }
            true
        });
    }

    fn scan_value(&mut self, value: &Value, holder: Holder) {
        match value {
            Value::String(text) if text == self.word => {
                self.spellings.insert(Part::of(value), holder);
            }
            Value::Array(items) => items.iter().for_each(|item| self.link(slot(value), slot(item))),
            Value::Object(members) => {
                for (key, member) in members {
                    self.link(Slot::Field(FieldId::new(key)), slot(member));
                }
            }
            _ => {}
        }
    }

    fn scan_operation(&mut self, op: &Op, owner: Id) {
        match op {
            Op::Set { target, value } | Op::Insert { target, value, .. } => {
                slot_of(target).into_iter().for_each(|target| self.link(target, slot(value)));
            }
            Op::ForEach { collection, scope_id, operations } => {
                for expr in operations.iter().flat_map(Op::expressions) {
                    self.bind(expr, *scope_id, slot(collection));
                }
            }
            Op::IntegrationQuery { operation_id, bind_as, .. } => {
                self.link(Slot::Member { owner, id: *bind_as }, Slot::Node(*operation_id));
            }
            _ => {}
        }
    }

    /// Links each use of a local name in `body` to what it stands for.
    fn bind(&mut self, body: &Expr, name: Id, meaning: Slot) {
        body.for_each(&mut |expr| {
            if *expr == (Expr::Ref { target_id: name }) {
                self.link(slot(expr), meaning);
            }
        });
    }

    fn scan_expression(&mut self, expr: &Expr, node: Option<&Node>) {
        use BinaryOperator::{Eq, Gt, Gte, Lt, Lte, Neq};
        use Function::{
            Coalesce, Concat, Contains, Includes, Item, Max, Min, OneOf, Slice, ToString,
        };
        let own = slot(expr);
        if let Some(each) = expr.iteration() {
            self.bind(each.body, *each.scope_id, slot(each.source));
            match expr {
                Expr::Map { .. } | Expr::Group { .. } => self.link(own, slot(each.body)),
                Expr::Every(_) | Expr::Some(_) => {}
                _ => self.link(own, slot(each.source)),
            }
        }
        match expr {
            Expr::Literal { value } => self.link(own, slot(&**value)),
            Expr::Ref { target_id } => {
                self.meaning(*target_id, node).into_iter().for_each(|it| self.link(own, it));
            }
            Expr::Field { source, field_id } if field_id.as_str() == reserved::GROUP_KEY => {
                self.link(own, slot(&**source));
            }
            Expr::Field { field_id, .. } => self.link(own, Slot::Field(*field_id)),
            Expr::Object { entries, .. } => {
                for entry in entries {
                    self.link(Slot::Field(entry.field_id), slot(&entry.value));
                }
            }
            Expr::Binary { operator: Eq | Neq | Gt | Gte | Lt | Lte, left, right } => {
                self.link(slot(&**left), slot(&**right));
            }
            Expr::Call { function, arguments } => {
                let Some((first, rest)) = arguments.split_first() else { return };
                match function {
                    OneOf | Contains | Includes => {
                        rest.iter().for_each(|other| self.link(slot(first), slot(other)));
                    }
                    Coalesce | Function::List => {
                        arguments.iter().for_each(|other| self.link(own, slot(other)));
                    }
                    Item | Slice | Min | Max | ToString => self.link(own, slot(first)),
                    Concat if rest.is_empty() => self.link(own, slot(first)),
                    _ => {}
                }
            }
            Expr::Flatten { source } => self.link(own, slot(&**source)),
            Expr::Conditional { when_true, when_false, .. } => {
                self.link(own, slot(&**when_true));
                self.link(own, slot(&**when_false));
            }
            Expr::ExpressionRef { expression_id, .. } => self.link(own, Slot::Node(*expression_id)),
            _ => {}
        }
    }

    /// What a `ref` names, unless that is the scope of an iteration.
    fn meaning(&self, id: Id, node: Option<&Node>) -> Option<Slot> {
        if let Some(node) = node {
            let mut bindings = node.as_workflow().into_iter().flat_map(|it| it.bindings.iter());
            let mut operations = node.as_action().into_iter().flat_map(|it| it.all_operations());
            if node.parameters().iter().any(|it| it.id == id)
                || bindings.any(|it| it.id == id)
                || operations
                    .any(|op| matches!(op, Op::IntegrationQuery { bind_as, .. } if *bind_as == id))
            {
                return Some(Slot::Member { owner: node.id, id });
            }
        }
        match self.index.node(id) {
            Some(named) => Some(Slot::Node(named.facts().listens_to.unwrap_or(id))),
            None => {
                let route = self.index.list(List::RoutesDeclaring(id)).next();
                route.map(|owner| Slot::Member { owner, id })
            }
        }
    }
}
