//! The language's operators and functions on values that are known without a state, for tools that
//! reason about expressions. The evaluator that runs actions computes each of them.

use std::sync::{Arc, LazyLock};

use axiom_schema::graph::{BinaryOperator, Function};

use crate::draws::NoDraws;
use crate::program::Code;
use crate::run::Run;
use crate::store::Store;
use crate::{KeyOrder, Program, Value};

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

fn evaluate(code: &Code) -> Option<Value> {
    static EMPTY: LazyLock<Arc<Program>> = LazyLock::new(|| {
        let ir = r#"{"contract": "axiom.server.v1", "states": [], "actions": {}}"#;
        Arc::new(Program::admit(ir, KeyOrder::Written).expect("an empty application is valid"))
    });
    let mut store = Store::new(Arc::clone(&EMPTY));
    Run::new(&EMPTY, &mut store, &Value::Null, &mut NoDraws, &[]).evaluate(code).ok()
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
