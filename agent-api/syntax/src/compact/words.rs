//! The spellings that the printer and the parser share.

use axiom_schema::graph::Function;

/// How tightly a construct holds its operands, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Conditional,
    Coalesce,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Prefix,
    Postfix,
}

pub(super) struct Operator {
    /// Its `operator` in JSON.
    pub name: &'static str,
    /// The first is the one that is printed.
    pub spellings: &'static [&'static str],
    pub level: Level,
    /// The loosest right operand that needs no parentheses.
    pub right: Level,
}

const fn operator(
    name: &'static str,
    spellings: &'static [&'static str],
    level: Level,
    right: Level,
) -> Operator {
    Operator { name, spellings, level, right }
}

pub(super) const OPERATORS: [Operator; 12] = [
    operator("or", &["||", "or"], Level::Or, Level::And),
    operator("and", &["&&", "and"], Level::And, Level::Comparison),
    operator("eq", &["==", "==="], Level::Comparison, Level::Sum),
    operator("neq", &["!=", "!=="], Level::Comparison, Level::Sum),
    operator("gt", &[">"], Level::Comparison, Level::Sum),
    operator("gte", &[">="], Level::Comparison, Level::Sum),
    operator("lt", &["<"], Level::Comparison, Level::Sum),
    operator("lte", &["<="], Level::Comparison, Level::Sum),
    operator("add", &["+"], Level::Sum, Level::Product),
    operator("subtract", &["-"], Level::Sum, Level::Product),
    operator("multiply", &["*"], Level::Product, Level::Prefix),
    operator("divide", &["/"], Level::Product, Level::Prefix),
];

pub(super) const KEYWORDS: [&str; 6] = ["true", "false", "null", "and", "or", "not"];

/// The kinds with a `scopeId`, each with the key of the expression in which it is bound.
pub(super) const ITERATIONS: [(&str, &str); 7] = [
    ("filter", "predicate"),
    ("find", "predicate"),
    ("every", "predicate"),
    ("some", "predicate"),
    ("map", "projection"),
    ("sort", "by"),
    ("group", "by"),
];

/// Names that other languages use for our built-ins, each with ours.
const SYNONYMS: [(&str, &str); 8] = [
    ("all", "every"),
    ("any", "some"),
    ("sortBy", "sort"),
    ("groupBy", "group"),
    ("flat", "flatten"),
    ("includes", "contains"),
    ("len", "length"),
    ("toLowerCase", "lowercase"),
];

/// The word `includes` is a synonym of `contains`, so the function of that name needs another.
const INCLUDES: &str = "includes-exactly";

/// The functions whose names a named expression can have only in backticks. It may share the name
/// of any other, and the form of the arguments then tells the two apart.
const RESERVED_FUNCTIONS: [&str; 14] = [
    "required",
    "is-empty",
    "non-empty",
    "length",
    "contains",
    "concat",
    "coalesce",
    "one-of",
    "count",
    "sum",
    "lowercase",
    "to-string",
    "now",
    "uuid",
];

/// The name of a function in text, with hyphens between its words.
pub(super) fn function_name(function: &str) -> &str {
    if function == Function::Includes.as_str() { INCLUDES } else { function }
}

/// What a bare word means before `(`, unless it is the id of a named expression.
#[derive(Clone, Copy)]
pub(super) enum Builtin {
    Function(&'static str),
    Iteration { kind: &'static str, body: &'static str },
    Flatten,
    Literal,
}

impl Builtin {
    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let functions =
            Function::WORDS.iter().map(|word| (function_name(word), Self::Function(word)));
        let iterations =
            ITERATIONS.into_iter().map(|(kind, body)| (kind, Self::Iteration { kind, body }));
        functions.chain(iterations).chain([("flatten", Self::Flatten), ("literal", Self::Literal)])
    }

    /// `isEmpty`, `is_empty` and `is-empty` are one name.
    pub(super) fn named(word: &str) -> Option<Self> {
        fn letters(word: &str) -> impl Iterator<Item = u8> {
            word.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
        }
        let synonym = SYNONYMS.iter().find(|(synonym, _)| letters(synonym).eq(letters(word)));
        let word = synonym.map_or(word, |(_, name)| name);
        Self::all().find(|(name, _)| letters(name).eq(letters(word))).map(|(_, builtin)| builtin)
    }

    /// Whether its name means it whatever the arguments are.
    pub(super) fn is_reserved(self) -> bool {
        match self {
            Self::Function(function) => RESERVED_FUNCTIONS.contains(&function),
            Self::Iteration { .. } | Self::Flatten | Self::Literal => true,
        }
    }

    pub(super) fn nearest(word: &str) -> Option<&'static str> {
        axiom_schema::nearest(word, Self::all().map(|(name, _)| name))
    }
}

/// The start of `text` that is an id without backticks, or a keyword.
pub(super) fn leading_word(text: &str) -> &str {
    let is_letter = |found: char| found.is_alphabetic() || found == '_';
    if !text.starts_with(is_letter) {
        return "";
    }
    &text[..text.find(|found: char| !is_letter(found) && !found.is_numeric()).unwrap_or(text.len())]
}
