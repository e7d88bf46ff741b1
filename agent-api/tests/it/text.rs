//! Reading a graph's text, and printing it again.

use axiom_agent_api::{Graph, validate};
use axiom_schema::json::MAX_DEPTH;

const STATE: &str =
    r#"{"id":"a","kind":"state","valueType":{"kind":"primitive","primitive":"number"}}"#;

fn error_of(text: &str) -> (&'static str, String) {
    let unreadable = Graph::parse(text).unwrap_err();
    assert!(text.is_char_boundary(unreadable.offset));
    (unreadable.finding.code, unreadable.finding.message)
}

fn errors(text: &str) -> Vec<(&'static str, String)> {
    validate(&Graph::parse(text).unwrap(), None)
        .errors
        .into_iter()
        .map(|error| (error.code, error.pointer))
        .collect()
}

#[test]
fn any_layout_prints_back_byte_for_byte() {
    for text in [
        r#"{"nodes":{},"edges":{}}"#.to_owned(),
        format!(
            "\u{feff} \r\n{{ \"x{{\" : \"}}\" ,\t\"n\\u006fdes\" : {{ \"a\" : {STATE} , \"a\":1.50 }} , \"edges\": {{ }} }}\r\n\r\n"
        ),
        format!(
            "{{\n\t\"edges\": {{}},\n\t\"nodes\": {{\n\t\t\"状態\": {STATE}\n\t}},\n\t\"n\": 12345678901234567890123\n}}"
        ),
    ] {
        assert_eq!(Graph::parse(&text).unwrap().to_string(), text);
    }
}

#[test]
fn derived_edges_are_dropped_and_missing_edges_are_added() {
    let derived = r#"{"id":"e","from":"a","to":"gone","kind":"reads","metadata":{"derived":true}}"#;
    let text = format!("{{\n  \"nodes\": {{}},\n  \"edges\": {{\n    \"e\": {derived}\n  }}\n}}");
    for text in [&text, "{\n  \"nodes\": {}\n}"] {
        assert_eq!(
            Graph::parse(text).unwrap().to_string(),
            "{\n  \"nodes\": {},\n  \"edges\": {}\n}"
        );
    }
}

#[test]
fn text_that_holds_no_graph_is_refused_with_the_cause() {
    for (text, code, cause) in [
        (" \n", "INVALID_JSON", "empty"),
        ("\u{feff}", "INVALID_JSON", "empty"),
        (r#"{"nodes":{"é":{"#, "INVALID_JSON", "cut short"),
        ("{\"nodes\":{\"é\":[1,\n]}}", "INVALID_JSON", "trailing comma at line 1 column 17"),
        (r#"{"nodes":{},}"#, "INVALID_JSON", "trailing comma"),
        ("{// note\n}", "INVALID_JSON", "no comments"),
        (r#"{"nodes":{"a":1e999}}"#, "INVALID_JSON", "number out of range"),
        (r#"{"nodes":{"\ud800":1}}"#, "INVALID_JSON", "lone surrogate"),
        ("{\n<<<<<<< HEAD\n}", "INVALID_JSON", "merge conflict"),
        ("```json\n{}\n```", "INVALID_JSON", "code fence"),
        ("{'nodes': {}}", "INVALID_JSON", "double quotes"),
        (r#"{"name": “App”}"#, "INVALID_JSON", "double quotes"),
        (r#"{"nodes": {"a": True}}"#, "INVALID_JSON", "`true`"),
        (r#"{"nodes": {"a": NaN}}"#, "INVALID_JSON", "finite"),
        (r#"{"id": "a" "nodes": {}}"#, "INVALID_JSON", "comma is missing"),
        (r#"{"id": "C:\data"}"#, "INVALID_JSON", "backslash"),
        ("{\"id\": \"a,\n\"nodes\": {}}", "INVALID_JSON", "not closed"),
        ("{\u{a0}}", "INVALID_JSON", "U+00A0"),
        ("[]", "INVALID_SHAPE", "expected an object"),
        ("{}", "INVALID_SHAPE", "no `nodes`"),
        (r#"{"nodes":[]}"#, "INVALID_SHAPE", "keyed by id"),
        (r#"{"nodes":{},"edges":null}"#, "INVALID_SHAPE", "keyed by id"),
        (r#"{"nodes":{},"nodes":{}}"#, "DUPLICATE_KEY", "twice"),
        (r#"{"contract":"axiom.server.v1"}"#, "INVALID_SHAPE", "Server IR"),
    ] {
        let (found, message) = error_of(text);
        assert!(found == code && message.contains(cause), "{text}: {found} {message}");
    }
}

#[test]
fn one_broken_node_hides_nothing_about_the_others() {
    let text = format!(
        r#"{{"nodes":{{"a":{STATE},"a":{STATE},"b/c":7,"d":{{"id":"d","kind":"event","name":"x","name":"y"}},
            "e":{{"id":"e","kind":"constraint","expression":{{"kind":"ref","targetId":"nothing"}}}}}}}}"#
    );
    let expected = [
        ("DUPLICATE_NODE_ID", "/nodes/a"),
        ("INVALID_SHAPE", "/nodes/b~1c"),
        ("DUPLICATE_KEY", "/nodes/d/name"),
        ("INVALID_SHAPE", "/nodes/d"),
        ("INVALID_EXPRESSION_REF", "/nodes/e/expression/targetId"),
    ];
    assert_eq!(errors(&text), expected.map(|(code, pointer)| (code, pointer.to_owned())));
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let negated = |times: usize| {
        let (open, close) =
            (r#"{"kind":"unary","operator":"not","operand":"#.repeat(times), "}".repeat(times));
        format!(
            r#"{{"nodes":{{"c":{{"id":"c","kind":"constraint","expression":{open}{{"kind":"ref","targetId":"x"}}{close}}}}}}}"#
        )
    };
    let pointer = format!("/nodes/c/expression{}/targetId", "/operand".repeat(MAX_DEPTH - 2));
    assert_eq!(errors(&negated(MAX_DEPTH - 2)), [("INVALID_EXPRESSION_REF", pointer)]);
    assert!(error_of(&negated(100_000)).1.contains("nest deeper than the limit"));
}

#[test]
fn a_lone_surrogate_loads_as_the_replacement_character() {
    let name = r#""\ud83d \ud83d\ude00 \\ud83d \ude00""#;
    let text = format!(
        r#"{{"name":{name},"nodes":{{"i":{{"id":"i","kind":"integration","name":{name}}}}},"edges":{{}}}}"#
    );
    let graph = Graph::parse(&text).unwrap();
    assert_eq!(graph.name(), "\u{fffd} 😀 \\ud83d \u{fffd}");
    assert_eq!(serde_json::json!(graph)["nodes"]["i"]["name"], graph.name());
    assert_eq!(graph.to_string(), text);
}

#[test]
fn a_node_of_no_known_kind_is_named_as_that() {
    for (kind, named) in
        [("", "a node without a kind"), (r#","kind":"View""#, "a node of the unknown kind `View`")]
    {
        let text = format!(
            r#"{{"nodes":{{"r":{{"id":"r","kind":"route","path":"/","viewId":"v"}},"v":{{"id":"v"{kind}}}}}}}"#
        );
        let errors = validate(&Graph::parse(&text).unwrap(), None).errors;
        assert!(
            errors.iter().any(|error| error.message.starts_with(&format!("`v` is {named}, not"))),
            "{errors:?}"
        );
    }
}

#[test]
fn a_malformed_type_leaves_no_blank_in_a_message() {
    for item in
        ["{}", r#"{"kind":"primitive","primitive":""}"#, r#"{"kind":"entity","entityId":""}"#]
    {
        let state = format!(
            r#"{{"id":"s","kind":"state","initialValue":1,"valueType":{{"kind":"collection","itemType":{item}}}}}"#
        );
        let errors =
            validate(&Graph::parse(&format!(r#"{{"nodes":{{"s":{state}}}}}"#)).unwrap(), None)
                .errors;
        assert!(
            errors.iter().any(|error| error.message.contains("should be (malformed type)[]")),
            "{errors:?}"
        );
    }
}

#[test]
fn an_id_that_is_written_three_times_has_one_finding() {
    let text = format!(r#"{{"nodes":{{"a":{STATE},"a":{STATE},"a":{STATE}}}}}"#);
    assert_eq!(errors(&text), [("DUPLICATE_NODE_ID", "/nodes/a".to_owned())]);
}

#[test]
fn an_error_points_at_the_very_character() {
    for control in ['\t', '\n', '\r'] {
        let text = format!("{{\"name\":\n\"é{control}b\"}}");
        let at = text.rfind(control).unwrap();
        assert_eq!(Graph::parse(&text).unwrap_err().offset, at, "skipping {control:?}");
        assert_eq!(
            axiom_schema::json::parse::<serde_json::Value>(&text).unwrap_err().offset,
            at,
            "reading {control:?}"
        );
    }
    assert_eq!(Graph::parse(r#"{"nodes":{}, "nodes":{}}"#).unwrap_err().offset, 13);
}

#[test]
fn a_file_reads_the_same_however_its_lines_are_indented() {
    let text = include_str!("../../../fixtures/expenses.axiom.json");
    let text =
        text.replace("\n  \"edges\"", "\n  \"include\": [\"a/*\",\n    \"b/*\"\n  ],\n  \"edges\"");
    let lines: Vec<_> = text.lines().collect();
    let expected = Graph::parse(&lines.concat()).unwrap();
    assert_eq!(expected.header().include.len(), 2);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..300 {
        // The lines on which nodes start and end are the ones that could mislead.
        let is_shallow = |line: &str| !line.starts_with("     ");
        let mut odd = String::new();
        for line in &lines {
            let chance = if is_shallow(line) { 20 } else { 400 };
            match random.u32(..chance) {
                0 => odd += ["", "\n", "\n  ", "\n    ", " \r\n\t"][random.usize(..5)],
                _ => odd += &format!("\n{}", &line[..line.len() - line.trim_start().len()]),
            }
            odd += line.trim_start();
        }
        let sources = axiom_agent_api::Sources::of_document(odd.clone());
        let mut loader = axiom_agent_api::Loader::default();
        assert!(!loader.includes("", &sources.document).unwrap().is_empty(), "round {round}");
        let graph = loader.load(&sources, None).unwrap();
        assert!(graph.to_string() == odd, "round {round}");
        assert!(serde_json::json!(graph) == serde_json::json!(expected), "round {round}");
    }
}
