use std::collections::HashMap;
use std::sync::Arc;

use axiom_agent_api::editor::{self, Application, Content, DiagnosticsTracker, Span};
use axiom_agent_api::{Graph, Loader, validate};
use axiom_schema::{FileId, Finding};
use fastrand::Rng;
use serde_json::Value;

use super::{SHOP, apply_to_document, changed, document, file_at, marks, saved};
use crate::support::{all_findings, sources, texts};

/// What `axiom check` says of a text that it can read.
fn checked(text: &str) -> Option<Vec<(Finding, Span)>> {
    let report = validate(&Graph::parse(text).ok()?, None);
    let findings = [report.errors, report.warnings, report.lints].concat();
    Some(sorted(findings.iter().cloned().zip(editor::spans(text, None, &findings)).collect()))
}

fn sorted(mut findings: Vec<(Finding, Span)>) -> Vec<(Finding, Span)> {
    findings.sort_by_key(|(finding, span)| (span.start, finding.code, finding.message.clone()));
    findings
}

fn layouts() -> Vec<String> {
    let value: Value = serde_json::from_str(SHOP).unwrap();
    let flat = SHOP.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    let misleading = SHOP.replace("      \"derivation\"", "    \"derivation\"");
    let windows = format!("\u{feff}{}", SHOP.replace("  ", "\t").replace('\n', "\r\n"));
    vec![SHOP.to_owned(), value.to_string(), format!("{value:#}"), flat, misleading, windows]
}

fn random_edit(rng: &mut Rng, text: &str) -> (Span, String) {
    let somewhere = |rng: &mut Rng| text.floor_char_boundary(rng.usize(..=text.len()));
    let line = |at: usize| {
        text[..at].rfind('\n').map_or(0, |it| it + 1)
            ..text[at..].find('\n').map_or(at, |it| at + it + 1)
    };
    let (at, other) = (somewhere(rng), somewhere(rng));
    let strings: Vec<_> = text.split('"').skip(1).step_by(2).collect();
    let mut string = || rng.choice(&strings).copied().unwrap_or(&text[..0]);
    let (old, new) = (string(), string());
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    match rng.u32(..10) {
        0..=3 => (start..start + old.len(), new.to_owned()),
        4 => (line(at), String::new()),
        5 => (line(at).start..line(at).start, text[line(other)].to_owned()),
        6 => (at..text.floor_char_boundary(at + rng.usize(..300)), String::new()),
        7 => (at..text.ceil_char_boundary((at + 1).min(text.len())), String::new()),
        _ => (
            at..at,
            rng.choice(["{", "}", "[", "]", ",", ":", "\"", "\\", "\n", " ", "😀", "1"])
                .unwrap()
                .to_owned(),
        ),
    }
}

#[test]
fn after_any_edits_the_diagnostics_are_those_of_a_cold_check() {
    let (layouts, mut valid, mut broken) = (layouts(), 0, 0);
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let mut application =
            Application::of_document(layouts[seed as usize % layouts.len()].clone());
        let mut undo = Vec::new();
        for step in 0..16 {
            let is_broken = Graph::parse(application.text(document())).is_err();
            let is_undone = is_broken && rng.u32(..3) > 0;
            let (span, text) = if is_undone {
                undo.pop().unwrap()
            } else {
                random_edit(&mut rng, application.text(document()))
            };
            undo.extend((!is_undone).then(|| {
                (
                    span.start..span.start + text.len(),
                    application.text(document())[span.clone()].to_owned(),
                )
            }));
            application.edit(document(), span.clone(), &text);

            let (shown, text) = (
                application.diagnostics(document(), usize::MAX).shown,
                application.text(document()).to_owned(),
            );
            assert_eq!(
                shown,
                Application::of_document(text.clone()).diagnostics(document(), usize::MAX).shown,
                "seed {seed} step {step}:\n{text}"
            );
            match checked(&text) {
                Some(expected) => {
                    valid += 1;
                    let shown = sorted(shown.into_iter().map(|it| (it.finding, it.span)).collect());
                    assert_eq!(shown, expected, "seed {seed} step {step}:\n{text}");
                }
                None => {
                    broken += 1;
                    let codes = ["INVALID_JSON", "INVALID_SHAPE", "DUPLICATE_KEY"];
                    assert!(
                        codes.contains(&shown[0].finding.code),
                        "seed {seed} step {step}:\n{text}"
                    );
                }
            }
            ask_everything(&mut application, document(), span.start);
            ask_everything(&mut application, document(), rng.usize(..text.len() + 9));
        }
    }
    assert!(valid > 200 && broken > 100, "{valid} valid texts and {broken} broken ones");
}

/// The shop in four files of nodes, with policies.
fn split_shop(layout: &str) -> Vec<(String, String)> {
    let policies = r#"{
  "streamPolicy": [
    {"path": "/orders", "transport": "sse", "stateIds": ["orders"]}
  ]
}"#;
    let whole = Graph::parse(layout).unwrap().named("app.axiom.json", "app.policies.json");
    let max_nodes = whole.node_count().div_ceil(4);
    texts(&whole.split(max_nodes, "app", |_| false).unwrap().with_policies(Some(policies)))
}

#[test]
fn after_any_edits_to_several_files_the_diagnostics_are_those_of_a_cold_check() {
    let (layouts, mut valid, mut broken) = (layouts(), 0, 0);
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let mut files = split_shop(&layouts[seed as usize % layouts.len()]);
        let (mut application, mut undo) = (saved(&files), Vec::new());
        let (mut tracker, mut tracked) = (DiagnosticsTracker::default(), HashMap::new());
        for step in 0..16 {
            let is_undone = application.unreadable().is_some() && rng.u32(..3) > 0;
            let (at, span, new) = if is_undone {
                undo.pop().unwrap()
            } else {
                let at = rng.usize(..files.len());
                let (mut span, mut new) = random_edit(&mut rng, &files[at].1);
                if rng.u32(..4) == 0 {
                    (span, new) = edit_of_key(&mut rng, &application, file_at(&files[at].0));
                }
                undo.push((
                    at,
                    span.start..span.start + new.len(),
                    files[at].1[span.clone()].to_owned(),
                ));
                (at, span, new)
            };
            let file = file_at(&files[at].0);
            files[at].1.replace_range(span.clone(), &new);
            let text = Arc::new(files[at].1.clone());
            match rng.u32(..6) {
                0 => application.set_files(vec![(file, Content::Saved(text))]),
                1 => application.set_files(vec![(file, Content::Open(text))]),
                2 => {
                    application.set_files(vec![(file, Content::Absent)]);
                    application.set_files(vec![(file, Content::Saved(text))]);
                }
                _ => application.edit(file, span.clone(), &new),
            }

            let outdated = tracker.outdated_files(&mut application);
            let renewed = tracker.diagnostics(&application, &outdated, usize::MAX);
            tracked.extend(outdated.into_iter().zip(renewed.into_iter().map(|it| it.shown)));
            let context = format!("seed {seed} step {step}: {files:#?}");
            let loaded = Loader::default().load(&sources(files.clone()), None);
            let readable = loaded.ok().filter(|graph| graph.unreadable_policies().is_none());
            *if readable.is_some() { &mut valid } else { &mut broken } += 1;
            let mut cold = saved(&files);
            for file in cold.graph().files() {
                let shown = application.diagnostics(file, usize::MAX).shown;
                assert_eq!(shown, cold.diagnostics(file, usize::MAX).shown, "{file}, {context}");
                assert_eq!(&shown, tracked.entry(file).or_default(), "{file}, {context}");
                assert_eq!(application.outline(file), cold.outline(file), "{file}, {context}");
                let Some(graph) = &readable else { continue };
                let mut findings = all_findings(graph);
                findings.retain(|finding| finding.file == file);
                let spans = editor::spans(application.text(file), None, &findings);
                assert_eq!(
                    sorted(shown.into_iter().map(|it| (it.finding, it.span)).collect()),
                    sorted(findings.into_iter().zip(spans).collect()),
                    "{file}, {context}"
                );
            }
            let order = |it: &Application| {
                it.graph().nodes().map(|(_, node)| node.key()).collect::<Vec<_>>()
            };
            assert_eq!(order(&application), order(&cold), "{context}");
            ask_everything(&mut application, file, span.start);
        }
    }
    assert!(valid > 100 && broken > 50, "{valid} valid applications and {broken} broken ones");
}

/// Gives a node of `file` a new key, or that of any node in any file.
fn edit_of_key(rng: &mut Rng, application: &Application, file: FileId) -> (Span, String) {
    let Some(node) = rng.choice(application.outline(file)) else { return (0..0, String::new()) };
    let keys: Vec<_> = application.graph().nodes().map(|(_, node)| node.key()).collect();
    let taken = rng.choice(keys).filter(|_| rng.bool());
    (node.name_span, taken.map_or_else(|| format!("new{}", rng.u8(..)), |key| key.to_string()))
}

/// Every span in every answer is a part of its file's text.
fn ask_everything(application: &mut Application, file: FileId, offset: usize) {
    let mut edits = application.rename(file, offset, "fresh").unwrap_or_default();
    edits.extend(application.fixes(file, offset..offset).into_iter().flat_map(|fix| fix.edits));
    let mut places: Vec<_> = edits.into_iter().map(|it| it.file.at(it.edit.span)).collect();
    places.extend(application.definition(file, offset).map(|it| it.target.file.at(it.target.span)));
    places.extend(application.callable_at(file, offset).map(|it| it.file.at(it.name_span)));
    places.extend(application.occurrences(file, offset).into_iter().map(|it| it.place));

    let near = offset..offset + 200;
    let mut spans = Vec::from_iter(application.hover(file, offset).map(|it| it.span));
    spans.extend(application.complete(file, offset).items.into_iter().map(|it| it.edit.span));
    spans.extend(application.tokens(file, near.clone()).into_iter().map(|it| it.span));
    spans.extend(application.hints(file, near).into_iter().map(|it| it.offset..it.offset));
    places.extend(spans.into_iter().map(|span| file.at(span)));
    assert!(places.into_iter().all(|it| application.text(it.file).get(it.span).is_some()));
}

#[test]
fn a_text_that_is_cut_short_can_be_asked_about_at_its_end() {
    let (mut shop, file) = (Application::of_document(SHOP.to_owned()), FileId::unnamed_policies());
    let policies = r#"{"é": [], "streamPolicy": [{"stateIds": ["orders"], "path": "/a"}]}"#;
    let graph = r#"{"id": "é", "nodes": {"a": {"id": "a", "kind": "view", "children": ["a"]}}}"#;
    let beginnings = |text: &'static str| text.char_indices().map(|(at, _)| &text[..at]);
    for text in beginnings(policies).chain(["{"]) {
        shop.set_files(vec![(file, Content::Open(Arc::new(text.to_owned())))]);
        ask_everything(&mut shop, file, text.len());
    }
    assert!(shop.complete(file, 1).items.iter().any(|item| item.label == "streamPolicy"));
    for text in beginnings(graph).chain([r#""nodes":{{"#]) {
        ask_everything(&mut Application::of_document(text.to_owned()), document(), text.len());
        let (mut lone, file) = Application::of_lone_nodes(Arc::new(text.to_owned()));
        ask_everything(&mut lone, file, text.len());
    }
}

#[test]
fn every_layout_of_a_sound_graph_has_no_findings() {
    for text in layouts() {
        assert_eq!(marks(&mut Application::of_document(text)), []);
    }
}

#[test]
fn a_syntax_error_stays_in_its_node() {
    let slips = [
        (r#""identityFieldId": "order_id","#, r#""identityFieldId": "order_id""#),
        (r#""identityFieldId": "order_id","#, r#""identityFieldId": "order_id,"#),
        (r#""identityFieldId": "order_id","#, r#""identityFieldId": "order_id", "metadata": {"#),
        (r#""identityFieldId": "order_id","#, "\"metadata\": {\n        }\n      },"),
        (r#""identityFieldId": "order_id","#, r#""identityFieldId": ,"#),
        ("\"required\": true }\n      ]", "\"required\": true }"),
        ("    \"order\": {", "    \"order: {"),
        ("    },\n    \"orders\"", "    }\n    \"orders\""),
        ("    },\n    \"orders\"", "    \"orders\""),
        (r#""fieldId": "order_id" }"#, r#""fieldId": "order_id" },"#),
        (r#""id": "shop","#, r#""id": "shop"#),
    ];
    for (old, new) in slips {
        let text = SHOP
            .replacen(old, new, 1)
            .replace(r#""viewId": "home""#, r#""viewId": "home", "nmae": "x""#);
        let mut found = marks(&mut Application::of_document(text));
        found.retain(|(code, _)| *code != "MISSING_IDENTITY_FIELD");
        assert_eq!(found[0].0, "INVALID_JSON", "{new}");
        assert_eq!(found[1..], [("MISSPELT_KEY", "\"nmae\"".to_owned())], "{new}");
    }
}

#[test]
fn a_minified_file_recovers_too() {
    let text = serde_json::from_str::<Value>(SHOP).unwrap().to_string();
    let text = text
        .replace(r#""mode":"effect","#, r#""mode":"effect",,"#)
        .replace(r#""templateId":"row""#, r#""templateId":"row","nmae":1"#);
    assert_eq!(
        marks(&mut Application::of_document(text)),
        [("INVALID_JSON", ",".to_owned()), ("MISSPELT_KEY", "\"nmae\"".to_owned())]
    );
}

#[test]
fn a_syntax_error_reads_as_it_does_in_a_check() {
    for (old, new) in
        [("\"kind\": \"trigger\",", "\"kind\": 'trigger',"), ("\"depends-on\",", "\"depends-on\"")]
    {
        let (mut application, _) = changed(old, new);
        let (shown, expected) = (
            application.diagnostics(document(), 1).shown.remove(0),
            Graph::parse(application.text(document())).unwrap_err(),
        );
        assert_eq!(
            (shown.finding.message, shown.span.start),
            (expected.finding.message, expected.offset)
        );
    }
}

#[test]
fn the_cap_keeps_errors_and_counts_the_rest() {
    let text = SHOP
        .replace("\"name\": \"注", "\"nmae\": \"注")
        .replace("\"stateId\": \"orders\"", "\"stateId\": \"order\"");
    let mut application = Application::of_document(text);
    let (all, capped) =
        (application.diagnostics(document(), usize::MAX), application.diagnostics(document(), 1));
    assert_eq!(
        (capped.shown[0].finding.code, capped.omitted),
        ("UNKNOWN_STATE_REF", all.shown.len() - 1)
    );
    assert_eq!(
        capped.shown[0].related[0].place,
        document().at(application.symbol("order").unwrap().name_span)
    );
}

#[test]
fn formatting_changes_whitespace_alone() {
    let mut application = Application::of_document(
        "\u{feff}{\"nodes\":{ },\r\n\"a\":[1.50,\"\\u0041\"],\"a\":[]}".to_owned(),
    );
    let edit = editor::format(application.text(document()), "\t").unwrap();
    apply_to_document(&mut application, edit);
    let expected = "\u{feff}{\r\n\t\"nodes\": {},\r\n\t\"a\": [\r\n\t\t1.50,\r\n\t\t\"\\u0041\"\r\n\t],\r\n\t\"a\": []\r\n}\r\n";
    assert_eq!(application.text(document()), expected);
    assert_eq!((editor::format(expected, "\t"), editor::format("{\"a\": }", "\t")), (None, None));
}
