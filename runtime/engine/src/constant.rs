//! The language's operators and functions on values that are known without a state, for tools that
//! reason about expressions. The evaluator that runs actions computes each of them.

use std::sync::{Arc, LazyLock};

use axiom_schema::graph::{AuthorizationPolicy, BinaryOperator, Expr, ExpressionDef, Function};
use axiom_schema::ir::{ActionNode, AuthorizationPolicyNode, ExpressionNode};
use axiom_schema::shape::decode_value;
use axiom_schema::{Id, with_stack};

use crate::program::{Code, Digests};
use crate::run::{Mode, Run};
use crate::{Decision, KeyOrder, Program, Value};

/// `None` if the operator is unknown, or the work passes a limit.
pub fn binary(operator: BinaryOperator, left: &Value, right: &Value) -> Option<Value> {
    if let BinaryOperator::Unknown(_) = operator {
        return None;
    }
    let sides = [left, right].map(|side| Code::Constant(side.clone()));
    evaluate(&Code::Binary(operator, sides.into()))
}

/// `None` if the function is unknown, fails on these arguments, or is `now` or `uuid`.
pub fn call(function: Function, arguments: impl IntoIterator<Item = Value>) -> Option<Value> {
    if let Function::Now | Function::Uuid | Function::Unknown(_) = function {
        return None;
    }
    evaluate(&Code::Call(function, arguments.into_iter().map(Code::Constant).collect()))
}

/// The rules of an action or a query.
pub struct AccessRules<'a> {
    /// The `allow` of its authorization policy. `Some(None)` if it names one that does not exist.
    pub policy: Option<Option<&'a Expr>>,
    pub authorization: Option<&'a Expr>,
    /// The named expressions that `authorization` uses.
    pub definitions: Vec<(Id, ExpressionDef)>,
}

/// What the rules say about a caller. A rule that reads a state fails.
pub fn decision(
    rules: AccessRules,
    operation: &str,
    principal: &Value,
    resource: &Value,
) -> Decision {
    let id = Id::new("rule");
    let (kind, name, metadata) = (None, None, None);
    let mut ir = EMPTY.ir().clone();
    ir.principal_entity_id = Some(id);
    let def = AuthorizationPolicy { allow: rules.policy.flatten().cloned() };
    ir.authorization_policies.push(AuthorizationPolicyNode { id, kind, name, metadata, def });
    let definitions = rules.definitions.into_iter();
    let node = |(id, def)| (id, ExpressionNode { id, kind, name: None, metadata, def });
    ir.expression_defs = Some(definitions.map(node).collect());
    let (mut action, _) = decode_value::<ActionNode>(&serde_json::json!({ "id": id }));
    action.def.authorization = rules.authorization.cloned().map(Box::new);
    action.def.authorization_policy = rules.policy.map(|_| id);
    ir.actions.insert_if_absent(id, action);

    with_stack(|| {
        let (policies, digests) = (EMPTY.policies().clone(), Digests::default());
        let program = Arc::new(Program::lower(ir, policies, digests, KeyOrder::Written, false));
        let rules = &program.action(id.as_str()).expect("it was just added").rules;
        let locals = || [operation.into(), resource.clone()];
        let decision =
            Run::without_states(&program, principal, &[], |run| run.decide(rules, locals));
        decision.unwrap_or_else(|limit| Decision::failed(limit.into_diagnostic()))
    })
}

static EMPTY: LazyLock<Arc<Program>> = LazyLock::new(|| {
    let ir = r#"{"contract": "axiom.server.v1"}"#;
    Arc::new(Program::admit(ir, KeyOrder::Written).expect("an empty application is valid"))
});

fn evaluate(code: &Code) -> Option<Value> {
    Run::without_states(&EMPTY, &Value::Null, &[], |run| {
        run.in_mode(Mode::Ordinary, |run| run.evaluate(code)).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_computed_as_an_action_computes_them() {
        assert_eq!(binary(BinaryOperator::Lt, &Value::Null, &"a".into()), Some(true.into()));
        assert_eq!(call(Function::Length, ["😀".into()]), Some(2.0.into()));
    }

    #[test]
    fn what_fails_or_draws_has_no_constant_value() {
        assert_eq!(call(Function::Count, [Value::Null]), None);
        assert_eq!(call(Function::Now, []), None);
    }
}
