//! Seeded runs in which two ways must agree.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 25;
/// Small, so that rows keep entering and leaving a live result.
const LIMIT: usize = 6;

/// A write by a member of the org, which may well be refused. Identities are the org's own, but an
/// order may name the other org's customer.
fn random_write(random: &mut Rng, org: &str) -> (&'static str, &'static str, Json) {
    let user = if org == "a" { "amy" } else { "bob" };
    if random.usize(..4) == 0 {
        let action = ["add_customer", "put_customer", "drop_customer"][random.usize(..3)];
        let (id, label) = (format!("{org}{}", random.usize(..3)), random.lowercase());
        return (user, action, json!({"id": id, "org": org, "label": label}));
    }
    let mut row = order(format!("{org}{}", random.usize(..12)), org, random.usize(..5));
    row["status"] = ["open", "paid", "sent"][random.usize(..3)].into();
    row["customer"] = format!("{}{}", random_org(random), random.usize(..3)).into();
    (user, ["add", "add", "put", "put", "drop"][random.usize(..5)], row)
}

fn random_org(random: &mut Rng) -> &'static str {
    ["a", "b"][random.usize(..2)]
}

fn in_any_order(rows: &Json) -> Vec<String> {
    let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(Json::to_string).collect();
    rows.sort();
    rows
}

#[test]
fn a_stream_applied_equals_a_fresh_query_across_resumes_failed_commits_and_a_fleet() {
    let mut update_count = 0;
    for seed in 0..SEEDS {
        let (mut hosts, random) = (fleet(|it| it.page_limit = LIMIT), &mut Rng::with_seed(seed));
        let mut listeners = QUERIES.map(|query| hosts[random.usize(..2)].listen("ann", query));
        for _ in 0..25 {
            for _ in 0..random.usize(1..5) {
                let host = &mut hosts[random.usize(..2)];
                let modes = [Mode::Fail, Mode::FailAfter, Mode::Hold, Mode::Hold];
                host.port
                    .set(Call::Commit, *modes.get(random.usize(..10)).unwrap_or(&Mode::Answer));
                let org = random_org(random);
                let (user, action, row) = random_write(random, org);
                host.invoke_as(user, action, row);
            }
            for host in &mut hosts {
                host.release(Call::Commit);
            }
            let (host, position) = (&mut hosts[random.usize(..2)], random.usize(..QUERIES.len()));
            match random.usize(..8) {
                0 | 1 => {
                    let cursor = &listeners[position].cursor;
                    listeners[position] =
                        host.open("ann", QUERIES[position], Some(cursor)).unwrap();
                }
                2 => {
                    host.set_claims("ann", random_org(random), "staff");
                    for host in &mut hosts {
                        host.advance(5000.0);
                    }
                    // A stream whose rows stayed the same has been given no cursor for the new
                    // claims.
                    for (listener, query) in listeners.iter_mut().zip(QUERIES) {
                        listener.read();
                        listener.cursor = hosts[0].listen("ann", query).cursor;
                    }
                }
                _ => {}
            }
            for host in &mut hosts {
                host.advance(250.0);
            }
            for (listener, query) in listeners.iter_mut().zip(QUERIES) {
                update_count += listener.kinds().iter().filter(|kind| *kind == "update").count();
                let (held, fresh) = (as_json(&listener.rows), hosts[0].fresh("ann", query, LIMIT));
                if query == "unsorted" {
                    assert_eq!(in_any_order(&held), in_any_order(&fresh), "seed {seed}");
                } else {
                    assert_eq!(held, fresh, "seed {seed}, {query}");
                }
            }
        }
    }
    assert!(update_count > 300, "{update_count}");
}

#[test]
fn pages_joined_equal_the_whole_with_writes_between_them_and_across_instances() {
    for seed in 0..SEEDS {
        let (mut hosts, random) = (fleet(|_| ()), &mut Rng::with_seed(seed));
        for number in 0..20 {
            hosts[0].write("ann", "add", order(format!("still{number}"), "a", random.usize(..5)));
        }
        for query in ["by_total", "unsorted", "with_buyer"] {
            let (mut joined, mut cursor) = (Vec::new(), Json::Null);
            loop {
                let org = random_org(random);
                let (user, action, row) = random_write(random, org);
                hosts[random.usize(..2)].invoke_as(user, action, row);
                let host = &mut hosts[random.usize(..2)];
                if random.usize(..10) == 0 {
                    host.crash();
                }
                let keys = json!({"cursor": cursor, "pageSize": random.usize(1..5)});
                let mut page = host.query("ann", query, keys)["page"].take();
                joined.extend(page["items"].as_array().unwrap().clone());
                cursor = page["nextCursor"].take();
                assert_eq!(page["hasMore"], !cursor.is_null());
                if cursor.is_null() {
                    break;
                }
            }
            // A row that was written meanwhile may be on no page or on two.
            let mut whole: Vec<Json> = from_json(hosts[1].fresh("ann", query, 100));
            for rows in [&mut joined, &mut whole] {
                rows.retain(|row| row["id"].as_str().unwrap().starts_with("still"));
            }
            assert_eq!((joined.len(), &joined), (20, &whole), "seed {seed}, {query}");
        }
    }
}

/// Blanks what may differ between two runs: revisions, transaction ids and the bytes of cursors.
fn blank(json: &mut Json) {
    if let Some(members) = json.as_object_mut() {
        for (key, value) in members {
            match key.as_str() {
                "revision" | "fromRevision" | "toRevision" | "transactionId" => *value = Json::Null,
                "cursor" | "nextCursor" => *value = value.as_str().map(str::len).into(),
                _ => blank(value),
            }
        }
    } else if let Some(items) = json.as_array_mut() {
        items.iter_mut().for_each(blank);
    }
}

/// All that the org `a` is told, while `b` writes what `other_seed` says, or nothing.
fn told_to_a(seed: u64, other_seed: Option<u64>) -> Json {
    let mut host = start_with(|settings| settings.page_limit = LIMIT);
    let (random, mut other) = (&mut Rng::with_seed(seed), other_seed.map(Rng::with_seed));
    let mut listeners = QUERIES.map(|query| host.listen("ann", query));
    let mut told = Vec::new();
    for _ in 0..30 {
        if let Some(other) = &mut other {
            for _ in 0..other.usize(..4) {
                let (user, action, row) = random_write(other, "b");
                host.invoke_as(user, action, row);
            }
        }
        let (user, mut action, mut row) = random_write(random, "a");
        // A write that is aimed at the other org's row must not show whether that exists.
        if random.usize(..4) == 0 {
            action = ["put", "drop"][random.usize(..2)];
            row = order(format!("b{}", random.usize(..12)), random_org(random), 1);
        }
        told.push(host.public(Request::Invoke(request(Some(user), None, action, row))));
        let query = QUERIES[random.usize(..QUERIES.len())];
        let page = host.query("ann", query, json!({"pageSize": 2, "offset": random.usize(..3)}));
        let next = host.query("ann", query, json!({"cursor": page["page"]["nextCursor"]}));
        told.extend([page, next, listeners.iter_mut().map(Listener::read).collect()]);
    }
    let mut told = json!(told);
    blank(&mut told);
    told
}

#[test]
fn the_rows_of_another_tenant_change_nothing_that_a_caller_is_told() {
    let mut all_told = String::new();
    for seed in 0..SEEDS {
        let (alone, beside) = (told_to_a(seed, None), told_to_a(seed, Some(1000 + seed)));
        for (alone, beside) in alone.as_array().unwrap().iter().zip(beside.as_array().unwrap()) {
            assert_eq!(alone, beside, "seed {seed}");
        }
        all_told += &alone.to_string();
    }
    for part in ["nextCursor\":208", "\"move\"", "\"reset\"", "LOCATION_RESOLUTION_FAILED"] {
        assert!(all_told.contains(part), "no run has {part}");
    }
}
