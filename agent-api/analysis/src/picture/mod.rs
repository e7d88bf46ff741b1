//! What a picture of a graph shows: cards, and arrows between them. Placing and drawing them is the
//! caller's business.

mod cards;
mod relations;
mod steps;

use axiom_schema::graph::{Def, NodeKind};
use axiom_schema::{FieldId, Id, with_stack};
use axiom_syntax::graph::{Graph, a_kind};
use indexmap::{IndexMap, IndexSet};

use crate::database::Database;
use crate::edges::Edges;
use crate::index::{Index, List};
use crate::presenter::Presenter;
use crate::rule::Wanted;
use relations::{End, Relation, Relations};

/// Nobody can read more, and Mermaid refuses more arrows.
const MOST_CARDS: usize = 200;
const MOST_ARROWS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// From the outside sources, through actions, to state, and from tables to queries.
    Flow,
    /// The entities, and what holds or carries their records.
    Data,
    /// The steps of the workflow that is the focus, and what leads from one to the next.
    Steps,
}

impl View {
    fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Data => "data",
            Self::Steps => "steps",
        }
    }
}

/// Narrows a picture to what leads to one id, and what follows from it.
#[derive(Clone, Copy, Debug)]
pub struct Focus {
    pub id: Id,
    /// How many arrows to follow each way; all if `None`.
    pub depth: Option<usize>,
}

/// Its texts are the graph's own, of any length and with any characters.
#[derive(Clone, Debug)]
pub struct Picture {
    pub title: String,
    pub cards: Vec<Card>,
    pub arrows: Vec<Arrow>,
}

#[derive(Clone, Debug)]
pub struct Card {
    /// `None` for a kind of caller.
    pub id: Option<Id>,
    pub sort: Sort,
    pub title: String,
    /// What it is, such as "server state".
    pub caption: String,
    /// The name and type of each of an entity's fields.
    pub fields: Vec<(String, String)>,
    pub is_focus: bool,
    /// How many of its arrows the focus leaves out.
    pub hidden_arrows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A caller, a clock, a feed, an integration's operation or a store.
    Outside,
    Event,
    Action,
    State,
    /// A declared table, or in the flow a hidden one.
    Table,
    Query,
    /// A read policy or an authorization policy.
    AccessRule,
    Entity,
    /// A workflow, or among its steps the start or a branch.
    Workflow,
    /// The step at which an instance completes.
    Success,
    /// The step at which an instance fails.
    Failure,
}

#[derive(Clone, Debug)]
pub struct Arrow {
    /// Positions among the cards.
    pub from: usize,
    pub to: usize,
    /// Empty where the two ends say it all.
    pub label: String,
    /// What it stands for happens after the commit, or between steps after a failure or a timeout.
    pub is_deferred: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PictureError {
    #[error("no node or field has the id `{id}`")]
    UnknownFocus { id: Id, suggestion: Option<&'static str> },
    #[error("`{id}` is {what}, which the {} view does not show", view.name())]
    NotShown { id: Id, what: String, view: View },
    #[error("the steps view shows one workflow")]
    NoWorkflow,
    #[error("the picture would have more than {MOST_CARDS} boxes or {MOST_ARROWS} arrows")]
    TooLarge,
}

impl Picture {
    /// Draws invalid graphs too, less what points at nothing. Without a `view` it is the flow,
    /// unless the focus is a workflow, an entity, a field or a relationship.
    pub fn of(
        graph: &Graph,
        view: Option<View>,
        focus: Option<Focus>,
    ) -> Result<Self, PictureError> {
        with_stack(|| {
            let database = Database::new(graph);
            let edges = Edges::new(&database);
            let view = view.unwrap_or(match focus.map(|focus| edges.kind(focus.id)) {
                Some(None | Some(NodeKind::Entity | NodeKind::Relationship)) => View::Data,
                Some(Some(NodeKind::Workflow)) => View::Steps,
                _ => View::Flow,
            });
            if view == View::Steps {
                return steps::picture(edges.index, focus.ok_or(PictureError::NoWorkflow)?);
            }
            let relations = Relations { edges, read: database.reader(), view };
            match focus {
                None => assemble(&relations, everything(&relations)?, &[]),
                Some(Focus { id, depth }) => {
                    let roots = cards_showing(&relations, id)?;
                    assemble(
                        &relations,
                        along_arrows(&relations, &roots, depth.unwrap_or(usize::MAX))?,
                        &roots,
                    )
                }
            }
        })
    }
}

fn check_size(cards: usize, arrows: usize) -> Result<(), PictureError> {
    if cards > MOST_CARDS || arrows > MOST_ARROWS { Err(PictureError::TooLarge) } else { Ok(()) }
}

fn everything(relations: &Relations) -> Result<IndexSet<End>, PictureError> {
    let mut ends = IndexSet::new();
    for (_, node) in relations.edges.index.graph().nodes().filter(|(_, node)| relations.shows(node))
    {
        ends.insert(End::Node(node.key()));
        ends.extend(relations.around(node.key()).iter().map(|relation| relation.from));
        check_size(ends.len(), 0)?;
    }
    Ok(ends)
}

/// The cards that show an id, which need not have one of its own.
fn cards_showing(relations: &Relations, id: Id) -> Result<Vec<End>, PictureError> {
    let index = relations.edges.index;
    let (what, candidates) = match index.node(id) {
        Some(node) if relations.shows(node) => return Ok(vec![End::Node(id)]),
        Some(node) => {
            let candidates = match &node.def {
                Def::Trigger(trigger) if relations.view == View::Flow => vec![trigger.action_id],
                Def::Integration => index.list(List::Mentioning(id)).collect(),
                Def::Entity(_) => vec![relations.card_of_rows(id)],
                Def::Relationship(link) => {
                    [&link.from, &link.to].map(|end| relations.card_of_rows(end.entity_id)).into()
                }
                _ => Vec::new(),
            };
            (a_kind(node.kind()), candidates)
        }
        None => ("a field".to_owned(), entities_declaring(index, id)?),
    };
    let roots: Vec<_> =
        candidates.into_iter().map(End::Node).filter(|end| relations.is_shown(*end)).collect();
    if roots.is_empty() {
        Err(PictureError::NotShown { id, what, view: relations.view })
    } else {
        Ok(roots)
    }
}

fn entities_declaring(index: &Index, id: Id) -> Result<Vec<Id>, PictureError> {
    let entities: Vec<_> = index.list(List::EntitiesDeclaring(FieldId(id))).collect();
    if !entities.is_empty() {
        return Ok(entities);
    }
    let nearest = |wanted| Presenter::new(index).nearest(id, wanted);
    Err(PictureError::UnknownFocus {
        id,
        suggestion: nearest(Wanted::Node).or_else(|| nearest(Wanted::Field)),
    })
}

/// Walks with the arrows, and then against them. Turning round on the way would soon take in the
/// whole graph.
fn along_arrows(
    relations: &Relations,
    roots: &[End],
    depth: usize,
) -> Result<IndexSet<End>, PictureError> {
    let mut ends = IndexSet::new();
    for is_forward in [true, false] {
        let mut distances: IndexMap<End, usize> = roots.iter().map(|root| (*root, 0)).collect();
        let mut expanded = 0;
        while let Some((&end, &distance)) = distances.get_index(expanded) {
            check_size(distances.len(), 0)?;
            expanded += 1;
            let Some(id) = end.id().filter(|_| distance < depth) else { continue };
            for Relation { from, to, .. } in relations.around(id) {
                let (near, far) = if is_forward { (from, to) } else { (to, from) };
                if near == end {
                    distances.entry(far).or_insert(distance + 1);
                }
            }
        }
        ends.extend(distances.into_keys());
    }
    check_size(ends.len(), 0).map(|()| ends)
}

fn assemble(
    relations: &Relations,
    mut ends: IndexSet<End>,
    roots: &[End],
) -> Result<Picture, PictureError> {
    let index = relations.edges.index;
    ends.sort_by_key(|end| end.id().and_then(|id| index.order(id)));
    let (mut cards, mut arrows) = (Vec::new(), Vec::new());
    for &end in &ends {
        let around = end.id().map(|id| relations.around(id)).unwrap_or_default();
        let mut card = cards::card(
            index,
            relations.view,
            end,
            around.iter().any(|relation| relation.to == end),
        );
        card.is_focus = roots.contains(&end);
        for Relation { from, to, words, is_deferred } in around {
            match (ends.get_index_of(&from), ends.get_index_of(&to)) {
                // Both ends know of an arrow; its head adds it.
                (Some(from), Some(head)) if to == end => {
                    arrows.push(Arrow {
                        from,
                        to: head,
                        label: Vec::from_iter(words).join(", "),
                        is_deferred,
                    });
                }
                (Some(_), Some(_)) => {}
                _ => card.hidden_arrows += 1,
            }
        }
        cards.push(card);
        check_size(cards.len(), arrows.len())?;
    }
    arrows.sort_by_key(|arrow| (arrow.from, arrow.to));
    let graph = index.graph();
    let name = if graph.name().is_empty() { graph.id() } else { graph.name() };
    Ok(Picture { title: name.to_owned(), cards, arrows })
}

fn name_or_id(name: &Option<String>, id: Id) -> &str {
    name.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or(id.as_str())
}
