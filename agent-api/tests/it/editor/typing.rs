use axiom_agent_api::editor::{self, Buffer, Companion, Span};
use axiom_agent_api::{Graph, validate};
use axiom_schema::Finding;
use fastrand::Rng;
use serde_json::Value;

use super::{SHOP, apply, changed, marks};

/// What `axiom check` says of a text that it can read.
fn checked(text: &str) -> Option<Vec<(Finding, Span)>> {
    let report = validate(&Graph::parse(text).ok()?, None);
    let findings = [report.errors, report.warnings, report.lints].concat();
    Some(sorted(findings.iter().cloned().zip(editor::spans(text, &findings)).collect()))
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
        let mut buffer = Buffer::new(layouts[seed as usize % layouts.len()].clone());
        let mut undo = Vec::new();
        for step in 0..16 {
            let is_broken = Graph::parse(buffer.text()).is_err();
            let is_undone = is_broken && rng.u32(..3) > 0;
            let (span, text) =
                if is_undone { undo.pop().unwrap() } else { random_edit(&mut rng, buffer.text()) };
            undo.extend((!is_undone).then(|| {
                (span.start..span.start + text.len(), buffer.text()[span.clone()].to_owned())
            }));
            buffer.edit(span.clone(), &text);

            let (shown, text) = (buffer.diagnostics(usize::MAX).shown, buffer.text().to_owned());
            assert_eq!(
                shown,
                Buffer::new(text.clone()).diagnostics(usize::MAX).shown,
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
            ask_everything(&mut buffer, span.start);
            ask_everything(&mut buffer, rng.usize(..text.len() + 9));
        }
    }
    assert!(valid > 200 && broken > 100, "{valid} valid texts and {broken} broken ones");
}

/// Every span in every answer is a part of the text.
fn ask_everything(buffer: &mut Buffer, offset: usize) {
    let mut spans: Vec<_> = buffer
        .fixes(offset..offset)
        .into_iter()
        .flat_map(|fix| fix.edits)
        .map(|it| it.span)
        .collect();
    spans.extend(buffer.complete(offset).items.into_iter().map(|it| it.edit.span));
    spans.extend(buffer.hover(offset).map(|it| it.span));
    spans.extend(buffer.definition(offset).map(|it| it.target.span));
    spans.extend(buffer.callable_at(offset).map(|it| it.name_span));
    spans.extend(buffer.occurrences(offset).into_iter().map(|it| it.span));
    spans.extend(buffer.rename(offset, "fresh").into_iter().flatten().map(|it| it.span));
    spans.extend(buffer.tokens(offset..offset + 200).into_iter().map(|it| it.span));
    spans.extend(buffer.hints(offset..offset + 200).into_iter().map(|it| it.offset..it.offset));
    assert!(spans.into_iter().all(|span| buffer.text().get(span).is_some()));
}

#[test]
fn a_text_that_is_cut_short_can_be_asked_about_at_its_end() {
    let shop = Buffer::new(SHOP.to_owned());
    let policies = r#"{"é": [], "streamPolicy": [{"stateIds": ["orders"], "path": "/a"}]}"#;
    let graph = r#"{"id": "é", "nodes": {"a": {"id": "a", "kind": "view", "children": ["a"]}}}"#;
    let beginnings = |text: &'static str| text.char_indices().map(|(at, _)| &text[..at]);
    for text in beginnings(policies) {
        let items = Companion::of_policies(text, Some(&shop)).complete(text.len()).items;
        assert!(items.into_iter().all(|item| text.get(item.edit.span).is_some()), "{text}");
    }
    for text in beginnings(graph).chain([r#""nodes":{{"#]) {
        ask_everything(&mut Buffer::new(text.to_owned()), text.len());
    }
    let offered = Companion::of_policies("{", Some(&shop)).complete(1).items;
    assert!(offered.iter().any(|item| item.label == "streamPolicy"));
}

#[test]
fn every_layout_of_a_sound_graph_has_no_findings() {
    for text in layouts() {
        assert_eq!(marks(&mut Buffer::new(text)), []);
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
        let mut found = marks(&mut Buffer::new(text));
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
        marks(&mut Buffer::new(text)),
        [("INVALID_JSON", ",".to_owned()), ("MISSPELT_KEY", "\"nmae\"".to_owned())]
    );
}

#[test]
fn a_syntax_error_reads_as_it_does_in_a_check() {
    for (old, new) in
        [("\"kind\": \"trigger\",", "\"kind\": 'trigger',"), ("\"depends-on\",", "\"depends-on\"")]
    {
        let (mut buffer, _) = changed(old, new);
        let (shown, expected) =
            (buffer.diagnostics(1).shown.remove(0), Graph::parse(buffer.text()).unwrap_err());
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
    let mut buffer = Buffer::new(text);
    let (all, capped) = (buffer.diagnostics(usize::MAX), buffer.diagnostics(1));
    assert_eq!(
        (capped.shown[0].finding.code, capped.omitted),
        ("UNKNOWN_STATE_REF", all.shown.len() - 1)
    );
    assert_eq!(capped.shown[0].related[0].span, buffer.symbol("order").unwrap().name_span);
}

#[test]
fn formatting_changes_whitespace_alone() {
    let mut buffer =
        Buffer::new("\u{feff}{\"nodes\":{ },\r\n\"a\":[1.50,\"\\u0041\"],\"a\":[]}".to_owned());
    let edit = editor::format(buffer.text(), "\t").unwrap();
    apply(&mut buffer, &[edit]);
    let expected = "\u{feff}{\r\n\t\"nodes\": {},\r\n\t\"a\": [\r\n\t\t1.50,\r\n\t\t\"\\u0041\"\r\n\t],\r\n\t\"a\": []\r\n}\r\n";
    assert_eq!(buffer.text(), expected);
    assert_eq!((editor::format(expected, "\t"), editor::format("{\"a\": }", "\t")), (None, None));
}
