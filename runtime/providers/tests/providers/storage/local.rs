use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use axiom_runtime::adapter::BlobLifecycle::Stored;
use serde_json::{Value, json};

use super::{Process, contract};

fn local() -> Value {
    json!({"provider": "localDirectory"})
}

fn folder(process: &Process) -> PathBuf {
    process.context.data.join("blobs/storage_files")
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn it_keeps_the_contract() {
    contract::check(&Process::new(), &local());
}

#[test]
fn everything_is_private() {
    let process = Process::new();
    let store = process.open(&local());
    let file = format!("stored/{}.data", store.commit(&store.put(b"mine").key).unwrap().key);
    for (name, mode) in
        [("..", 0o700), (".", 0o700), ("staged", 0o700), ("stored", 0o700), (&file, 0o600)]
    {
        assert_eq!(
            folder(&process).join(name).metadata().unwrap().permissions().mode() & 0o777,
            mode,
            "{name}"
        );
    }
}

#[test]
fn a_broken_upload_leaves_no_file() {
    let process = Process::new();
    let (store, staged) = (process.open(&local()), folder(&process).join("staged"));
    let break_off = store.stall(1 << 20);
    assert_eq!(names(&staged).len(), 1);
    break_off();
    assert_eq!(names(&staged), [""; 0]);
}

#[test]
fn a_restart_removes_orphaned_parts_and_nothing_else() {
    let process = Process::new();
    let (info, staged) = (process.open(&local()).put(b"kept"), folder(&process).join("staged"));
    for name in [&format!("{}.part", "a".repeat(32)), "notes.part", "notes.data"] {
        fs::write(staged.join(name), "half").unwrap();
    }
    let store = process.open(&local());
    assert_eq!(names(&staged), [&format!("{}.data", info.key), "notes.data", "notes.part"]);
    assert_eq!(store.staged(), [info]);
}

#[test]
fn a_folder_has_one_user_at_a_time() {
    let process = Process::new();
    let _first = process.open(&local());
    process.assert_refuses(&local(), "another process is using it");
}

#[test]
fn a_root_that_is_not_private_and_plain_is_refused() {
    let (mut process, config) =
        (Process::new(), json!({"provider": "localDirectory", "root": {"env": "ROOT"}}));
    process.assert_refuses(&config, "ROOT is not set");
    let data = process.context.data.clone();
    fs::create_dir(data.join("open")).unwrap();
    fs::set_permissions(data.join("open"), Permissions::from_mode(0o755)).unwrap();
    fs::write(data.join("file"), "").unwrap();
    symlink(data.join("open"), data.join("link")).unwrap();
    let roots = [
        (PathBuf::from("relative"), "absolute"),
        (data.join("open"), "mode is 0755; run `chmod 700`"),
        (data.join("file"), "not a folder"),
        (data.join("link"), "symbolic link"),
        (data.join("link/"), "symbolic link"),
        (data.join("link/inner"), "symbolic link"),
        (data.join("open/../inner"), "`..`"),
        (data.join("unmounted/inner"), "its parent folder"),
    ];
    for (root, words) in roots {
        process.set("ROOT", root.display());
        process.assert_refuses(&config, words);
    }
    process.set("ROOT", data.join("new/").display());
    let key = process.open(&config).put(b"here").key;
    assert_eq!(names(&data.join("new/storage_files/staged")), [format!("{key}.data")]);
}

#[test]
fn a_damaged_file_is_named_and_stops_no_sweep() {
    let process = Process::new();
    let store = process.open(&local());
    let (sound, key) = (store.put(b"sound"), store.put(b"damaged").key);
    let file = folder(&process).join(format!("staged/{key}.data"));
    let whole = fs::read(&file).unwrap();
    for rest in
        (0..whole.len() - 1).map(|length| &whole[..length]).chain([&whole[1..], b"\n9999999999\n"])
    {
        fs::write(&file, rest).unwrap();
        assert_eq!(store.read(&key).unwrap_err().code, "BLOB_DAMAGED");
        assert_eq!(store.staged(), std::slice::from_ref(&sound));
    }
}

#[test]
fn a_changed_byte_fails_the_download() {
    let process = Process::new();
    let store = process.open(&local());
    let key = store.put(b"pay 100").key;
    let file = folder(&process).join(format!("staged/{key}.data"));
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen("pay 100", "pay 900", 1)).unwrap();
    let (mut download, mut bytes) =
        (super::begin(|done| store.0.read(&key, done))().unwrap(), Vec::new());
    let error = std::io::Read::read_to_end(&mut download.body, &mut bytes).unwrap_err();
    assert!(error.to_string().contains("BLOB_DAMAGED") && bytes.len() < 7, "{error}");
}

#[test]
fn the_first_layout_opens_and_a_later_one_is_refused() {
    let process = Process::new();
    drop(process.open(&local()));
    let (stored, staged) = ("7f3c1e0a9b5d4c28a6e1f04b2d9c8a37", "c2a94e6d10f74b3e8d5a7c90b1e4f628");
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/blobs-1/storage_files");
    for name in ["format".into(), format!("stored/{stored}.data"), format!("staged/{staged}.data")]
    {
        fs::copy(sample.join(&name), folder(&process).join(name)).unwrap();
    }
    let store = process.open(&local());
    let (info, bytes) = store.read(stored).unwrap();
    assert_eq!((info.filename.as_deref(), info.owner.as_deref()), (Some("журнал.txt"), Some("u1")));
    assert_eq!(
        (info.lifecycle, info.created_unix_ms, &*bytes),
        (Stored, 1_767_225_600_000, &b"boot ok\n"[..])
    );
    assert_eq!(store.staged().iter().map(|info| &info.key).collect::<Vec<_>>(), [staged]);
    drop(store);
    for (text, words) in [("axiom-blobs 2\r\n", "version 2"), ("ext4", "not written by axiom")] {
        fs::write(folder(&process).join("format"), text).unwrap();
        process.assert_refuses(&local(), words);
    }
}
