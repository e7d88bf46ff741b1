//! A commit with autosave, beside a bare write and flush of the same bytes.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::{OnDisk, commit, scaled, timed};
use crate::client::{Client, median};

pub fn run(sizes: &[usize]) {
    println!(
        "| Nodes | File, MiB | Bare write and flush, ms | Commit and save, ms | Times bare (at most 2) |"
    );
    println!("|--:|--:|--:|--:|--:|");
    for &size in sizes {
        let graph = scaled(size);
        let (file, mut client) = (OnDisk::new(&graph), Client::start());
        let count = client.call("graph/open", json!({"path": file.path})).0["nodeCount"].take();
        let (bytes, copy) = (fs::read(&file.path).unwrap(), file.path.with_file_name("bare"));
        // Each side frees its last file's blocks in this time, so that the other does not wait for
        // that.
        let rest = || {
            std::thread::sleep(
                Duration::from_nanos(2 * bytes.len() as u64) + Duration::from_millis(5),
            )
        };
        let actions = graph["nodes"]
            .as_object()
            .unwrap()
            .values()
            .filter(|node| node.get("guards").is_some());
        let rounds = actions.cycle().take(if size < 50_000 { 31 } else { 11 }).enumerate().map(
            |(serial, action)| {
                let bare = timed(|| {
                    File::create(&copy)
                        .and_then(|mut it| it.write_all(&bytes).and(it.sync_all()))
                        .unwrap()
                });
                fs::remove_file(&copy).unwrap();
                rest();
                let saving = commit(&mut client, action, serial);
                rest();
                (bare, saving)
            },
        );
        let (bare, saving): (Vec<_>, Vec<_>) = rounds.unzip();
        let (bare, saving) = (median(bare), median(saving));
        println!(
            "| {count} | {:.1} | {bare:.1} | {saving:.1} | {:.2} |",
            file.mib(),
            saving / bare
        );
    }
}
