//! Turns the grid into coordinates.

use super::columns::{Chain, Grid, LOOP_HEIGHT};
use super::{Layout, Point, Rect, Route, Size};

/// Between two lines that meet the same side of a box.
const PORT_GAP: f64 = 9.0;

pub(super) fn draw(grid: &Grid, heights: &[f64]) -> Layout {
    let drawing = Drawing { grid, heights, spans: spans(grid, heights) };
    let bottom = grid
        .slots
        .iter()
        .zip(heights)
        .map(|(slot, height)| height + slot.below)
        .fold(0.0, f64::max);
    Layout {
        size: Size { width: drawing.spans.last().map_or(0.0, |span| span.1), height: bottom },
        boxes: (0..grid.box_count).map(|at| drawing.rect(at)).collect(),
        routes: grid.chains.iter().map(|chain| drawing.route(chain)).collect(),
    }
}

/// The left and right edge of each column. Steep lines get more room to bend in.
fn spans(grid: &Grid, heights: &[f64]) -> Vec<(f64, f64)> {
    let mut left = 0.0;
    let span = |column: &Vec<usize>| {
        let right = left + column.iter().map(|at| grid.slots[*at].width).fold(0.0, f64::max);
        let rises = column
            .iter()
            .flat_map(|at| grid.slots[*at].right.iter().map(|to| heights[*to] - heights[*at]));
        let gap = (24.0 + rises.map(f64::abs).fold(0.0, f64::max) / 4.0).min(160.0).round();
        (std::mem::replace(&mut left, right + gap), right)
    };
    grid.columns.iter().map(span).collect()
}

struct Drawing<'a> {
    grid: &'a Grid,
    heights: &'a [f64],
    spans: Vec<(f64, f64)>,
}

impl Drawing<'_> {
    fn span(&self, at: usize) -> (f64, f64) {
        self.spans[self.grid.slots[at].column]
    }

    /// A box fills the width of its column.
    fn rect(&self, at: usize) -> Rect {
        let (slot, (left, right)) = (&self.grid.slots[at], self.span(at));
        let corner = Point { x: left, y: self.heights[at] - slot.above };
        Rect { corner, size: Size { width: right - left, height: slot.above + slot.below } }
    }

    /// Where the line to `other` meets the box `at`. The lines on one side keep their order, and so
    /// do not cross.
    fn port(&self, at: usize, other: usize) -> Point {
        let (slot, (left, right)) = (&self.grid.slots[at], self.span(at));
        let (x, side) = if self.grid.slots[other].column > slot.column {
            (right, &slot.right)
        } else {
            (left, &slot.left)
        };
        let higher = side.iter().filter(|each| self.heights[**each] < self.heights[other]).count();
        let gap = PORT_GAP.min((slot.above + slot.below - 10.0) / side.len() as f64);
        let level = self.heights[other] - self.heights[at];
        let offset = match side.len() {
            1 if level.abs() <= slot.above - 12.0 && !self.grid.is_box(other) => level,
            count => gap * (higher as f64 - (count - 1) as f64 / 2.0),
        };
        Point { x, y: (self.heights[at] + offset).round() }
    }

    fn route(&self, &Chain { ref slots, is_reversed, is_loop, is_labelled }: &Chain) -> Route {
        let mut points = vec![self.port(slots[0], slots[1])];
        for (&before, &at) in slots.iter().zip(&slots[1..]) {
            let ((left, right), y) = (self.span(at), self.heights[at]);
            if self.grid.is_box(at) {
                points.push(self.port(at, before));
            } else {
                points.extend([Point { x: left, y }, Point { x: right, y }]);
            }
        }
        if is_loop {
            points
                .extend([2, 1, 0].map(|at| Point { y: points[at].y + LOOP_HEIGHT, ..points[at] }));
        }
        if is_reversed {
            points.reverse();
        }
        points.dedup();
        let (left, right) = self.span(slots[1]);
        Route {
            points,
            label: is_labelled
                .then(|| Point { x: (left + right) / 2.0, y: self.heights[slots[1]] - 4.0 }),
        }
    }
}
