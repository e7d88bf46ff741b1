use super::*;

const BOX: Size = Size { width: 100.0, height: 42.0 };

fn overlap(one: Rect, other: Rect) -> bool {
    let meet = |start: f64, length: f64, other: f64, other_length: f64| {
        start < other + other_length && other < start + length
    };
    meet(one.corner.x, one.size.width, other.corner.x, other.size.width)
        && meet(one.corner.y, one.size.height, other.corner.y, other.size.height)
}

/// A curve stays within the rectangle that its ends span.
fn bounds(from: Point, to: Point) -> Rect {
    let corner = Point { x: from.x.min(to.x), y: from.y.min(to.y) };
    Rect { corner, size: Size { width: (from.x - to.x).abs(), height: (from.y - to.y).abs() } }
}

fn is_on_a_side(point: Point, Rect { corner, size }: Rect) -> bool {
    [corner.x, corner.x + size.width].contains(&point.x)
        && (corner.y..=corner.y + size.height).contains(&point.y)
}

#[test]
fn nothing_covers_a_box_or_a_label_and_every_arrow_joins_its_ends() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..16);
        let size =
            |_| Size { width: random.u8(40..).into(), height: f64::from(random.u8(21..90)) * 2.0 };
        let sizes: Vec<_> = (0..count).map(size).collect();
        let link_count = random.usize(..2 * count);
        let link = |_| Link {
            from: random.usize(..count),
            to: random.usize(..count),
            label_width: if random.bool() { random.u8(10..90).into() } else { 0.0 },
        };
        let links: Vec<_> = (0..link_count).map(link).collect();
        let Layout { size, boxes, routes } = place(&sizes, &links);

        let mut solids = boxes.clone();
        for (link, Route { points, label }) in links.iter().zip(&routes) {
            assert!(is_on_a_side(points[0], boxes[link.from]), "seed {seed}");
            assert!(is_on_a_side(points[points.len() - 1], boxes[link.to]), "seed {seed}");
            assert_eq!(label.is_some(), link.label_width > 0.0, "seed {seed}");
            solids.extend(label.map(|Point { x, y }| {
                bounds(
                    Point { x: x - link.label_width / 2.0, y: y - 9.0 },
                    Point { x: x + link.label_width / 2.0, y },
                )
            }));
        }
        let lines = routes
            .iter()
            .flat_map(|route| route.points.windows(2))
            .map(|ends| bounds(ends[0], ends[1]));
        for (at, &solid) in solids.iter().enumerate() {
            let Rect { corner, size: own } = solid;
            assert!(corner.x >= 0.0 && corner.x + own.width <= size.width, "seed {seed}");
            assert!(corner.y >= 0.0 && corner.y + own.height <= size.height, "seed {seed}");
            assert!(
                !solids[..at]
                    .iter()
                    .copied()
                    .chain(lines.clone())
                    .any(|other| overlap(solid, other)),
                "seed {seed}"
            );
        }
        assert!(
            boxes.iter().zip(&sizes).all(|(rect, size)| rect.size.width >= size.width),
            "seed {seed}"
        );
    }
}

#[test]
fn a_tree_runs_left_to_right_without_crossings() {
    let mut random = fastrand::Rng::with_seed(1);
    let links: Vec<_> =
        (1..40).map(|to| Link { from: random.usize(..to), to, label_width: 0.0 }).collect();
    let lines: Vec<_> = place(&[BOX; 40], &links)
        .routes
        .iter()
        .map(|route| (route.points[0], route.points[1]))
        .collect();
    for (from, to) in &lines {
        assert!(from.x < to.x);
        let crosses =
            |other: &(Point, Point)| other.0.x == from.x && other.0.y < from.y && other.1.y > to.y;
        assert!(!lines.iter().any(crosses));
    }
}

#[test]
fn loose_boxes_fill_a_page_rather_than_one_column() {
    let Size { width, height } = place(&[BOX; 200], &[]).size;
    assert!((0.5..2.0).contains(&(width / height)), "{width} by {height}");
}
