//! A line on a terminal's stderr that says what a silent command is doing, and for how long.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};
use std::{env, thread};

use parking_lot::Mutex;

/// How long a command may be silent before the line appears.
const PATIENCE: Duration = Duration::from_secs(1);

const ERASE_LINE: &str = "\r\x1b[2K";

static LINE: Mutex<Option<Line>> = Mutex::new(None);

struct Line {
    activity: String,
    started: Instant,
    silent_since: Instant,
    is_shown: bool,
}

impl Line {
    fn draw(&mut self) {
        if self.silent_since.elapsed() >= PATIENCE {
            self.is_shown = true;
            write(&format!(
                "{ERASE_LINE}{}... {} s",
                self.activity,
                self.started.elapsed().as_secs()
            ));
        }
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            write(ERASE_LINE);
        }
    }
}

fn write(text: &str) {
    // Work goes on without its terminal.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// `activity` is our own text, and short enough never to wrap.
pub(super) fn start(activity: &str) {
    let is_typed_into = io::stdin().is_terminal() && env::args_os().any(|word| word == "-");
    if !io::stderr().is_terminal()
        || is_typed_into
        || env::var_os("TERM").is_some_and(|term| term == "dumb")
    {
        return;
    }
    let now = Instant::now();
    *LINE.lock() =
        Some(Line { activity: activity.into(), started: now, silent_since: now, is_shown: false });
    // Without the thread, there is only no line.
    let _ = thread::Builder::new().name("progress".into()).spawn(|| {
        while LINE.lock().as_mut().map(Line::draw).is_some() {
            thread::sleep(PATIENCE / 4);
        }
    });
}

pub(super) fn now(activity: String) {
    if let Some(line) = LINE.lock().as_mut() {
        line.activity = activity;
    }
}

pub(super) fn end() {
    if let Some(mut line) = LINE.lock().take() {
        line.erase();
    }
}

/// Keeps the line out of what `print` writes.
pub(super) fn aside<T>(print: impl FnOnce() -> T) -> T {
    let mut guard = LINE.lock();
    let Some(line) = guard.as_mut() else {
        drop(guard);
        return print();
    };
    line.erase();
    let printed = print();
    line.silent_since = Instant::now();
    printed
}

/// Stderr, for logs.
pub(super) struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        aside(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
