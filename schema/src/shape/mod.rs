//! From JSON to the graph's types, and back.
//!
//! Decoding never fails: a part of the wrong shape becomes a placeholder and a [`ShapeError`], so
//! the rest of a broken node stays usable. serde's derive cannot do that, and loses the path inside
//! tagged enums.
//!
//! A typed value holds no unknown keys, key order or spans, which keeps a large graph small. Those
//! live in the JSON that it was read from, and the [`Encoder`] writes a changed value over that.

mod decoder;
mod encoder;
mod leaves;
mod mention;
mod pairing;
mod parsed;
mod path;
mod tree;
mod written;

use std::any::{Any, TypeId};

use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use axiom_schema_derive::Shape;
#[doc(hidden)]
pub use decoder::{Decoder, Members};
pub use decoder::{ShapeError, ShapeErrorKind, Unknown};
pub(crate) use encoder::MemberWriter;
#[doc(hidden)]
pub use encoder::Target;
pub use encoder::{EncodeError, Encoder};
pub use leaves::{Entries, Opaque};
pub use mention::{Mention, Role};
pub use pairing::pair_items;
pub use parsed::Parsed;
pub use path::Path;
#[doc(hidden)]
pub use tree::Json;
pub use written::{JsonText, Written, WrittenMembers};

use crate::json::{self, SyntaxError};

/// A type with a JSON form. Only this crate implements it.
pub trait Shape: Any + Clone + PartialEq {
    #[doc(hidden)]
    const EXPECTED: &'static str;

    #[doc(hidden)]
    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self;

    /// Writes this value. If there is an `old` one, the target holds the JSON that it was read
    /// from.
    #[doc(hidden)]
    fn encode(&self, old: Option<&Self>, target: Target);

    /// What stands in for a value of the wrong shape.
    #[doc(hidden)]
    fn fallback() -> Self;

    /// The value of a member that is left out, if it may be.
    #[doc(hidden)]
    fn absent() -> Option<Self> {
        None
    }

    /// Whether an optional member with this value counts as left out.
    #[doc(hidden)]
    fn is_blank(json: &Json) -> bool {
        matches!(json, Json::Null)
    }

    #[doc(hidden)]
    fn walk(&self, _at: &Path, _role: Role, _visitor: &mut impl Visitor) {}

    #[doc(hidden)]
    fn visit(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        visitor.part(Part::of(self), at);
        if visitor.enters(self, at) {
            self.walk(at, role, visitor);
        }
    }

    #[doc(hidden)]
    fn walk_mut(&mut self, _at: &Path, _visitor: VisitorMut) {}

    #[doc(hidden)]
    fn visit_mut(&mut self, at: &Path, visitor: VisitorMut) {
        self.walk_mut(at, visitor);
        visitor(self, at);
    }

    /// Calls `change` with each `T` in this value and its place. Inner parts come first, so what
    /// `change` adds is not visited, and every place is the one that the part had before the walk.
    fn for_each_mut<T: Shape>(&mut self, mut change: impl FnMut(&mut T, &Path)) {
        self.visit_mut(&Path::Root, &mut |part, at| {
            if let Some(part) = part.downcast_mut() {
                change(part, at);
            }
        });
    }

    /// Calls `visit` with this value and its place, and likewise with the parts of each value for
    /// which it returns true.
    fn for_each_part(&self, visit: impl FnMut(&dyn Any, &Path) -> bool) {
        self.visit(&Path::Root, Role::Nothing, &mut Parts(visit));
    }

    /// Calls `visit` with every id written in this value, declarations included.
    fn for_each_mention(&self, visit: impl FnMut(Mention)) {
        mention::for_each_mention(self, visit);
    }

    /// The JSON pointer, from this value, to each of `parts` that lies inside it.
    fn pointers(&self, parts: impl IntoIterator<Item = Part>) -> FxHashMap<Part, String> {
        let mut search = Search(parts.into_iter().map(|part| (part, None)).collect());
        self.visit(&Path::Root, Role::Nothing, &mut search);
        search.0.into_iter().filter_map(|(part, pointer)| Some((part, pointer?))).collect()
    }
}

/// A type that is read from the members of one object, perhaps shared with others.
pub(crate) trait Record: Shape {
    const KINDS: &'static [&'static str] = &[];

    fn from_members(members: &mut Members) -> Self;

    fn write_members(&self, old: Option<&Self>, writer: &mut MemberWriter);
}

#[doc(hidden)]
pub type VisitorMut<'a> = &'a mut dyn FnMut(&mut dyn Any, &Path);

#[doc(hidden)]
pub trait Visitor {
    fn part(&mut self, _part: Part, _at: &Path) {}
    fn mention(&mut self, _mention: Mention) {}
    fn enters(&mut self, _part: &dyn Any, _at: &Path) -> bool {
        true
    }
}

struct Parts<F>(F);

impl<F: FnMut(&dyn Any, &Path) -> bool> Visitor for Parts<F> {
    fn enters(&mut self, part: &dyn Any, at: &Path) -> bool {
        self.0(part, at)
    }
}

/// Which part of a decoded value is meant, by its address. A check names the place of a finding
/// this way, so it need not build a path unless it finds something. The type is kept because a
/// struct has the same address as its first member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part(usize, TypeId);

impl Part {
    pub fn of<T: Shape>(part: &T) -> Self {
        Self(std::ptr::from_ref(part).addr(), TypeId::of::<T>())
    }
}

struct Search(FxHashMap<Part, Option<String>>);

impl Visitor for Search {
    fn part(&mut self, part: Part, at: &Path) {
        if let Some(pointer) = self.0.get_mut(&part) {
            *pointer = Some(at.to_string());
        }
    }
}

/// Reads a `T` from JSON text, with all that is wrong with its shape.
pub fn decode<T: Shape>(text: &str) -> Result<(T, Vec<ShapeError>), SyntaxError> {
    json::with_stack(|| Ok(Decoder::run(&json::parse(&json::well_formed(text))?)))
}

/// Reads a `T` from a JSON value, with all that is wrong with its shape.
pub fn decode_value<T: Shape>(value: &Value) -> (T, Vec<ShapeError>) {
    json::with_stack(|| Decoder::run(&Json::from(value)))
}
