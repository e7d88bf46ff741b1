use serde_json::{Value, json};

use super::{Agent, items, text};
use crate::support::{Folder, assert_has, parse};

/// Of an object, only the expected keys are compared.
fn fits(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(expected)) => expected.iter().all(|(key, it)| fits(&actual[key], it)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, it)| fits(actual, it))
        }
        _ => actual == expected,
    }
}

#[test]
fn the_guides_do_what_they_say() {
    follow(&[("tutorial", 2), ("editing", 2)]);
    follow(&[("tutorial", 2), ("tables", 3)]);
    follow(&[("tutorial", 2), ("migrations", 2)]);
    follow(&[("tutorial", 2), ("workflows", 2)]);
}

/// Makes the calls of each guide, which then leaves that many actions that no page calls.
fn follow(guides: &[(&str, u8)]) {
    let folder = Folder::empty();
    let mut agent = Agent::start(&folder, &[]);
    let tools = agent.tools();
    let mut authority = String::new();
    for &(guide, warnings) in guides {
        let page = agent.page(guide);
        let (mut answer, mut transaction, mut change) = (Value::Null, String::new(), String::new());
        for block in page.split("```").skip(1).step_by(2) {
            let (tool, given) = block.strip_prefix("json ").unwrap().split_once('\n').unwrap();
            if tool == "answer" {
                assert!(fits(&answer, &parse(given)), "{given}is not in {answer}");
                continue;
            }
            let schema = &tools.iter().find(|it| it["name"] == tool).unwrap()["inputSchema"];
            jsonschema::validate(schema, &parse(given)).unwrap();
            let filled =
                given.replace("TRANSACTION_ID", &transaction).replace("CHANGE_ID", &change);
            let filled = filled.replace("AUTHORITY_ID", &authority);
            let (text, is_error) = agent.call(tool, parse(&filled));
            answer = parse(&text);
            change = answer[0]["id"].as_str().map_or(change, str::to_owned);
            transaction = answer["transactionId"].as_str().map_or(transaction, str::to_owned);
            authority = answer["authorityId"].as_str().map_or(authority, str::to_owned);
            let has_failed = answer["accepted"] == false || answer["passed"] == 0;
            assert_eq!(is_error, has_failed, "{given}gave {text}");
        }
        let findings = folder.run(&["check"]).exits(0).stdout;
        assert_has(&findings, &format!("0 errors, {warnings} warnings."));
        assert_eq!(findings.matches("warning[UNUSED_NODE]").count(), usize::from(warnings));
        assert_has(&folder.run(&["test"]).exits(0).stdout, "1 passed");
    }
}

#[test]
fn refactoring_reviewing_and_undoing_have_examples() {
    let mut agent = Agent::start(&Folder::empty(), &[]);
    for (topic, shown) in [
        ("renameId", "from"),
        ("moveNode", "id"),
        ("patchNode", "expect"),
        ("removeNode", "cascade"),
        ("addField", "constructorValue"),
        ("addParameter", "argument"),
        ("graph/diff", "revision"),
        ("graph/revert", "changeId"),
        ("checkState", "authorityId"),
    ] {
        assert_has(
            agent.page(topic).split_once("Example:").unwrap_or_default().1,
            &format!("\"{shown}\":"),
        );
    }
}

#[test]
fn each_resource_is_a_page_of_the_reference() {
    let mut agent = Agent::start(&Folder::empty(), &[]);
    let (resources, index) = (agent.0.call("resources/list", json!({})), agent.page(""));
    for resource in items(&resources["resources"]) {
        let read = agent.0.call("resources/read", json!({"uri": resource["uri"]}));
        assert_eq!(read["contents"][0]["text"], agent.page(text(&resource["name"])));
        assert_has(&index, text(&resource["description"]));
    }
    let read =
        agent.0.call("resources/read", json!({"uri": "axiom://reference/authority/deliver"}));
    assert_has(text(&read["contents"][0]["text"]), "Example:");
    let missing = agent.0.ask("resources/read", json!({"uri": "axiom://reference/tutoral"}));
    assert_has(text(&missing["error"]["message"]), "did you mean `tutorial`?");
}

#[test]
fn every_kind_type_and_finding_has_a_page() {
    let folder = Folder::empty();
    let mut agent = Agent::start(&folder, &[]);
    let listed = |page: String| {
        page.lines().map(|line| line.split('`').nth(1).unwrap().to_owned()).collect::<Vec<_>>()
    };
    for kind in listed(agent.page("kinds")) {
        assert_has(&agent.page(&kind), &format!("kind: \"{kind}\""));
    }
    for code in listed(agent.page("findings")) {
        assert_has(&agent.page(&code), "To mend it");
    }
    for name in folder.run(&["schema", "graph"]).json()["$defs"].as_object().unwrap().keys() {
        assert_has(&agent.page(name), &format!("{name} = "));
    }
    let subscription = agent.page("subscription");
    assert_has(&subscription, "deduplicateBy?: string");
    assert_has(&subscription, r#""id":"subscription_readings""#);
}

#[test]
fn the_page_on_policies_has_the_keys_of_each_declaration() {
    let page = Agent::start(&Folder::empty(), &[]).page("policies");
    for word in ["setPolicy", "circuitThreshold", "stallTimeoutMs"] {
        assert_has(&page, word);
    }
}

#[test]
fn one_call_finds_the_spelling_of_each_part_of_the_language() {
    let folder = Folder::empty();
    let mut agent = Agent::start(&folder, &[]);
    for (topic, shown) in [
        ("query", r#""kind":"query","source""#),
        ("query", r#""bindAs":"load_before""#),
        ("authority/query", "nextCursor"),
        ("openLiveQuery", "Example:"),
        ("read-policy", r#""rowScopeId":"note""#),
        ("relationship", r#""cardinality":"to-one""#),
        ("authorization-policy", r#""allow":"#),
        ("provider-record", r#""identityValue":{"$expr""#),
        ("for-each", "scopeId"),
        ("table", "table?: boolean"),
        ("unique", "unique?: boolean"),
        ("result", "result?: Expression"),
        ("bypassReadPolicy", "bypassReadPolicy?: boolean"),
        ("addTime", "addTime("),
        ("substring-before", "substringBefore("),
    ] {
        assert_has(&agent.call("reference", json!({"topic": topic})).0, shown);
    }
    let schema = folder.run(&["schema", "graph"]).json();
    for function in items(&schema["$defs"]["Function"]["oneOf"][0]["enum"]) {
        assert_has(&agent.page(text(function)), "A function");
    }
}
