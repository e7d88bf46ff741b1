//! What the tools must know about each kind of node.
//!
//! Lints, queries, refactorings and compilers read these facts and do not match on kinds. [`Kind`]
//! has no default methods and [`Facts`] has no default value, so a new kind does not compile until
//! it has answered everything.

use super::{Call, Expr, Location, Parameter, Type};
use crate::Id;

/// Implemented beside each kind of node. A `Node` passes every call on to its kind.
pub trait Kind {
    fn facts(&self) -> Facts<'_>;

    /// Visits every outermost expression that the node may evaluate.
    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr));

    /// Visits those of its outermost expressions that must be true or false.
    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr));

    /// Visits each action that the node starts. The calls inside operations and expressions are
    /// left out, since those are the same in every kind.
    fn for_each_call<'a>(&'a self, visit: &mut impl FnMut(Call<'a>));

    /// Whether the node is only about the node or field `id`, so that a cascading removal of that
    /// takes this one too. A node that holds data or logic of its own never is.
    fn needs(&self, id: Id) -> bool;

    /// Drops each mention of a removed id that the node is still whole without. A mention that is
    /// left refuses the cascading removal.
    fn drop_optional_mentions(&mut self, is_removed: &impl Fn(Id) -> bool);

    /// The list that `appendChild` inserts into.
    fn children_mut(&mut self) -> Option<&mut Vec<Id>>;
}

/// What can be said of a node without a look at any other. It only borrows, so it is cheap to make.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The parameters that it declares.
    pub parameters: &'a [Parameter],
    /// The type that it declares for its value, its payload or its result.
    pub value_type: Option<&'a Type>,
    /// The expression that gives its value.
    pub formula: Option<&'a Expr>,
    /// The UI nodes that it ordinarily shows, and those that it shows instead of them. `None` if
    /// its kind never has children.
    pub children: Option<(&'a [Id], &'a [Id])>,
    /// The place in state that a user edits through it.
    pub binding: Option<&'a Location>,
    /// What sets it off from outside the graph.
    pub entry: Option<Entry>,
    /// The condition that decides whether it runs when it is set off.
    pub admission: Option<&'a Expr>,
    /// The event that sets it off.
    pub listens_to: Option<Id>,
    /// The event that it raises, other than through an operation.
    pub raises: Option<Id>,
    pub runs: Runs,
    pub exposure: Exposure,
    /// Whether it has no effect unless another node mentions it.
    pub is_passive: bool,
}

/// A way into an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Client,
    Subscription,
    Timer,
    Lifecycle,
}

/// Where a node's expressions are evaluated, and so what they may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    /// It has no expressions, or they are evaluated wherever it is used.
    Anywhere,
    OnClient,
    OnServer,
    /// On the server if the application has server state. Otherwise no side is certain.
    OnServerIfAny,
    /// On the server if it writes server state or a table, runs a query, or reaches an integration
    /// or a store.
    ByItsOperations,
    /// Where this action runs, but always on the server if the node listens to an event.
    WithAction(Id),
}

/// How much of a node the client IR holds, and so every browser may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Nothing,
    Whole,
    /// All of it, or nothing if it names `serverOnly` state or starts a server action.
    WholeUnlessSecret,
    /// A state of the server without its initial value. It also loses a derivation that names
    /// `serverOnly` state.
    WithoutValue,
    /// All of a client action, and of a server action what a client needs to offer it.
    StubIfOnServer,
}
