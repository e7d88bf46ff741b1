//! `axiom check`.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{AXIOM, Folder, GRAPH, STARTER, assert_has, broken, parse};

const SLIP: &str = "\"action_add_tsk\"";

/// The line and column at which `part` starts.
fn position(text: &str, part: &str) -> (usize, usize) {
    let before = text[..text.find(part).unwrap()].trim_start_matches('\u{feff}');
    (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap().chars().count() + 1)
}

/// The starter with a warning, `UNREACHABLE_UI_NODE`.
fn with_warning() -> String {
    let mut graph = parse(STARTER);
    graph["nodes"]["stray"] = json!({"id": "stray", "kind": "text", "value": "Lost"});
    format!("{graph:#}")
}

#[test]
fn a_finding_is_shown_under_its_source() {
    let ran = Folder::with(broken()).run(&["check"]).exits(1);
    let (line, column) = position(&broken(), SLIP);
    assert_has(&ran.stdout, "error[INVALID_ACTION_REF]");
    assert_has(&ran.stdout, &format!("--> {GRAPH}:{line}:{column}\n"));
    let lines: Vec<_> = ran.stdout.lines().skip_while(|line| !line.contains(SLIP)).collect();
    assert_eq!(
        (lines[1].find('^'), lines[1].matches('^').count()),
        (lines[0].find(SLIP), SLIP.len())
    );
    assert_has(&ran.stdout, "action_add_task");
    assert!(!ran.stdout.contains('\x1b'));
}

#[test]
fn colour_can_be_forced() {
    let folder = Folder::with(broken());
    assert!(
        folder
            .command(AXIOM, &["check"])
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    );
}

#[test]
fn positions_hold_in_every_form_and_a_long_line_is_cut() {
    let wide = broken().replace("Add task", "追加🙂");
    for text in
        [format!("\u{feff}{}", parse(&wide)), wide.replace('\n', "\r\n"), wide.replace("  ", "\t")]
    {
        let (folder, (line, column)) = (Folder::with(&text), position(&text, SLIP));
        let finding =
            &folder.run(&["check", "--format", "json"]).exits(1).json()["files"][0]["errors"][0];
        assert_eq!((&finding["line"], &finding["column"]), (&json!(line), &json!(column)));
        let human = folder.run(&["check"]).stdout;
        assert_has(&human, &format!("{GRAPH}:{line}:{column}\n"));
        assert_has(&human, SLIP);
        assert!(human.lines().all(|line| line.len() < 250), "{human}");
    }
}

#[test]
fn what_is_no_graph_gets_its_cause_named() {
    let utf16: Vec<u8> =
        format!("\u{feff}{STARTER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], &str); 7] = [
        (b"", "empty"),
        (&STARTER.as_bytes()[..500], "cut short"),
        (b"{\"nodes\": {},\n}", "trailing comma"),
        (&utf16, "UTF-16"),
        (b"{\"name\": \"Caf\xe9\", \"nodes\": {}}", "not UTF-8"),
        (br#"{"contract": "axiom.server.v1", "states": []}"#, "Server IR"),
        (b"[1]", "not a graph"),
    ];
    for (content, cause) in cases {
        let folder = Folder::with(content);
        assert_has(&folder.run(&["check", GRAPH]).exits(1).stdout, cause);
        assert_eq!(
            folder.run(&["check", "--format", "json"]).exits(1).json()["files"][0]["valid"],
            false
        );
        assert_has(&folder.run(&["query", GRAPH, "listStorages"]).exits(1).stderr, cause);
    }
}

#[test]
fn what_cannot_be_read_exits_2_and_hides_no_other_file() {
    let folder = Folder::with(broken());
    folder.write("docs/notes.txt", "");
    File::create(folder.path("huge")).unwrap().set_len(2 << 30).unwrap();
    let ran = folder.run(&["check", "missing.json", "docs", "huge", GRAPH]).exits(2);
    for cause in ["cannot read missing.json", "the folder docs holds no", "limit of 1 GiB"] {
        assert_has(&ran.stderr, cause);
    }
    assert_has(&ran.stdout, "INVALID_ACTION_REF");
    assert_has(&folder.run(&["query", "docs", "listStorages"]).exits(2).stderr, "folder");
}

#[test]
fn a_folder_is_searched_for_graphs_each_checked_once() {
    let folder = Folder::with(STARTER);
    folder.write("b/c.axiom.json", STARTER);
    for skipped in ["b/c.axiom-tx.json", ".git/x.axiom.json", "node_modules/x.axiom.json"] {
        folder.write(skipped, "not JSON");
    }
    let clean =
        |path| json!({"path": path, "valid": true, "errors": [], "warnings": [], "lints": []});
    let report = folder.run(&["check", ".", GRAPH, "--format", "json"]).exits(0).json();
    assert_eq!(report, json!({"files": [clean(GRAPH), clean("b/c.axiom.json")]}));
    assert_eq!(
        folder.pipe(&["check", "-", "--format", "json"], STARTER).exits(0).json(),
        json!({"files": [clean("-")]})
    );
}

#[test]
fn allow_and_deny_set_what_fails() {
    let folder = Folder::with(with_warning());
    assert_has(&folder.run(&["check"]).exits(0).stdout, "warning[UNREACHABLE_UI_NODE]");
    assert_has(
        &folder.run(&["check", "--deny", "warnings"]).exits(1).stdout,
        "error[UNREACHABLE_UI_NODE]",
    );
    folder.run(&["check", "--deny", "UNREACHABLE_UI_NODE"]).exits(1);
    folder.run(&["check", "--deny", "INVALID_JSON"]).exits(0);
    assert_has(
        &folder
            .run(&["check", "--deny", "warnings", "--allow", "UNREACHABLE_UI_NODE"])
            .exits(0)
            .stdout,
        "no findings",
    );
    assert_has(
        &folder.run(&["check", "--allow", "UNRECHABLE_UI_NODE"]).exits(2).stderr,
        "did you mean `UNREACHABLE_UI_NODE`",
    );
    assert_has(
        &Folder::with(broken()).run(&["check", "--allow", "INVALID_ACTION_REF"]).exits(1).stderr,
        "does not hide",
    );
}

#[test]
fn a_target_adds_its_own_rules() {
    let mut graph = parse(STARTER);
    graph["nodes"]["idle"] = json!({"id": "idle", "kind": "action", "operations": []});
    graph["nodes"]["t"] = json!({"id": "t", "kind": "trigger", "actionId": "idle", "when": {"kind": "delay", "afterMs": 5}});
    let folder = Folder::with(graph.to_string());
    folder.run(&["check"]).exits(0);
    assert_has(
        &folder.run(&["check", "--target", "browser"]).exits(1).stdout,
        "CLIENT_TRIGGER_UNSUPPORTED",
    );
}

#[test]
fn github_and_sarif_carry_the_place() {
    let folder = Folder::empty();
    folder.write("a, b.axiom.json", broken());
    let (line, column) = position(&broken(), SLIP);
    let github = folder.run(&["check", "--format", "github"]).exits(1).stdout;
    assert!(github.starts_with(&format!(
        "::error file=a%2C b.axiom.json,line={line},col={column},title=INVALID_ACTION_REF::"
    )));

    let run: Value = folder.run(&["check", "--format", "sarif"]).exits(1).json()["runs"][0].take();
    let place = json!({"artifactLocation": {"uri": "a%2C%20b.axiom.json"}, "region": {"startLine": line, "startColumn": column}});
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], place);
    assert_eq!(run["results"][0]["ruleId"], run["tool"]["driver"]["rules"][0]["id"]);
    let text = |key: &str| run["tool"]["driver"]["rules"][0][key]["text"].as_str().unwrap();
    assert!(
        text("fullDescription").starts_with(text("shortDescription"))
            && !text("fullDescription").contains("```")
    );
    assert_has(text("fullDescription"), "To mend it");
}

#[test]
fn text_from_the_graph_stays_text() {
    let folder =
        Folder::with(broken().replace("action_add_tsk", "\\u001b[2J\u{9b}\\n::error::forged"));
    for format in ["human", "json", "github", "sarif"] {
        let output = folder.run(&["check", "--format", format]).exits(1).stdout;
        assert_has(&output, "forged");
        assert!(
            !output.contains(['\x1b', '\u{9b}']) && !output.contains("\n::error::forged"),
            "{output:?}"
        );
    }
}

#[test]
fn an_awkward_id_or_file_name_comes_through_whole() {
    let (folder, id) = (Folder::empty(), "a \"b\" <c> | 100%0A\r\n::error::d");
    folder.write("x\n::error::y.axiom.json", broken().replace(SLIP, &json!(id).to_string()));
    let github = folder.run(&["check", "--format", "github"]).exits(1).stdout;
    assert_eq!(github.split_terminator(['\n', '\r']).count(), 1, "{github}");
    assert!(github.starts_with("::error file=x%0A%3A%3Aerror%3A%3Ay.axiom.json,line="), "{github}");
    assert_has(&github, "a \"b\" <c> | 100%250A%0D%0A::error::d");
    let sarif = folder.run(&["check", "--format", "sarif"]).exits(1).json();
    assert_has(sarif["runs"][0]["results"][0]["message"]["text"].as_str().unwrap(), id);
}

#[test]
fn an_id_is_no_link_or_placeholder_in_sarif() {
    let folder = Folder::with(broken().replace(SLIP, r#""[a](b) {0} ##[error]""#));
    let ran = folder.run(&["check", "--format", "sarif"]).exits(1);
    assert!(!ran.stdout.contains("##["));
    assert_has(
        ran.json()["runs"][0]["results"][0]["message"]["text"].as_str().unwrap(),
        "[a] (b) {{0}} ##[error]",
    );
}

#[test]
fn a_repeated_node_is_shown_where_it_repeats() {
    let text =
        STARTER.replace("\"text_no_tasks\": {", "\"text_heading\" : {}, \"text_no_tasks\": {");
    let finding = &Folder::with(&text).run(&["check", "--format", "json"]).exits(1).json()["files"]
        [0]["errors"][0];
    assert_eq!(finding["code"], "DUPLICATE_NODE_ID");
    assert_eq!(finding["line"], position(&text, "\"text_heading\" :").0);
}

#[test]
fn portable_reports_each_use_of_what_axiom_lacks() {
    let size = json!({"kind": "call", "function": "size", "arguments": [{"kind": "literal", "value": "a"}]});
    let mut graph = json!({"nodes": {"n": {"id": "n", "kind": "expression", "expression": size}}});
    let folder = Folder::with(graph.to_string());
    folder.run(&["check"]).exits(0);
    let ran = folder.run(&["check", "--portable"]).exits(1);
    assert_has(&ran.stdout, "error[NOT_PORTABLE]: Axiom does not have the function `size`");

    graph["nodes"]["n"]["expression"]["function"] = json!("trim");
    Folder::with(graph.to_string()).run(&["check", "--portable"]).exits(0);
    graph["include"] = json!(["*.axiom-nodes.json"]);
    let ran = Folder::with(graph.to_string()).run(&["check", "--portable"]).exits(1);
    assert_has(&ran.stdout, "Axiom does not have `include`");
}
