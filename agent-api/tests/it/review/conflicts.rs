//! What a merge writes where it cannot decide.

use axiom_agent_api::editor::{Application, Content};
use axiom_agent_api::{Branches, Marked, Side, markers};

use super::*;

pub fn marked(ancestors: &[Graph], ours: &Graph, theirs: &Graph) -> Marked {
    let branches = Branches { ancestors, ours, theirs, prefer: None };
    let mut merge = branches.merge().unwrap();
    if !merge.clashes.is_empty() {
        merge.errors.clear();
    }
    branches.marked(&merge, 7).unwrap()
}

fn marked_edits(ours: Value, theirs: Value) -> String {
    marked(&[graph(&document())], &graph(&edited(ours)), &graph(&edited(theirs))).graph
}

/// `text` with the side that `choose` gives for each block in turn.
pub fn chosen(text: &str, mut choose: impl FnMut() -> Side) -> Value {
    let mut resolved = text.to_owned();
    for block in markers::find(text).into_iter().rev() {
        resolved.replace_range(
            block.span,
            &text[if choose() == Side::Ours { block.ours } else { block.theirs }],
        );
    }
    serde_json::from_str(resolved.trim_start_matches('\u{feff}'))
        .unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[test]
fn markers_hold_whole_values_and_all_else_is_merged() {
    let ours = json!({"is_admin/expression/operator": "neq", "/name": "Store"});
    let theirs = json!({"is_admin/expression/right/value": "guest", "note/value": "Empty"});
    let text = marked_edits(ours, theirs);
    let [block] = &markers::find(&text)[..] else { panic!("{text}") };
    for side in [&block.ours, &block.theirs] {
        let lines = &text[side.clone()];
        assert!(
            lines.starts_with("      \"expression\": {\n") && lines.ends_with("\n      }\n"),
            "{lines}"
        );
    }
    for (side, key, value) in
        [(Side::Ours, "operator", "neq"), (Side::Theirs, "right/value", "guest")]
    {
        let both = json!({"/name": "Store", "note/value": "Empty", format!("is_admin/expression/{key}"): value});
        assert_eq!(markers::resolved(&text, side), format!("{:#}", edited(both)));
    }
}

#[test]
fn a_member_that_one_side_lacks_takes_its_comma_along() {
    for (removed, changed) in [
        ("user", "user/name"),
        ("positive", "positive/name"),
        ("root", "root/name"),
        ("reset/guards/0", "reset/guards/0/failureMode/code"),
        ("reset/guards/1", "reset/guards/1/failureMode/code"),
        ("feed/delivery", "feed/delivery/deduplicateBy"),
    ] {
        let (ours, theirs) = (json!({removed: null}), json!({changed: "other"}));
        let text = marked_edits(ours.clone(), theirs.clone());
        assert_eq!(
            markers::resolved(&text, Side::Ours),
            format!("{:#}", edited(ours)),
            "{removed}"
        );
        assert_eq!(
            markers::resolved(&text, Side::Theirs),
            format!("{:#}", edited(theirs)),
            "{removed}"
        );
    }
}

#[test]
fn every_mix_of_choices_is_json_in_every_layout() {
    let mut rng = fastrand::Rng::with_seed(5);
    for round in 0..300 {
        let versions: [Value; 3] = std::array::from_fn(|version| {
            let kept: Vec<_> =
                ["a", "b", "c", "d"].into_iter().filter(|_| version == 0 || rng.bool()).collect();
            let members: Value =
                kept.iter().map(|key| (*key, json!({"id": key, "by": version}))).collect();
            json!({"items": members.as_object().unwrap().values().collect::<Vec<_>>(), "nodes": members, "edges": {}})
        });
        let [base, ours, theirs] = versions.map(|document| {
            let text = match round % 4 {
                0 => document.to_string(),
                1 => format!("{document:#}"),
                2 => format!("\u{feff}{document:#}\n").replace('\n', "\r\n"),
                _ => document.to_string().replace("\"nodes\"", "\n  \"nodes\""),
            };
            Graph::parse(&text).unwrap()
        });
        let text = marked(std::slice::from_ref(&base), &ours, &theirs).graph;
        for side in [Side::Ours, Side::Theirs] {
            assert_eq!(
                chosen(&text, || side),
                json!(Merge::of(&base, &ours, &theirs, Some(side)).unwrap().graph)
            );
        }
        assert_eq!(
            Application::of_document(text.clone())
                .diagnostics(axiom_schema::FileId::unnamed_document(), 99)
                .shown
                .iter()
                .filter(|it| it.finding.code == "INVALID_JSON")
                .count(),
            markers::find(&text).len(),
            "{text}"
        );
        for _ in 0..4 {
            chosen(&text, || if rng.bool() { Side::Ours } else { Side::Theirs });
        }
        assert!(round % 4 != 2 || !text.replace("\r\n", "").contains('\n'), "{text:?}");
    }
}

#[test]
fn the_node_with_a_new_error_is_marked() {
    let view = json!({"id": "other", "kind": "view", "children": ["note"]});
    let text = marked_edits(
        json!({"note": null, "home/children/1": null}),
        json!({"other": view, "/name": "B"}),
    );
    let ours = json!({"note": null, "home/children/1": null, "/name": "B"});
    assert_eq!(chosen(&text, || Side::Ours), edited(ours));
    assert_eq!(chosen(&text, || Side::Theirs)["nodes"]["other"], view);
}

#[test]
fn keys_that_belong_together_are_chosen_together() {
    let guarded = |conditions: &[u8], codes: &[&str], name: &str| {
        let conditions: Vec<_> = conditions.iter().map(|number| literal(*number)).collect();
        let modes: Vec<_> = codes.iter().map(|code| json!({"code": code})).collect();
        graph(&edited(
            json!({"wipe/preconditions": conditions, "wipe/failureModes": modes, "wipe/name": name}),
        ))
    };
    let base = guarded(&[1, 2], &["one", "two"], "Wipe");
    let ours = guarded(&[5, 2], &["one", "two"], "Wipe");
    let theirs = guarded(&[1, 2], &["uno", "dos"], "Clear");
    let text = marked(std::slice::from_ref(&base), &ours, &theirs).graph;
    assert_eq!(markers::find(&text).len(), 1);
    assert_eq!(chosen(&text, || Side::Ours), json!(guarded(&[5, 2], &["one", "two"], "Clear")));
    assert_eq!(chosen(&text, || Side::Theirs), json!(theirs));

    // Our condition has no failure mode, and would take theirs.
    let [ours, theirs] = [
        guarded(&[1, 2, 3], &["one", "two"], "Wipe"),
        guarded(&[1, 2, 4], &["one", "two", "four"], "Wipe"),
    ];
    assert_eq!(Merge::of(&base, &ours, &theirs, None).unwrap().clashes.len(), 1);

    let appended = guarded(&[1, 2, 4], &["one", "two", "four"], "Wipe");
    let merged =
        Merge::of(&base, &appended, &guarded(&[0, 1, 2], &["zero", "one", "two"], "Clear"), None)
            .unwrap();
    assert_eq!(merged.clashes, []);
    assert_eq!(
        json!(merged.graph),
        json!(guarded(&[0, 1, 2, 4], &["zero", "one", "two", "four"], "Clear"))
    );
}

#[test]
fn ancestors_that_disagree_let_neither_side_win() {
    let (open, strict) =
        (json!({"reset/authorization": null}), json!({"reset/authorization": named("is_admin")}));
    let (fewer, none) = (json!({"reset/guards/0": null}), json!({"positive": null}));
    for (one, other, place) in
        [(open, strict, "/authorization"), (fewer, json!({}), "/guards"), (none, json!({}), "")]
    {
        let ancestors = [graph(&edited(one)), graph(&edited(other))];
        let [ours, theirs] = &ancestors;
        for ancestors in [&ancestors[..], &[]] {
            let merge = |ours, theirs| {
                Branches { ancestors, ours, theirs, prefer: None }.merge().unwrap().clashes
            };
            assert_eq!(
                merge(ours, theirs).iter().map(|it| &it.pointer).collect::<Vec<_>>(),
                [place]
            );
            assert_eq!(merge(ours, ours), []);
        }
    }
}

#[test]
fn numbers_keep_every_digit() {
    for [one, two, three] in [
        ["1234567890123456781", "1234567890123456782", "1234567890123456783"],
        [
            "123456789012345678901234567891",
            "123456789012345678901234567892",
            "123456789012345678901234567893",
        ],
        ["9007199254740992.0", "9007199254740993", "9007199254740995"],
        ["0.10000000000000000001", "0.1", "0.10000000000000000002"],
    ] {
        let with = |number: &str, name: &str| {
            let edits = json!({"zoom/metadata": {"id": "NUMBER"}, "/metadata": {"id": "NUMBER"}, "zoom/name": name});
            Graph::parse(&format!("{:#}", edited(edits)).replace("\"NUMBER\"", number)).unwrap()
        };
        let changes = Diff::between(&with(one, "A"), &with(two, "A")).changes;
        assert_eq!(changes.len(), 2, "{one}");
        assert_ne!(changes[0].before, changes[0].after);
        assert!(Diff::between(&with(one, "A"), &with(one, "A").reformatted()).is_empty());

        let merged = Merge::of(&with(one, "A"), &with(one, "B"), &with(two, "A"), None).unwrap();
        assert_eq!(merged.graph.to_string(), with(two, "B").to_string());
        let text = marked(&[with(one, "A")], &with(two, "A"), &with(three, "A")).graph;
        assert_eq!(markers::resolved(&text, Side::Theirs), with(three, "A").to_string());
    }
}

#[test]
fn the_editor_names_each_conflict_and_nothing_else() {
    let text = marked_edits(
        json!({"title/value": "A", "positive": null}),
        json!({"title/value": "B", "positive/name": "B"}),
    );
    assert!(
        Graph::parse(&text).unwrap_err().to_string().contains("a merge conflict is not resolved")
    );
    let mut application = Application::of_document(text.clone());
    let (document, policies) = (application.document(), application.policies());
    let conflicted = markers::around_files("{}", "{\"outbound\": []}", 3);
    application.set_files(vec![(policies, Content::Open(conflicted.into()))]);
    let shown = application.diagnostics(document, usize::MAX).shown;
    assert_eq!(
        shown.iter().map(|it| &text[it.span.clone()]).collect::<Vec<_>>(),
        ["<<<<<<< ours"; 2]
    );
    let in_policies = application.diagnostics(policies, usize::MAX).shown;
    assert_eq!(in_policies[0].span, 0.."<<< ours".len());
    assert!(
        shown.iter().chain(&in_policies).all(|it| it.finding.message.contains("conflict markers"))
    );
}
