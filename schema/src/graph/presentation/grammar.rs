//! What a presentation and a theme may hold. Members are in the order that findings list them as
//! allowed.

use super::form::Form::{
    self, AnyObject, ColumnCount, Either, Flag, Format, HeadingLevel, Number, Record, Skippable,
    Table, Text, Tolerant, Words,
};
use super::form::Member;
use super::{
    Align, Bounded, Control, Density, Emphasis, Icon, Justify, LayoutKind, Role, Size, Spacing,
    Surface, TextRole, Treatment, UxRole,
};

const DEVICES: &[&str] = &["compact", "regular", "wide"];
const DENSITIES: &[&str] = &["compact", "comfortable", "spacious"];
const RADII: &[&str] = &["none", "small", "medium", "large", "pill"];
#[rustfmt::skip]
const COLORS: &[&str] = &[
    "background", "surface", "elevated", "inset", "text", "textMuted", "border", "accent",
    "accentText", "destructive", "destructiveText", "warning", "warningText", "success",
    "successText", "informational", "informationalText", "muted", "mutedText", "focus",
];

const SPACING: Form = Words(Spacing::WORDS);
const TEXT: Form = Tolerant(&Text);
const NUMBER: Form = Tolerant(&Number);

const EMPHASIS: Member = ("emphasis", "How much it stands out.", Words(Emphasis::WORDS));
const DENSITY: Member = (
    "density",
    "How tightly it is set; children inherit it. `normal` means `comfortable`.",
    Words(Density::WORDS),
);
const TEXT_ROLE: Member = ("textRole", "The style of its text.", Words(TextRole::WORDS));
const SURFACE: Member = ("surface", "Its background and border.", Words(Surface::WORDS));
const GAP: Member = ("gap", "The space between children.", SPACING);
const ALIGN: Member =
    ("align", "Where children sit across the direction of the layout.", Words(Align::WORDS));
const JUSTIFY: Member =
    ("justify", "Where children sit along the direction of the layout.", Words(Justify::WORDS));

#[rustfmt::skip]
const LAYOUT: Member = ("layout", "How children are arranged; a word alone is the `kind`.",
    Either(&Words(LayoutKind::WORDS), &Record(&[
    ("kind", "The arrangement.", Words(LayoutKind::WORDS)),
    GAP, ALIGN, JUSTIFY,
    ("wrap",
        "Whether children may flow onto more lines. Horizontal and grid layouts do by default.",
        Flag),
    ("columns", "How many columns a grid has.", Either(&ColumnCount, &Record(&[
        ("mode", "As many as fit.", Words(&["adaptive"])),
        ("minimum", "The least width of a column.", Words(Bounded::WORDS)),
    ], &[]))),
], &[])));

#[rustfmt::skip]
const SIZING: Member = ("sizing", "How much room it takes.", Record(&[
    ("width", "Its width.", Words(Size::WORDS)),
    ("height", "Its height.", Words(Size::WORDS)),
    ("minWidth", "The least width.", Words(Bounded::WORDS)),
    ("maxWidth", "The greatest width.", Words(Bounded::WORDS)),
], &[]));

#[rustfmt::skip]
const PADDING: Member = ("padding", "The space inside its edges; a word alone is for both axes.",
    Either(&SPACING, &Record(&[
    ("horizontal", "Left and right; `none` if left out.", SPACING),
    ("vertical", "Above and below; `none` if left out.", SPACING),
], &[])));

const KIND: Member = ("kind", "What the value is shown as.", Text);
const DECIMALS: Member = ("decimals", "How many digits follow the decimal point.", NUMBER);
const DATE: Form = Record(
    &[KIND, ("style", "How much is spelled out.", Tolerant(&Words(&["short", "medium", "long"])))],
    &[],
);

#[rustfmt::skip]
const FORMAT: Form = Format(&[
    Record(&[KIND], &[]),
    Record(&[KIND, DECIMALS, ("grouping", "Whether thousands are separated.",
        Tolerant(&Flag))], &[]),
    Record(&[KIND, ("currency", "An ISO 4217 code, such as `EUR`.", TEXT), DECIMALS], &[]),
    Record(&[KIND, DECIMALS, ("scale", "Whether a half is 0.5 or 50.",
        Tolerant(&Words(&["fraction", "percent"])))], &[]),
    Record(&[KIND, ("trueLabel", "Shown for true.", TEXT), ("falseLabel", "Shown for false.",
        TEXT)], &[]),
    DATE,
    DATE,
]);

#[rustfmt::skip]
pub(super) const ADAPTATION: Form = Record(&[
    LAYOUT, SIZING, PADDING, GAP, DENSITY,
    ("hidden", "Whether it is left out on this device.", Tolerant(&Flag)),
], &[]);

#[rustfmt::skip]
pub(super) const PRESENTATION: Form = Record(&[
    ("role", "What its colour says. `danger` means `destructive`.", Words(Role::WORDS)),
    EMPHASIS, DENSITY, TEXT_ROLE,
    ("headingLevel", "Its place in the page's outline. It follows `textRole` if left out.",
        HeadingLevel),
    ("uxRole", "What it is for. Each purpose brings a look of its own.", Words(UxRole::WORDS)),
    SURFACE,
    ("treatment", "The shape around a text or a field display.", Words(Treatment::WORDS)),
    ("icon", "The symbol beside it.", Words(Icon::WORDS)),
    ("accessibleLabel", "Its name for a screen reader.", TEXT),
    ("description", "A longer explanation.", TEXT),
    LAYOUT, SIZING, PADDING,
    ("gap", "Short for `layout.gap`.", SPACING),
    ("format", "How a text or a field display writes its value.", FORMAT),
    ("control", "The control that an input uses.", Words(Control::WORDS)),
    ("responsive", "What differs on each class of device.",
        Table(DEVICES, &Skippable(&ADAPTATION))),
    ("rendererOverrides", "Anything, by the name of the renderer that reads it. Nothing checks it.",
        Tolerant(&AnyObject)),
], &["role", "emphasis", "density", "textRole", "headingLevel", "uxRole", "surface", "treatment",
    "icon", "gap", "control"]);

#[rustfmt::skip]
const TYPOGRAPHY: Form = Record(&[
    ("fontFamily", "The fonts of ordinary text, as CSS lists them.", TEXT),
    ("headingFamily", "The fonts of headings.", TEXT),
    ("monoFamily", "The fonts of code.", TEXT),
    ("roles", "The type of each text role.", Skippable(&Table(TextRole::WORDS, &Tolerant(&Record(&[
        ("size", "In pixels.", Number),
        ("weight", "From 1 to 1000.", Number),
        ("lineHeight", "A multiple of the size.", Number),
        ("tracking", "Extra space between letters.", Number),
    ], &[]))))),
    ("emphasis", "What each emphasis changes.",
        Skippable(&Table(Emphasis::WORDS, &Tolerant(&Record(&[
        ("weightShift", "Added to the weight.", Number),
        ("opacity", "From 0 to 1.", Number),
    ], &[]))))),
], &[]);

#[rustfmt::skip]
pub(super) const THEME: Form = Skippable(&Record(&[
    ("id", "The theme's id.", TEXT),
    ("name", "A label.", TEXT),
    ("appearance", "Which colours are used.", Words(&["light", "dark", "system"])),
    ("locale", "The language tag for numbers and dates, such as `en-US`.", TEXT),
    ("defaults", "What every node starts from.", Skippable(&Record(&[
        DENSITY, EMPHASIS, TEXT_ROLE, SURFACE, GAP,
        ("padding", "The space inside a node's edges.", SPACING),
    ], &[]))),
    ("typography", "Fonts and type.", Skippable(&TYPOGRAPHY)),
    ("spacing", "Each spacing, in pixels.", Skippable(&Table(Spacing::WORDS, &NUMBER))),
    ("radius", "Each corner radius, in pixels.", Skippable(&Table(RADII, &NUMBER))),
    ("sizes", "Each bounded width, in pixels.", Skippable(&Table(Bounded::WORDS, &NUMBER))),
    ("surfaces", "The look of each surface.", Skippable(&Table(Surface::WORDS, &Tolerant(&Record(&[
        ("color", "Its fill.",
            Words(&["transparent", "background", "surface", "elevated", "inset", "muted"])),
        ("border", "Its outline.", Words(&["none", "subtle", "strong"])),
        ("elevation", "The depth of its shadow.", Number),
        ("radius", "Its corners.", Words(RADII)),
    ], &[]))))),
    ("controls", "The measures of inputs and buttons.", Tolerant(&Record(&[
        ("height", "In pixels, by density.", Table(DENSITIES, &Number)),
        ("paddingX", "The space at either side, in pixels, by density.", Table(DENSITIES, &Number)),
        ("radius", "Their corners.", Words(RADII)),
        ("borderWidth", "In pixels.", Number),
        ("focusWidth", "The width of the focus ring, in pixels.", Number),
    ], &[]))),
    ("buttons", "How a button arranges its icon and label.", Skippable(&Record(&[
        ("layout", "The arrangement.", Words(LayoutKind::WORDS)),
        GAP, ALIGN, JUSTIFY,
        ("paddingScale", "A multiple of the controls' `paddingX`.", NUMBER),
        ("iconPlacement", "Before or after the label.", Words(&["leading", "trailing"])),
    ], &[]))),
    ("density", "What each density changes.", Skippable(&Table(DENSITIES, &Tolerant(&Record(&[
        ("scale", "Multiplies every spacing.", Number),
    ], &[]))))),
    ("colors", "CSS colours, for each appearance.",
        Skippable(&Table(&["light", "dark"], &Skippable(&Table(COLORS, &TEXT))))),
    ("responsive", "The widths of each class of device.",
        Skippable(&Table(DEVICES, &Tolerant(&Record(&[
        ("minWidth", "In pixels.", Number),
        ("maxWidth", "In pixels.", Number),
    ], &[]))))),
    ("icons", "The text of each icon.", Skippable(&Table(Icon::WORDS, &TEXT))),
], &["appearance", "defaults", "spacing", "radius", "sizes", "surfaces", "density", "icons",
    "colors", "typography", "buttons"]));
