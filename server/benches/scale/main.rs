//! How cost grows with the graph and with the data, measured through `axiom rpc`, `lsp` and `serve`
//! as a client sees it.
//!
//! `cargo bench -p axiom` prints every table; `cargo bench -p axiom -- feed 100` prints one, at one
//! size. `AXIOM_BINARY` names another build to measure.

mod client;
mod editor;
mod feed;
mod graphs;
mod migration;
mod references;
mod rows;
mod serve;

use std::process::Command;

type Table = (&'static str, fn(&[usize]), &'static [usize]);

const TABLES: &[Table] = &[
    ("graphs", graphs::run, &[1_000, 10_000, 100_000]),
    ("saves", graphs::saves::run, &[1_000, 10_000, 100_000]),
    ("readers", graphs::readers::run, &[10_000, 100_000]),
    ("transactions", graphs::transactions::run, &[10_000, 100_000]),
    ("check", graphs::check::run, &[1_000, 10_000, 100_000]),
    ("scenarios", graphs::scenarios::run, &[1_000, 10_000]),
    ("commits", graphs::commits::run, &[100_000, 1_000_000]),
    ("references", references::run, &[1_000, 100_000]),
    ("feed", feed::run, &[100, 10_000, 100_000]),
    ("rows", rows::run, &[100, 100_000, 1_000_000]),
    ("lists", rows::served::lists, &[1_000, 100_000]),
    ("joins", rows::served::joins, &[20_000]),
    ("reads", serve::reads::run, &[1_000]),
    ("editor", editor::run, &[1_000, 10_000]),
    ("serve", serve::run, &[1_000, 1_000_000]),
    ("streams", serve::streams::run, &[1_000, 100_000]),
    ("tables", serve::tables::run, &[1_000, 1_000_000]),
    ("workflows", serve::workflows::run, &[1_000, 1_000_000]),
    ("migration", migration::run, &[1_000_000]),
];

fn axiom() -> Command {
    Command::new(
        std::env::var_os("AXIOM_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_axiom").into()),
    )
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let sizes: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    let is_named = |table: &Table| arguments.iter().any(|argument| argument == table.0);
    for (_, run, usual) in
        TABLES.iter().filter(|table| is_named(table) || !TABLES.iter().any(is_named))
    {
        run(if sizes.is_empty() { usual } else { &sizes });
        println!();
    }
}
