//! From JSON to the graph's types, and back to places in the JSON.
//!
//! Decoding never fails: a part of the wrong shape becomes a placeholder and a [`ShapeError`], so
//! the rest of a broken node stays usable. serde's derive cannot do that, and loses the path inside
//! tagged enums.
//!
//! A typed value is a view. What must survive a save (unknown keys, key order) lives in the text it
//! was read from.

mod decoder;
mod leaves;
mod mention;
mod parsed;
mod path;
mod tree;

use std::any::{Any, TypeId};

use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use axiom_schema_derive::Shape;
#[doc(hidden)]
pub use decoder::{Decoder, Members};
pub use decoder::{ShapeError, ShapeErrorKind, Unknown};
pub use leaves::{Entries, Opaque};
pub use mention::{Mention, Role};
pub use parsed::Parsed;
pub use path::Path;
#[doc(hidden)]
pub use tree::Json;

use crate::json::{self, SyntaxError};

/// A type with a JSON form. Only this crate implements it.
pub trait Shape: Any + Sized {
    #[doc(hidden)]
    const EXPECTED: &'static str;

    #[doc(hidden)]
    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self;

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
}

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

/// Which part of a decoded value is meant, by its address. Checks name the part at fault this way,
/// so they carry no paths while all is well. The type tells a struct from its first member.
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
