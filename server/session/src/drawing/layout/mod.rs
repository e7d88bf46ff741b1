//! Places boxes in columns so that arrows run from left to right, after Sugiyama's method.
//!
//! An arrow has a slot of its own in each column that it passes, and bends only between columns.
//! That is why no line runs through a box or a label.

mod columns;
mod order;
mod routes;
#[cfg(test)]
mod tests;
mod vertical;

use columns::Grid;

/// Between two parts of a picture that no arrow joins.
const PART_GAP: f64 = 28.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rect {
    /// The top left one.
    pub corner: Point,
    pub size: Size,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    /// Zero without a label.
    pub label_width: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Route {
    /// From the tail to the head; at least two. The line is level at each.
    pub points: Vec<Point>,
    /// The middle of the label's baseline.
    pub label: Option<Point>,
}

/// In the order of the boxes and links that were given.
#[derive(Debug, Default)]
pub(super) struct Layout {
    pub size: Size,
    pub boxes: Vec<Rect>,
    pub routes: Vec<Route>,
}

/// Boxes that arrows join, laid out by themselves.
struct Part {
    boxes: Vec<usize>,
    links: Vec<usize>,
    layout: Layout,
}

pub(super) fn place(sizes: &[Size], links: &[Link]) -> Layout {
    let mut parts = parts(sizes, links);
    parts.sort_by(|one, other| other.layout.size.height.total_cmp(&one.layout.size.height));
    let corners = pack(&parts.iter().map(|part| part.layout.size).collect::<Vec<_>>());
    let (boxes, routes) = (vec![Rect::default(); sizes.len()], vec![Route::default(); links.len()]);
    let mut whole = Layout { size: Size::default(), boxes, routes };
    for (Part { boxes, links, layout }, corner) in parts.into_iter().zip(corners) {
        let moved = |point: Point| Point { x: point.x + corner.x, y: point.y + corner.y };
        whole.size.width = whole.size.width.max(corner.x + layout.size.width);
        whole.size.height = whole.size.height.max(corner.y + layout.size.height);
        for (at, rect) in boxes.into_iter().zip(layout.boxes) {
            whole.boxes[at] = Rect { corner: moved(rect.corner), ..rect };
        }
        for (at, Route { points, label }) in links.into_iter().zip(layout.routes) {
            whole.routes[at] =
                Route { points: points.into_iter().map(moved).collect(), label: label.map(moved) };
        }
    }
    whole
}

/// Groups the boxes that arrows join, and lays out each group.
fn parts(sizes: &[Size], links: &[Link]) -> Vec<Part> {
    let mut part_of: Vec<_> = (0..sizes.len()).collect();
    for link in links {
        let (one, other) = (part_of[link.from], part_of[link.to]);
        for part in &mut part_of {
            if *part == one.max(other) {
                *part = one.min(other);
            }
        }
    }
    let lay_out = |part| {
        let boxes: Vec<_> = (0..sizes.len()).filter(|at| part_of[*at] == part).collect();
        let own: Vec<_> = (0..links.len()).filter(|at| part_of[links[*at].from] == part).collect();
        let local = |whole| boxes.partition_point(|at| *at < whole);
        let renumbered = |at: &usize| Link {
            from: local(links[*at].from),
            to: local(links[*at].to),
            ..links[*at]
        };
        let own_sizes: Vec<_> = boxes.iter().map(|at| sizes[*at]).collect();
        let mut grid = Grid::new(&own_sizes, &own.iter().map(renumbered).collect::<Vec<_>>());
        order::untangle(&mut grid);
        let layout = routes::draw(&grid, &vertical::heights(&grid));
        Part { boxes, links: own, layout }
    };
    (0..sizes.len()).filter(|at| part_of[*at] == *at).map(lay_out).collect()
}

/// The corner of each part, tallest first, on the first shelf with room for it. The whole is about
/// as wide as a page.
fn pack(sizes: &[Size]) -> Vec<Point> {
    let area: f64 =
        sizes.iter().map(|size| (size.width + PART_GAP) * (size.height + PART_GAP)).sum();
    let limit = sizes.iter().map(|size| size.width).fold(area.sqrt().max(960.0), f64::max);
    let (mut shelves, mut bottom) = (Vec::<Point>::new(), 0.0);
    let corner = |size: &Size| {
        let shelf =
            shelves.iter().position(|free| free.x + size.width <= limit).unwrap_or_else(|| {
                shelves.push(Point { x: 0.0, y: bottom });
                bottom += size.height + PART_GAP;
                shelves.len() - 1
            });
        let corner = shelves[shelf];
        shelves[shelf].x += size.width + PART_GAP;
        corner
    };
    sizes.iter().map(corner).collect()
}
