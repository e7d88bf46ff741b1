//! Queries, which are how a client reads a table, and the relationships that they follow.

use schemars::JsonSchema;

use super::{
    Call, Direction, Entry, Exposure, Expr, Facts, Function, Kind, QueryParameters, Runs, keywords,
    records,
};
use crate::{FieldId, Id};

keywords! {
    /// Where rows whose key is null stand, whatever the direction.
    NullsOrder { First, Last }
}

keywords! {
    /// What an aggregate computes. All but `count` skip the rows whose key is null.
    AggregateFunction { Count, Sum, Min, Max, Average }
}

keywords! {
    /// How a caller asks for the next page: with the `cursor` of the last one, or by an `offset`.
    PaginationStrategy { Cursor, Offset }
}

keywords! {
    /// Whether a relationship leads to one row or to a list of rows.
    Cardinality { ToOne, ToMany }
}

records! {
    /// One key by which a query orders its rows.
    pub struct SortKey {
        pub key: Expr,
        pub direction: Option<Direction>,
        /// `last` under `asc` and `first` under `desc`, if left out.
        pub nulls: Option<NullsOrder>,
    }

    /// Gives a query's clauses the rows that a relationship leads to. The read policy of those rows
    /// applies.
    pub struct RelationshipUse {
        #[shape(names = Relationship)]
        pub relationship_id: Id,
        /// The name of the row or null, or of the list of rows.
        #[shape(names = Binder)]
        pub bind_as: Id,
        /// How many rows a `to-many` relationship gives at most; 25 if left out.
        pub max_page_size: Option<f64>,
    }

    /// One field of a query's items.
    pub struct ProjectedField {
        #[shape(names = Field)]
        pub id: FieldId,
        pub value: Expr,
    }

    /// The record that a query gives in place of each row.
    pub struct Projection {
        #[shape(names = Entity)]
        pub entity_id: Id,
        pub fields: Vec<ProjectedField>,
    }

    /// One total over a query's rows, or over each group of them.
    pub struct Aggregate {
        pub function: AggregateFunction,
        /// What is added up or compared. `count` takes none.
        pub key: Option<Expr>,
        /// The key of the result in `values`. It need not be a declared field.
        #[shape(names = RecordKey)]
        pub r#as: Option<FieldId>,
    }

    /// How a query is read page by page.
    pub struct Pagination {
        pub strategy: PaginationStrategy,
        /// 100 if left out. The authority's own limit applies too.
        pub max_page_size: Option<f64>,
        /// 50 if left out.
        pub default_page_size: Option<f64>,
    }

    /// A read of one table that any client may name. The table's read policy applies. Its clauses
    /// see the row, the parameters, each `bindAs` and `axiom_principal`, and no state.
    pub struct Query {
        /// The entity whose table it reads.
        #[shape(names = Entity)]
        pub source: Id,
        /// The name of the row in its clauses.
        #[shape(names = Binder)]
        pub row_scope_id: Id,
        #[serde(default)]
        pub parameters: QueryParameters,
        /// Keeps the rows for which it is true. A comparison with null is false.
        pub filter: Option<Expr>,
        /// Rows that tie stand in the order of their identities.
        #[serde(default)]
        pub sort: Vec<SortKey>,
        #[serde(default)]
        pub relationships: Vec<RelationshipUse>,
        /// Each item is the whole row if this is left out.
        pub projection: Option<Projection>,
        /// Gives one result of `aggregate` for each distinct list of these keys.
        #[serde(default)]
        pub group_by: Vec<Expr>,
        /// Makes the query give totals in place of rows.
        #[serde(default)]
        pub aggregate: Vec<Aggregate>,
        /// By cursor if left out.
        pub pagination: Option<Pagination>,
        /// The read policy of `source` applies if this is left out.
        #[shape(names = ReadPolicy)]
        pub read_policy_id: Option<Id>,
        /// Who may run it. If left out, every known caller may.
        #[shape(keeps_empty, names = AuthorizationPolicy)]
        pub authorization_policy: Option<Id>,
    }

    /// A field that links the rows of two tables.
    pub struct RelationshipEnd {
        #[shape(names = Entity)]
        pub entity_id: Id,
        #[shape(names = Field)]
        pub field_id: FieldId,
    }

    /// Leads from a row to the rows whose field `to` equals its field `from`. Null matches nothing.
    pub struct Relationship {
        pub from: RelationshipEnd,
        pub to: RelationshipEnd,
        /// For `to-one`, `to` is an identity field; for `to-many`, `from` is.
        pub cardinality: Cardinality,
        /// Counts for the schema's fingerprint. No link is checked.
        #[serde(default)]
        pub required: bool,
    }
}

/// How a query can be kept up as rows change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LiveCapability {
    /// Its changes are told row by row.
    LiveCapable,
    /// Each change replaces the whole result.
    LiveCapableResetOnly,
    /// Its result can change while no row does.
    NotLiveCapable,
}

impl SortKey {
    pub fn is_descending(&self) -> bool {
        self.direction == Some(Direction::Desc)
    }

    pub fn has_nulls_first(&self) -> bool {
        match self.nulls {
            Some(NullsOrder::First) => true,
            Some(NullsOrder::Last) => false,
            _ => self.is_descending(),
        }
    }
}

impl RelationshipUse {
    pub fn max_page_size(&self) -> f64 {
        self.max_page_size.unwrap_or(25.0)
    }
}

impl Query {
    pub fn is_aggregate(&self) -> bool {
        !self.aggregate.is_empty()
    }

    /// The filter, the sort keys, the projected values, the group keys and the aggregates' keys.
    pub fn clauses(&self) -> impl Iterator<Item = &Expr> {
        let projected = self.projection.iter().flat_map(|projection| &projection.fields);
        (self.filter.iter())
            .chain(self.sort.iter().map(|key| &key.key))
            .chain(projected.map(|field| &field.value))
            .chain(&self.group_by)
            .chain(self.aggregate.iter().filter_map(|aggregate| aggregate.key.as_ref()))
    }

    /// The names that it gives to its clauses: the row, the parameters, and each `bindAs`.
    pub fn locals(&self) -> impl Iterator<Item = Id> {
        std::iter::once(self.row_scope_id)
            .chain(self.parameters.iter().map(|parameter| parameter.id))
            .chain(self.relationships.iter().map(|used| used.bind_as))
    }

    pub fn strategy(&self) -> PaginationStrategy {
        self.pagination.as_ref().map_or(PaginationStrategy::Cursor, |paging| paging.strategy)
    }

    pub fn max_page_size(&self) -> f64 {
        self.pagination.as_ref().and_then(|paging| paging.max_page_size).unwrap_or(100.0)
    }

    pub fn default_page_size(&self) -> f64 {
        self.pagination.as_ref().and_then(|paging| paging.default_page_size).unwrap_or(50.0)
    }

    /// `has_identity` is about its source.
    pub fn live_capability(
        &self,
        has_identity: bool,
        is_state: impl Fn(Id) -> bool,
    ) -> LiveCapability {
        let mut is_volatile = false;
        for clause in self.clauses() {
            clause.for_each(&mut |expr| {
                is_volatile |= match expr {
                    Expr::Ref { target_id } => {
                        is_state(*target_id) && self.locals().all(|local| local != *target_id)
                    }
                    Expr::Call { function, .. } => {
                        matches!(function, Function::Now | Function::Uuid)
                    }
                    _ => false,
                }
            });
        }
        if is_volatile {
            LiveCapability::NotLiveCapable
        } else if self.is_aggregate() || !self.group_by.is_empty() || !has_identity {
            LiveCapability::LiveCapableResetOnly
        } else {
            LiveCapability::LiveCapable
        }
    }
}

impl Expr {
    /// Whether a query, a read policy or an authorization policy can evaluate this expression,
    /// supposing that they can evaluate its operands.
    pub fn is_in_query_subset(&self) -> bool {
        use Function::{Count, Now, Sum, Unknown, Uuid};
        match self {
            Self::Call { function, .. } => {
                !matches!(function, Count | Sum | Now | Uuid | Unknown(_))
            }
            Self::Literal { .. }
            | Self::Ref { .. }
            | Self::Field { .. }
            | Self::Object { .. }
            | Self::Unary { .. }
            | Self::Binary { .. }
            | Self::Conditional { .. } => true,
            Self::Filter(_)
            | Self::Find(_)
            | Self::Every(_)
            | Self::Some(_)
            | Self::Map { .. }
            | Self::Sort { .. }
            | Self::Group { .. }
            | Self::Flatten { .. }
            | Self::ExpressionRef { .. }
            | Self::Unknown(_) => false,
        }
    }
}

impl Kind for Query {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.parameters,
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: Some(Entry::Client),
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServer,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.clauses().for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.filter.iter().for_each(visit);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.source == id
    }

    // A policy is never dropped from a query by a cascade, since that would let more callers in.
    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Relationship {
    fn facts(&self) -> Facts<'_> {
        Facts {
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
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        [&self.from, &self.to].iter().any(|end| end.entity_id == id || id == end.field_id.into())
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
