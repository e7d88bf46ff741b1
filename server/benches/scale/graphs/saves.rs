//! A commit with autosave: in one file beside a bare write and flush of the same bytes, and in many
//! files beside the smallest graph.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::check::check;
use super::{OPENINGS, OnDisk, commit, scaled, timed};
use crate::client::{Client, median};

pub fn run(sizes: &[usize]) {
    in_one_file(sizes);
    println!();
    in_many_files(sizes);
}

/// After `axiom split`, with its 200 nodes to a file.
fn in_many_files(sizes: &[usize]) {
    println!(
        "| Nodes | Files | Open and validate, ms | `axiom check`, ms | Commit, ms | Commit and \
         save, ms | Times the first row (at most 2) | Peak with saves, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut first = None;
    for &size in sizes {
        let graph = scaled(size);
        let file = OnDisk::new(&graph);
        assert!(crate::axiom().arg("split").arg(&file.path).output().unwrap().status.success());
        let files =
            fs::read_dir(file.path.with_file_name("scaled.nodes")).map_or(1, Iterator::count);
        let opening = median((0..OPENINGS).map(|_| file.open_and_validate().1));
        let checking = median((0..OPENINGS).map(|_| check(&file.path)));

        let nodes = graph["nodes"].as_object().unwrap();
        let actions = || nodes.values().filter(|node| node.get("guards").is_some()).cycle();
        let commits = |client: &mut Client, count: usize| {
            let numbered = actions().take(count).enumerate();
            median(numbered.map(|(serial, action)| commit(client, action, serial)))
        };
        let committing = commits(&mut file.open_and_validate().0, 501);
        let mut client = Client::start();
        client.call("graph/open", json!({"path": file.path}));
        let saving = commits(&mut client, 101);
        let (count, growth) = (nodes.len(), saving / *first.get_or_insert(saving));
        println!(
            "| {count} | {files} | {opening:.0} | {checking:.0} | {committing:.3} | {saving:.2} | \
             {growth:.2} | {:.0} |",
            client.peak_mib()
        );
    }
}

fn in_one_file(sizes: &[usize]) {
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
