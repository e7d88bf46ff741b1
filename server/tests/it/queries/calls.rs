use serde_json::{Value, json};

use super::{book, library, on, reprint, shelf, world};
use crate::feed::merged;
use crate::support::assert_has;

#[test]
fn a_query_gives_its_caller_pages_of_their_own_rows() {
    let folder = library();
    let mut client = folder.serve();
    client.call("authority/start", merged(world(), json!({"pageLimit": 2})));
    let first = on(&mut client, "query", shelf("eve", json!({})));
    assert_eq!(first["page"]["items"], json!([book("a", 10), book("b", 20)]));
    let next = json!({"cursor": first["page"]["nextCursor"]});
    assert_eq!(
        on(&mut client, "query", shelf("eve", next.clone()))["page"],
        json!({"items": [book("c", 30)], "nextCursor": null, "hasMore": false})
    );
    for (params, code) in [
        (shelf("wes", next), "QUERY_CURSOR_INVALID"),
        (shelf("eve", json!({"pageSize": 3.0})), "QUERY_PAGE_SIZE_EXCEEDED"),
        (json!({"queryId": "totals", "credential": "eve"}), "AUTHORIZATION_DENIED"),
        (json!({"queryId": "nothing"}), "QUERY_NOT_FOUND"),
    ] {
        let answer = on(&mut client, "query", params);
        assert_eq!(
            (&answer["ok"], &answer["diagnostics"][0]["code"]),
            (&json!(false), &json!(code))
        );
    }
    let wrong = shelf("eve", json!({"authorityId": "authority_1", "pageSize": -1}));
    assert_eq!(client.ask("authority/query", wrong)["error"]["data"]["pointer"], "/pageSize");
}

#[test]
fn a_live_query_tells_each_change_and_is_resumed_after_a_restart() {
    let folder = library();
    let mut client = folder.serve();
    client.call("authority/start", world());
    let refused =
        on(&mut client, "openLiveQuery", json!({"queryId": "totals", "credential": "eve"}));
    assert_eq!(refused["error"]["code"], "AUTHORIZATION_DENIED");
    let live = on(&mut client, "openLiveQuery", shelf("eve", json!({})));
    let read = |client: &mut _| on(client, "readLiveQuery", live.clone())["messages"].take();
    assert_eq!(read(&mut client)[0]["kind"], "initial");
    assert_eq!(read(&mut client), json!([]));

    assert_eq!(on(&mut client, "invoke", reprint("a", 11))["value"][0], book("a", 10));
    let open = on(&mut client, "inspectLiveQueries", json!({}));
    assert_eq!((&open[0]["queryId"], &open[0]["pending"]), (&json!("shelf"), &json!(1)));
    let update = read(&mut client)[0].take();
    assert_eq!(
        update["delta"]["changes"],
        json!([{"kind": "update", "key": "a", "value": book("a", 11)}])
    );

    on(&mut client, "restart", json!({}));
    let cursor = json!({"cursor": update["cursor"]});
    assert_eq!(on(&mut client, "openLiveQuery", shelf("eve", cursor)), live);
    let reset = read(&mut client)[0].take();
    assert_eq!((&reset["kind"], &reset["rows"][0]), (&json!("reset"), &book("a", 11)));

    assert_eq!(on(&mut client, "closeLiveQuery", live.clone()), Value::Null);
    assert_eq!(on(&mut client, "inspectLiveQueries", json!({})), json!([]));
    let gone = merged(live.clone(), json!({"authorityId": "authority_1"}));
    client.refused("QUERY_REFUSED", "authority/readLiveQuery", gone);
}

#[test]
fn the_rows_of_a_hidden_table_are_read_checked_and_carried_over() {
    let folder = library();
    let mut client = folder.serve();
    client.call("authority/start", world());
    on(&mut client, "invoke", json!({"actionId": "discard", "arguments": {"gone": "w"}}));
    let rows = on(&mut client, "getState", json!({"stateId": "book"}));
    assert_eq!(rows, json!([book("b", 20), book("a", 10), book("c", 30)]));
    assert_eq!(on(&mut client, "checkState", json!({}))["fits"], true);

    let field = json!({"id": "title", "valueType": {"$type": "string"}, "required": true});
    let staged = client.stage(json!({"op": "addField", "entityId": "book", "field": field}));
    let check = on(&mut client, "checkState", json!({"transactionId": staged}));
    assert_has(check["problems"][0]["message"].as_str().unwrap(), "`title`");

    let other = client.call("authority/start", json!({"dataset": {"book": rows}}));
    assert_eq!(on(&mut client, "getState", merged(other, json!({"stateId": "book"}))), rows);
    let misspelt = json!({"dataset": {"boook": []}});
    let error = client.refused("AUTHORITY_START_FAILED", "authority/start", misspelt);
    assert_has(error["message"].as_str().unwrap(), "boook");
}
