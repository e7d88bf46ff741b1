//! Pages of 50 open orders, newest first, and the totals of a tenant. Each request is that of
//! another tenant than the last.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::postgres::Peer;
use super::{Orders, ROWS_OF_TENANT, query, tenants_of, token};
use crate::client::median;
use crate::serve::connection::Connection;

const CALLERS: usize = 8;
const THREADS: usize = 2;
const ROUNDS: usize = 7;
const REQUESTS_IN_ROUND: usize = 2000;
const ROUND: Duration = Duration::from_secs(2);

/// For each tenant: the requests for its first page, its last page and its totals.
fn requests(case: &Orders) -> [Vec<String>; 3] {
    let (mut connection, mut requests) = (case.server.connect(), [const { Vec::new() }; 3]);
    for tenant in 0..tenants_of(case.rows) {
        let (token, mut cursor, mut items) = (token(tenant, 0), Value::Null, 0);
        requests[0].push(Connection::prepare(&query("query_orders", &token, &cursor)));
        loop {
            let mut page =
                connection.request(&query("query_orders", &token, &cursor))["page"].take();
            items += page["items"].as_array().unwrap().len();
            if page["hasMore"] == false {
                break;
            }
            cursor = page["nextCursor"].take();
        }
        assert_eq!(items, ROWS_OF_TENANT / 2);
        requests[1].push(Connection::prepare(&query("query_orders", &token, &cursor)));
        requests[2].push(Connection::prepare(&query("query_totals", &token, &Value::Null)));
    }
    requests
}

/// The sizes take turns, so that a slow spell of the machine falls on them all.
pub fn latencies(cases: &[Orders]) {
    let prepared: Vec<_> = cases.iter().map(requests).collect();
    let mut times = vec![[const { Vec::new() }; 3]; cases.len()];
    for _ in 0..ROUNDS {
        for ((case, requests), times) in cases.iter().zip(&prepared).zip(&mut times) {
            let mut connection = case.server.connect();
            for (requests, times) in requests.iter().zip(times) {
                for n in 0..REQUESTS_IN_ROUND {
                    let start = Instant::now();
                    connection.send(&requests[n * 7919 % requests.len()]);
                    connection.skim_answer();
                    times.push(start.elapsed().as_secs_f64() * 1000.0);
                }
            }
        }
    }
    println!(
        "| Rows | Tenants | First page, ms | Times the first size (at most 2) | Last page, ms \
         | Count and sum, ms | Start, s | Resident, MiB | Peak, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let medians: Vec<_> = times.into_iter().map(|times| times.map(median)).collect();
    for (Orders { server, rows }, [first, last, totals]) in cases.iter().zip(&medians) {
        let (tenants, growth, start) =
            (tenants_of(*rows), first / medians[0][0], server.start_seconds);
        let [resident, peak] = ["VmRSS:", "VmHWM:"].map(|key| server.memory_mib(key));
        println!(
            "| {rows} | {tenants} | {first:.3} | {growth:.2} | {last:.3} | {totals:.3} | {start:.2} \
             | {resident:.0} | {peak:.0} |"
        );
    }
}

/// Pages a second, for one round. As in pgbench, a few threads each keep several callers busy.
fn served(case: &Orders, requests: &[String]) -> f64 {
    let all_connected = Barrier::new(THREADS);
    let call = |thread: usize| {
        let mut callers: Vec<_> = (0..CALLERS / THREADS).map(|_| case.server.connect()).collect();
        let mut requests =
            requests.iter().cycle().skip(thread * requests.len() / THREADS).step_by(7);
        all_connected.wait();
        let (mut pages, start) = (0, Instant::now());
        for caller in &mut callers {
            caller.send(requests.next().unwrap());
        }
        while start.elapsed() < ROUND {
            for ready in Connection::answered(&callers) {
                callers[ready].skim_answer();
                callers[ready].send(requests.next().unwrap());
                pages += 1;
            }
        }
        f64::from(pages) / start.elapsed().as_secs_f64()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|it| scope.spawn(move || call(it))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

pub fn rates(case: &Orders) {
    if !crate::serve::is_installed("PostgreSQL", "pgbench") {
        return;
    }
    let peer = Peer::start(case.rows);
    let page_of = |tenant| query("query_orders", &token(tenant, 0), &Value::Null);
    let page = case.server.connect().request(&page_of(0));
    let ids = page["page"]["items"].as_array().unwrap().iter().map(|it| &it["field_id"]);
    assert!(ids.eq(&peer.ids_of_first_page()), "the two give different pages");

    let tenants = 0..tenants_of(case.rows);
    let requests: Vec<_> = tenants.map(|tenant| Connection::prepare(&page_of(tenant))).collect();
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| [peer.pages_a_second(CALLERS, THREADS, ROUND), served(case, &requests)])
        .collect();
    let [theirs, ours] = [0, 1].map(|who| median(rounds.iter().map(|round| round[who])));
    println!(
        "| Rows | Callers | PostgreSQL, pages a second | axiom, pages a second \
         | Times PostgreSQL (at least 2) |"
    );
    println!("|--:|--:|--:|--:|--:|");
    println!("| {} | {CALLERS} | {theirs:.0} | {ours:.0} | {:.2} |", case.rows, ours / theirs);
}
