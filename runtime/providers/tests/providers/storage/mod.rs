mod contract;
mod local;
mod s3;

use std::io::{self, Cursor, Read};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axiom_providers::{Context, StorageConfig};
use axiom_runtime::adapter::{AdapterError, BlobInfo, BlobStore, Completion, Upload};
use axiom_schema::Id;
use serde_json::{Value, json};

const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// A process with a data folder, and no environment but what a test sets.
struct Process {
    context: Context,
    _tokio: tokio::runtime::Runtime,
    _folder: tempfile::TempDir,
}

impl Process {
    fn new() -> Self {
        let (tokio, folder) =
            (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let mut context =
            Context::new(tokio.handle().clone(), folder.path().canonicalize().unwrap());
        context.variables.clear();
        Self { context, _tokio: tokio, _folder: folder }
    }

    fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.context.variables.insert(name.into(), value.to_string());
    }

    fn try_open(&self, config: &Value, storage: &str) -> Result<Store, String> {
        let config: StorageConfig =
            serde_json::from_value(config.clone()).map_err(|error| error.to_string())?;
        config.open(&self.context, Id::new(storage)).map(Store).map_err(|error| error.0)
    }

    fn open(&self, config: &Value) -> Store {
        self.try_open(config, "storage_files").unwrap()
    }

    #[track_caller]
    fn assert_refuses(&self, config: &Value, words: &str) {
        let refusal = self.try_open(config, "storage_files").err().expect("it opened");
        assert!(refusal.contains(words), "{refusal}");
        assert!(self.context.variables.values().all(|value| !refusal.contains(value)), "{refusal}");
    }
}

fn begin<T: Send + 'static>(
    call: impl FnOnce(Completion<T>),
) -> Box<dyn FnOnce() -> Result<T, AdapterError>> {
    let (sender, receiver) = mpsc::channel();
    call(Completion::new(move |answer| drop(sender.send(answer))));
    Box::new(move || receiver.recv_timeout(WAIT_LIMIT).unwrap())
}

/// A store whose methods wait for their answers.
struct Store(Arc<dyn BlobStore>);

impl Store {
    fn stage(&self, upload: Upload) -> Result<BlobInfo, AdapterError> {
        begin(|done| self.0.stage(upload, done))()
    }

    fn put(&self, bytes: &[u8]) -> BlobInfo {
        self.stage(Upload::new("text/plain", Cursor::new(bytes.to_vec()))).unwrap()
    }

    fn commit(&self, key: &str) -> Result<BlobInfo, AdapterError> {
        begin(|done| self.0.commit(key, done))()
    }

    fn metadata(&self, key: &str) -> Result<BlobInfo, AdapterError> {
        begin(|done| self.0.metadata(key, done))()
    }

    fn read(&self, key: &str) -> Result<(BlobInfo, Vec<u8>), AdapterError> {
        let (mut download, mut bytes) = (begin(|done| self.0.read(key, done))()?, Vec::new());
        download.body.read_to_end(&mut bytes).unwrap();
        Ok((download.info, bytes))
    }

    fn delete(&self, key: &str) {
        begin(|done| self.0.delete(key, done))().unwrap();
    }

    fn staged(&self) -> Vec<BlobInfo> {
        begin(|done| self.0.list_staged(done))().unwrap()
    }

    /// Returns once the store has read `length` bytes. The function then breaks the body off, and
    /// gives the answer.
    fn stall(&self, length: u64) -> impl FnOnce() -> AdapterError {
        let ((reached, has_reached), (release, released)) = (mpsc::channel(), mpsc::channel());
        let body = io::repeat(7).take(length).chain(Stall { reached, released });
        let answer = begin(|done| self.0.stage(Upload::new("text/plain", body), done));
        has_reached.recv_timeout(WAIT_LIMIT).unwrap();
        move || {
            release.send(()).unwrap();
            answer().unwrap_err()
        }
    }
}

struct Stall {
    reached: mpsc::Sender<()>,
    released: mpsc::Receiver<()>,
}

impl Read for Stall {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.reached.send(()).unwrap();
        self.released.recv_timeout(WAIT_LIMIT).unwrap();
        Err(io::ErrorKind::ConnectionReset.into())
    }
}

#[test]
fn memory_keeps_the_contract() {
    contract::check(&Process::new(), &json!({"provider": "memory"}));
}

#[test]
fn a_misspelt_setting_is_refused() {
    for provider in ["memory", "localDirectory", "s3"] {
        Process::new().assert_refuses(
            &json!({"provider": provider, "rot": {"env": "ROOT"}}),
            "unknown field `rot`",
        );
    }
}
