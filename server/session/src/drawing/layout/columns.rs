//! Gives each box a column, and each arrow a slot in the columns that it passes.

use super::{Link, Size};

/// How far a label rises above its line.
const LABEL_HEIGHT: f64 = 14.0;
/// How far below its slot a loop comes back.
pub(super) const LOOP_HEIGHT: f64 = 8.0;

/// The space in a column that a box or a passing arrow takes.
pub(super) struct Slot {
    pub column: usize,
    pub width: f64,
    /// How far it reaches from the height at which lines meet it.
    pub above: f64,
    pub below: f64,
    /// The slots that it is joined to, in the column before and in the one after.
    pub left: Vec<usize>,
    pub right: Vec<usize>,
}

/// The slots of one arrow, from left to right. Those of a loop are its box and the place where it
/// turns.
pub(super) struct Chain {
    pub slots: Vec<usize>,
    pub is_reversed: bool,
    pub is_loop: bool,
    /// The label stands in the second slot.
    pub is_labelled: bool,
}

pub(super) struct Grid {
    /// The boxes come first.
    pub slots: Vec<Slot>,
    pub box_count: usize,
    /// Each from top to bottom.
    pub columns: Vec<Vec<usize>>,
    pub chains: Vec<Chain>,
}

impl Grid {
    pub(super) fn new(sizes: &[Size], links: &[Link]) -> Self {
        let ranks = ranks(sizes.len(), links);
        // A label between neighbouring ranks, or a loop, needs a column put in for it.
        let mut is_widened = vec![false; sizes.len()];
        for link in links {
            let (from, to) = (ranks[link.from], ranks[link.to]);
            is_widened[from.min(to)] |=
                from == to || (from.abs_diff(to) == 1 && link.label_width > 0.0);
        }
        let mut grid = Self {
            slots: Vec::new(),
            box_count: sizes.len(),
            columns: Vec::new(),
            chains: Vec::new(),
        };
        for (size, rank) in sizes.iter().zip(ranks) {
            let column = rank + is_widened[..rank].iter().filter(|is_widened| **is_widened).count();
            grid.add_slot(column, size.width, size.height / 2.0, size.height / 2.0);
        }
        for link in links.iter() {
            grid.add_chain(link);
        }
        grid
    }

    pub(super) fn is_box(&self, slot: usize) -> bool {
        slot < self.box_count
    }

    fn add_slot(&mut self, column: usize, width: f64, above: f64, below: f64) -> usize {
        self.columns.resize(self.columns.len().max(column + 1), Vec::new());
        self.columns[column].push(self.slots.len());
        self.slots.push(Slot { column, width, above, below, left: Vec::new(), right: Vec::new() });
        self.slots.len() - 1
    }

    fn add_chain(&mut self, &Link { from, to, label_width }: &Link) {
        let (is_loop, is_labelled) = (from == to, label_width > 0.0);
        let is_reversed = self.slots[from].column > self.slots[to].column;
        let (first, last) = if is_reversed { (to, from) } else { (from, to) };
        let start = self.slots[first].column + 1;
        let mut slots = vec![first];
        for column in start..if is_loop { start + 1 } else { self.slots[last].column } {
            let (width, above) = if is_labelled && column == start {
                (label_width, LABEL_HEIGHT)
            } else {
                (0.0, 0.0)
            };
            slots.push(self.add_slot(
                column,
                width,
                above,
                if is_loop { LOOP_HEIGHT } else { 0.0 },
            ));
        }
        if !is_loop {
            slots.push(last);
        }
        for (&left, &right) in slots.iter().zip(&slots[1..]) {
            self.slots[left].right.push(right);
            self.slots[right].left.push(left);
        }
        self.chains.push(Chain { slots, is_reversed, is_loop, is_labelled });
    }
}

/// A rank below `count` for each box, which differs from that of every box that it is joined to.
fn ranks(count: usize, links: &[Link]) -> Vec<usize> {
    let order = flow_order(count, links);
    let mut position = vec![0; count];
    for (at, node) in order.iter().enumerate() {
        position[*node] = at;
    }
    let (mut before, mut after) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for &Link { from, to, .. } in links.iter().filter(|link| link.from != link.to) {
        let (first, last) = if position[from] < position[to] { (from, to) } else { (to, from) };
        before[last].push(first);
        after[first].push(last);
    }
    let mut ranks = vec![0; count];
    for &node in &order {
        ranks[node] = before[node].iter().map(|other| ranks[*other] + 1).max().unwrap_or(0);
    }
    // A box moves right wherever that shortens at least as many arrows as it lengthens.
    for &node in order.iter().rev().filter(|node| after[**node].len() >= before[**node].len()) {
        ranks[node] =
            after[node].iter().map(|other| ranks[*other] - 1).min().unwrap_or(ranks[node]);
    }
    ranks
}

/// The boxes in an order that only the arrows which close a cycle run against.
fn flow_order(count: usize, links: &[Link]) -> Vec<usize> {
    fn visit(node: usize, links: &[Link], is_seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut is_seen[node], true) {
            for link in links.iter().filter(|link| link.from == node) {
                visit(link.to, links, is_seen, finished);
            }
            finished.push(node);
        }
    }
    let (mut is_seen, mut finished) = (vec![false; count], Vec::new());
    let sources = (0..count).filter(|node| links.iter().all(|link| link.to != *node));
    for node in sources.chain(0..count) {
        visit(node, links, &mut is_seen, &mut finished);
    }
    finished.reverse();
    finished
}
