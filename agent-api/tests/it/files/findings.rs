use std::sync::Arc;

use axiom_agent_api::{Detail, Loader, SkippedFile, Workspace};
use axiom_schema::Id;
use expect_test::expect;
use serde_json::json;

use super::SHOP;
use crate::support::{application, findings, printed, sources};

#[test]
fn a_finding_names_its_file() {
    assert_eq!(findings(&application(SHOP)), "");
    let broken = SHOP
        .replace(r#""targetId": "count""#, r#""targetId": "cuont""#)
        .replace(r#""viewId": "home""#, r#""viewId": "total""#)
        + r#"
    //- /app.policies.json
    {"serverTelemetry": {"maxSeries": 0}}"#;
    expect![[r#"
        INVALID_ROUTE_VIEW app.axiom.json /nodes/root/viewId
          `total` is a text, not a view
          Name a node of kind `view`; wrap other UI nodes in one.
        INVALID_EXPRESSION_REF parts/screens.axiom-nodes.json /nodes/total/value/targetId
          nothing named `cuont` is in scope here
          Did you mean `count`?
        POLICY_OUT_OF_BOUNDS app.policies.json /serverTelemetry/maxSeries
          `maxSeries` is a whole number from 1 to 65536, not 0
          Keep within the bounds, or leave it out for 256.
        UNREACHABLE_UI_NODE parts/screens.axiom-nodes.json /nodes/home/id
          no route shows `home`
          Add it to the children of a node that is shown, give its view a route, or remove it.
        UNUSED_NODE parts/data.axiom-nodes.json /nodes/count/id
          `count` is a state that nothing mentions
          Use the node, or remove it.
    "#]]
    .assert_eq(&findings(&application(&broken)));
}

#[test]
fn a_missing_repeated_or_escaping_include_is_named() {
    let graph = application(
        r#"
        //- /app.axiom.json
        {"include": ["a/*", "gone.axiom-nodes.json", "./a/b.axiom-nodes.json", "empty/*", "../up.axiom-nodes.json",
          "/etc/*", "C:/x/*", "a\\b.axiom-nodes.json", "other.json", "a/[b"], "nodes": {}}
        //- /a/b.axiom-nodes.json
        {"nodes": {}, "edges": {}, "include": ["c/*"]}
        "#,
    );
    expect![[r#"
        DUPLICATE_INCLUDE app.axiom.json /include/2
          `./a/b.axiom-nodes.json` includes a/b.axiom-nodes.json, as `a/*` does
          Remove one of the globs, or narrow it.
        MISSING_INCLUDE app.axiom.json /include/1
          `gone.axiom-nodes.json` matches no file
          Correct the glob, restore the file, or take the glob out of `include`.
        MISSING_INCLUDE app.axiom.json /include/3
          `empty/*` matches no file
          Correct the glob, restore the file, or take the glob out of `include`.
        INVALID_INCLUDE app.axiom.json /include/4
          `../up.axiom-nodes.json` leads out of the document's folder
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE app.axiom.json /include/5
          `/etc/*` leads out of the document's folder
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE app.axiom.json /include/6
          `C:/x/*` leads out of the document's folder
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE app.axiom.json /include/7
          `a\b.axiom-nodes.json` has a backslash; write `/` between folders, on every system
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE app.axiom.json /include/8
          `other.json` is not named NAME.axiom-nodes.json
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE app.axiom.json /include/9
          `a/[b` is not a glob: unclosed character class; missing ']'
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
        INVALID_INCLUDE a/b.axiom-nodes.json /include
          `include` does nothing in an included file
          Move it to app.axiom.json.
    "#]].assert_eq(&findings(&graph));
}

#[test]
fn a_file_that_may_not_be_read_is_named() {
    let mut sources = sources(axiom_fixture::files(SHOP));
    let path = Id::new("parts/link.axiom-nodes.json");
    sources.skipped.push(SkippedFile { path, cause: "leads outside".to_owned() });
    expect![[r#"
        INVALID_INCLUDE app.axiom.json /include/0
          parts/link.axiom-nodes.json leads outside
          Keep the file inside the document's folder, name it `NAME.axiom-nodes.json`, and give its path from that folder.
    "#]].assert_eq(&findings(&Loader::default().load(&sources, None).unwrap()));
}

#[test]
fn of_a_node_in_two_files_the_first_counts_until_it_goes() {
    let twice = SHOP.to_owned()
        + r#"
    //- /parts/twin.axiom-nodes.json
    {"nodes": {"count": {"id": "count", "kind": "integration"}}}"#;
    let mut loader = Loader::default();
    let first = loader.load(&sources(axiom_fixture::files(&twice)), None).unwrap();
    expect![[r#"
        DUPLICATE_NODE_ID parts/twin.axiom-nodes.json /nodes/count
          there is already a node `count`, in parts/data.axiom-nodes.json
          Remove one of them in the file, or give it another id and key.
    "#]]
    .assert_eq(&findings(&first));

    let files = axiom_fixture::files(&twice).into_iter().filter(|(path, _)| !path.contains("data"));
    let second = loader.load(&sources(files), Some(&first)).unwrap();
    assert_eq!(second.file_of(Id::new("count")).path(), "parts/twin.axiom-nodes.json");
    assert_eq!(findings(&second), findings(&application(&printed(&second))));
}

#[test]
fn a_file_that_is_not_json_is_named() {
    let files = axiom_fixture::files(&SHOP.replace(r#"["total"]"#, "[total]"));
    let error = Loader::default().load(&sources(files), None).unwrap_err();
    expect!["parts/screens.axiom-nodes.json not JSON: expected ident at line 3 column 58"]
        .assert_eq(&format!("{} {}", error.finding.place(), error));
}

#[test]
fn only_a_file_that_changed_is_lowered_again() {
    let (mut loader, mut sources) = (Loader::default(), sources(axiom_fixture::files(SHOP)));
    let before = loader.load(&sources, None).unwrap();
    sources.included[0].1 = sources.included[0].1.replace("number", "string").into();
    // Without a relative to borrow from, a shared node can only come from a memo.
    let after = loader.load(&sources, None).unwrap();
    let is_shared =
        |id| Arc::ptr_eq(before.node(Id::new(id)).unwrap(), after.node(Id::new(id)).unwrap());
    assert_eq!(["root", "count", "total"].map(is_shared), [true, false, true]);
}

#[test]
fn a_reference_names_its_file() {
    let query = serde_json::from_value(json!({"findReferences": {"id": "count"}})).unwrap();
    let answer = Workspace::new(application(SHOP)).query(None, &query, Detail::Id).unwrap();
    expect![[r#"[{"nodeId":"total","file":"parts/screens.axiom-nodes.json","pointer":"/value/targetId","role":"value"}]"#]].assert_eq(&json!(answer).to_string());
}

#[test]
fn a_guess_at_the_nodes_hides_no_include_however_it_is_spelt() {
    for key in ["include", "\\u0069nclude"] {
        let fixture = format!(
            r#"
            //- /app.axiom.json
            {{
              "nodes": {{}}, "{key}": ["*"],
              "metadata": {{
                "a": {{}}
              }}
            }}"#
        );
        let sources = sources(axiom_fixture::files(&fixture));
        assert!(!Loader::default().includes("", &sources.document).unwrap().is_empty(), "{key}");
    }
}
