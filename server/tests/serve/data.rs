//! Data across restarts, versions of the graph, stores and a full disk.

use std::fs;
use std::process::Command;

use axiom_test_services::Postgres;
use serde_json::{Value, json};

use crate::folder::{Ran, repository};
use crate::support::*;

/// An export of format 1, with a receipt for ann's request `r-1`.
const SAMPLE: &str = include_str!("data/v1.json");

#[track_caller]
fn assert_holds_the_sample(exported: &str) {
    let mut exported = parse(exported);
    assert!(exported.as_object_mut().unwrap().remove("seal").is_some());
    assert_eq!(
        exported,
        parse(&SAMPLE.replace("data.v1", "data.v2").replace("receipt.v1", "receipt.v2"))
    );
}

fn add_task(title: &str, request_id: &str) -> Value {
    let mut request = invocation("ann", "action_add_task", json!({"param_add_title": title}));
    request["requestId"] = request_id.into();
    request
}

fn titles(server: &Server) -> Vec<String> {
    let tasks = server.snapshot("ann")["states"]["state_tasks"].take();
    tasks
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["field_task_title"].as_str().unwrap().into())
        .collect()
}

fn export(folder: &Folder) -> String {
    folder.run(&["data", "export", "--data", "data"]).exits(0).stdout
}

fn import(folder: &Folder, text: &str, options: &[&str]) -> Ran {
    folder.write("export.json", text);
    folder.run(&[&["data", "import", GRAPH, "export.json", "--data", "data"], options].concat())
}

fn with_sample() -> Folder {
    let folder = Folder::with(STARTER);
    assert_eq!(import(&folder, SAMPLE, &[]).exits(0).stdout, "Imported 2 rows in 1 state.\n");
    folder
}

fn with_field(is_required: bool) -> String {
    let mut graph = parse(STARTER);
    let text = json!({"kind": "primitive", "primitive": "string"});
    let fields = graph["nodes"]["entity_task"]["fields"].as_array_mut().unwrap();
    fields.push(json!({"id": "field_task_owner", "valueType": text, "required": is_required}));
    graph["nodes"]["state_tasks"]["initialValue"] = json!([]);
    let entries = graph["nodes"]["action_add_task"]["operations"][0]["value"]["entries"]
        .as_array_mut()
        .unwrap();
    entries.push(
        json!({"fieldId": "field_task_owner", "value": {"kind": "literal", "value": "nobody"}}),
    );
    graph.to_string()
}

/// The examples, and any folder that `AXIOM_MORE_SCENARIOS` names.
fn test_on(folder: &Folder, store: &str) -> Command {
    let mut command = folder.command(AXIOM, &["test", "--store", store, "--timeout", "600"]);
    command.arg(repository("fixtures")).args(std::env::var_os("AXIOM_MORE_SCENARIOS"));
    command
}

#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_export_of_a_running_server_carries_its_rows_and_receipts() {
    let (folder, other) = (Folder::with(STARTER), Folder::with(STARTER));
    let server = Server::development(&folder);
    let request = add_task("日本語 \"quoted\" \u{9b} ##[", "once");
    server.ask(&request);
    assert_has(
        &Server::try_spawn(&mut Server::command(&folder, &[])).err().unwrap(),
        "another axiom process",
    );
    let exported = export(&folder);
    assert_has(
        &import(&folder, &exported, &["--replace"]).exits(2).stderr,
        "another axiom process",
    );

    import(&other, &exported, &[]).exits(0);
    assert_eq!(export(&other), exported);
    let moved = Server::development(&other);
    assert_eq!(moved.ask(&request)["replayed"], true);
    assert_eq!(moved.snapshot("ann"), server.snapshot("ann"));
}

#[test]
fn the_sample_of_format_1_is_imported_however_it_was_saved() {
    let folder = with_sample();
    assert_holds_the_sample(&export(&folder));
    let server = Server::development(&folder);
    assert_eq!(server.ask(&add_task("Water the plants", "r-1"))["replayed"], true);
    assert_eq!(titles(&server), ["Make this application your own", "Water the plants"]);
    for saved in [format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")), parse(SAMPLE).to_string()] {
        let folder = Folder::with(STARTER);
        import(&folder, &saved, &[]).exits(0);
        assert_holds_the_sample(&export(&folder));
    }
}

#[test]
fn the_sample_of_format_2_is_imported_with_its_dead_letter_its_timer_and_its_receipt() {
    let (folder, sample) = (Folder::with(STARTER), include_str!("data/v2.json"));
    import(&folder, sample, &[]).exits(0);
    let (exported, sample) = (parse(&export(&folder)), parse(sample));
    assert_eq!(
        (&exported["states"], &exported["bookkeeping"]),
        (&sample["states"], &sample["bookkeeping"])
    );
    let letters = folder.run(&["data", "dead-letters", "list", "--data", "data"]).exits(0).json();
    assert_eq!(letters[0]["payload"], "not JSON");
    assert_eq!(
        Server::development(&folder).ask(&add_task("Water the plants", "r-1"))["replayed"],
        true
    );
}

#[test]
fn a_receipt_of_format_1_is_dated_by_the_first_start() {
    let folder = with_sample();
    assert!(!export(&folder).contains("atUnixMs"));
    Server::development(&folder).stop();
    assert_has(&export(&folder), "atUnixMs");
}

#[test]
fn a_later_graph_starts_on_data_that_fits_it() {
    let folder = with_sample();
    folder.write(GRAPH, with_field(false));
    let server = Server::development(&folder);
    assert_eq!(server.ask(&add_task("Third", "r-2"))["ok"], true);
    assert_eq!(titles(&server).len(), 3);
}

#[test]
fn a_later_graph_names_the_rows_that_do_not_fit_and_changes_nothing() {
    let folder = with_sample();
    let stored = || fs::read(folder.path("data/state.sqlite")).unwrap();
    let before = stored();
    for (graph, cause) in [
        (STARTER.replace("\"value\": 120", "\"value\": 20"), "breaks `constraint_short_title`"),
        (with_field(true), "lacks the required field `field_task_owner`"),
    ] {
        folder.write(GRAPH, graph);
        let refusal =
            Server::try_spawn(&mut Server::command(&folder, &[])).err().expect("it started");
        assert_has(&refusal, &format!("state_tasks/0 (field_task_id \"task-1\") {cause}"));
        assert!(stored() == before);
    }
    let mended = export(&folder)
        .replace("\"field_task_done\"", "\"field_task_owner\":\"ann\",\"field_task_done\"");
    assert_has(&import(&folder, &mended, &[]).exits(2).stderr, "--replace");
    import(&folder, &mended, &["--dry-run"]).exits(0);
    assert!(stored() == before);
    import(&folder, &mended, &["--replace"]).exits(0);
    let snapshot = Server::development(&folder).snapshot("ann");
    assert_eq!(snapshot["states"]["state_tasks"][1]["field_task_owner"], "ann");
    assert_eq!(snapshot["revision"], 2);
}

#[test]
fn an_older_export_replaces_later_commits_only_when_told_to() {
    let folder = with_sample();
    let mut server = Server::development(&folder);
    ["Third", "Fourth"].iter().for_each(|title| drop(server.ask(&add_task(title, title))));
    server.stop();
    let newer = export(&folder);
    for options in [&["--replace"][..], &["--replace", "--dry-run"]] {
        assert_has(
            &import(&folder, SAMPLE, options).exits(1).stderr,
            "would discard 2 later commits",
        );
    }
    import(&folder, SAMPLE, &["--replace", "--discard-newer", "--dry-run"]).exits(0);
    import(&folder, &newer, &["--replace", "--dry-run"]).exits(0);
    assert_eq!(export(&folder), newer);
    import(&folder, SAMPLE, &["--replace", "--discard-newer"]).exits(0);
    import(&folder, SAMPLE, &["--replace"]).exits(0);
    Server::development(&folder).ask(&add_task("Later", "r-later"));
    assert_has(&import(&folder, SAMPLE, &["--replace"]).exits(1).stderr, "1 later commit");
    import(&folder, SAMPLE, &["--replace", "--discard-newer"]).exits(0);
    assert_eq!(titles(&Server::development(&folder)).len(), 2);
}

#[test]
fn what_an_earlier_release_let_in_is_named_and_restored_but_the_same_edit_is_refused() {
    let (folder, copy) = (with_sample(), Folder::with(STARTER));
    let edited =
        export(&folder).replacen("\"field_task_done\"", "\"extra\":1,\"field_task_done\"", 1);
    assert_has(&import(&copy, &edited, &[]).exits(1).stderr, "`extra` is not a field");

    let database = rusqlite::Connection::open(folder.path("data/state.sqlite")).unwrap();
    database
        .execute("UPDATE rows SET value = json_set(value, '$.extra', 1) WHERE id = 0", [])
        .unwrap();
    let named = "state_tasks/0 (field_task_id \"task-1\"): `extra` is not a field";
    let reformatted = format!("{:#}", parse(&export(&folder)));
    assert_has(&import(&copy, &reformatted, &[]).exits(0).stderr, named);
    for folder in [folder, copy] {
        let server = Server::development(&folder);
        assert_has(&server.log(), &named.replace('"', "\\\""));
        assert_eq!(server.ask(&add_task("Third", "r-2"))["ok"], true);
    }
}

#[test]
fn a_clean_stop_leaves_every_commit_in_the_database_file() {
    let (folder, copy) = (Folder::with(STARTER), Folder::with(STARTER));
    let mut server = Server::development(&folder);
    server.ask(&add_task("Kept", "kept"));
    server.stop();
    copy.write("data/state.sqlite", fs::read(folder.path("data/state.sqlite")).unwrap());
    assert_eq!(titles(&Server::development(&copy))[1], "Kept");
}

#[test]
fn an_edit_of_a_seed_changes_no_live_data_and_an_unwritten_state_may_go() {
    let folder = Folder::with(STARTER);
    let with_motto = |seed: Value, kind: &str| {
        let mut graph = parse(&STARTER.replace("Make this application your own", "Edited"));
        let value_type = json!({"kind": "primitive", "primitive": kind});
        graph["nodes"]["motto"] = json!({"id": "motto", "kind": "state", "authority": "server", "valueType": value_type, "initialValue": seed});
        folder.write(GRAPH, graph.to_string());
        let server = Server::development(&folder);
        assert_eq!(titles(&server), ["Make this application your own"]);
        server.snapshot("ann")["states"]["motto"].take()
    };
    drop(Server::development(&folder));
    assert_eq!(with_motto(json!("first"), "string"), "first");
    assert_eq!(with_motto(json!("second"), "string"), "first");
    assert_has(
        &import(&Folder::with(STARTER), &export(&folder), &[]).exits(0).stdout,
        "in 1 state",
    );
    folder.write(GRAPH, STARTER);
    drop(Server::development(&folder));
    assert!(!export(&folder).contains("motto"));
    assert_eq!(with_motto(json!(3), "number"), 3);
    // A store that has only been started takes an import as a new one does.
    import(&folder, SAMPLE, &[]).exits(0);
}

#[test]
fn a_bad_file_is_refused_with_its_cause_before_a_store_is_made() {
    let folder = Folder::with(STARTER);
    let states = |states: &str| format!(r#"{{"format": "axiom.data.v1", "states": {states}}}"#);
    for (text, cause) in [
        (SAMPLE.replace("data.v1", "data.v4"), "export.json:2:13: unknown format"),
        (SAMPLE[..SAMPLE.len() / 2].into(), "cut short"),
        (STARTER.into(), "not what `axiom data export` writes"),
        (
            SAMPLE.replace("state_tasks\":", "state_taks\":"),
            "state_taks holds data, but is not a stored state",
        ),
        (
            SAMPLE.replacen("false", "\"no\"", 1),
            "state_tasks/0 (field_task_id \"task-1\"): `field_task_done`",
        ),
        (states(r#"{"state_tasks": [], "state_tasks": []}"#), "given twice"),
        (states(r#"{"state_tasks": {}}"#), "state_tasks should be"),
        (
            states(&format!(
                r#"{{"state_tasks": {}{}}}"#,
                "[".repeat(100_000),
                "]".repeat(100_000)
            )),
            "2048",
        ),
    ] {
        assert_has(&import(&folder, &text, &[]).exits(1).stderr, cause);
    }
    assert_has(
        &folder.run(&["data", "export", "--data", "data"]).exits(2).stderr,
        "there is no store there",
    );
    assert!(!folder.path("data").exists());
}

/// A limit on the size of files fails a write as a full disk does, and needs no privilege.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_gives_errors_and_loses_nothing_acknowledged() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let folder = with_sample();
    folder.write("principals.json", principals().to_string());
    let serve =
        format!("trap '' XFSZ; exec \"$0\" serve {GRAPH} --listen 127.0.0.1:0 --data data \"$@\"");
    let server = Server::spawn(
        &mut folder.command("sh", &["-c", &serve, AXIOM, "--principals", "principals.json"]),
    );
    let (process, usual) = (Pid::from_raw(server.id() as i32), getrlimit(Resource::Fsize));
    let (mut expected, mut serials) = (titles(&server), 0..1000);
    for limit in [200_000, 500_001] {
        prlimit(process, Resource::Fsize, Rlimit { current: Some(limit), ..usual }).unwrap();
        let (title, status, answer) = loop {
            let title = format!("Task {}", serials.next().expect("the disk never filled"));
            match server.try_ask(&add_task(&title, &title)).unwrap() {
                (200, answer) if answer["ok"] == true => expected.push(title),
                (status, answer) => break (title, status, answer),
            }
        };
        assert_eq!((status, code(&answer)), (503, "PERSISTENCE_FAILED"));
        assert_eq!(titles(&server), expected);
        prlimit(process, Resource::Fsize, usual).unwrap();
        assert_eq!(server.ask(&add_task(&title, &title))["ok"], true);
        expected.push(title);
    }
    prlimit(process, Resource::Fsize, Rlimit { current: Some(500_001), ..usual }).unwrap();
    assert_eq!(server.try_ask(&add_task("Lost", "lost")).unwrap().0, 503);
    drop(server);
    assert_eq!(titles(&Server::development(&folder)), expected);
}

#[test]
fn the_examples_pass_on_sqlite_and_leave_no_file() {
    let folder = Folder::empty();
    let mut test = test_on(&folder, "sqlite");
    test.env("TMPDIR", folder.path("scratch"));
    assert_has(
        &String::from_utf8_lossy(&test.output().unwrap().stderr),
        "cannot make a temporary folder",
    );
    fs::create_dir(folder.path("scratch")).unwrap();
    stdout_of(&mut test);
    assert_eq!(fs::read_dir(folder.path("scratch")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_takes_an_export_and_the_examples() {
    let (folder, postgres) = (Folder::with(STARTER), Postgres::start());
    let run = |words: &[&str]| {
        stdout_of(folder.command(AXIOM, words).env("AXIOM_TEST_DATABASE", postgres.url()))
    };
    stdout_of(test_on(&folder, "postgres").env("AXIOM_TEST_DATABASE", postgres.url()));
    assert_eq!(
        postgres.sql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'axiom%'").trim(),
        "0"
    );

    let persistence = json!({"provider": "postgres", "url": {"env": "AXIOM_TEST_DATABASE"}});
    folder.write("deployment.json", json!({"version": 1, "persistence": persistence}).to_string());
    folder.write("export.json", SAMPLE);
    run(&["data", "import", GRAPH, "export.json", "--deployment", "deployment.json"]);
    assert_holds_the_sample(&run(&["data", "export", "--deployment", "deployment.json"]));
    assert_eq!(postgres.sql("SELECT count(*) FROM axiom.rows").trim(), "2");
}
