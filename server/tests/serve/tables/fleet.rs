//! Two instances on one PostgreSQL database.

use axiom_test_services::Postgres;

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn cursors_streams_and_values_cross_instances() {
    let database = Postgres::start();
    let folder = deployed(json!({"persistence": {"provider": "postgres", "url": {"env": "URL"}}}));
    let [one, two] = [(); 2].map(|()| Server::deployed(&folder, &[("URL", &database.url())]));
    let (mut channel, initial) = Channel::following(&two, "ann");
    for (rank, id) in (1..).zip(["a", "b", "c"]) {
        add(&one, "root", &format!("root-{id}"), rank);
        add(&one, "ann", id, rank);
        assert_eq!(channel.change(), format!("insert {id}"));
    }

    let mut cursor = Value::Null;
    for (server, id) in [(&one, "a"), (&two, "b"), (&one, "c")] {
        let mut answer = query(server, "ann", "notes", json!({"pageSize": 1, "cursor": cursor}));
        assert_eq!(ids(&answer["page"]["items"]), [id]);
        cursor = answer["page"]["nextCursor"].take();
    }
    let mut last = addition("ann", "d", 4);
    last["requestId"] = "once".into();
    two.ask(&last);
    drop(two);
    let replay = one.ask(&last);
    assert_eq!((&replay["value"], &replay["replayed"]), (&json!("d"), &json!(true)));
    let resume = json!({"t": "resume", "id": "s", "queryId": "notes", "cursor": initial["cursor"]});
    assert_eq!(ids(&Channel::of(&one, "ann").ask(resume)["message"]["rows"]), ["a", "b", "c", "d"]);
}
