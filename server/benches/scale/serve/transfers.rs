//! One large upload and its download, beside writing and reading a bare file.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::time::{Duration, Instant};

use axiom_test_services::S3;
use serde_json::json;

use super::server::Server;

const STORAGE: &str = "/axiom/blob/storage_files";

fn write_noise(mut output: impl Write, mib: u64) {
    let mut noise = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    (0..mib).for_each(|_| output.write_all(&noise).unwrap());
}

fn mib_per_second(mib: u64, start: Instant) -> f64 {
    mib as f64 / start.elapsed().as_secs_f64()
}

fn bare(mib: u64) {
    let (folder, start) = (super::scratch(), Instant::now());
    let file = File::create(folder.path().join("bare")).unwrap();
    write_noise(&file, mib);
    file.sync_all().unwrap();
    let (up, start) = (mib_per_second(mib, start), Instant::now());
    let mut file =
        BufReader::with_capacity(1 << 16, File::open(folder.path().join("bare")).unwrap());
    assert_eq!(io::copy(&mut file, &mut io::sink()).unwrap(), mib << 20);
    println!("| A bare file | {mib} | {up:.0} | {:.0} | |", mib_per_second(mib, start));
}

fn served(store: &str, server: Server, mib: u64) {
    let mut connection = server.connect();
    let (at_rest, start) = (server.memory_mib("VmRSS:"), Instant::now());
    let file = connection.upload(STORAGE, mib << 20, |body| write_noise(body, mib));
    let (up, path) = (
        mib_per_second(mib, start),
        format!("{STORAGE}/{}", file["field_blob_key"].as_str().unwrap()),
    );
    connection.invoke("action_keep", json!({"param_file": file}));
    // The object is committed by an effect, after the answer.
    let attempt = |_| {
        std::thread::sleep(Duration::from_millis(100));
        let start = Instant::now();
        server.connect().download(&path).map(|length| (length, mib_per_second(mib, start)))
    };
    let (length, down) = (0..300).find_map(attempt).expect("the object is committed");
    assert_eq!(length, mib << 20);
    println!(
        "| {store} | {mib} | {up:.0} | {down:.0} | {:.1} |",
        server.memory_mib("VmHWM:") - at_rest
    );
}

pub fn run(mib: u64) {
    let has_s3 = super::is_installed("S3", "weed");
    println!(
        "| Store | File, MiB | Upload, MiB a second | Download, MiB a second | Peak above rest, MiB |"
    );
    println!("|---|--:|--:|--:|--:|");
    bare(mib);
    served("Local directory", Server::start(json!({}), &[], 0), mib);
    if has_s3 {
        let s3 = S3::start();
        let bucket = json!({
            "provider": "s3", "bucket": S3::BUCKET, "region": S3::REGION, "endpoint": {"env": "ORIGIN"},
            "accessKeyId": {"env": "KEY"}, "secretAccessKey": {"env": "SECRET"},
        });
        let variables = [
            ("ORIGIN", &*s3.endpoint()),
            ("KEY", S3::ACCESS_KEY_ID),
            ("SECRET", S3::SECRET_ACCESS_KEY),
        ];
        served(
            "S3 (SeaweedFS)",
            Server::start(json!({"storages": {"storage_files": bucket}}), &variables, 0),
            mib,
        );
    }
}
