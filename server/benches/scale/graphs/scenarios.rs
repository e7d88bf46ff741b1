//! `axiom test` as a whole process: one scenario on a large graph, beside a hundred.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{OnDisk, scaled, timed};
use crate::client::median;

const SCENARIOS: usize = 100;

fn test(path: &Path) -> f64 {
    let run = || assert!(crate::axiom().arg("test").arg(path).output().unwrap().status.success());
    median((0..3).map(|_| timed(run)))
}

pub fn run(sizes: &[usize]) {
    println!("| Nodes | 1 scenario, ms | {SCENARIOS} scenarios, ms | Times one (at most 5) |");
    println!("|--:|--:|--:|--:|");
    for &size in sizes {
        let graph = scaled(size);
        let (file, count) = (OnDisk::new(&graph), graph["nodes"].as_object().unwrap().len());
        let step = json!({"kind": "call", "method": "authority/getState", "params": {"stateId": "state_shipments_0"}});
        let scenario = json!({"graph": file.path, "steps": [step]}).to_string();
        let path_of = |number: usize| file.path.with_file_name(format!("{number}.axiom-test.json"));
        for number in 0..SCENARIOS {
            fs::write(path_of(number), &scenario).unwrap();
        }
        let (one, all) = (test(&path_of(0)), test(file.folder.path()));
        println!("| {count} | {one:.0} | {all:.0} | {:.1} |", all / one);
    }
}
