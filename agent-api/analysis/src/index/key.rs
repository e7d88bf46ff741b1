//! Each thing that a check can read about a graph has a key. An absent id has keys too.

use std::hash::BuildHasher;

use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::DeclarationId;
use rustc_hash::FxBuildHasher;

use super::list::List;
use crate::signature::Aspect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// All of a node. Only its own check reads this.
    Node(Id),
    Aspect(Id, Aspect),
    Flow(Id),
    Field(FieldId),
    All(List),
    Any(List),
    First(List),
    Last(List),
    Frame,
    Theme,
    Principal,
    SchemaVersion,
    ServerActionCount,
    PoliciesFile,
    Declaration(DeclarationId),
    InPolicies(Id),
}

/// A hash of a key, which is a sixth of its size. It only picks whom to ask about again, so two
/// keys with one fingerprint cost a needless question and never a wrong answer.
pub(crate) type Fingerprint = u32;

impl Key {
    pub(crate) fn fingerprint(self) -> Fingerprint {
        let hash = FxBuildHasher.hash_one(self);
        (hash >> Fingerprint::BITS) as Fingerprint ^ hash as Fingerprint
    }
}
