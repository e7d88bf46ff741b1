//! The steps of one workflow.

use axiom_schema::Id;
use axiom_schema::graph::{Duration, Expr, StepDef, Workflow, WorkflowStep};
use axiom_schema::shape::{Encoder, Entries};
use axiom_syntax::compact;
use indexmap::IndexMap;

use super::cards::{duration, name_of, type_name};
use super::{Arrow, Card, Focus, Picture, PictureError, Sort, check_size, entities_declaring};
use crate::index::Index;
use crate::steps::Steps;

/// The first card is the start. With a `depth`, the others are the steps within that many arrows of
/// it.
pub(super) fn picture(index: &Index, Focus { id, depth }: Focus) -> Result<Picture, PictureError> {
    if index.node(id).is_none() {
        entities_declaring(index, id)?;
    }
    let workflow =
        index.node(id).and_then(|it| it.as_workflow()).ok_or(PictureError::NoWorkflow)?;
    let steps = Steps::of(workflow);
    let shown = match depth {
        Some(depth) => within(&steps, depth),
        None => {
            workflow.steps.iter().filter(|it| steps.is_first(it)).map(|it| (it.id, it)).collect()
        }
    };
    check_size(shown.len() + 1, 0)?;
    let (mut cards, mut arrows) = (vec![start(index, id, workflow)], Vec::new());
    cards.extend(shown.values().map(|step| card(index, step)));
    let entry = vec![(workflow.entry, String::new(), false)];
    for (from, all) in std::iter::once(entry).chain(shown.values().map(|it| exits(it))).enumerate()
    {
        for (to, label, is_deferred) in all {
            let Some(to) = to.filter(|to| steps.get(*to).is_some()) else { continue };
            match shown.get_index_of(&to) {
                Some(position) => arrows.push(Arrow { from, to: position + 1, label, is_deferred }),
                None => cards[from].hidden_arrows += 1,
            }
        }
    }
    // An invalid workflow may have a step with its own id, and two cards cannot share one.
    cards[0].id.take_if(|id| shown.contains_key(id));
    Ok(Picture { title: name_of(index, id).to_owned(), cards, arrows })
}

fn within<'a>(steps: &Steps<'a>, depth: usize) -> IndexMap<Id, &'a WorkflowStep> {
    let (mut shown, mut next) = (IndexMap::new(), Vec::from_iter(steps.entry()));
    for _ in 0..depth {
        let known = shown.len();
        shown.extend(next.into_iter().filter_map(|id| Some((id, steps.get(id)?))));
        if shown.len() == known {
            break;
        }
        next = shown[known..].keys().flat_map(|id| steps.successors(*id)).collect();
    }
    shown
}

fn start(index: &Index, id: Id, workflow: &Workflow) -> Card {
    let inputs = workflow.inputs.iter().map(|input| {
        let written = input.value_type.as_ref().map(|it| type_name(index, it));
        (input.id.to_string(), written.unwrap_or_else(|| "any".to_owned()))
    });
    Card {
        id: Some(id),
        sort: Sort::Workflow,
        title: name_of(index, id).to_owned(),
        caption: "start".to_owned(),
        fields: inputs.collect(),
        is_focus: true,
        hidden_arrows: 0,
    }
}

fn card(index: &Index, step: &WorkflowStep) -> Card {
    let name = |id: &Option<Id>| id.map_or("nothing", |id| name_of(index, id));
    let row = |key: &str, expr: &Option<Expr>| Some((key.to_owned(), text(expr.as_ref()?)));
    let rows = |entries: &Entries<Expr>| -> Vec<_> {
        entries.iter().map(|(key, value)| (key.to_string(), text(value))).collect()
    };
    let (sort, caption, fields) = match &step.def {
        StepDef::Action { action, retry, .. } => {
            let attempts = retry.as_ref().and_then(|retry| retry.max_attempts);
            let attempts = attempts.map(|count| ("attempts".to_owned(), format!("up to {count}")));
            (Sort::Action, format!("runs {}", name(action)), Vec::from_iter(attempts))
        }
        StepDef::WaitEvent { event, r#where, timeout, on_timeout, .. } => {
            // With an `onTimeout`, the arrow has the time.
            let limit = timeout.as_ref().filter(|_| on_timeout.is_none());
            let limit = limit.map(|limit| ("fails after".to_owned(), length(limit)));
            let fields = row("where", r#where).into_iter().chain(limit).collect();
            (Sort::Event, format!("waits for {}", name(event)), fields)
        }
        StepDef::Timer { after: Some(after), .. } => {
            (Sort::Outside, format!("waits {}", length(after)), Vec::new())
        }
        StepDef::Timer { at, .. } => {
            (Sort::Outside, "waits".into(), Vec::from_iter(row("until", at)))
        }
        StepDef::Branch { when, .. } => {
            (Sort::Workflow, "branch".into(), Vec::from_iter(row("if", when)))
        }
        StepDef::Complete { output } => {
            (Sort::Success, "completes".into(), output.as_ref().map(rows).unwrap_or_default())
        }
        StepDef::Fail { error } => {
            (Sort::Failure, "fails".into(), error.as_ref().map(rows).unwrap_or_default())
        }
        StepDef::Unknown(_) => (Sort::Outside, "unknown step".into(), Vec::new()),
    };
    let title = step.id.to_string();
    Card { id: Some(step.id), sort, title, caption, fields, is_focus: false, hidden_arrows: 0 }
}

/// Each successor, with its label and whether it is taken only when something goes wrong.
fn exits(step: &WorkflowStep) -> Vec<(Option<Id>, String, bool)> {
    let usual = |to: &Option<Id>, label: &str| (*to, label.to_owned(), false);
    match &step.def {
        StepDef::Action { next, on_error, .. } => {
            vec![usual(next, "success"), (*on_error, "failure".to_owned(), true)]
        }
        StepDef::WaitEvent { next, timeout, on_timeout, .. } => {
            let label =
                timeout.as_ref().map_or("never".into(), |it| format!("after {}", length(it)));
            vec![usual(next, "event"), (*on_timeout, label, true)]
        }
        StepDef::Timer { next, .. } => vec![usual(next, "due")],
        StepDef::Branch { then, r#else, .. } => vec![usual(then, "then"), usual(r#else, "else")],
        StepDef::Complete { .. } | StepDef::Fail { .. } | StepDef::Unknown(_) => Vec::new(),
    }
}

fn length(of: &Duration) -> String {
    duration(of.seconds.unwrap_or_default() * 1000.0)
}

fn text(expr: &Expr) -> String {
    compact::expression(&Encoder::default().encode(expr)).unwrap_or_else(|| "…".to_owned())
}
