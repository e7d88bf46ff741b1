//! What an editor knows of workflows and migrations.

use axiom_agent_api::editor::{Application, Sort};

use super::{apply, document, marks};

const GRAPH: &str = r#"{"id": "app", "schemaVersion": 2, "principalEntityId": "user", "nodes": {
  "user": {"id": "user", "kind": "entity", "fields": [
    {"id": "name", "valueType": {"kind": "primitive", "primitive": "string"}}]},
  "signed": {"id": "signed", "kind": "event", "payloadType": {"kind": "entity", "entityId": "user"}},
  "last": {"id": "last", "kind": "state", "authority": "server",
    "valueType": {"kind": "primitive", "primitive": "string"}},
  "keep": {"id": "keep", "kind": "action", "invocation": {"allowedSources": ["system"]},
    "authorization": {"kind": "literal", "value": true},
    "parameters": [{"id": "text", "valueType": {"kind": "primitive", "primitive": "string"}, "required": true}],
    "operations": [
      {"kind": "set", "target": {"kind": "state", "stateId": "last"}, "value": {"kind": "ref", "targetId": "text"}},
      {"kind": "start-workflow", "workflowId": "flow", "arguments": {"act": {"kind": "literal", "value": ""}}}]},
  "other": {"id": "other", "kind": "workflow", "startPolicy": "all", "entry": "done", "steps": [{"id": "done", "type": "fail"}]},
  "all": {"id": "all", "kind": "authorization-policy", "allow": {"kind": "literal", "value": true}},
  "flow": {"id": "flow", "kind": "workflow", "entry": "wait",
    "inputs": [{"id": "act", "valueType": {"kind": "primitive", "primitive": "string"}}],
    "bindings": [{"id": "who", "valueType": {"kind": "primitive", "primitive": "string"}, "producedBy": "wait"}],
    "steps": [
      {"id": "wait", "type": "wait-event", "event": "signed", "next": "act",
        "bind": {"who": {"kind": "field", "source": {"kind": "ref", "targetId": "EVENT"}, "fieldId": "name"}}},
      {"id": "act", "type": "action", "action": "keep", "next": "done", "onError": "done",
        "arguments": {"text": {"kind": "ref", "targetId": "act"}}},
      {"id": "done", "type": "complete"}]},
  "move": {"id": "move", "kind": "migration", "fromSchema": 1, "toSchema": 2, "operations": [
    {"id": "fill", "kind": "populate-field", "entityId": "user", "fieldId": "name", "value": {"kind": "field",
      "source": {"kind": "ref", "targetId": "axiom_migration_old"}, "fieldId": "nick"}},
    {"id": "drop", "kind": "remove-field", "entityId": "user", "fieldId": "nick", "destructive": true}]}
}}"#;

/// The graph with the first `old` made `new`. A `|` in `new` is the cursor.
#[track_caller]
fn changed(old: &str, new: &str) -> (Application, usize) {
    assert!(GRAPH.contains(old), "no {old}");
    let text = GRAPH.replacen(old, new, 1);
    (Application::of_document(text.replacen('|', "", 1)), text.find('|').unwrap_or_default())
}

#[track_caller]
fn at(marked: &str) -> (Application, usize) {
    changed(&marked.replace('|', ""), marked)
}

#[test]
fn each_place_offers_what_it_can_name() {
    let cases: [(_, &[_]); 10] = [
        (r#""next": "|act""#, &["wait", "act", "done"]),
        (r#""targetId": "|EVENT""#, &["EVENT", "act", "who", "PRINCIPAL"]),
        (r#""targetId": "|act""#, &["act", "who", "PRINCIPAL"]),
        (r#""EVENT"}, "fieldId": "|name""#, &["name"]),
        (r#""bind": {"|who""#, &["who"]),
        (r#""arguments": {"|text""#, &["text"]),
        (r#""arguments": {"|act""#, &["act"]),
        (r#""workflowId": "|flow""#, &["other", "flow"]),
        (r#""targetId": "|axiom_migration_old""#, &["axiom_migration_old"]),
        (r#""fieldId": "|nick""#, &["name"]),
    ];
    for (marked, expected) in cases {
        let (application, offset) = at(marked);
        let items = application.complete(document(), offset).items;
        assert_eq!(Vec::from_iter(items.iter().map(|it| &*it.label)), expected, "{marked}");
    }
}

#[test]
fn each_name_leads_to_what_it_means_there() {
    for (marked, id, sort, container) in [
        (r#""next": "a|ct""#, "act", Sort::Step, Some("flow")),
        (r#""targetId": "a|ct""#, "act", Sort::Parameter, Some("flow")),
        (r#""arguments": {"a|ct""#, "act", Sort::Parameter, Some("flow")),
        (r#""onError": "d|one""#, "done", Sort::Step, Some("flow")),
        (r#""entry": "d|one""#, "done", Sort::Step, Some("other")),
        (r#""bind": {"w|ho""#, "who", Sort::Binding, Some("flow")),
        (r#""arguments": {"t|ext""#, "text", Sort::Parameter, Some("keep")),
    ] {
        let (application, offset) = at(marked);
        let target = application.definition(document(), offset).unwrap().target;
        let found = (target.id.as_str(), target.sort, target.container.map(|id| id.as_str()));
        assert_eq!(found, (id, sort, container), "{marked}");
    }
    let (application, offset) = at(r#""EV|ENT""#);
    assert_eq!(application.definition(document(), offset).unwrap().target.id.as_str(), "signed");
}

#[test]
fn a_step_is_renamed_in_its_own_workflow_alone() {
    let (mut application, offset) = at(r#""next": "d|one""#);
    assert_eq!(application.occurrences(document(), offset).len(), 3);
    let edits = application.rename(document(), offset, "end").unwrap();
    apply(&mut application, &edits);
    assert_eq!(application.text(document()).matches("\"done\"").count(), 2);
    assert_eq!(marks(&mut application), []);

    // The input and the step have one id, and are two things.
    let (application, offset) = at(r#""targetId": "a|ct""#);
    assert_eq!(application.occurrences(document(), offset).len(), 3);
}

#[test]
fn hovers_and_the_outline_show_steps_and_given_names() {
    for (marked, expected) in [
        (r#""next": "a|ct""#, "step act: action keep"),
        (r#""next": "a|ct""#, "Comes after: `wait`"),
        (r#""workflowId": "f|low""#, "step wait: wait-event signed"),
        (r#""EV|ENT""#, "The payload of the event"),
        (r#""axiom_mig|ration_old""#, "as the earlier operations have left it"),
        (r#""id": "m|ove""#, "remove-field drop (destructive)"),
    ] {
        let (application, offset) = at(marked);
        let text = application.hover(document(), offset).unwrap().markdown;
        assert!(text.contains(expected), "{text}");
    }
    let outline = Application::of_document(GRAPH.to_owned()).outline(document());
    let members = &outline.iter().find(|it| it.id.as_str() == "flow").unwrap().children;
    let members = members.iter().map(|it| format!("{} {:?}", it.id, it.sort));
    assert_eq!(
        Vec::from_iter(members),
        ["act Parameter", "who Binding", "wait Step", "act Step", "done Step"]
    );
}

#[test]
fn each_fix_leaves_no_finding() {
    let binding = r#"{"id": "who", "valueType": {"kind": "primitive", "primitive": "string"}, "producedBy": "wait"}"#;
    let turn = r#""transform-field", "fromType": {"kind": "primitive", "primitive": "number"},
        "toType": {"kind": "primitive", "primitive": "number"}, "entityId": "user", "fieldId": "name", "expression""#;
    for (old, new, title) in [
        (r#""onError": "done""#, r#""onError": "dome""#, "Change to `done`"),
        (r#""targetId": "act""#, r#""targetId": "axiom_principal""#, "Change to `PRINCIPAL`"),
        (r#"{"text": {"kind": "ref", "targetId": "act"}}"#, "{}", "Add an argument for `text`"),
        (r#"{"act": {"kind": "literal", "value": ""}}"#, "{}", "Add an argument for `act`"),
        (binding, "", "Declare the binding `who`"),
        (
            r#""complete"}"#,
            r#""complete"}, {"id": "spare", "type": "fail"}"#,
            "Remove the step `spare`",
        ),
        (r#", "destructive": true"#, "", "Mark `drop` as destructive"),
        (
            r#""populate-field", "entityId": "user", "fieldId": "name", "value""#,
            turn,
            "Set `toType` to string",
        ),
        (r#""schemaVersion": 2, "#, "", "Raise `schemaVersion` to 2"),
        (r#""schemaVersion": 2"#, r#""schemaVersion": 1"#, "Raise `schemaVersion` to 2"),
    ] {
        let (mut application, _) = changed(old, new);
        let fixes = application.fixes(document(), 0..usize::MAX);
        let fix = fixes
            .iter()
            .find(|fix| fix.title == title)
            .unwrap_or_else(|| panic!("{title}: {fixes:?}"));
        apply(&mut application, &fix.edits);
        // The starter is a record, which the parameter does not take.
        let left = if title.contains("PRINCIPAL") { vec!["TYPE_CONFUSION"] } else { Vec::new() };
        assert_eq!(Vec::from_iter(marks(&mut application).iter().map(|it| it.0)), left, "{title}");
    }
}
