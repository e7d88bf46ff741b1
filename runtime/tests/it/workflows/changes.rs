//! Instances that outlive the graph which started them.

use axiom_runtime::adapter::Table;

use super::*;

fn first() -> Ir {
    flow([step("a", "ask", "w"), wait("w", "b"), step("b", "note", "end")])
}

fn without(mut ir: Ir, action: &str) -> Ir {
    ir.0["actions"].as_object_mut().unwrap().remove(action);
    ir
}

#[test]
fn an_instance_follows_its_own_steps_with_the_new_actions() {
    let mut host = first().start();
    host.begin("m");
    // The new workflow waits for no event, and what the instance has passed is gone.
    let next =
        without(flow([timer("t", 1.0, "end")]), "ask").action("note", [push("copies", get("x"))]);
    host.deploy(&next);
    host.hear(message("m"), None);
    assert_eq!(
        (host.view("wf_1")["status"].take(), host.outside.texts("copies")),
        (json!("completed"), vec!["m".into()])
    );
    host.deploy(&next);
    assert!(!host.outside.stored().entries.iter().any(|(key, _)| key.table == Table::Definitions));
}

#[test]
fn an_instance_whose_steps_lack_something_stays_until_that_is_back() {
    let other = || flow([timer("t", 1.0, "end")]);
    for lacking in [
        without(other(), "note"),
        other().with("/actions/note/parameters", json!([])),
        other()
            .with("/entities/1/fields", json!([{"id": "key", "valueType": primitive("string")}])),
        other()
            .with("/actions/note/parameters", json!([{"id": "x"}, {"id": "y", "required": true}])),
        other().with("/workflows", json!([])),
    ] {
        let mut host = first().start();
        host.begin("m");
        host.begin("n");
        host.deploy(&lacking);
        assert_eq!(host.reported(ReportKind::WorkflowIncompatible).len(), 1);
        host.hear(message("m"), None);
        let view = host.view("wf_1");
        assert_eq!(
            (&view["status"], &view["incompatibleReason"]),
            (&json!("waiting"), &json!("incompatible-build"))
        );
        assert_eq!(host.cancel("wf_2")["status"], "cancelled");
        host.deploy(&other());
        host.hear(message("m"), None);
        assert_eq!(host.log(), ["m", "n", "m"]);
    }
}

#[test]
fn an_instance_stays_at_a_step_whose_argument_no_longer_fits() {
    let mut host = flow([timer("t", 1.0, "b"), step("b", "note", "end")]).start();
    host.begin("m");
    let other = || flow([timer("t", 1.0, "end")]);
    let parameters = json!([{"id": "x", "valueType": primitive("number")}]);
    host.deploy(&other().with("/actions/note/parameters", parameters));
    host.advance(5000.0);
    let view = host.view("wf_1");
    assert_eq!((&view["currentStepId"], &view["compatible"]), (&json!("b"), &json!(false)));
    host.deploy(&other());
    assert_eq!(host.log(), ["m"]);
}
