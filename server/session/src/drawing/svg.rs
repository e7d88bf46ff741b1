//! A finished image. It brings its own background, so it can be read on any page.

use axiom_agent_api::picture::{Arrow, Card, Picture};
use quick_xml::escape::escape;
use unicode_width::UnicodeWidthChar;

use super::layout::{self, Link, Point, Rect, Route, Size};
use super::look::{FAINT_INK, INK, LINE, Paint, SORTS, has_square_corners, line, paint};

const MARGIN: f64 = 20.0;
/// Room for the application's name.
const HEADING: f64 = 32.0;
const PADDING: f64 = 10.0;
/// The height of a card's title and caption.
const HEAD: f64 = 42.0;
const ROW: f64 = 18.0;
const ARROWHEAD: f64 = 7.0;
/// Font sizes. Bold letters are as wide as larger ones.
const TITLE: f64 = 13.0;
const BOLD: f64 = 1.14;
const FIELD: f64 = 12.0;
const SMALL: f64 = 11.0;

pub(super) fn render(picture: &Picture) -> String {
    let sizes: Vec<_> = picture.cards.iter().map(size).collect();
    let link = |arrow: &Arrow| Link {
        from: arrow.from,
        to: arrow.to,
        label_width: width(&arrow.label, SMALL),
    };
    let placed = layout::place(&sizes, &picture.arrows.iter().map(link).collect::<Vec<_>>());
    let wide = (placed.size.width.max(width(&picture.title, 15.0 * BOLD)) + 2.0 * MARGIN).ceil();
    let (top, title) = (MARGIN + HEADING, escape(&picture.title));
    let high = (top + placed.size.height + MARGIN).ceil();
    let mut text = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="axiom" role="img" width="{wide}" height="{high}" viewBox="0 0 {wide} {high}">
<title>{title}</title>
<style>
{}</style>
<marker id="axiom-head" markerUnits="userSpaceOnUse" markerWidth="{ARROWHEAD}" markerHeight="8" refY="4" orient="auto"><path d="M0 0L{ARROWHEAD} 4L0 8z" fill="{LINE}"/></marker>
<rect class="page" width="{wide}" height="{high}" rx="8"/>
<text class="heading" x="{MARGIN}" y="32">{title}</text>
<g transform="translate({MARGIN} {top})">
"#,
        style()
    );
    text.extend(
        picture.arrows.iter().zip(&placed.routes).map(|(drawn, route)| arrow(drawn, route)),
    );
    text.extend(picture.cards.iter().zip(&placed.boxes).map(|(drawn, rect)| card(drawn, *rect)));
    text + "</g>\n</svg>\n"
}

/// Every rule is scoped, because the rules of an inlined image hold for the whole page.
fn style() -> String {
    let (mut light, mut dark) = (String::new(), String::new());
    for Paint { class, fill, dark_fill, stroke } in SORTS.map(paint) {
        light += &format!(
            ".axiom .{class} rect, .axiom .{class} path {{ fill: {fill}; stroke: {stroke} }}\n"
        );
        dark += &format!("  .axiom .{class} rect {{ fill: {dark_fill} }}\n");
    }
    format!(
        r#".axiom text {{ font-family: Helvetica, Arial, "Liberation Sans", sans-serif; font-size: {FIELD}px; fill: {INK} }}
.axiom .page {{ fill: #ffffff }}
.axiom .heading {{ font-size: 15px; font-weight: bold }}
.axiom .name {{ font-size: {TITLE}px; font-weight: bold }}
.axiom .small {{ font-size: {SMALL}px; fill: {FAINT_INK} }}
.axiom .arrow {{ fill: none; stroke: {LINE}; stroke-width: 1.3; marker-end: url(#axiom-head) }}
.axiom .deferred {{ stroke-dasharray: 5 4 }}
.axiom .focus rect {{ stroke-width: 3 }}
{light}@media (prefers-color-scheme: dark) {{
  .axiom .page {{ fill: #0d1117 }}
  .axiom text {{ fill: #e6edf3 }}
  .axiom .small {{ fill: #b1bac4 }}
{dark}}}
"#
    )
}

/// A generous guess at the width of `text`, which cannot be measured since the viewer picks the
/// font.
fn width(text: &str, font_size: f64) -> f64 {
    let ems = text.chars().map(|character| match character {
        ' ' | 'i' | 'j' | 'l' | '.' | ',' | '·' | '\'' => 0.3,
        'f' | 'r' | 't' | 'I' | '(' | ')' | '[' | ']' | '-' => 0.39,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' => 0.96,
        'a'..='z' | '0'..='9' | '_' => 0.6,
        _ if character.width() == Some(2) => 1.1,
        _ => 0.74,
    });
    (ems.sum::<f64>() * font_size).ceil()
}

fn size(card: &Card) -> Size {
    let rows = card
        .fields
        .iter()
        .map(|(name, type_name)| width(name, FIELD) + PADDING + width(type_name, SMALL));
    let widest =
        rows.fold(width(&card.title, TITLE * BOLD).max(width(&card.caption, SMALL)), f64::max);
    let body = if card.fields.is_empty() { 0.0 } else { ROW * card.fields.len() as f64 + 8.0 };
    Size { width: widest + 2.0 * PADDING, height: HEAD + body }
}

fn card(
    card: &Card,
    Rect { corner: Point { x, y }, size: Size { width, height } }: Rect,
) -> String {
    let (class, focus) = (paint(card.sort).class, if card.is_focus { " focus" } else { "" });
    let radius = if has_square_corners(card.sort) { 2 } else { 9 };
    let mut text = format!(r#"<g class="{class}{focus}" transform="translate({x} {y})">"#);
    text.extend(card.id.map(|id| format!("<title>{}</title>", escape(line(id.as_str())))));
    text += &format!(r#"<rect width="{width}" height="{height}" rx="{radius}"/>"#);
    text += &format!(r#"<text class="name" x="{PADDING}" y="18">{}</text>"#, escape(&card.title));
    text +=
        &format!(r#"<text class="small" x="{PADDING}" y="33">{}</text>"#, escape(&card.caption));
    if !card.fields.is_empty() {
        text += &format!(r#"<path d="M0 {HEAD}H{width}"/>"#);
    }
    for (row, (name, type_name)) in (1..).zip(&card.fields) {
        let (y, right) = (HEAD + ROW * f64::from(row) - 1.0, width - PADDING);
        text += &format!("\n  <text x=\"{PADDING}\" y=\"{y}\">{}</text>", escape(name));
        text += &format!(
            r#"<text class="small" x="{right}" y="{y}" text-anchor="end">{}</text>"#,
            escape(type_name)
        );
    }
    text + "</g>\n"
}

fn arrow(arrow: &Arrow, route: &Route) -> String {
    let mut points = route.points.clone();
    // The line stops where the arrowhead starts.
    if let [.., before, last] = &mut points[..] {
        last.x -= ARROWHEAD.copysign(last.x - before.x);
    }
    let mut path = format!("M{} {}", points[0].x, points[0].y);
    for (from, to) in points.iter().zip(&points[1..]) {
        let middle = (from.x + to.x) / 2.0;
        path += &if from.y == to.y || from.x == to.x {
            format!("L{} {}", to.x, to.y)
        } else {
            format!("C{middle} {} {middle} {} {} {}", from.y, to.y, to.x, to.y)
        };
    }
    let mut text = format!(
        r#"<path class="arrow{}" d="{path}"/>"#,
        if arrow.is_deferred { " deferred" } else { "" }
    );
    if let Some(Point { x, y }) = route.label {
        text += &format!(
            r#"<text class="small" x="{x}" y="{y}" text-anchor="middle">{}</text>"#,
            escape(&arrow.label)
        );
    }
    text + "\n"
}
