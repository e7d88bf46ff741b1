//! `axiom check` as a whole process, beside a bare parse of the same file.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{OnDisk, scaled, timed};
use crate::client::median;

/// The binary's own. The system's would make the bare parse slower, and the ratio kinder.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// So few that one file takes one core.
const NODES_PER_FILE: usize = 400;

pub(super) fn check(path: &Path) -> f64 {
    timed(|| assert!(crate::axiom().arg("check").arg(path).output().unwrap().status.success()))
}

/// The processor time of the child processes that have ended. Not a number where there is no
/// `/proc`.
fn children_ms() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let Some((_, fields)) = stat.rsplit_once(')') else { return f64::NAN };
    10.0 * fields
        .split_whitespace()
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
}

pub fn run(sizes: &[usize]) {
    println!("| Nodes | File, MiB | Bare parse, ms | `axiom check`, ms | Times bare (at most 3) |");
    println!("|--:|--:|--:|--:|--:|");
    for &size in sizes {
        let graph = scaled(size);
        let (file, count) = (OnDisk::new(&graph), graph["nodes"].as_object().unwrap().len());
        drop(graph);
        let parse =
            || serde_json::from_str::<Value>(&fs::read_to_string(&file.path).unwrap()).unwrap();
        let rounds = 0..if size < 50_000 { 21 } else { 5 };
        let (bare, checking): (Vec<_>, Vec<_>) =
            rounds.map(|_| (timed(parse), check(&file.path))).unzip();
        let (bare, checking) = (median(bare), median(checking));
        println!(
            "| {count} | {:.1} | {bare:.1} | {checking:.1} | {:.2} |",
            file.mib(),
            checking / bare
        );
    }

    let cores = std::thread::available_parallelism().unwrap();
    println!(
        "\n| Files of about {NODES_PER_FILE} nodes | `axiom check`, ms | Cores busy (of {cores}) |"
    );
    println!("|--:|--:|--:|");
    let file = OnDisk::new(&scaled(NODES_PER_FILE));
    for count in [30, 300] {
        (1..count).for_each(|n| {
            _ = fs::copy(&file.path, file.path.with_file_name(format!("{n}.axiom.json"))).unwrap()
        });
        let before = children_ms();
        let times = [(); 5].map(|()| check(file.folder.path()));
        let busy = (children_ms() - before) / times.iter().sum::<f64>();
        println!("| {count} | {:.0} | {busy:.2} |", median(times));
    }
}
