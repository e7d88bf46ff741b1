//! Which states, and which of their fields, an expression reads.
//!
//! A named expression is never expanded where it is used. It is summarized once in terms of its
//! parameters, so that chains, cycles and definitions that double at each step cost what they are
//! long.

use std::collections::VecDeque;

use axiom_schema::graph::{Arguments, Expr, ExpressionDef, NodeKind, Widget};
use axiom_schema::{FieldId, Id};
use imbl::OrdSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::db::Reader;
use crate::walk::{definitions_in, post_order};

/// Parameters sort first, so those of a set can be replaced without a look at the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Parameter(Id),
    State(Id),
}

/// What a value is drawn from.
pub(super) type Origin = OrdSet<Source>;

type Read = (Source, Option<FieldId>);

impl Source {
    pub(super) fn state(self) -> Option<Id> {
        if let Self::State(id) = self { Some(id) } else { None }
    }

    fn parameter(self) -> Option<Id> {
        if let Self::Parameter(id) = self { Some(id) } else { None }
    }
}

#[derive(Clone, Default)]
struct Summary {
    origin: Origin,
    reads: OrdSet<Read>,
}

impl Summary {
    fn about(self, only: Option<Id>) -> Self {
        let Some(state) = only.map(Source::State) else { return self };
        let is_parameter = |source: Source| source.parameter().is_some();
        let of_parameters = self.reads.iter().take_while(|(source, _)| is_parameter(*source));
        let of_state = self.reads.range((state, None)..).take_while(|(source, _)| *source == state);
        let origin = self
            .origin
            .iter()
            .take_while(|source| is_parameter(**source))
            .chain(self.origin.get(&state));
        Self {
            origin: origin.copied().collect(),
            reads: of_parameters.chain(of_state).copied().collect(),
        }
    }
}

/// The summaries of the named expressions met so far. None depends on the order in which they were
/// met.
pub(super) struct Definitions {
    summaries: FxHashMap<Id, Summary>,
    limit: usize,
}

impl Definitions {
    pub(super) fn up_to(limit: usize) -> Self {
        Self { summaries: FxHashMap::default(), limit }
    }

    /// Once this holds, summaries are incomplete.
    pub(super) fn is_over_limit(&self) -> bool {
        self.summaries.len() > self.limit
    }

    fn summary(&mut self, read: &Reader, id: Id) -> Summary {
        if !self.summaries.contains_key(&id) {
            self.solve(read, id);
        }
        self.summaries.get(&id).cloned().unwrap_or_default()
    }

    /// Summarizes `root` and all that it uses. Summaries only grow, so a cycle is gone round until
    /// none does.
    fn solve(&mut self, read: &Reader, root: Id) {
        let mut users = FxHashMap::<Id, Vec<Id>>::default();
        let order = post_order([root], |id| {
            self.summaries.insert(id, Summary::default());
            let mut used =
                definition(read, id).map(|def| definitions_in(&def.expression)).unwrap_or_default();
            for used in &used {
                users.entry(*used).or_default().push(id);
            }
            used.retain(|used| !self.summaries.contains_key(used) && !self.is_over_limit());
            used
        });
        let mut queued = FxHashSet::from_iter(order.iter().copied());
        let mut queue = VecDeque::from(order);
        while let Some(id) = queue.pop_front().filter(|_| !self.is_over_limit()) {
            queued.remove(&id);
            let Some(def) = definition(read, id) else { continue };
            let mut tracer = Tracer::new(read, self, false);
            for parameter in def.parameters.iter() {
                tracer.scope.push((parameter.id, Origin::unit(Source::Parameter(parameter.id))));
            }
            let origin = tracer.walk(&def.expression);
            let mut reads = tracer.inherited;
            reads.extend(tracer.noted);
            let size = (origin.len(), reads.len());
            let old = self.summaries.insert(id, Summary { origin, reads }).unwrap_or_default();
            if size != (old.origin.len(), old.reads.len()) {
                queue.extend(
                    users.get(&id).into_iter().flatten().filter(|user| queued.insert(**user)),
                );
            }
        }
    }
}

pub(super) fn definition<'db>(read: &Reader<'db>, id: Id) -> Option<&'db ExpressionDef> {
    read.body(id)?.as_expression()
}

pub(super) struct Tracer<'a, 'db> {
    read: &'a Reader<'db>,
    definitions: &'a mut Definitions,
    /// The innermost binding comes last.
    pub scope: Vec<(Id, Origin)>,
    sees_repeats: bool,
    sees_definitions: bool,
    /// The one node that is of interest, if not all are. What named expressions read of other
    /// states is left out.
    pub only: Option<Id>,
    noted: Vec<Read>,
    /// What the bodies of named expressions read, shared with their summaries.
    inherited: OrdSet<Read>,
}

impl<'a, 'db> Tracer<'a, 'db> {
    pub(super) fn new(
        read: &'a Reader<'db>,
        definitions: &'a mut Definitions,
        sees_repeats: bool,
    ) -> Self {
        let (scope, noted, inherited) = Default::default();
        Self {
            read,
            definitions,
            scope,
            sees_repeats,
            sees_definitions: true,
            only: None,
            noted,
            inherited,
        }
    }

    /// Each state that `expr` reads, alone or with a field. There may be repeats.
    pub(super) fn reads(
        &mut self,
        expr: &Expr,
    ) -> impl Iterator<Item = (Id, Option<FieldId>)> + use<> {
        self.walk(expr);
        let reads =
            std::mem::take(&mut self.noted).into_iter().chain(std::mem::take(&mut self.inherited));
        reads.filter_map(|(source, field)| Some((source.state()?, field)))
    }

    /// The origin as a `for-each` and a field display see it: a named expression has none.
    pub(super) fn shallow_origin(&mut self, expr: &Expr) -> Origin {
        self.sees_definitions = false;
        let origin = self.walk(expr);
        self.sees_definitions = true;
        self.noted.clear();
        origin
    }

    /// Notes what `expr` reads, and returns its origin.
    fn walk(&mut self, expr: &Expr) -> Origin {
        if let Some(each) = expr.iteration() {
            let origin = self.walk(each.source);
            self.scope.push((*each.scope_id, origin.clone()));
            self.walk(each.body);
            self.scope.pop();
            return if matches!(expr, Expr::Every(_) | Expr::Some(_)) {
                Origin::new()
            } else {
                origin
            };
        }
        match expr {
            Expr::Ref { target_id } => {
                let origin = self.resolve(*target_id);
                self.noted.extend(origin.iter().map(|source| (*source, None)));
                origin
            }
            Expr::Field { source, field_id } => {
                let start = self.noted.len();
                let origin = self.walk(source);
                if !field_id.is_group_field() {
                    self.noted.splice(
                        start..start,
                        origin.iter().map(|source| (*source, Some(*field_id))),
                    );
                }
                origin
            }
            Expr::Flatten { source } => self.walk(source),
            Expr::Conditional { condition, when_true, when_false } => {
                self.walk(condition);
                self.walk(when_true).union(self.walk(when_false))
            }
            Expr::Call { arguments, .. } => {
                Origin::unions(arguments.iter().map(|argument| self.walk(argument)))
            }
            Expr::ExpressionRef { expression_id, arguments } if self.sees_definitions => {
                self.apply(*expression_id, arguments)
            }
            _ => {
                expr.for_each_operand(|operand| _ = self.walk(operand));
                Origin::new()
            }
        }
    }

    fn resolve(&mut self, id: Id) -> Origin {
        if let Some((_, origin)) = self.scope.iter().rfind(|(bound, _)| *bound == id) {
            return origin.clone();
        }
        match self.read.kind(id) {
            Some(NodeKind::State) => Origin::unit(Source::State(id)),
            Some(NodeKind::Repeat) if self.sees_repeats => {
                match self.read.body(id).and_then(|node| node.as_widget()) {
                    Some(Widget::Repeat { source, .. }) => {
                        Tracer::new(self.read, self.definitions, false).walk(source)
                    }
                    _ => Origin::new(),
                }
            }
            _ => Origin::new(),
        }
    }

    /// Puts the origins of the arguments in place of the parameters in a definition's summary.
    fn apply(&mut self, id: Id, arguments: &Arguments) -> Origin {
        let supplied: FxHashMap<Id, Origin> =
            arguments.iter().map(|(id, value)| (*id, self.walk(value))).collect();
        let summary = self.definitions.summary(self.read, id).about(self.only);
        let Summary { mut origin, mut reads } = summary.clone();
        for (parameter, field) in
            summary.reads.iter().map_while(|(source, field)| Some((source.parameter()?, *field)))
        {
            reads.remove(&(Source::Parameter(parameter), field));
            self.noted.extend(
                supplied.get(&parameter).into_iter().flatten().map(|source| (*source, field)),
            );
        }
        self.inherited = std::mem::take(&mut self.inherited).union(reads);
        let parameters: Vec<_> =
            summary.origin.iter().map_while(|source| source.parameter()).collect();
        for parameter in &parameters {
            origin.remove(&Source::Parameter(*parameter));
        }
        parameters
            .iter()
            .filter_map(|parameter| supplied.get(parameter).cloned())
            .fold(origin, Origin::union)
    }
}
