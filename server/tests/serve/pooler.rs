//! Servers on PostgreSQL behind a pooler, and after a restore.

use axiom_test_services::{PgBouncer, Postgres};
use serde_json::{Value, json};

use crate::deployed::{DEPLOYMENT, deploy, token};
use crate::support::*;

fn tasks_in(schema: &str) -> Folder {
    let folder = Folder::with(STARTER);
    deploy(
        &folder,
        json!({"persistence": {"provider": "postgres", "url": {"env": "DATABASE_URL"}, "schema": schema}}),
    );
    folder
}

fn serve(folder: &Folder, url: &str) -> Server {
    Server::deployed(folder, &[("DATABASE_URL", url)])
}

#[track_caller]
fn add(server: &Client, title: &str) {
    let answer = server.invoke(&token("ann"), "action_add_task", json!({"param_add_title": title}));
    assert_eq!(answer["ok"], true, "{answer}");
}

fn titles_in(snapshot: &Value) -> Vec<String> {
    let tasks = snapshot["states"]["state_tasks"].as_array().unwrap();
    tasks.iter().map(|task| task["field_task_title"].as_str().unwrap().to_owned()).collect()
}

fn titles(server: &Client) -> Vec<String> {
    titles_in(&server.snapshot(&token("ann")))
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn applications_that_share_one_session_keep_their_own_data() {
    let database = Postgres::start();
    let pooler = PgBouncer::start(&database, 1);
    let (url, shop, blog, copy) =
        (&pooler.url(), tasks_in("shop"), tasks_in("blog"), tasks_in("copy"));
    let servers = [serve(&shop, url), serve(&blog, url), serve(&shop, url)];
    let initial = titles(&servers[0]);
    std::thread::scope(|scope| {
        for (server, title) in servers.iter().zip(["shop", "blog", "shop"]) {
            let client: &Client = server;
            scope.spawn(move || (0..20).for_each(|_| add(client, title)));
        }
    });
    let expected = |title: &str, count| [initial.clone(), vec![title.to_owned(); count]].concat();
    assert_eq!(titles(&serve(&shop, &database.url())), expected("shop", 40));
    assert_eq!(titles(&serve(&blog, &database.url())), expected("blog", 20));

    let data = |folder: &Folder, arguments: &[&str]| {
        let arguments = [&["data"], arguments, &["--deployment", DEPLOYMENT]].concat();
        let output = folder.command(AXIOM, &arguments).env("DATABASE_URL", url).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    copy.write("export.json", data(&blog, &["export"]));
    data(&copy, &["import", GRAPH, "export.json"]);
    assert_eq!(titles(&serve(&copy, url)), expected("blog", 20));
    assert_eq!(
        pooler.sql(
            "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"
        ),
        ""
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_reloads_after_a_restore_and_its_clients_get_every_state_again() {
    let (database, folder) = (Postgres::start(), tasks_in("axiom"));
    let server = serve(&folder, &database.url());
    add(&server, "saved");
    let (saved, dump) = (titles(&server), database.dump(&["--clean"]));
    add(&server, "lost");
    let lost_revision = server.snapshot(&token("ann"))["revision"].as_u64().unwrap();

    // The server sleeps until another one has written up to the same revision.
    server.signal("STOP");
    database.restore(&dump);
    let other = serve(&folder, &database.url());
    add(&other, "other");
    assert_eq!(other.snapshot(&token("ann"))["revision"], lost_revision);
    server.signal("CONT");

    let since = json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": token("ann"), "sinceRevision": lost_revision});
    let snapshot = &server.ask(&since)["snapshot"];
    assert_eq!(titles_in(snapshot), [&saved[..], &["other".into()]].concat());
    assert!(snapshot["revision"].as_u64().unwrap() > lost_revision);
    add(&server, "later");
    assert_eq!(titles(&other), [saved, vec!["other".into(), "later".into()]].concat());
    assert_eq!([server, other].map(|it| it.log().matches("went back in time").count()), [1, 0]);
}
