//! One application in several files. `$0` in a fixture is the cursor.

use std::fmt::Write;
use std::sync::Arc;

use axiom_agent_api::editor::{Application, Content, DiagnosticsTracker, FileEdit};
use axiom_schema::{FileId, FileSpan};
use expect_test::expect;

use super::{apply, file_at, saved};

const COUNTER: &str = r#"
    //- /app.axiom.json
    {
      "include": ["parts/*.axiom-nodes.json"],
      "principalEntityId": "user",
      "nodes": {
        "user": {"id": "user", "kind": "entity", "fields": []},
        "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"}
      },
      "edges": {
        "shows": {"id": "shows", "from": "total", "to": "count", "kind": "depends-on"}
      }
    }
    //- /parts/data.axiom-nodes.json
    {
      "nodes": {
        "count": {
          "id": "count", "kind": "state", "authority": "server", "initialValue": 0,
          "valueType": {"kind": "primitive", "primitive": "number"}
        },
        "add": {
          "id": "add", "kind": "action", "authorization": {"kind": "literal", "value": false},
          "parameters": [{"id": "amount", "valueType": {"kind": "primitive", "primitive": "number"}, "required": true}],
          "operations": [{"kind": "set", "target": {"kind": "state", "stateId": "count"}, "value": {"kind": "ref", "targetId": "amount"}}]
        }
      }
    }
    //- /parts/screens.axiom-nodes.json
    {
      "nodes": {
        "home": {"id": "home", "kind": "view", "children": ["total", "more"]},
        "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}},
        "more": {"id": "more", "kind": "button", "label": "More", "actionId": "add", "arguments": {"amount": {"kind": "literal", "value": 1}}}
      }
    }
    //- /app.policies.json
    {"streamPolicy": [{"path": "/count", "transport": "sse", "stateIds": ["count"]}]}
"#;

const DATA: &str = "parts/data.axiom-nodes.json";
const SCREENS: &str = "parts/screens.axiom-nodes.json";

/// The counter, with the first `old` of each pair made `new`. The file with the cursor is open.
#[track_caller]
fn counter(changes: &[(&str, &str)]) -> (Application, FileId, usize) {
    let mut fixture = COUNTER.to_owned();
    for (old, new) in changes {
        assert!(fixture.contains(old), "no {old}");
        fixture = fixture.replacen(old, new, 1);
    }
    let mut files = axiom_fixture::files(&fixture);
    let at = files.iter().position(|(_, text)| text.contains("$0")).unwrap_or_default();
    let (file, offset) = (file_at(&files[at].0), files[at].1.find("$0").unwrap_or_default());
    files[at].1 = files[at].1.replace("$0", "");
    let mut application = saved(&files);
    application.set_files(vec![(file, Content::Open(Arc::new(files[at].1.clone())))]);
    (application, file, offset)
}

/// The counter, with the cursor where `marked` has it.
#[track_caller]
fn at(marked: &str) -> (Application, FileId, usize) {
    counter(&[(&marked.replace("$0", ""), marked)])
}

/// The file, the line, the column and the text of a place.
fn shown(application: &Application, FileSpan { file, span }: &FileSpan) -> String {
    let text = application.text(*file);
    let before = &text[..span.start];
    let column = before.len() - before.rfind('\n').map_or(0, |it| it + 1) + 1;
    format!("{file}:{}:{column} {}", before.matches('\n').count() + 1, &text[span.clone()])
}

fn diagnostics(application: &mut Application) -> String {
    let mut text = String::new();
    for file in application.graph().files() {
        for it in application.diagnostics(file, usize::MAX).shown {
            let place = shown(application, &file.at(it.span));
            writeln!(text, "{}\n  {}: {}", place.trim_end(), it.finding.code, it.finding.message)
                .unwrap();
            for related in it.related {
                writeln!(text, "  see {}", shown(application, &related.place)).unwrap();
            }
        }
    }
    text
}

fn edits(application: &Application, edits: &[FileEdit]) -> String {
    let mut text = String::new();
    for FileEdit { file, edit } in edits {
        let old = shown(application, &file.at(edit.span.clone()));
        writeln!(text, "{} => [{}]", old.trim_end(), edit.text).unwrap();
    }
    text
}

fn replace(application: &mut Application, path: &str, old: &str, new: &str) {
    let start = application.text(file_at(path)).find(old).unwrap();
    application.edit(file_at(path), start..start + old.len(), new);
}

#[test]
fn each_finding_is_in_its_own_file_and_points_into_others() {
    assert_eq!(diagnostics(&mut counter(&[]).0), "");
    let (mut application, ..) = counter(&[
        (r#""viewId": "home""#, r#""viewId": "count""#),
        (r#""actionId": "add""#, r#""actionId": "ad""#),
        (r#""total": {"#, r#""add": {"id": "add", "kind": "event"}, "total": {"#),
        (r#"["count"]"#, r#"["add"]"#),
        ("screens.axiom-nodes.json\n    {", "screens.axiom-nodes.json\n    {\"include\": [\"x\"],"),
    ]);
    expect![[r#"
        app.axiom.json:6:68 "count"
          INVALID_ROUTE_VIEW: `count` is a state, not a view
          see parts/data.axiom-nodes.json:3:6 count
        parts/screens.axiom-nodes.json:4:5 "add"
          DUPLICATE_NODE_ID: there is already a node `add`, in parts/data.axiom-nodes.json
          see parts/data.axiom-nodes.json:7:6 add
        parts/screens.axiom-nodes.json:1:2 "include"
          INVALID_INCLUDE: `include` does nothing in an included file
        parts/screens.axiom-nodes.json:5:75 "ad"
          INVALID_ACTION_REF: there is no node `ad`; expected an action
        parts/screens.axiom-nodes.json:3:20 "home"
          UNREACHABLE_UI_NODE: no route shows `home`
        parts/screens.axiom-nodes.json:4:60 "total"
          UNREACHABLE_UI_NODE: no route shows `total`
        parts/screens.axiom-nodes.json:5:20 "more"
          UNREACHABLE_UI_NODE: no route shows `more`
        app.policies.json:1:71 "add"
          UNKNOWN_STATE_REF: `add` is an action, not a state
          see parts/data.axiom-nodes.json:7:6 add
    "#]]
    .assert_eq(&diagnostics(&mut application));
}

#[test]
fn a_missing_repeated_or_escaping_include_shows_on_its_glob() {
    let globs = r#"["parts/*", "gone/*", "parts/data.axiom-nodes.json", "../a.axiom-nodes.json"]"#;
    let (mut application, ..) = counter(&[(r#"["parts/*.axiom-nodes.json"]"#, globs)]);
    expect![[r#"
        app.axiom.json:2:36 "parts/data.axiom-nodes.json"
          DUPLICATE_INCLUDE: `parts/data.axiom-nodes.json` includes parts/data.axiom-nodes.json, as `parts/*` does
        app.axiom.json:2:26 "gone/*"
          MISSING_INCLUDE: `gone/*` matches no file
        app.axiom.json:2:67 "../a.axiom-nodes.json"
          INVALID_INCLUDE: `../a.axiom-nodes.json` leads out of the document's folder
    "#]].assert_eq(&diagnostics(&mut application));
}

#[test]
fn a_syntax_error_that_hides_nodes_from_other_files_is_all_that_is_said() {
    let mut all = String::new();
    for slip in [
        (r#""id": "count", "kind""#, r#""id": "count" "kind""#),
        (r#""count": {"#, r#""count: {"#),
        (r#"nodes.json"],"#, "nodes.json],"),
        (
            "data.axiom-nodes.json\n    {\n      \"nodes\"",
            "data.axiom-nodes.json\n    {\n      \"nodes",
        ),
        (
            "data.axiom-nodes.json\n    {\n      \"nodes\"",
            "data.axiom-nodes.json\n    {\n      \"node\"",
        ),
    ] {
        all += &diagnostics(&mut counter(&[slip]).0);
    }
    expect![[r#"
        parts/data.axiom-nodes.json:4:21 "
          INVALID_JSON: not JSON: a comma is missing before this at line 4 column 21
        parts/data.axiom-nodes.json:3:14
          INVALID_JSON: not JSON: a string is not closed, or holds a raw line break or tab; write `\n` or `\t` at line 3 column 14
        app.axiom.json:2:42
          INVALID_JSON: not JSON: a string is not closed, or holds a raw line break or tab; write `\n` or `\t` at line 2 column 42
        parts/data.axiom-nodes.json:2:12
          INVALID_JSON: not JSON: a string is not closed, or holds a raw line break or tab; write `\n` or `\t` at line 2 column 12
        parts/data.axiom-nodes.json:1:1 {
          INVALID_SHAPE: an included file holds `{"nodes": {…}}`; this has no `nodes`
    "#]].assert_eq(&all);
}

#[test]
fn editing_include_takes_files_out_and_brings_them_back() {
    let (mut application, ..) = counter(&[]);
    replace(&mut application, "app.axiom.json", "parts/*", "parts/d*");
    assert!(application.symbol("home").is_none() && application.symbol("count").is_some());
    replace(&mut application, SCREENS, "More", "Again");
    replace(&mut application, "app.axiom.json", "parts/d*", "parts/*");
    assert_eq!(diagnostics(&mut application), "");
    assert!(application.graph().text_of(file_at(SCREENS)).unwrap().to_string().contains("Again"));
}

#[test]
fn a_lone_file_has_its_syntax_checked_and_its_keys_completed() {
    let text = r#"{"nodes": {"a": {"id": "a", "kind": "view", "children": ["elsewhere"]}}}"#;
    let (mut lone, file) = Application::of_lone_nodes(Arc::new(text.to_owned()));
    assert_eq!(diagnostics(&mut lone), "");
    assert!(lone.rename(file, text.find('a').unwrap(), "b").unwrap_err().contains("no graph"));
    lone.edit(file, 1..text.len(), "");
    assert_eq!(lone.diagnostics(file, 9).shown[0].finding.code, "INVALID_JSON");
    let keys: Vec<_> = lone.complete(file, 1).items.into_iter().map(|it| it.label).collect();
    assert!(keys.contains(&"nodes".to_owned()) && !keys.contains(&"edges".to_owned()), "{keys:?}");
}

#[test]
fn hovers_draw_on_every_file() {
    let mut all = String::new();
    for marked in
        [r#""targetId": "co$0unt""#, r#"{"am$0ount": {"#, r#"["co$0unt"]"#, r#""incl$0ude""#]
    {
        let (application, file, offset) = at(marked);
        let hover = application.hover(file, offset).unwrap();
        writeln!(all, "{}\n{}\n", shown(&application, &file.at(hover.span)), hover.markdown)
            .unwrap();
    }
    expect![[r#"
        parts/screens.axiom-nodes.json:4:84 count
        ```text
        state count: number
        ```
        - Authority: server
        - Read by: `total`
        - Written by: `add`

        parts/screens.axiom-nodes.json:5:97 amount
        ```text
        parameter amount: number (required)
        ```
        - Declared by: `add`

        app.policies.json:1:72 count
        ```text
        state count: number
        ```
        - Authority: server
        - Read by: `total`
        - Written by: `add`

        app.axiom.json:2:4 include
        Globs for further files of nodes, such as `parts/*.axiom-nodes.json`, inside this file's
        folder. Their nodes follow this file's own: glob by glob, and file by file in order of
        path.

    "#]]
    .assert_eq(&all);
}

#[test]
fn completion_offers_the_ids_of_every_file() {
    for (old, new, expected) in [
        (r#""actionId": "add""#, r#""actionId": "$0"#, "add"),
        (r#""viewId": "home""#, r#""viewId": "$0""#, "home"),
        (r#"["count"]"#, r#"["$0"]"#, "count"),
    ] {
        let (application, file, offset) = counter(&[(old, new)]);
        let items = application.complete(file, offset).items;
        assert_eq!(items.iter().map(|it| &it.label).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn references_are_the_same_from_every_file() {
    let references = |marked| {
        let (application, file, offset) = at(marked);
        let target = application.definition(file, offset).unwrap().target;
        let mut text =
            format!("defined at {}\n", shown(&application, &target.file.at(target.name_span)));
        let mut all = application.occurrences(file, offset);
        for it in &all {
            let role = if it.is_declaration { "declared" } else { "used" };
            writeln!(text, "{role} at {}", shown(&application, &it.place)).unwrap();
        }
        all.retain(|it| it.place.file == file);
        assert_eq!(application.occurrences_in_file(file, offset), all);
        text
    };
    let found = references(r#""id": "co$0unt""#);
    expect![[r#"
        defined at parts/data.axiom-nodes.json:3:6 count
        used at app.axiom.json:9:54 count
        declared at parts/data.axiom-nodes.json:3:6 count
        declared at parts/data.axiom-nodes.json:4:14 count
        used at parts/data.axiom-nodes.json:10:78 count
        used at parts/screens.axiom-nodes.json:4:84 count
        used at app.policies.json:1:72 count
    "#]]
    .assert_eq(&found);
    for marked in [r#""to": "co$0unt""#, r#""targetId": "co$0unt""#, r#"["co$0unt"]"#] {
        assert_eq!(references(marked), found);
    }
}

#[test]
fn a_rename_reaches_every_file() {
    let mut all = String::new();
    for marked in [r#"["co$0unt"]"#, r#"{"am$0ount": {"#] {
        let (mut application, file, offset) = at(marked);
        let renamed = application.rename(file, offset, "tally").unwrap();
        writeln!(all, "{}", edits(&application, &renamed)).unwrap();
        apply(&mut application, &renamed);
        assert_eq!(diagnostics(&mut application), "");
    }
    expect![[r#"
        app.axiom.json:9:54 count => [tally]
        parts/data.axiom-nodes.json:3:6 count => [tally]
        parts/data.axiom-nodes.json:4:14 count => [tally]
        parts/data.axiom-nodes.json:10:78 count => [tally]
        parts/screens.axiom-nodes.json:4:84 count => [tally]
        app.policies.json:1:72 count => [tally]

        parts/data.axiom-nodes.json:9:30 amount => [tally]
        parts/data.axiom-nodes.json:10:125 amount => [tally]
        parts/screens.axiom-nodes.json:5:97 amount => [tally]

    "#]]
    .assert_eq(&all);
}

#[test]
fn a_rename_waits_for_a_broken_file_and_names_it() {
    let (application, file, offset) =
        counter(&[(r#""id": "count""#, r#""id": "co$0unt""#), (r#""More","#, r#""More""#)]);
    expect!["mend the syntax error in parts/screens.axiom-nodes.json first: it may hide a mention"]
        .assert_eq(&application.rename(file, offset, "tally").unwrap_err());
}

#[test]
fn a_fix_may_edit_other_files() {
    let lost = r#""$0lost": {"id": "lost", "kind": "container", "children": ["note"]}, "root": {"#;
    let note = r#""note": {"id": "note", "kind": "text", "value": "a"}, "home": {"#;
    let edge =
        r#""old": {"id": "old", "from": "note", "to": "count", "kind": "depends-on"}, "shows": {"#;
    let (mut application, file, offset) =
        counter(&[(r#""root": {"#, lost), (r#""home": {"#, note), (r#""shows": {"#, edge)]);
    let fix = application.fixes(file, offset..offset).remove(0);
    expect![[r#"
        Remove `lost` and `note`
        app.axiom.json:6:5 "lost": {"id": "lost", "kind": "container", "children": ["note"]}, => []
        app.axiom.json:9:5 "old": {"id": "old", "from": "note", "to": "count", "kind": "depends-on"}, => []
        parts/screens.axiom-nodes.json:3:5 "note": {"id": "note", "kind": "text", "value": "a"}, => []
    "#]].assert_eq(&format!("{}\n{}", fix.title, edits(&application, &fix.edits)));
    apply(&mut application, &fix.edits);
    assert_eq!(diagnostics(&mut application), "");

    let argument = r#"{"amount": {"kind": "literal", "value": 1}}"#;
    let (mut application, file, offset) = counter(&[(argument, "{$0}")]);
    let fix = application.fixes(file, offset..offset).remove(0);
    apply(&mut application, &fix.edits);
    assert_eq!(
        (&*fix.title, &*diagnostics(&mut application)),
        ("Add an argument for `amount`", "")
    );
}

#[test]
fn only_the_files_that_an_edit_affects_are_outdated() {
    let (mut application, ..) = counter(&[(r#""path": "/","#, r#""path": "/", "nmae": "a","#)]);
    let mut tracker = DiagnosticsTracker::default();
    let mut outdated_by = |path, old, new| {
        replace(&mut application, path, old, new);
        tracker.outdated_files(&mut application).iter().map(|it| it.path()).collect::<Vec<_>>()
    };
    assert_eq!(outdated_by(SCREENS, "More", "Again"), ["app.axiom.json"]);
    assert_eq!(outdated_by(SCREENS, "Again", "More"), [""; 0]);
    let parameter = r#""parameters": [{"id": "extra", "required": true}, "#;
    assert!(outdated_by(DATA, r#""parameters": ["#, parameter).contains(&SCREENS));
    assert!(outdated_by(DATA, parameter, r#""parameters": ["#).contains(&SCREENS));
    assert_eq!(outdated_by(DATA, "0,", "1,"), [""; 0]);
}

#[test]
fn a_keystroke_leaves_the_other_nodes_and_the_list_of_files_alone() {
    let (mut application, ..) = at(r#""$0More""#);
    for (old, new, changed) in [("More", "Again", 1), (r#""total": {"#, r#""totals": {"#, 2)] {
        let before = application.graph().clone();
        replace(&mut application, SCREENS, old, new);
        assert_eq!(before.changes_to(application.graph()).count(), changed);
        assert!(Arc::ptr_eq(before.frame(), application.graph().frame()));
    }
}

#[test]
fn the_nodes_of_an_unopened_file_are_slices_of_its_text() {
    let (application, ..) = counter(&[]);
    let text = application.text(file_at(DATA)).as_bytes().as_ptr_range();
    for node in application.graph().nodes_in(file_at(DATA).included()) {
        assert!(text.contains(&node.member().text().as_ptr()));
    }
}
