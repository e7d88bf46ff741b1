//! Routes, and the navigations that lead to them.

use axiom_schema::Id;
use axiom_schema::graph::{Arguments, Op, Route};
use serde_json::json;

use super::arguments;
use crate::checker::{Check, listed, stray_arguments};
use crate::index::List;
use crate::rule::{INEFFECTIVE_SETTING, MISSING_ARGUMENT, SHADOWED_ROUTE, UNMATCHED_PATH};

pub(super) fn node(cx: &mut Check) {
    let Some(route) = cx.node.as_route() else { return };
    if let Some(first) = cx.read.first(List::routes_like(route)).filter(|first| *first != cx.id) {
        cx.report(
            &SHADOWED_ROUTE,
            &route.path,
            format!("`{first}` matches exactly the same addresses as `{}`", route.path),
        )
        .details(json!({"routeId": first}));
    }
}

pub(super) fn operation(cx: &mut Check, op: &Op) {
    match op {
        Op::Navigate { path: Some(path), .. } if !path.is_empty() => to_path(cx, path),
        Op::Navigate { route_id: Some(id), parameters, .. } => to_route(cx, id, parameters),
        _ => {}
    }
}

fn to_route(cx: &mut Check, id: &Id, supplied: &Arguments) {
    let Some(route) = cx.read.body(*id).and_then(|node| node.as_route()) else { return };
    let names = route.segments().filter_map(|segment| segment.strip_prefix(':'));
    let bound = names.filter_map(|name| {
        route.parameters.iter().find(|parameter| parameter.name.as_deref() == Some(name))
    });
    let missing: Vec<_> =
        bound.map(|parameter| parameter.id).filter(|id| supplied.get(*id).is_none()).collect();
    if !missing.is_empty() {
        cx.report(
            &MISSING_ARGUMENT,
            id,
            format!("the path `{}` requires {}", route.path, listed(&missing)),
        )
        .details(json!({"routeId": id, "missing": missing}))
        .help("Add each to `parameters`, under the parameter's id.");
    }
    for key in stray_arguments(&route.parameters, supplied) {
        cx.stray_argument(&INEFFECTIVE_SETTING, *id, &route.parameters, key);
    }
    for parameter in route.parameters.iter() {
        if let Some(value) = supplied.get(parameter.id) {
            arguments::segment(cx, value, parameter);
        }
    }
}

fn to_path(cx: &mut Check, path: &String) {
    if path.contains("://") {
        return;
    }
    let address = path.split(['?', '#']).next().unwrap_or_default();
    let segments: Vec<_> = address.split('/').filter(|segment| !segment.is_empty()).collect();
    let matches = |route: &Route| {
        route.segments().count() == segments.len()
            && route
                .segments()
                .zip(&segments)
                .all(|(wanted, found)| wanted.starts_with(':') || wanted == *found)
    };
    let lists = [segments.first().copied(), Some(":")].map(List::routes_starting);
    let mut candidates = lists
        .into_iter()
        .flat_map(|list| cx.read.all(list))
        .filter_map(|id| cx.read.body(*id)?.as_route());
    if !candidates.any(matches) {
        cx.report(&UNMATCHED_PATH, path, format!("no route matches `{path}`"));
    }
}
