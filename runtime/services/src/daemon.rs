//! What the servers share: a port, a folder and a process.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const START_LIMIT: Duration = Duration::from_secs(120);

/// A free TCP port that stays free while its server is down. It is below those that the kernel
/// hands out, and holding the UDP port of the same number keeps other tests, in any process, from
/// choosing it.
pub(crate) struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let claim = |attempt| {
            let number = 20_000 + (RandomState::new().hash_one(attempt) % 12_000) as u16;
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok().map(|_| Self { number, _claim })
        };
        (0..1000).find_map(claim).expect("a free port on loopback")
    }
}

pub(crate) struct Daemon {
    process: Option<Child>,
    /// The signal that ends the server and its children at once.
    halt: Signal,
    folder: TempDir,
}

impl Daemon {
    pub(crate) fn new(name: &str, halt: Signal) -> Self {
        Self {
            process: None,
            halt,
            folder: TempDir::with_prefix(format!("axiom-{name}-")).expect("a folder"),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::write(&path, contents).expect("a writable folder");
        path
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.folder().join("log")).unwrap_or_default())
            .into_owned()
    }

    pub(crate) fn spawn(&mut self, command: &mut Command, mut is_ready: impl FnMut() -> bool) {
        let log = || {
            File::options()
                .create(true)
                .append(true)
                .open(self.folder().join("log"))
                .expect("a log")
        };
        command.current_dir(self.folder()).stdin(Stdio::null()).stdout(log()).stderr(log());
        self.process = Some(command.spawn().unwrap_or_else(|error| missing(command, &error)));
        let deadline = Instant::now() + START_LIMIT;
        while !is_ready() {
            self.process.take_if(|process| !matches!(process.try_wait(), Ok(None)));
            assert!(
                self.process.is_some() && Instant::now() < deadline,
                "{command:?} did not start:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Does nothing if the server is down.
    pub(crate) fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process(Pid::from_child(&process), signal);
            let _ = process.wait();
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.end(self.halt);
    }
}

/// Runs a program that must succeed, and gives what it printed.
pub(crate) fn run(command: &mut Command) -> String {
    try_run(command).unwrap_or_else(|stderr| panic!("{command:?} failed:\n{stderr}"))
}

/// Gives a program's stdout, or its stderr if it failed.
pub(crate) fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| missing(command, &error));
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn missing(command: &Command, error: &std::io::Error) -> ! {
    panic!("cannot run {:?}: {error}; run the tests through `.ci/services`", command.get_program())
}
