//! How cost grows with the graph, measured through `axiom rpc` as a client sees it.
//!
//! `cargo bench -p axiom` runs every size; `cargo bench -p axiom -- 1000` runs one.

mod client;
mod graphs;

fn main() {
    let asked: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let sizes = |usual: &[usize]| if asked.is_empty() { usual.to_vec() } else { asked.clone() };
    graphs::run(&sizes(&[1_000, 10_000, 100_000]));
}
