//! Applications from fixtures of several files, and their findings as text.

use std::fmt::Write;

use axiom_agent_api::{Graph, Loader, Sources, validate};
use axiom_schema::{Finding, Id};

pub fn sources(files: impl IntoIterator<Item = (String, String)>) -> Sources {
    let mut sources = Sources::of_document(String::new());
    (sources.document_name, sources.policies_name) =
        ("app.axiom.json".into(), "app.policies.json".into());
    for (path, text) in files {
        match &*path {
            "app.axiom.json" => sources.document = text.into(),
            "app.policies.json" => sources.policies = Some(text),
            _ => sources.included.push((Id::new(&path), text.into())),
        }
    }
    sources
}

/// The text of each file in `fixtures/` whose name ends so.
pub fn example_texts(ending: &str) -> Vec<String> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    assert!(!paths.is_empty(), "no fixture ends with {ending}");
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

pub fn application(fixture: &str) -> Graph {
    Loader::default().load(&sources(axiom_fixture::files(fixture)), None).unwrap()
}

/// Each file's path and text.
pub fn texts(graph: &Graph) -> Vec<(String, String)> {
    let text = |file| graph.text_of(file).unwrap().to_string();
    graph.files().into_iter().map(|file| (file.to_string(), text(file))).collect()
}

/// The graph as a fixture.
pub fn printed(graph: &Graph) -> String {
    texts(graph).iter().map(|(path, text)| format!("//- /{path}\n{text}")).collect()
}

pub fn all_findings(graph: &Graph) -> Vec<Finding> {
    let report = validate(graph, None);
    [report.errors, report.warnings, report.lints].concat()
}

pub fn findings(graph: &Graph) -> String {
    let mut text = String::new();
    for Finding { code, file, pointer, message, help, .. } in all_findings(graph) {
        writeln!(text, "{code} {file} {pointer}\n  {message}\n  {}", help.unwrap()).unwrap();
    }
    text
}
