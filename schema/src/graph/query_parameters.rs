//! The parameters of a query and the inputs of a workflow, whose JSON has another default than that
//! of other parameters.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::{Parameter, Type, records};
use crate::shape::{Decoder, Json, Path, Shape, Target, Visitor, VisitorMut};
use crate::{Id, Role};

/// The parameters of a query or a workflow. They are like any others, but are required unless they
/// say otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueryParameters(pub Arc<[Parameter]>);

records! {
    /// An input of a query or of a workflow.
    pub struct QueryParameter {
        #[shape(names = Declaration)]
        pub id: Id,
        /// A label.
        pub name: Option<String>,
        #[schemars(required)]
        pub value_type: Option<Type>,
        /// `true` if left out. A parameter that is not supplied is null.
        pub required: Option<bool>,
    }
}

impl QueryParameters {
    fn as_written(&self) -> Vec<QueryParameter> {
        let written = |parameter: &Parameter| QueryParameter {
            id: parameter.id,
            name: parameter.name.clone(),
            value_type: parameter.value_type.clone(),
            required: (!parameter.required).then_some(false),
        };
        self.iter().map(written).collect()
    }

    fn from_written(written: Vec<QueryParameter>) -> Self {
        let parameter = |QueryParameter { id, name, value_type, required }| Parameter {
            id,
            name,
            value_type,
            required: required.unwrap_or(true),
        };
        Self(written.into_iter().map(parameter).collect())
    }
}

impl std::ops::Deref for QueryParameters {
    type Target = [Parameter];

    fn deref(&self) -> &[Parameter] {
        &self.0
    }
}

impl Shape for QueryParameters {
    const EXPECTED: &'static str = Vec::<QueryParameter>::EXPECTED;

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        Self::from_written(Vec::decode(json, at, decoder))
    }

    fn encode(&self, old: Option<&Self>, target: Target) {
        let (mut new, old) = (self.as_written(), old.map(Self::as_written));
        // A `required` that is written stays, even if it changes to its default.
        for optional in old.iter().flatten().filter(|parameter| parameter.required.is_some()) {
            if let Some(same) = new.iter_mut().find(|parameter| parameter.id == optional.id) {
                same.required.get_or_insert(true);
            }
        }
        new.encode(old.as_ref(), target);
    }

    fn fallback() -> Self {
        Self::default()
    }

    fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        self.0.visit(at, role, visitor);
    }

    fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
        // A `Parameter` that an edit had read from JSON would have the wrong default here.
        let mut written = self.as_written();
        written.visit_mut(at, visitor);
        *self = Self::from_written(written);
    }
}

impl JsonSchema for QueryParameters {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Vec::<QueryParameter>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<QueryParameter>::json_schema(generator)
    }
}
