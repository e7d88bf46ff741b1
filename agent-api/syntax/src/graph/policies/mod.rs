//! The policies file, as a part of the snapshot. Like a node, it keeps the text that it was read
//! from.

mod declaration;
mod splice;

use std::sync::Arc;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::shape::{self, ShapeError};
use axiom_schema::transport::Policies;
use axiom_schema::{FileId, with_stack};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::layout::{self, Slice, offset_in};
use super::unreadable::rule;
use super::{Graph, UnreadableError};
use crate::tree::Span;

pub use declaration::PolicyKey;
pub use declaration::{Declaration, DeclarationId, TransportPolicy};
pub use splice::Splice;

/// A declaration and its place.
pub struct Listed {
    pub declaration: Arc<Declaration>,
    /// In the list of its key.
    pub position: usize,
    span: Span,
}

impl Listed {
    /// Where it starts in the text.
    pub fn offset(&self) -> usize {
        self.span.start
    }

    /// From the root of the policies file.
    pub fn pointer(&self) -> String {
        match self.declaration.key {
            key if key.target_key().is_some() => format!("/{key}/{}", self.position),
            key => format!("/{key}"),
        }
    }
}

/// A declaration as two graphs have it.
pub struct DeclarationChange<'a> {
    pub id: DeclarationId,
    pub before: Option<&'a Listed>,
    pub after: Option<&'a Listed>,
}

#[derive(Default)]
pub struct PoliciesFile {
    text: Box<str>,
    /// In the order of the text.
    pub declarations: IndexMap<DeclarationId, Listed, FxBuildHasher>,
    /// The errors in the shape of the file itself, outside its declarations.
    pub shape_errors: Vec<ShapeError>,
    /// The top-level members whose keys name no kind of declaration.
    pub other_members: Map<String, Value>,
    /// If this is set, nothing else is known of the text.
    pub unreadable: Option<UnreadableError>,
}

impl PoliciesFile {
    /// Declarations that `old` has with the same text are shared with it.
    fn new(text: &str, name: FileId, old: Option<&Self>) -> Self {
        let mut file = Self::default();
        if let Err(unreadable) = with_stack(|| file.read(text, old)) {
            file = Self { unreadable: Some(unreadable.in_file(name)), ..Self::default() };
        }
        Self { text: text.into(), ..file }
    }

    fn read(&mut self, text: &str, old: Option<&Self>) -> Result<(), UnreadableError> {
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let not_json = |part: &str, error: SyntaxError| {
            UnreadableError::not_json(
                text,
                offset_in(text, part) + error.offset,
                "",
                &error.message,
            )
        };
        let (top, _) =
            layout::split(body).map_err(|error| match json::parse_shallow::<IgnoredAny>(body) {
                Ok(_) if !body.trim_start().starts_with('{') => {
                    let message = "not policies: expected an object with keys such as `outbound`";
                    UnreadableError::new(
                        &rule::INVALID_SHAPE,
                        offset_in(text, body.trim_start()),
                        "",
                        message,
                    )
                }
                found => not_json(body, found.err().unwrap_or(error)),
            })?;
        let known = old
            .into_iter()
            .flat_map(|old| old.declarations.values())
            .map(|listed| &listed.declaration);
        let known: FxHashMap<_, _> = known.map(|it| ((it.key, &*it.text), it)).collect();
        // Each declaration is decoded by itself. `hollow` is the file without them, and is decoded
        // only to find the errors around them.
        let (mut hollow, mut repeats) = (Vec::new(), FxHashMap::<DeclarationId, u32>::default());
        for slice in &top {
            let key = PolicyKey::find(&slice.key);
            let Some((key, items)) = key.and_then(|key| Some((key, items_of(key, slice)?))) else {
                let value = json::parse(&json::well_formed(slice.value))
                    .map_err(|it| not_json(slice.value, it))?;
                if key.is_none() {
                    self.other_members.insert(slice.key.to_string(), value);
                }
                hollow.push(slice.text.to_owned());
                continue;
            };
            hollow.push(format!("\"{key}\":null"));
            // Of a repeated key the last counts, as in JavaScript.
            self.declarations.retain(|id, _| id.key != key);
            repeats.retain(|id, _| id.key != key);
            for (position, item) in items.into_iter().enumerate() {
                let declaration = match known.get(&(key, item)) {
                    Some(known) => Arc::clone(known),
                    None => Arc::new(
                        Declaration::new(key, item).map_err(|error| not_json(item, error))?,
                    ),
                };
                let (id, start) = (declaration.id(), offset_in(text, item));
                let repeat = *repeats.entry(id).and_modify(|count| *count += 1).or_default();
                let listed = Listed { declaration, position, span: start..start + item.len() };
                self.declarations.insert(DeclarationId { repeat, ..id }, listed);
            }
        }
        let decoded = shape::decode::<Policies>(&format!("{{{}}}", hollow.join(",")));
        self.shape_errors =
            decoded.map_err(|error| not_json(body, SyntaxError::at(body, 0, error.message)))?.1;
        Ok(())
    }
}

/// The text of each declaration under a key, unless the key has the wrong sort of value.
fn items_of<'a>(key: PolicyKey, slice: &Slice<'a>) -> Option<Vec<&'a str>> {
    match key.target_key() {
        _ if slice.value == "null" => Some(Vec::new()),
        Some(_) => Some(
            json::parse_shallow::<Vec<&RawValue>>(slice.value)
                .ok()?
                .iter()
                .map(|it| it.get())
                .collect(),
        ),
        None => Some(vec![slice.value]),
    }
}

impl Graph {
    /// This graph with the text of a policies file, or with none. Any text is taken: validation
    /// reports its mistakes, even that it is not JSON. Declarations whose text is unchanged are
    /// neither decoded nor checked again.
    pub fn with_policies(&self, text: Option<&str>) -> Self {
        if text == self.policies_text() {
            return self.clone();
        }
        Self {
            policies: text.map(|text| {
                Arc::new(PoliciesFile::new(
                    text,
                    self.frame.policies_file,
                    self.policies.as_deref(),
                ))
            }),
            ..self.clone()
        }
    }

    /// The text of the policies file, as `Display` gives that of the graph's. `None` if there is to
    /// be no such file.
    pub fn policies_text(&self) -> Option<&str> {
        self.policies.as_ref().map(|file| &*file.text)
    }

    /// The policies, in the order of their file. Unless the graph is valid, they may hold
    /// placeholders or lack some.
    pub fn policies(&self) -> Policies {
        let mut all = Policies::default();
        with_stack(|| {
            self.declarations().for_each(|(_, listed)| listed.declaration.policy.add_to(&mut all))
        });
        all
    }

    /// Why and where the policies' text holds no policies, not even broken ones. Validation has the
    /// same finding.
    pub fn unreadable_policies(&self) -> Option<&UnreadableError> {
        self.policies.as_ref()?.unreadable.as_ref()
    }

    pub fn shares_policies_with(&self, other: &Self) -> bool {
        self.policies.as_ref().map(Arc::as_ptr) == other.policies.as_ref().map(Arc::as_ptr)
    }

    /// Whether both have the same declarations in the same places, and the same around them,
    /// whatever the layout.
    pub fn has_same_policies(&self, other: &Self) -> bool {
        let none = PoliciesFile::default();
        let [one, other] = [self, other].map(|graph| graph.policies.as_deref().unwrap_or(&none));
        let is_shared = |(id, listed): (&DeclarationId, &Listed)| {
            let twin = other.declarations.get(id);
            twin.is_some_and(|twin| {
                twin.position == listed.position && twin.declaration.same_as(&listed.declaration)
            })
        };
        (one.unreadable.is_none() && other.unreadable.is_none())
            && (&one.other_members, &one.shape_errors)
                == (&other.other_members, &other.shape_errors)
            && one.declarations.len() == other.declarations.len()
            && one.declarations.iter().all(is_shared)
    }

    /// The declarations that are not the same allocation in the same place in both graphs: this
    /// one's first, in order.
    pub fn policy_changes_to<'a>(&'a self, other: &'a Self) -> Vec<DeclarationChange<'a>> {
        if self.shares_policies_with(other) {
            return Vec::new();
        }
        let added = other.declarations().filter(|(id, _)| self.declaration(*id).is_none());
        let pairs = self
            .declarations()
            .chain(added)
            .map(|(id, _)| (id, self.declaration(id), other.declaration(id)));
        let place =
            |listed: Option<&Listed>| listed.map(|it| (Arc::as_ptr(&it.declaration), it.position));
        let differing = pairs.filter(|(_, before, after)| place(*before) != place(*after));
        differing.map(|(id, before, after)| DeclarationChange { id, before, after }).collect()
    }

    pub fn policy_file(&self) -> Option<&Arc<PoliciesFile>> {
        self.policies.as_ref()
    }

    /// Every declaration, in the order of the file.
    pub fn declarations(&self) -> impl Iterator<Item = (DeclarationId, &Listed)> {
        self.policies.iter().flat_map(|file| &file.declarations).map(|(id, listed)| (*id, listed))
    }

    pub fn declaration(&self, id: DeclarationId) -> Option<&Listed> {
        self.policies.as_ref()?.declarations.get(&id)
    }
}
