//! Read policies and authorization policies.

use super::resource::walk_allow;
use super::{Call, Exposure, Expr, Facts, Kind, Runs, records};
use crate::Id;

records! {
    /// Says which rows of an entity's table a caller may read. In a state with `table: true` it
    /// also says which rows a client may write.
    pub struct ReadPolicy {
        /// An entity has at most one read policy.
        #[shape(names = Entity)]
        pub entity_id: Id,
        /// The name of the row in `predicate`.
        #[shape(names = Binder)]
        pub row_scope_id: Id,
        /// It sees the row and `axiom_principal`, and no state. A row is hidden if the answer turns
        /// on a claim that the caller lacks.
        pub predicate: Expr,
    }

    /// Says who may invoke an action, run a query or use a workflow that names it.
    pub struct AuthorizationPolicy {
        /// It sees `axiom_principal`, `axiom_operation` and `axiom_resource`, and no state,
        /// parameter or row. Only `true` allows.
        #[schemars(required)]
        #[shape(walked_by = walk_allow)]
        pub allow: Option<Expr>,
    }
}

const FACTS: Facts = Facts {
    parameters: &[],
    value_type: None,
    formula: None,
    children: None,
    binding: None,
    entry: None,
    admission: None,
    listens_to: None,
    raises: None,
    runs: Runs::OnServer,
    exposure: Exposure::Nothing,
    is_passive: false,
};

impl Kind for ReadPolicy {
    fn facts(&self) -> Facts<'_> {
        FACTS
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.predicate);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.predicate);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.entity_id == id
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for AuthorizationPolicy {
    fn facts(&self) -> Facts<'_> {
        Facts { is_passive: true, ..FACTS }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.allow.iter().for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.allow.iter().for_each(visit);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
