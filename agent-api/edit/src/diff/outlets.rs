//! The places where a node hands a value on: to a caller, to a state or to another action.

use axiom_analysis::walk::Ids;
use axiom_schema::graph::{
    Action, Arguments, BinaryOperator, Def, Expr, Location, Node, Op, Selector, StepDef,
};
use axiom_schema::{Id, Role};
use axiom_syntax::graph::Graph;

use super::wording::Wording;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Destination {
    /// The caller, through `result`.
    Caller,
    /// Every client, through the derivation of an observable state.
    Clients,
    /// Whoever may inspect an instance of the workflow.
    Viewers,
    /// Rows of this table or entity, which a read policy guards.
    Rows(Id),
    /// Any other state.
    State(Id),
    Parameter {
        action: Id,
        parameter: Id,
    },
}

#[derive(Clone)]
pub(super) struct Outlet<'a> {
    pub destination: Destination,
    target: Option<&'a Location>,
    /// The way to the value in the record that is being built. Each field is an outlet of its own,
    /// so that an edit of one says nothing about the others.
    fields: Vec<Id>,
    /// The value, and whatever else can be told from the outcome.
    inputs: Vec<&'a Expr>,
    /// The operations whose local names it can see, outermost first.
    binders: Vec<&'a Op>,
}

/// Every outlet of the node.
pub(super) fn outlets<'a>(graph: &Graph, node: &'a Node) -> Vec<Outlet<'a>> {
    let mut search = Search { graph, binders: Vec::new(), found: Vec::new() };
    match &node.def {
        Def::Action(action) => search.action(action),
        Def::Trigger(trigger) => search.arguments(trigger.action_id, &trigger.arguments),
        Def::State(state) if state.is_observable() => {
            if let Some(derivation) = &state.derivation {
                search.add(search.outlet(Destination::Clients), derivation);
            }
        }
        Def::Workflow(workflow) => {
            for step in &workflow.steps {
                if let StepDef::Action { action: Some(action), arguments, .. } = &step.def {
                    search.arguments(*action, arguments);
                } else if let StepDef::Complete { .. } | StepDef::Fail { .. } = step.def {
                    for value in step.expressions() {
                        search.add(search.outlet(Destination::Viewers), value);
                    }
                }
            }
        }
        _ => {}
    }
    search.found
}

/// `root` is what a mutation is rooted in.
pub(super) fn is_table(graph: &Graph, root: Id) -> bool {
    let Some(node) = graph.node(root) else { return false };
    node.as_entity().is_some() || node.as_state().is_some_and(|state| state.table)
}

struct Search<'a, 'g> {
    graph: &'g Graph,
    binders: Vec<&'a Op>,
    found: Vec<Outlet<'a>>,
}

impl<'a> Search<'a, '_> {
    fn outlet(&self, destination: Destination) -> Outlet<'a> {
        let binders = self.binders.clone();
        Outlet { destination, target: None, fields: Vec::new(), inputs: Vec::new(), binders }
    }

    fn add(&mut self, mut outlet: Outlet<'a>, value: &'a Expr) {
        let Expr::Object { entries, .. } = value else {
            outlet.inputs.push(value);
            return self.found.push(outlet);
        };
        for entry in entries {
            let mut inner = outlet.clone();
            inner.fields.push(entry.field_id.0);
            self.add(inner, &entry.value);
        }
    }

    fn action(&mut self, action: &'a Action) {
        self.operations(&action.operations);
        if let Some(result) = &action.result {
            self.add(self.outlet(Destination::Caller), result);
        }
    }

    fn arguments(&mut self, action: Id, arguments: &'a Arguments) {
        for (parameter, value) in arguments.iter() {
            self.add(self.outlet(Destination::Parameter { action, parameter: *parameter }), value);
        }
    }

    fn operations(&mut self, operations: &'a [Op]) {
        for op in operations {
            match op {
                Op::ForEach { operations, .. } => {
                    let outer = self.binders.len();
                    self.binders.push(op);
                    self.operations(operations);
                    self.binders.truncate(outer);
                }
                Op::Invoke { action_id: callee, arguments }
                | Op::StartWorkflow { workflow_id: callee, arguments } => {
                    self.arguments(*callee, arguments);
                }
                _ if bound_name(op).is_some() => self.binders.push(op),
                _ => self.write(op),
            }
        }
    }

    fn write(&mut self, op: &'a Op) {
        let Some(&root) = op.target().and_then(Location::root) else { return };
        let is_table = is_table(self.graph, root);
        let destination = if is_table { Destination::Rows(root) } else { Destination::State(root) };
        let mut outlet = Outlet { target: op.target(), ..self.outlet(destination) };
        // Which rows are changed, and how many, tells nothing: the read policy decides that too.
        if !is_table || matches!(op, Op::Insert { .. }) {
            outlet.inputs.extend(op.target().into_iter().flat_map(Location::expressions));
            for binder in &self.binders {
                if let Op::ForEach { collection, .. } = binder {
                    outlet.inputs.push(collection);
                }
            }
        }
        match op {
            Op::Set { value, .. } | Op::Insert { value, .. } => return self.add(outlet, value),
            Op::Native { inputs, .. } => outlet.inputs.extend(inputs.values()),
            _ => {}
        }
        self.found.push(outlet);
    }
}

fn bound_name(op: &Op) -> Option<Id> {
    match op {
        Op::ForEach { scope_id: name, .. }
        | Op::Query { bind_as: name, .. }
        | Op::IntegrationQuery { bind_as: name, .. }
        | Op::BlobMetadata { bind_as: name, .. } => Some(*name),
        _ => None,
    }
}

/// The value or the named expression that this very expression stands for.
pub(super) fn name_of(expr: &Expr) -> Option<Id> {
    match expr {
        Expr::Ref { target_id: id } | Expr::ExpressionRef { expression_id: id, .. } => Some(*id),
        _ => None,
    }
}

impl<'a> Outlet<'a> {
    /// The states, named expressions, parameters and queries that it reads, through local names
    /// too.
    pub(super) fn names_read(&self, graph: &Graph) -> Ids {
        self.sources(graph).0
    }

    /// The names that it reads, and the binders that it does so through, outermost first.
    fn sources(&self, graph: &Graph) -> (Ids, Vec<&'a Op>) {
        let (mut names, mut binders) = (Ids::default(), Vec::new());
        for input in &self.inputs {
            self.add_names(graph, input, &mut names);
        }
        for binder in self.binders.iter().rev() {
            if bound_name(binder).is_some_and(|name| names.shift_remove(&name)) {
                binders.insert(0, *binder);
                for expr in binder.expressions() {
                    self.add_names(graph, expr, &mut names);
                }
                if let Op::Query { query_id, .. } = binder {
                    names.insert(*query_id);
                }
            }
        }
        (names, binders)
    }

    fn add_names(&self, graph: &Graph, expr: &Expr, names: &mut Ids) {
        names.extend(name_of(expr));
        match self.identity_of_own_row(graph, expr) {
            Some(identity) => self.add_names(graph, identity, names),
            None => expr.for_each_operand(|operand| self.add_names(graph, operand, names)),
        }
    }

    /// The identity, if `expr` finds the very row that is being written. That is no way round the
    /// read policy, since a hidden row cannot be written.
    fn identity_of_own_row<'e>(&self, graph: &Graph, expr: &'e Expr) -> Option<&'e Expr> {
        let Expr::Find(search) = expr else { return None };
        let Expr::Ref { target_id: table } = *search.source else { return None };
        let Expr::Binary { operator: BinaryOperator::Eq, left, right } = &*search.predicate else {
            return None;
        };
        let entity = graph.node(table)?.as_state()?.table_entity()?;
        let field_id = graph.node(entity)?.as_entity()?.identity_field_id?;
        let member = Expr::Ref { target_id: search.scope_id };
        let identity_of_member = Expr::Field { source: member.into(), field_id };
        let sought = match (&**left, &**right) {
            (one, other) | (other, one) if *one == identity_of_member => other,
            _ => return None,
        };
        let is_that_row = |step: &Location| match step {
            Location::ProviderRecord { source_entity_id, identity_value, .. } => {
                *source_entity_id == entity && identity_value == sought
            }
            Location::CollectionItem { collection, selector } => {
                **collection == Location::State { state_id: table }
                    && *selector == Selector::Identity { field_id, value: sought.clone() }
            }
            _ => false,
        };
        self.target?.steps().any(is_that_row).then_some(sought)
    }

    /// All that decides which value goes where.
    pub(super) fn wording(&self, graph: &Graph) -> Wording {
        let mut wording = Wording::default();
        let needed = self.sources(graph).1;
        for binder in &self.binders {
            let is_needed = needed.iter().any(|it| std::ptr::eq(*it, *binder));
            match binder {
                Op::ForEach { collection, scope_id, .. } => {
                    wording.add(collection);
                    wording.add_name(*scope_id, Role::Binder);
                }
                _ if is_needed || self.selects_by(binder) => wording.add(*binder),
                _ => {}
            }
        }
        if let Some(target) = self.target {
            wording.add(target);
        }
        if let Destination::Parameter { action, parameter } = self.destination {
            wording.add_name(action, Role::Action);
            wording.add_name(parameter, Role::Parameter);
        }
        for field in &self.fields {
            wording.add_name(*field, Role::Field);
        }
        for input in &self.inputs {
            wording.add(*input);
        }
        wording
    }

    /// Whether the target, or a loop around it, reads the name that `binder` gives.
    fn selects_by(&self, binder: &Op) -> bool {
        let selectors = self.target.into_iter().flat_map(Location::expressions);
        let loops = self.binders.iter().filter(|op| matches!(op, Op::ForEach { .. }));
        let mut is_read = false;
        for expr in selectors.chain(loops.flat_map(|op| op.expressions())) {
            expr.for_each_ref(|id| is_read |= Some(*id) == bound_name(binder));
        }
        is_read
    }
}
