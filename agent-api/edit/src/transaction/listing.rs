//! A repeat that lists a state, parted into what a query can do and what the screen must still do.

use axiom_analysis::index::{Index, List};
use axiom_schema::Id;
use axiom_schema::graph::{BinaryOperator, Expr, SortKey, Widget};

use super::clauses::{Translator, binary};

pub(super) struct Listing {
    pub repeat: Id,
    pub filter: Option<Expr>,
    pub sort: Vec<SortKey>,
    /// The `filter`s and `sort`s that the query does not take over whole, innermost first.
    kept: Vec<Expr>,
}

impl Listing {
    /// The repeats whose source is the state under any number of `filter`s and `sort`s. `row` is
    /// the name of the row in the queries.
    pub(super) fn all_of(index: &Index, state_id: Id, row: Id) -> Vec<Self> {
        let mut listings = Vec::new();
        for node in index.nodes_on(List::Mentioning(state_id)) {
            let Some(Widget::Repeat { source, .. }) = node.as_widget() else { continue };
            let Some(steps) = steps_over(source, state_id) else { continue };
            let translator = Translator { index, row, member: row };
            listings.push(Self::new(node.key(), &steps, translator));
        }
        listings
    }

    /// `steps` are outermost first, which is also the rank of their sort keys.
    fn new(repeat: Id, steps: &[&Expr], mut translator: Translator) -> Self {
        let (mut conditions, mut sort, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps.iter().rev() {
            let Some(each) = step.iteration() else { continue };
            translator.member = *each.scope_id;
            if let Expr::Sort { direction, .. } = step {
                sort.insert(0, translator.sort_key(each.body, *direction));
                kept.push(*step);
                continue;
            }
            let parts: Vec<_> =
                each.body.conjuncts().into_iter().map(|it| translator.condition(it)).collect();
            if parts.contains(&None) {
                kept.push(*step);
            }
            conditions.extend(parts.into_iter().flatten());
        }
        // A sort on the screen would undo the order of the query, so all go or all stay.
        if !sort.contains(&None) {
            kept.retain(|step| !matches!(step, Expr::Sort { .. }));
        }
        Self {
            repeat,
            filter: conditions.into_iter().reduce(|all, one| binary(all, BinaryOperator::And, one)),
            sort: sort.into_iter().map_while(|key| key).collect(),
            kept: kept.into_iter().cloned().collect(),
        }
    }

    /// The repeat's source, once the state `items` holds what the query gives.
    pub(super) fn source_over(&self, items: Id) -> Expr {
        let mut whole = Expr::Ref { target_id: items };
        for mut step in self.kept.iter().cloned() {
            match &mut step {
                Expr::Filter(search) => *search.source = whole,
                Expr::Sort { source, .. } => **source = whole,
                _ => unreachable!("a step is a filter or a sort"),
            }
            whole = step;
        }
        whole
    }
}

fn steps_over(mut source: &Expr, state_id: Id) -> Option<Vec<&Expr>> {
    let mut steps = Vec::new();
    while matches!(source, Expr::Filter(_) | Expr::Sort { .. }) {
        steps.push(source);
        source = source.iteration()?.source;
    }
    (*source == Expr::Ref { target_id: state_id }).then_some(steps)
}
