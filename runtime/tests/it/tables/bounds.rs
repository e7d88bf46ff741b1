//! What scans and streams may take, and what they cost others.

use super::*;

/// With `fill`, which adds a list of orders.
fn filled(count: usize, change: impl FnOnce(&mut Settings)) -> Host {
    let fill = json!({"kind": "for-each", "collection": get("x"), "scopeId": "each", "operations": [push("orders", get("each"))]});
    let ir = shop().action("fill", [fill]).with("/queries/6/groupBy", json!([get("r.id")]));
    let mut host = start_on(&ir, MemoryPersistence::default(), change);
    host.write("ann", "fill", (0..count).map(|number| order(number, "a", number)).collect());
    host
}

/// Submits a query, and does not settle.
fn submit(host: &mut Host, user: &str, query: &str) -> Later<Json> {
    let request = query_request(user, query, json!({}));
    Later::of(|reply| host.authority.query(request, |answer| reply(as_json(answer))))
}

#[test]
fn others_are_served_between_the_slices_of_a_scan_which_sees_one_revision() {
    let mut host = filled(10_000, |_| ());
    let scan = submit(&mut host, "ann", "sum");
    host.authority.step();
    let page = submit(&mut host, "bob", "by_offset");
    host.authority.step();
    assert!(code(&page.get()) == "ok" && scan.is_waiting());
    host.write("ann", "add", order("late", "a", 1));
    let answer = scan.get();
    assert_eq!(
        (&answer["aggregate"]["rows"][0]["values"]["count"], &answer["revision"]),
        (&json!(10_000), &json!(1))
    );
}

#[test]
fn scans_are_bounded_for_each_caller_and_in_all_and_end_at_a_stop() {
    let mut host = filled(10_000, |it| (it.max_scans_per_caller, it.max_scans) = (2, 3));
    let scans = ["ann", "ann", "ann", "amy", "amy"].map(|user| submit(&mut host, user, "sum"));
    for _ in &scans {
        host.authority.step();
    }
    for (refused, whose) in [(2, "this caller has 2"), (4, "the authority has 3")] {
        let answer = scans[refused].get();
        assert!(
            code(&answer) == "AUTHORITY_BUSY" && answer.to_string().contains(whose),
            "{answer}"
        );
    }
    host.stop().get();
    assert_eq!([0, 1, 3].map(|scan| code(&scans[scan].get()).to_owned()), ["AUTHORITY_STOPPED"; 3]);
}

#[test]
fn a_result_past_a_limit_ends_a_new_stream_and_only_interrupts_an_old_one() {
    let mut host = filled(10_000, |_| ());
    let mut old = host.listen("ann", "by_status");
    for id in ["one too many", "two too many"] {
        host.write("ann", "add", order(id, "a", 1));
    }
    assert_eq!(host.open("amy", "by_status", None).unwrap().kinds(), ["LIMIT_EXCEEDED", "closed"]);
    for id in ["0", "1"] {
        host.write("ann", "drop", json!({"id": id}));
    }
    assert_eq!(old.kinds(), ["LIVE_QUERY_EVALUATION_FAILED", "reset"]);
}

#[test]
fn a_commit_costs_the_streams_that_it_affects_and_those_share_their_work() {
    let mut host = start();
    let mut bystanders = Vec::new();
    for number in 0..500 {
        let name = format!("user-{number}");
        host.set_claims(&name, &name, "staff");
        bystanders.push(host.listen(&name, "by_total"));
    }
    let mut affected: Vec<_> =
        (0..100).map(|it| host.listen(["ann", "amy"][it % 2], "by_total")).collect();
    let work = |host: &Host| {
        let totals = host.authority.live_totals();
        [totals.evaluations, totals.bodies, host.port.count(Call::Authenticate) as u64]
    };
    let [evaluations, bodies, checks] = work(&host);
    host.write("ann", "add", order("x", "a", 1));
    assert_eq!(work(&host), [evaluations + 1, bodies + 1, checks + 1 + 100]);
    assert!(affected.iter_mut().all(|listener| listener.ids() == "x"));
    assert!(bystanders.iter_mut().all(|listener| listener.read().is_empty()));

    for _ in 0..20 {
        let before = host.port.count(Call::Authenticate);
        host.advance(250.0);
        assert_eq!(host.port.count(Call::Authenticate) - before, 600 / 20);
    }
    drop((affected, bystanders));
    host.authority.settle();
    let totals = host.authority.live_totals();
    assert_eq!((totals.streams, totals.results, totals.bytes), (0, 0, 0));
}

#[test]
fn streams_are_bounded_for_each_caller_and_in_all() {
    let mut host = start_with(|it| (it.max_live_streams_per_caller, it.max_live_streams) = (2, 3));
    let mut open = vec![host.listen("ann", "sum"), host.listen("ann", "sum")];
    assert_eq!(refusal(host.open("ann", "sum", None)), "LIVE_QUERY_TOO_MANY_STREAMS");
    open.push(host.listen("bob", "sum"));
    assert_eq!(refusal(host.open("amy", "sum", None)), "LIVE_QUERY_TOO_MANY_STREAMS");
    open.remove(0);
    host.listen("ann", "sum");
}

#[test]
fn a_listener_whose_unread_messages_pass_its_memory_is_ended_and_no_other() {
    let mut host = start_with(|settings| settings.max_live_bytes = 1 << 20);
    host.write("ann", "add", order("x", "a", 0));
    let [mut idle, mut reading] = ["ann", "amy"].map(|user| host.listen(user, "by_total"));
    for total in 1..30 {
        let mut row = order("x", "a", total);
        row["status"] = "long".repeat(2000).into();
        host.write("ann", "put", row);
        assert_eq!(reading.kinds(), ["update"]);
    }
    assert!(idle.kinds().ends_with(&["update".into(), "LIMIT_EXCEEDED".into(), "closed".into()]));
}
