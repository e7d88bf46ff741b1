//! The examples of a cache and of batches, against a service on loopback.

use serde_json::{Value, json};

use crate::deployed::{DEPLOYMENT, deploy, edit_deployment, token};
use crate::folder::repository;
use crate::peer::{Http, answer};
use crate::support::*;

fn example(name: &str) -> Folder {
    let read =
        |suffix| std::fs::read(repository(&format!("fixtures/{name}.{suffix}.json"))).unwrap();
    let folder = Folder::with(read("axiom"));
    folder.write("app.policies.json", read("policies"));
    folder
}

fn serve(folder: &Folder, integration: &str, answers: Vec<Vec<u8>>) -> (Server, Http) {
    let service = Http::answering(None, answers);
    let client = json!({"provider": "httpClient", "origin": {"env": "ORIGIN"}, "allowLoopback": {"env": "YES"}});
    deploy(folder, json!({"integrations": {integration: client}}));
    (Server::deployed(folder, &[("ORIGIN", &service.origin), ("YES", "true")]), service)
}

fn ok(body: Value) -> Vec<u8> {
    answer("200 OK", body.to_string())
}

#[test]
fn a_price_is_fetched_once_for_each_caller_until_it_changes() {
    let folder = example("price-list");
    let (server, supplier) =
        serve(&folder, "integration_supplier", [250, 240, 275, 275].map(|it| ok(it.into())).into());
    let quote = |name: &str| {
        assert_eq!(
            server.invoke(&token(name), "action_quote", json!({"param_quote_article": "tea"}))["ok"],
            true
        );
        server.snapshot(&token(name))["states"]["state_quote"].take()
    };
    std::thread::scope(|scope| {
        (0..16).for_each(|_| _ = scope.spawn(|| assert_eq!(quote("ann"), 250)))
    });
    assert_eq!([quote("root"), quote("ann")], [240, 250]);
    let anonymous = server.invoke("", "action_quote", json!({"param_quote_article": "tea"}));
    assert_eq!((code(&anonymous), supplier.requests.lock().len()), ("AUTHORIZATION_DENIED", 2));

    let change = json!({"param_change_article": "tea", "param_change_cents": 275});
    assert_eq!(server.invoke(&token("root"), "action_change", change)["ok"], true);
    wait_until("the change has gone out", || supplier.request(2).is_some());
    assert_eq!(quote("ann"), 275);
}

#[test]
fn three_queries_are_one_request_whose_reply_is_taken_whole_or_not_at_all() {
    let item = |id: &str, value: i32| json!({"itemId": id, "value": value});
    let busy = json!({"itemId": "2", "failure": {"code": "warming-up", "message": "s3cret", "retryable": true}});
    let answers = vec![
        ok(json!([item("3", -9), busy, item("1", -2)])),
        ok(json!([item("1", 4)])),
        ok(json!([item("1", 30), item("2", 30)])),
        ok(
            json!([item("1", 30), item("2", 30), {"itemId": "3", "failure": {"code": "PRECONDITION_FAILED"}}]),
        ),
    ];
    let folder = example("weather-board");
    let (server, stations) = serve(&folder, "integration_stations", answers);
    let codes = [(); 3]
        .map(|()| code(&server.invoke(&token("ann"), "action_refresh", json!({}))).to_owned());
    assert_eq!(codes, ["", "INTEGRATION_RESULT_INVALID", "INTEGRATION_QUERY_FAILED"]);
    let board = json!({"field_board_oslo": -2, "field_board_bergen": 4, "field_board_narvik": -9});
    assert_eq!(server.snapshot(&token("ann"))["states"]["state_board"], board);

    let input = |id: &str, town: &str| json!({"itemId": id, "input": {"param_town": town}});
    let bodies = [
        json!([input("1", "Oslo"), input("2", "Bergen"), input("3", "Narvik")]),
        json!([input("1", "Bergen")]),
    ];
    for (request, body) in stations.requests.lock().iter().zip(bodies) {
        assert!(
            request.starts_with("POST /degrees/batch ") && request.ends_with(&body.to_string()),
            "{request}"
        );
    }
    assert_eq!((stations.requests.lock().len(), server.log().contains("s3cret")), (4, false));
}

#[test]
fn a_cache_and_a_batch_need_their_own_grants() {
    let cases = [
        ("price-list", "cache", "`cache` lacks a grant for lookup, invalidate"),
        (
            "weather-board",
            "integration_stations",
            "lacks a grant for operation_degrees, operation_degrees.batch",
        ),
    ];
    for (name, resource, refusal) in cases {
        let folder = example(name);
        deploy(&folder, json!({}));
        edit_deployment(&folder, |file| file["grants"][resource] = json!([]));
        assert_has(
            &Server::try_spawn(&mut Server::deployed_command(&folder, &[])).err().unwrap(),
            refusal,
        );
        folder.run(&["deployment", GRAPH, "--update", "--grant", resource]).exits(0);
        folder.run(&["deployment", GRAPH, "--check"]).exits(0);
    }
}

#[test]
fn a_cache_needs_its_provider() {
    let folder = example("price-list");
    deploy(&folder, json!({"cache": null}));
    assert_has(
        &folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr,
        "`cache` has no provider",
    );
    folder.run(&["deployment", GRAPH, "--update"]).exits(0);
    assert_eq!(parse(&folder.read(DEPLOYMENT))["cache"], json!({"provider": "memoryCache"}));
    edit_deployment(&folder, |file| file["cache"]["maxEntries"] = 1.into());
    assert_has(
        &folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr,
        "`cache` has no key `maxEntries`",
    );
}
