//! The built-in functions.

use super::keywords;

keywords! {
    /// A built-in function.
    #[shape(unknown = Validated)]
    Function {
        Required, IsEmpty, NonEmpty, Length, Contains, Concat, Coalesce, OneOf, Count, Sum,
        Lowercase, ToString, Now, Uuid,
        Trim, SubstringBefore, SubstringAfter,
        AddTime, TimeBetween, DateOf, Round, Floor, Ceil, Abs, Min, Max, Split,
        List, Item, Slice, Size, Uppercase, Includes, StartsWith, EndsWith, Join, Quotient,
        Remainder, Whole, Finite,
    }
}

/// Who first had a part of the language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Axiom09,
    Axiom10,
    /// No other runtime has it.
    Addition,
}

impl Function {
    pub fn origin(self) -> Origin {
        use Function::*;
        match self {
            Required | IsEmpty | NonEmpty | Length | Contains | Concat | Coalesce | OneOf
            | Count | Sum | Lowercase | ToString | Now | Uuid | Unknown(_) => Origin::Axiom09,
            Trim | SubstringBefore | SubstringAfter => Origin::Axiom10,
            AddTime | TimeBetween | DateOf | Round | Floor | Ceil | Abs | Min | Max | Split
            | List | Item | Slice | Size | Uppercase | Includes | StartsWith | EndsWith | Join
            | Quotient | Remainder | Whole | Finite => Origin::Addition,
        }
    }
}
