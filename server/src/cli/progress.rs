//! A line on a terminal's stderr that says what a silent command is doing, and for how long.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fmt};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use parking_lot::Mutex;

/// How long a command may be silent before the line appears.
const DELAY: Duration = Duration::from_secs(1);

/// Set only if there is a terminal to draw on.
static BAR: OnceLock<ProgressBar> = OnceLock::new();
static ACTIVITY: Mutex<String> = Mutex::new(String::new());
static SILENT_SINCE: Mutex<Option<Instant>> = Mutex::new(None);

/// `activity` is our own text, and short enough never to wrap.
pub(super) fn start(activity: &str) {
    let is_typed_into = io::stdin().is_terminal() && env::args_os().any(|word| word == "-");
    if is_typed_into || !io::stderr().is_terminal() {
        return;
    }
    set_activity(activity.to_owned());
    *SILENT_SINCE.lock() = Some(Instant::now());
    let style = ProgressStyle::with_template("{line}").expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style.with_key("line", write_line));
    bar.enable_steady_tick(DELAY / 4);
    _ = BAR.set(bar);
}

/// indicatif cannot delay a bar, but it draws nothing for a line that is empty.
fn write_line(state: &ProgressState, line: &mut dyn fmt::Write) {
    if SILENT_SINCE.lock().is_some_and(|since| since.elapsed() >= DELAY) {
        _ = write!(line, "{}... {} s", ACTIVITY.lock(), state.elapsed().as_secs());
    }
}

pub(super) fn set_activity(activity: String) {
    *ACTIVITY.lock() = activity;
}

/// Shows a bar that is filled to `done` out of `total`.
pub(super) fn set_share(activity: &str, done: u64, total: u64) {
    const WIDTH: usize = 30;
    let percent = (done * 100).checked_div(total).unwrap_or(100);
    let filled = "#".repeat(percent as usize * WIDTH / 100);
    set_activity(format!("{activity} [{filled:-<WIDTH$}] {percent}%"));
}

/// Erases the line for good.
pub(super) fn end() {
    if let Some(bar) = BAR.get() {
        bar.disable_steady_tick();
        bar.finish_and_clear();
    }
}

/// Erases the line while `print` writes, and until the command has been silent again.
pub(super) fn aside<T>(print: impl FnOnce() -> T) -> T {
    let Some(bar) = BAR.get() else { return print() };
    bar.suspend(|| {
        let printed = print();
        *SILENT_SINCE.lock() = Some(Instant::now());
        printed
    })
}

/// The writer for logs: stderr, with the line out of the way.
pub(super) struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        aside(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
