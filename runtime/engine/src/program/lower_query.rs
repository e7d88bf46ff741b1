//! From the IR's queries and policies to code.

use std::sync::Arc;

use axiom_schema::graph::{
    AggregateFunction, Cardinality, Entity, Expr, PaginationStrategy, RelationshipUse,
};
use axiom_schema::ir::{QueryNode, ReadPolicyNode};
use axiom_schema::shape::Encoder;
use axiom_schema::{Diagnostic, FieldId, Id, reserved};
use xxhash_rust::xxh3::xxh3_64;

use super::lower_expression::{Lowering, Reach};
use super::{
    AggregateCode, Code, Condition, IndexCode, Join, OrderKey, QueryCode, Rules, Select, key_of,
};
use crate::narrowing::RowScope;
use crate::plan::plan_indexes;

impl<'a> Lowering<'a> {
    pub(super) fn query(&mut self, query: &'a QueryNode) -> QueryCode {
        let source = self.entity(query.source);
        let read_policy = match query.read_policy_id {
            Some(id) => self.ir.read_policies.iter().find(|policy| policy.id == id),
            None => self.ir.read_policy_of(query.source),
        };
        let refuse = |code, why: &str| {
            Diagnostic::error(code, format!("`{}` {why}.", query.id)).with("queryId", query.id)
        };
        let refusal = match source {
            None => Some(refuse("QUERY_PROVIDER_MISSING", "reads an entity that does not exist")),
            Some(_) if self.reads_state(query, read_policy) => Some(refuse(
                "QUERY_STATE_REF_NOT_ALLOWED",
                "reads a state in a clause or in its read policy",
            )),
            Some(_) => None,
        };
        let select =
            source.ok_or("has no table").and_then(|it| self.select(query, it, read_policy));

        let identity_field_id = source.and_then(|entity| entity.identity_field_id);
        let predicate = read_policy.map(|policy| policy.predicate.clone());
        let meaning =
            [Encoder::default().encode(&query.sort), Encoder::default().encode(&predicate)];
        QueryCode {
            rules: Rules { policy: self.allow(query.authorization_policy), authorization: None },
            identity_field_id,
            live_capability: query
                .live_capability(identity_field_id.is_some(), |id| self.state(id).is_some()),
            refusal,
            select: select.map_err(|why| refuse("QUERY_CAPABILITY_UNSUPPORTED", why)),
            cursor_digest: xxh3_64(format!("{}{}", meaning[0], meaning[1]).as_bytes()),
        }
    }

    /// The `allow` of the authorization policy that a node names. It fails if there is none.
    pub(super) fn allow(&mut self, policy_id: Option<Id>) -> Option<Code> {
        let id = policy_id?;
        let policy = self.ir.authorization_policies.iter().find(|policy| policy.id == id);
        Some(match policy.and_then(|policy| policy.allow.as_ref()) {
            Some(allow) => {
                let locals = [reserved::OPERATION, reserved::RESOURCE].map(Id::new);
                self.reaching(Reach::AuthorizationPolicy, |this| this.root(locals, allow))
            }
            None => {
                let message = format!("`{id}` is no authorization policy");
                Code::Error(Vec::new(), Diagnostic::error("UNRESOLVED_REFERENCE", message).into())
            }
        })
    }

    pub(super) fn predicate(&mut self, policy: &ReadPolicyNode) -> Code {
        self.reaching(Reach::Row, |this| this.root([policy.row_scope_id], &policy.predicate))
    }

    fn entity(&self, id: Id) -> Option<&'a Entity> {
        Some(&self.ir.entities[*self.names.entities.get(&id)?].def)
    }

    fn reads_state(&self, query: &QueryNode, read_policy: Option<&ReadPolicyNode>) -> bool {
        let mut found = false;
        for clause in query.clauses() {
            clause.for_each_ref(|id| {
                found |= self.state(*id).is_some() && query.locals().all(|local| local != *id);
            });
        }
        if let Some(policy) = read_policy {
            let is_state = |id: Id| self.state(id).is_some() && id != policy.row_scope_id;
            policy.predicate.for_each_ref(|id| found |= is_state(*id));
        }
        found
    }

    /// The error completes a sentence about the query.
    fn select(
        &mut self,
        query: &'a QueryNode,
        source: &'a Entity,
        read_policy: Option<&ReadPolicyNode>,
    ) -> Result<Select, &'static str> {
        if query.read_policy_id.is_some()
            && read_policy.is_none_or(|policy| policy.entity_id != query.source)
        {
            return Err("names no read policy of its source");
        }
        if let PaginationStrategy::Unknown(_) = query.strategy() {
            return Err("has an unknown strategy of pagination");
        }
        if query.locals().skip(1).any(|local| local == query.row_scope_id) {
            return Err("gives the name of its row to something else too");
        }
        let mut joins = Vec::new();
        for (used, slot) in query.relationships.iter().zip(1 + query.parameters.len()..) {
            joins.push(self.join(query, used, slot)?);
        }
        let policy_code = read_policy.map(|policy| {
            let scope = RowScope { entity: source, row: policy.row_scope_id, joined: &[] };
            self.within([policy.row_scope_id]).condition(&scope, &policy.predicate)
        });

        self.within(query.locals());
        let predicates = policy_code.iter().map(|condition| &condition.code);
        let clauses: Vec<_> = query.clauses().map(|clause| self.clause(clause)).collect();
        if predicates.chain(&clauses).any(Code::has_error) {
            return Err("uses an expression that a query cannot evaluate");
        }
        let joined: Vec<Id> = query.relationships.iter().map(|used| used.bind_as).collect();
        let scope = RowScope { entity: source, row: query.row_scope_id, joined: &joined };
        let table = self.queried_table(query.source).ok_or("has no table")?;
        let order = self.order(query, source);

        let plan = plan_indexes(query, source, read_policy.map(|policy| &policy.def));
        let index_order = if plan.is_ordered { Arc::clone(&order) } else { Arc::default() };
        let mut indexes = Vec::new();
        for keys in plan.keys {
            // A table is its own index in table order.
            if self.shortcuts.are_taken && !(keys.is_empty() && index_order.is_empty()) {
                indexes.push(self.table_index(table, source, keys, Arc::clone(&index_order)));
            }
        }
        Ok(Select {
            table,
            read_policy: policy_code,
            filter: query.filter.as_ref().map(|filter| self.condition(&scope, filter)),
            order,
            indexes,
            joins,
            projection: query.projection.as_ref().map(|projection| {
                projection.fields.iter().map(|it| (key_of(it.id), self.clause(&it.value))).collect()
            }),
            group_by: query.group_by.iter().map(|key| self.clause(key)).collect(),
            aggregates: self.aggregates(query)?,
        })
    }

    fn clause(&mut self, expr: &Expr) -> Code {
        self.reaching(Reach::Row, |this| this.expression(expr))
    }

    fn condition(&mut self, scope: &RowScope, condition: &Expr) -> Condition {
        let narrowing = scope.narrowing(condition, &mut |fixed| self.clause(fixed));
        Condition { code: self.clause(condition), narrowing }
    }

    fn order(&mut self, query: &QueryNode, source: &Entity) -> Arc<[OrderKey]> {
        if query.is_aggregate() {
            return Arc::default();
        }
        let mut order = Vec::new();
        for sort in &query.sort {
            order.push(OrderKey {
                code: self.clause(&sort.key),
                is_descending: sort.is_descending(),
                has_nulls_first: sort.has_nulls_first(),
            });
        }
        if let Some(identity) = source.identity_field_id {
            let code = Code::Field(Code::Local(0).into(), key_of(identity));
            order.push(OrderKey { code, is_descending: false, has_nulls_first: false });
        }
        order.into()
    }

    fn aggregates(&mut self, query: &QueryNode) -> Result<Vec<AggregateCode>, &'static str> {
        let mut aggregates = Vec::new();
        for aggregate in &query.aggregate {
            if let AggregateFunction::Unknown(_) = aggregate.function {
                return Err("has an aggregate of an unknown function");
            }
            aggregates.push(AggregateCode {
                function: aggregate.function,
                key: aggregate.key.as_ref().map(|key| self.clause(key)),
                name: key_of(aggregate.r#as.ok_or("has an aggregate without `as`")?),
            });
        }
        Ok(aggregates)
    }

    fn join(
        &mut self,
        query: &QueryNode,
        used: &RelationshipUse,
        slot: usize,
    ) -> Result<Join, &'static str> {
        const DANGLING: &str = "uses a relationship that does not lead to a table";
        let mut relationships = self.ir.relationships.iter();
        let relationship =
            relationships.find(|it| it.id == used.relationship_id).ok_or(DANGLING)?;
        let to = &relationship.to;
        let (target, table) =
            self.entity(to.entity_id).zip(self.queried_table(to.entity_id)).ok_or(DANGLING)?;
        let limit = match relationship.cardinality {
            Cardinality::ToOne => None,
            Cardinality::ToMany => Some(used.max_page_size() as usize),
            Cardinality::Unknown(_) => return Err("uses a relationship of an unknown cardinality"),
        };
        let read_policy = self.ir.read_policy_of(to.entity_id).map(|it| self.predicate(it));
        if read_policy.as_ref().is_some_and(Code::has_error) {
            return Err("joins a table whose read policy a query cannot evaluate");
        }

        let mentions = |expr: &Expr| {
            let mut found = false;
            expr.for_each_ref(|id| found |= *id == used.bind_as);
            found
        };
        let is_searched = if query.is_aggregate() {
            query.clauses().any(mentions)
        } else {
            query.filter.iter().chain(query.sort.iter().map(|sort| &sort.key)).any(mentions)
        };
        let mut projected = query.projection.iter().flat_map(|projection| &projection.fields);
        Ok(Join {
            slot,
            from: key_of(relationship.from.field_id),
            index: self.table_index(table, target, vec![to.field_id], Arc::default()),
            read_policy,
            limit,
            is_searched,
            is_projected: projected.any(|field| mentions(&field.value)),
        })
    }

    fn queried_table(&mut self, entity_id: Id) -> Option<usize> {
        let state = *self.names.tables.get(&entity_id)?;
        Some(self.queried_states.insert_full(state).0)
    }

    /// Queries that need the same index share it.
    fn table_index(
        &mut self,
        table: usize,
        entity: &Entity,
        keys: Vec<FieldId>,
        order: Arc<[OrderKey]>,
    ) -> usize {
        let finds_one_row = keys.iter().any(|key| entity.is_identified_by(*key));
        let index = IndexCode { table, keys, finds_one_row, order };
        let known = self.table_indexes.iter().position(|known| *known == index);
        known.unwrap_or_else(|| {
            self.table_indexes.push(index);
            self.table_indexes.len() - 1
        })
    }
}
