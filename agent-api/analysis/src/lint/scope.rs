//! Names that validation takes for global although they have a value in one place only, and names
//! declared twice.

use axiom_schema::Id;
use axiom_schema::graph::{Def, NodeKind};
use axiom_syntax::graph::a_kind;
use rustc_hash::FxHashSet;
use serde_json::json;

use super::authority::{Side, side};
use super::fit;
use crate::checker::Check;
use crate::index::List;
use crate::rule::{NAME_COLLISION, REF_OUT_OF_SCOPE};

/// How many enclosing nodes are searched for a repeat or a route. Past that a name counts as in
/// scope, since searching from every node of a deep tree would take quadratic time.
const ANCESTORS: usize = 256;

pub(super) fn reference(cx: &mut Check, id: &Id) {
    // Validation is exact about the body of a named expression.
    if cx.is_local(*id) || cx.node.as_expression().is_some() {
        return;
    }
    let read = cx.read;
    let is_ui = cx.node.as_ui().is_some();
    let (error, help) = match read.kind(*id) {
        Some(NodeKind::State) => return,
        Some(NodeKind::Entity) => (
            "is an entity, which names a record only in a constraint on it".into(),
            "Read a state, a parameter or a repeat's member that holds the record.",
        ),
        Some(NodeKind::Repeat) => {
            let template = read.children(*id).and_then(|(primary, _)| primary.first().copied());
            if is_ui && may_be_within(cx, |outer| Some(outer) == template) {
                return;
            }
            (
                "is a repeat, which has a member only inside its template".into(),
                "Move this into the template, or pass the member as an argument.",
            )
        }
        _ if read.any(List::RoutesDeclaring(*id)) => {
            let declares = |route: &Id| {
                read.signature(*route)
                    .is_some_and(|it| it.parameters().iter().any(|it| it.id == *id))
            };
            if side(cx) == Some(Side::Server) {
                (
                    "is a route parameter, which the server never sees".into(),
                    "Pass it to the action as an argument.",
                )
            } else if is_ui
                && !may_be_within(cx, |outer| read.all(List::RoutesShowing(outer)).any(declares))
            {
                (
                    "is a parameter of a route that never shows this node".into(),
                    "Read a parameter of a route that shows this node.",
                )
            } else {
                return;
            }
        }
        _ if cx.node.parameters().iter().any(|parameter| parameter.id == *id) => (
            "is a parameter, and `authorization` is checked without them".into(),
            "Move this test into a guard.",
        ),
        _ => match read.first(List::ActionsDeclaring(*id)) {
            Some(owner) => (
                format!("is a parameter of `{owner}`, and has a value only there"),
                "Declare a parameter here, or read a state.",
            ),
            None => return,
        },
    };
    // A node that is not placed yet may still go where the name has a value.
    let may_be_placed = is_ui
        && !read.flow(cx.id).is_reachable
        && (read.kind(*id) == Some(NodeKind::Repeat) || read.any(List::RoutesDeclaring(*id)));
    let raw = cx.report(&REF_OUT_OF_SCOPE, id, format!("`{id}` {error}"));
    raw.details(json!({"targetId": id})).help(help);
    if may_be_placed {
        raw.warning();
    }
}

fn may_be_within(cx: &Check, is_wanted: impl Fn(Id) -> bool) -> bool {
    let outward = std::iter::once(cx.id).chain(cx.read.ancestors(cx.id));
    outward.enumerate().any(|(searched, id)| searched == ANCESTORS || is_wanted(id))
}

pub(super) fn node(cx: &mut Check) {
    if let Def::TransitionConstraint(rule) = &cx.node.def {
        for id in [&rule.previous_scope_id, &rule.proposed_scope_id] {
            let route = cx.read.first(List::RoutesDeclaring(*id));
            let owner = route.or_else(|| cx.read.first(List::ActionsDeclaring(*id)));
            collision(cx, id, owner);
        }
    }
    let parameters = cx.node.parameters();
    let mut seen = FxHashSet::default();
    for parameter in parameters {
        let id = parameter.id;
        let is_repeated = !seen.insert(id);
        let hidden_route =
            || cx.node.as_action().and_then(|_| cx.read.first(List::RoutesDeclaring(id)));
        // Two actions may well share a name, as long as it means one thing.
        let differing_action = || {
            let first =
                cx.node.as_action().and_then(|_| cx.read.first(List::ActionsDeclaring(id)))?;
            let other = cx.read.action(first)?.parameters.iter().find(|other| other.id == id)?;
            fit::differ(other.value_type.as_ref()?, parameter.value_type.as_ref()?).then_some(first)
        };
        let owner = is_repeated.then_some(cx.id).or_else(hidden_route).or_else(differing_action);
        collision(cx, &parameter.id, owner);
    }
}

/// `owner` is a node that has a parameter with this id too.
fn collision(cx: &mut Check, id: &Id, owner: Option<Id>) {
    let other = match (cx.read.kind(*id), owner) {
        (Some(kind), _) => a_kind(kind).to_string(),
        (None, Some(owner)) => format!("a parameter of `{owner}`"),
        (None, None) => return,
    };
    cx.report(&NAME_COLLISION, id, format!("`{id}` is already the id of {other}"));
}
