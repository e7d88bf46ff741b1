//! Tables on the testbed.

use axiom_runtime::testbed::{Clock, Error, Testbed};

use super::*;

fn testbed(dataset: Json) -> Result<Testbed, Error> {
    let principals = json!({"ann": {"name": "ann", "org": "a", "role": "staff"}});
    let world = json!({"principals": principals, "dataset": dataset, "pageLimit": 2});
    Testbed::start(shop().admit().unwrap(), from_json(world), Clock::Virtual)
}

#[test]
fn a_dataset_is_read_under_the_page_limit_and_must_name_tables() {
    let rows = [order("x", "a", 1), order("y", "a", 2), order("z", "a", 3)];
    let mut testbed = testbed(json!({"order": rows})).unwrap();
    let answer = as_json(testbed.query(query_request("ann", "by_total", json!({}))).unwrap());
    assert_eq!((ids(&answer["page"]["items"]), &answer["revision"]), ("z y".into(), &json!(0)));
    let error = self::testbed(json!({"message": []})).err().unwrap();
    assert!(error.to_string().contains("`message`, which is no entity with a table"), "{error}");
}

#[test]
fn a_stream_ends_at_a_restart_and_is_resumed_under_its_id() {
    let mut testbed = testbed(json!({})).unwrap();
    let open = |testbed: &mut Testbed, cursor: Option<&str>| {
        let request = json!({"queryId": "by_total", "credential": "ann", "cursor": cursor});
        testbed.open_live_query(from_json(request)).unwrap().unwrap()
    };
    let id = open(&mut testbed, None);
    testbed.advance(1e10).unwrap();
    testbed.restart().unwrap();
    let messages = testbed.read_live_query(&id, 10).unwrap();
    assert_eq!((messages.len(), &messages[2]), (3, &LiveMessage::Closed));
    assert!(testbed.read_live_query(&id, 10).is_err());

    assert_eq!(
        [open(&mut testbed, None), open(&mut testbed, messages[0].cursor())],
        ["live_2", "live_1"]
    );
    testbed.close_live_query("live_2").unwrap();
    assert_eq!(
        as_json(testbed.inspect_live_queries()),
        json!([{"subscriptionId": "live_1", "revision": 0, "pending": 1, "queryId": "by_total"}])
    );
}
