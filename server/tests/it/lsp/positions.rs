//! Columns in every encoding and layout, clamping, and edits against a cold check.

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, uri};
use crate::support::{Folder, GRAPH, STARTER, broken, parse};

fn encodings() -> [Value; 2] {
    [json!({}), json!({"general": {"positionEncodings": ["utf-8", "utf-16"]}})]
}

/// With wide characters before the ids on their lines.
fn layouts(text: &str) -> [String; 4] {
    let wide = text.replace("\"actionId\"", "\"metadata\": {\"😀é\": \"漢字👩‍👧\"}, \"actionId\"");
    [
        wide.replace('\n', "\r\n"),
        format!("\u{feff}{}", parse(&wide)),
        wide.replace("  ", "\t"),
        wide,
    ]
}

#[test]
fn columns_are_right_after_wide_characters() {
    for (capabilities, name) in encodings().into_iter().zip(["utf-16", "utf-8"]) {
        for text in layouts(&broken()) {
            let (mut editor, uri, diagnostics) = Editor::with(&text, capabilities.clone());
            assert_eq!(editor.offered["positionEncoding"], name);
            assert_eq!(codes(&diagnostics), ["INVALID_ACTION_REF"]);
            assert_eq!(editor.marked(&uri, &diagnostics[0]["range"]), "action_add_tsk");
            editor.replace(&uri, "_tsk", "_task");
            assert_eq!(editor.diagnostics(&uri), [] as [Value; 0]);

            for place in ["\"|action_delete_task\"", "\"action_delete_tas|k\""] {
                let references = editor.at(&uri, "references", place);
                let marked: Vec<_> =
                    items(&references).iter().map(|it| editor.marked(&uri, &it["range"])).collect();
                assert_eq!(marked, ["action_delete_task"; 4]);
            }
        }
    }
}

#[test]
fn a_position_past_the_end_is_clamped() {
    for (capabilities, text) in
        encodings().into_iter().zip([STARTER.to_owned(), STARTER.replace('\n', "\r\n")])
    {
        let (mut editor, uri, _) = Editor::with(&text, capabilities);
        let line = editor.cursor(&uri, "\"viewId\": |")["line"].clone();
        for far in [json!(500), json!(u32::MAX), json!(9_007_199_254_740_991_u64), json!(1e300)] {
            let past_line = json!({"line": line, "character": far});
            let past_file = json!({"line": if far == 500 { json!(5000) } else { far.clone() }, "character": far});
            for (position, offset) in
                [(past_line, text.find("\"view_tasks\"").unwrap() + 12), (past_file, text.len())]
            {
                let end = editor.position(&text, offset);
                for method in [
                    "hover",
                    "definition",
                    "completion",
                    "documentHighlight",
                    "prepareCallHierarchy",
                ] {
                    let clamped = editor.about(&uri, method, json!({"position": position}));
                    assert_eq!(
                        clamped,
                        editor.about(&uri, method, json!({"position": end})),
                        "{method}"
                    );
                }
                let typed = format!("{}?{}", &text[..offset], &text[offset..]);
                editor.change(
                    &uri,
                    json!([{"range": {"start": position, "end": position}, "text": "?"}]),
                    typed,
                );
                let diagnostics = editor.diagnostics(&uri);
                let syntax = diagnostics.iter().find(|it| it["code"] == "INVALID_JSON").unwrap();
                assert_eq!(syntax["range"]["start"], end);
                editor.edit(&uri, offset..offset + 1, "");
                assert!(editor.diagnostics(&uri).is_empty());
            }
        }
    }
}

/// The code, line and column of each finding of `axiom check`.
fn checked(folder: &Folder) -> Vec<(String, u64, u64)> {
    let report = folder.run(&["check", "--format", "json"]).json();
    let findings = ["errors", "warnings", "lints"]
        .into_iter()
        .flat_map(|list| items(&report["files"][0][list]));
    let number = |value: &Value| value.as_u64().unwrap();
    findings
        .map(|it| (it["code"].as_str().unwrap().into(), number(&it["line"]), number(&it["column"])))
        .collect()
}

#[test]
fn after_any_edits_the_diagnostics_are_those_of_a_cold_start() {
    const TYPED: [&str; 10] = ["", "x", "😀", "漢", "\"", ",", "}", "{", "\r\n", "_task"];
    let mut compared_with_check = 0;
    for seed in 0..8 {
        let (folder, mut random) = (Folder::empty(), fastrand::Rng::with_seed(seed as u64));
        let mut editor = Editor::start(&folder, encodings()[seed / 4].clone());
        let (uri, cold) = (uri(&folder, GRAPH), uri(&folder, "cold.axiom.json"));
        editor.open(&uri, &layouts(STARTER)[seed % 4]);
        editor.diagnostics(&uri);
        for _ in 0..25 {
            let text = editor.text(&uri).to_owned();
            let boundary = |at: usize| {
                let at = text.floor_char_boundary(at);
                at - usize::from(text[..at].ends_with('\r'))
            };
            let start = boundary(random.usize(3..text.len()));
            let (span, typed) =
                (start..boundary(start + random.usize(..4)), TYPED[random.usize(..TYPED.len())]);
            editor.edit(&uri, span.clone(), typed);
            let (warm, now) = (editor.diagnostics(&uri), editor.text(&uri).to_owned());
            editor.open(&cold, &now);
            assert_eq!(
                json!(warm),
                parse(&json!(editor.diagnostics(&cold)).to_string().replace(&cold, &uri)),
                "{now}"
            );

            if codes(&warm).contains(&"INVALID_JSON") {
                if random.u8(..10) > 0 {
                    editor.edit(&uri, start..start + typed.len(), &text[span]);
                    editor.diagnostics(&uri);
                }
                continue;
            }
            let place = |diagnostic: &Value| {
                let before = now[..editor.span(&now, &diagnostic["range"]).start]
                    .trim_start_matches('\u{feff}');
                let (line, column) = (
                    before.split('\n').count(),
                    before.rsplit('\n').next().unwrap().chars().count(),
                );
                (diagnostic["code"].as_str().unwrap().to_owned(), line as u64, column as u64 + 1)
            };
            folder.write(GRAPH, &now);
            let (mut ours, mut theirs) =
                (warm.iter().map(place).collect::<Vec<_>>(), checked(&folder));
            ours.sort();
            theirs.sort();
            assert_eq!(ours, theirs, "{now}");
            compared_with_check += usize::from(!ours.is_empty());
        }
    }
    assert!(compared_with_check > 10, "only {compared_with_check}");
}
