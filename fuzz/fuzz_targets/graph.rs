//! A graph and its policies, through the loader, validation, queries, diff, merge and the
//! compilers.

#![no_main]

use std::sync::LazyLock;

use axiom_agent_api::picture::Picture;
use axiom_agent_api::{
    AnyReport, CompileTarget, Detail, Diff, Graph, Merge, Query, ReportForm, Target, Workspace,
    editor, validate,
};
use axiom_fuzz::{json_target, mutate_value, sections, text};
use axiom_runtime::{KeyOrder, Program};
use fastrand::Rng;
use serde_json::{Map, Value, json};

json_target!(run);

static QUERIES: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Query).to_value());

fn run(input: &[u8]) -> Option<()> {
    let [source, policies] = sections(input).map(text);
    let policies = Some(&*policies).filter(|it| !it.is_empty());
    let graph = match Graph::parse(&source) {
        Ok(graph) => graph.with_policies(policies),
        Err(unreadable) => {
            assert!(source.is_char_boundary(unreadable.offset), "an error has a place in the text");
            return Some(());
        }
    };
    let document: Value = serde_json::from_str(&source).unwrap_or_default();
    let saved = graph.to_string();
    // A missing `edges` is added, and derived edges are dropped.
    if document["edges"].as_object().is_some_and(Map::is_empty) {
        assert_eq!(saved, source, "saving gives the bytes that were read");
    } else {
        assert_eq!(
            Graph::parse(&saved).unwrap().to_string(),
            saved,
            "a second save changes nothing"
        );
    }

    let cold = validate(&graph, Some(Target::Browser));
    for span in
        editor::spans(&source, None, cold.errors.iter().chain(&cold.warnings).chain(&cold.lints))
    {
        assert!(source.get(span).is_some(), "a finding has a place in the text");
    }

    let rng = &mut Rng::with_seed(input.len() as u64);
    let earlier = earlier_version(&document, policies, rng);
    let mut workspace = Workspace::new(earlier.clone());
    workspace.validate(None, None, ReportForm::Full).unwrap();
    workspace.adopt(earlier.reparse(&source).expect("it was read once").with_policies(policies));
    let Ok(AnyReport::Full(warm)) =
        workspace.validate(None, Some(Target::Browser), ReportForm::Full)
    else {
        panic!("a full report was asked for")
    };
    assert_eq!(warm, cold, "an incremental check equals a cold one");

    ask(&mut workspace, &document, rng);
    compile(&mut workspace, policies);
    _ = Picture::of(&graph, None, None);
    serde_json::to_string(&workspace.diff(&earlier, &graph)).unwrap();
    assert!(Diff::between(&graph, &graph.reformatted()).is_empty(), "layout is no change");
    _ = Merge::of(&earlier, &graph, &earlier_version(&document, policies, rng), None);
    Some(())
}

fn earlier_version(document: &Value, policies: Option<&str>, rng: &mut Rng) -> Graph {
    let mut earlier = document.clone();
    for _ in 0..3 {
        mutate_value(&mut earlier, document, rng);
    }
    let graph = Graph::parse(&earlier.to_string()).unwrap_or_else(|_| Graph::blank());
    graph.with_policies(policies.filter(|_| rng.bool()))
}

/// Asks some queries, with a node's id for each parameter that they require.
fn ask(workspace: &mut Workspace, document: &Value, rng: &mut Rng) {
    let (Some(nodes), Some(queries)) = (document["nodes"].as_object(), QUERIES["oneOf"].as_array())
    else {
        return;
    };
    for query in rng.choose_multiple(queries, 8) {
        let Some((id, _)) = rng.choice(nodes) else { return };
        let Some((name, parameters)) =
            query["properties"].as_object().and_then(|it| it.iter().next())
        else {
            continue;
        };
        let argument = |key: &str| match key {
            "location" => json!({"kind": "state", "stateId": id}),
            "expression" => json!({"kind": "ref", "targetId": id}),
            _ => json!(id),
        };
        let required =
            parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let arguments: Map<_, _> = required.map(|key| (key.to_owned(), argument(key))).collect();
        let query = serde_json::from_value::<Query>(json!({name: arguments})).ok();
        if let Some(answer) =
            query.and_then(|query| workspace.query(None, &query, Detail::Compact).ok())
        {
            serde_json::to_string(&answer).unwrap();
        }
    }
}

fn compile(workspace: &mut Workspace, policies: Option<&str>) {
    if let Ok(client) = workspace.compile(None, CompileTarget::Client) {
        serde_json::to_string(&client).unwrap();
    }
    let Ok(server) = workspace.compile(None, CompileTarget::Server) else { return };
    let ir = serde_json::to_string(&server).unwrap();
    let refusal =
        Program::admit_with_policies(&ir, policies.unwrap_or("{}"), KeyOrder::Written).err();
    assert!(
        refusal.is_none() || !server.hazards().is_empty(),
        "what compiles is admitted: {refusal:?}"
    );
}
