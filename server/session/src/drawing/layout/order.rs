//! Orders each column so that few arrows cross.

use super::columns::{Grid, Slot};

const SWEEPS: usize = 8;
/// The number of attempts is this divided by the number of slots, so that a large picture gets
/// fewer.
const EFFORT: usize = 3000;

pub(super) fn untangle(grid: &mut Grid) {
    let attempts = (EFFORT / grid.slots.len()).clamp(1, grid.box_count);
    let mut best = (usize::MAX, Vec::new());
    for attempt in 0..attempts {
        let mut order = Order::walked_from(grid, attempt * grid.box_count / attempts);
        for sweep in 0..SWEEPS {
            let crossings = order.crossings();
            if crossings < best.0 {
                best = (crossings, order.columns.clone());
            }
            if best.0 == 0 {
                break;
            }
            order.sweep(sweep % 2 == 0);
            order.swap_neighbours();
        }
    }
    grid.columns = best.1;
}

struct Order<'a> {
    slots: &'a [Slot],
    columns: Vec<Vec<usize>>,
    /// Each slot's place in its column.
    rows: Vec<usize>,
}

impl<'a> Order<'a> {
    /// In the order of a depth-first walk, which draws a tree without crossings.
    fn walked_from(grid: &'a Grid, start: usize) -> Self {
        let (mut columns, mut rows) =
            (vec![Vec::new(); grid.columns.len()], vec![usize::MAX; grid.slots.len()]);
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if rows[at] == usize::MAX {
                let slot = &grid.slots[at];
                rows[at] = columns[slot.column].len();
                columns[slot.column].push(at);
                pending.extend(slot.right.iter().chain(&slot.left).rev());
            }
        }
        Self { slots: &grid.slots, columns, rows }
    }

    /// Sorts each column by the mean row of its neighbours in the one just sorted. A slot with none
    /// stays put.
    fn sweep(&mut self, is_rightward: bool) {
        let Self { slots, columns, rows } = self;
        let count = columns.len();
        for step in 0..count {
            let column = &mut columns[if is_rightward { step } else { count - 1 - step }];
            let neighbours =
                |at: usize| if is_rightward { &slots[at].left } else { &slots[at].right };
            let mean = |at| {
                neighbours(at).iter().map(|other| rows[*other] as f64).sum::<f64>()
                    / neighbours(at).len() as f64
            };
            let mut moving: Vec<_> = column
                .iter()
                .filter(|at| !neighbours(**at).is_empty())
                .map(|at| (mean(*at), *at))
                .collect();
            moving.sort_by(|one, other| one.0.total_cmp(&other.0));
            let movable = column.iter_mut().filter(|at| !neighbours(**at).is_empty());
            for (at, (_, new)) in movable.zip(moving) {
                *at = new;
            }
            for (row, at) in column.iter().enumerate() {
                rows[*at] = row;
            }
        }
    }

    /// Swaps two slots wherever that undoes a crossing.
    fn swap_neighbours(&mut self) {
        for column in (0..self.columns.len()).chain((0..self.columns.len()).rev()) {
            for row in 1..self.columns[column].len() {
                let (upper, lower) = (self.columns[column][row - 1], self.columns[column][row]);
                if self.crossings_between(lower, upper) < self.crossings_between(upper, lower) {
                    self.columns[column].swap(row - 1, row);
                    self.rows.swap(upper, lower);
                }
            }
        }
    }

    fn crossings_between(&self, upper: usize, lower: usize) -> usize {
        let (upper, lower) = (&self.slots[upper], &self.slots[lower]);
        let count = |uppers: &[usize], lowers: &[usize]| -> usize {
            uppers
                .iter()
                .map(|one| {
                    lowers.iter().filter(|other| self.rows[**other] < self.rows[*one]).count()
                })
                .sum()
        };
        count(&upper.left, &lower.left) + count(&upper.right, &lower.right)
    }

    fn crossings(&self) -> usize {
        let mut crossings = 0;
        for column in &self.columns {
            // The rows at which the lines from the slots above end, in order.
            let mut ends: Vec<usize> = Vec::new();
            for at in column {
                let rows = || self.slots[*at].right.iter().map(|other| self.rows[*other]);
                crossings += rows()
                    .map(|row| ends.len() - ends.partition_point(|end| *end <= row))
                    .sum::<usize>();
                for row in rows() {
                    ends.insert(ends.partition_point(|end| *end <= row), row);
                }
            }
        }
        crossings
    }
}
