//! What the controls of a browser send.

use super::*;

fn receipt() -> Form {
    Form::default().file("text/plain", "paid").text("param_purpose", "Taxi")
}

/// The expense that the form adds.
#[track_caller]
fn expense(server: &Server, form: Form) -> Value {
    let (_, mut answer) = form.send(server, "ann");
    assert_eq!(answer["ok"], true, "{answer}");
    answer["changes"]["state_expenses"].as_array_mut().unwrap().pop().unwrap()
}

#[track_caller]
fn refusal(server: &Server, form: Form) -> String {
    let (status, answer) = form.send(server, "ann");
    assert_eq!((status, code(&answer)), (400, "ARGUMENT_TYPE_MISMATCH"), "{answer}");
    answer.to_string()
}

#[test]
fn a_number_is_read_as_it_was_typed_and_never_rounded() {
    let folder = expenses(|_, _| ());
    let server = Server::development(&folder);
    for (text, number) in [
        (".5", 0.5),
        ("007", 7.0),
        ("1E2", 100.0),
        ("+3", 3.0),
        (" 4. ", 4.0),
        (".50000000000000000001", 0.5),
    ] {
        assert_eq!(
            expense(&server, receipt().text("param_amount", text))["field_expense_amount"],
            number
        );
    }
    for text in ["1,5", "inf", "NaN", "1e999", "0x10"] {
        assert_has(
            &refusal(&server, receipt().text("param_amount", text)),
            "`param_amount` should be number",
        );
    }
    for text in ["9007199254740993", "009007199254740993", "[9007199254740993]"] {
        assert_has(&refusal(&server, receipt().text("param_amount", text)), "send it as text");
    }
}

#[test]
fn a_box_that_is_not_ticked_is_false_and_a_time_needs_its_offset() {
    let folder = expenses(|nodes, _| {
        let parameters = nodes["action_claim"]["parameters"].as_array_mut().unwrap();
        parameters.iter_mut().find(|it| it["id"] == "param_billable").unwrap()["required"] =
            json!(true);
        for (id, primitive) in [("param_at", "datetime"), ("param_on", "date")] {
            parameters.push(
                json!({"id": id, "valueType": {"kind": "primitive", "primitive": primitive}}),
            );
        }
        nodes["button_send"]["arguments"]["param_billable"] =
            json!({"kind": "literal", "value": false});
    });
    let (server, claim) = (Server::development(&folder), || receipt().text("param_amount", "1"));
    for (at, on) in [("", ""), ("2026-03-01T08:00:00+09:00", "2026-03-01")] {
        assert_eq!(
            expense(&server, claim().text("param_at", at).text("param_on", on))["field_expense_billable"],
            false
        );
    }
    assert_has(
        &refusal(&server, claim().text("param_at", "2026-03-01T08:00")),
        "`param_at` is a time without an offset",
    );
}
