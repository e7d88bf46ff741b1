//! Actions on a server with as many streams as it allows, one of them stalled, beside a server with
//! none.

use std::io::BufRead;
use std::thread;

use serde_json::json;

use super::actions::served;
use super::server::Server;
use crate::client::median;

const STREAMS: usize = 64;
const ROUNDS: usize = 24;
/// The count of the last action, which every reader must be told of.
const LAST: &str = "\"field_count\":-1";

/// How many bytes came before the last action's.
fn read_to_last(mut stream: impl BufRead) -> usize {
    let (mut total, mut tail, finder) = (0, Vec::new(), memchr::memmem::Finder::new(LAST));
    while finder.find(&tail).is_none() {
        tail.drain(..tail.len().saturating_sub(LAST.len()));
        let bytes = stream.fill_buf().unwrap();
        let count = bytes.len();
        assert!(count > 0, "the stream ended");
        tail.extend_from_slice(bytes);
        stream.consume(count);
        total += count;
    }
    total
}

fn report(rows: usize, callers: usize) {
    let [quiet, streaming] = [(); 2].map(|()| Server::start(json!({}), &[], rows));
    let stalled = streaming.connect().listen("/items");
    let listen = |_| {
        let stream = streaming.connect().listen("/items");
        thread::spawn(|| read_to_last(stream))
    };
    let readers: Vec<_> = (1..STREAMS).map(listen).collect();
    // The servers take turns, so that a slow spell of the machine falls on both.
    let round = |_| {
        (
            [&quiet, &streaming].map(|server| served(server, rows, callers)),
            streaming.memory_mib("VmRSS:"),
        )
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    streaming.connect().invoke("action_count", json!({"param_id": "i0", "param_count": -1}));
    let read_mib = median(readers.into_iter().map(|reader| reader.join().unwrap() as f64))
        / f64::from(1 << 20);
    drop(stalled);

    let [without, with] =
        [0, 1].map(|server| median(rounds.iter().map(|(rates, _)| rates[server])));
    let share = median(rounds.iter().map(|([without, with], _)| with / without));
    let (halfway, end) = (rounds[ROUNDS / 2].1, rounds[ROUNDS - 1].1);
    println!(
        "| {rows} | {callers} | {without:.0} | {with:.0} | {share:.2} | {read_mib:.1} | {halfway:.1} | {end:.1} |"
    );
}

pub fn run(sizes: &[usize]) {
    println!(
        "| Rows | Callers | No stream, actions a second | {STREAMS} streams, actions a second | Times no stream \
         | Each reader got, MiB | Resident halfway, MiB | At the end, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    sizes.iter().for_each(|&rows| [1, 64].into_iter().for_each(|callers| report(rows, callers)));
}
