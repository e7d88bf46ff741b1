//! Moves each slot as near to the height of its neighbours as its column's order allows.

use super::columns::Grid;

const BOX_GAP: f64 = 14.0;
const LINE_GAP: f64 = 10.0;
/// The number of rounds is this divided by the number of slots, so that a large picture gets fewer.
const EFFORT: usize = 200_000;

/// The height at which lines meet each slot, in whole numbers. The top of the highest slot is at
/// zero.
pub(super) fn heights(grid: &Grid) -> Vec<f64> {
    let mut heights = vec![0.0; grid.slots.len()];
    let rounds = (EFFORT / grid.slots.len()).clamp(4, 120);
    for round in 0..rounds {
        for column in grid.columns.iter().chain(grid.columns.iter().rev()) {
            settle(grid, column, round >= rounds / 2, &mut heights);
        }
    }
    let top = grid
        .slots
        .iter()
        .zip(&heights)
        .map(|(slot, height)| height - slot.above)
        .fold(f64::MAX, f64::min);
    heights.into_iter().map(|height| (height - top).round()).collect()
}

/// How much a line wants to be level. A long arrow then bends once, at the end where more arrows
/// meet.
fn stiffness(grid: &Grid, left: usize, right: usize) -> f64 {
    match (grid.is_box(left), grid.is_box(right)) {
        (true, true) => 1.0,
        (true, false) => 0.6 + 1.0 / grid.slots[left].right.len() as f64,
        (false, true) => 0.7 + 1.0 / grid.slots[right].left.len() as f64,
        (false, false) => 4.0,
    }
}

/// Slots that touch, and so move as one.
struct Block {
    len: usize,
    pull: f64,
    /// The sum, over its slots, of the height at which each would put the top of the column,
    /// weighted by its pull.
    moment: f64,
}

/// Finds the best heights for one column while the others stand still. A slot that would overlap
/// the one above joins its block (the "pool adjacent violators" algorithm).
fn settle(grid: &Grid, column: &[usize], straightens: bool, heights: &mut [f64]) {
    let (mut offsets, mut blocks) = (Vec::<f64>::new(), Vec::<Block>::new());
    for (row, &at) in column.iter().enumerate() {
        let slot = &grid.slots[at];
        let offset = row.checked_sub(1).map_or(0.0, |row| {
            let gap = if grid.is_box(at) && grid.is_box(column[row]) { BOX_GAP } else { LINE_GAP };
            offsets[row] + grid.slots[column[row]].below + gap + slot.above
        });
        offsets.push(offset);
        // The faint pull of its own place holds a slot that has no neighbours.
        let mut block = Block { len: 1, pull: 1e-6, moment: 1e-6 * (heights[at] - offset) };
        for &other in slot.left.iter().chain(&slot.right) {
            let stiffness = if slot.column < grid.slots[other].column {
                stiffness(grid, at, other)
            } else {
                stiffness(grid, other, at)
            };
            // A line that is nearly level pulls hardest, which trades many slight bends for a few
            // clear ones.
            let pull = if straightens {
                stiffness / ((heights[other] - heights[at]).abs() + 0.5)
            } else {
                stiffness
            };
            block.pull += pull;
            block.moment += pull * (heights[other] - offset);
        }
        while let Some(above) =
            blocks.pop_if(|above| above.moment / above.pull > block.moment / block.pull)
        {
            block = Block {
                len: above.len + block.len,
                pull: above.pull + block.pull,
                moment: above.moment + block.moment,
            };
        }
        blocks.push(block);
    }
    let tops =
        blocks.iter().flat_map(|block| std::iter::repeat_n(block.moment / block.pull, block.len));
    for ((at, offset), top) in column.iter().zip(offsets).zip(tops) {
        heights[*at] = top + offset;
    }
}
