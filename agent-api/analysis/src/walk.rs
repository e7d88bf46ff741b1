//! Walks that neither recurse nor visit a node twice, since chains can be long and can loop.

use axiom_schema::graph::{BinaryOperator, Expr, Function, Node, UnaryOperator};
use axiom_schema::{Id, reserved};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// Distinct ids, in the order they were found.
pub type Ids = IndexSet<Id, FxBuildHasher>;

/// The seeds and all that `next` leads to, breadth first.
pub fn closure<I: IntoIterator<Item = Id>>(
    seeds: impl IntoIterator<Item = Id>,
    mut next: impl FnMut(Id) -> I,
) -> Ids {
    let mut found = Ids::from_iter(seeds);
    let mut expanded = 0;
    while let Some(&id) = found.get_index(expanded) {
        found.extend(next(id));
        expanded += 1;
    }
    found
}

/// The seeds and all that `next` leads to. Cycles aside, each comes after those that it leads to.
pub(crate) fn post_order(
    seeds: impl IntoIterator<Item = Id>,
    mut next: impl FnMut(Id) -> Vec<Id>,
) -> Vec<Id> {
    let (mut seen, mut order) = (FxHashSet::default(), Vec::new());
    let mut pending: Vec<_> = seeds.into_iter().map(|id| (id, false)).collect();
    while let Some((id, is_expanded)) = pending.pop() {
        if is_expanded {
            order.push(id);
        } else if seen.insert(id) {
            pending.push((id, true));
            pending.extend(next(id).into_iter().map(|id| (id, false)));
        }
    }
    order
}

/// The named expressions that are used in `root` itself.
pub(crate) fn definitions_in(root: &Expr) -> Vec<Id> {
    let mut found = Vec::new();
    root.for_each(&mut |expr| {
        if let Expr::ExpressionRef { expression_id, .. } = expr {
            found.push(*expression_id);
        }
    });
    found
}

/// A named expression gets the principal as an argument, so the `ref` is always in `root` itself.
pub fn reads_caller(root: &Expr) -> bool {
    let mut is_found = false;
    root.for_each_ref(|id| is_found |= id.as_str() == reserved::PRINCIPAL);
    is_found
}

/// Whether any expression written in the node, at any depth, passes the test. Overridden
/// preconditions count.
pub(crate) fn has_expression(node: &Node, test: impl Fn(&Expr) -> bool) -> bool {
    let overridden = node
        .as_action()
        .filter(|action| !action.guards.is_empty())
        .map(|action| &action.preconditions);
    let mut is_found = false;
    for root in node.expressions().into_iter().chain(overridden.into_iter().flatten()) {
        root.for_each(&mut |expr| is_found |= test(expr));
    }
    is_found
}

/// Whether the expression only tests or counts its operands, and so passes none of them on.
pub(crate) fn is_test_or_size(expr: &Expr) -> bool {
    use BinaryOperator::{Add, Divide, Multiply, Subtract};
    use Function::*;
    match expr {
        Expr::Binary { operator, .. } => !matches!(operator, Add | Subtract | Multiply | Divide),
        Expr::Unary { operator, .. } => *operator == UnaryOperator::Not,
        Expr::Some(_) | Expr::Every(_) => true,
        Expr::Call { function: Count | Length | Size, .. } => true,
        Expr::Call { function, .. } => matches!(
            function,
            Required | IsEmpty | NonEmpty | Contains | OneOf | Includes | StartsWith | EndsWith
        ),
        _ => false,
    }
}
