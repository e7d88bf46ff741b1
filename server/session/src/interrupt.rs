//! Ctrl-C and SIGTERM end the process between saves, never within one, and leave no lock file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{fs, io};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

/// Work that must not be cut short holds this for reading. A signal takes it for writing, and so
/// waits for that work and keeps more from starting.
static UNFINISHED: RwLock<()> = RwLock::new(());
/// The files that a signal deletes before the process ends.
static TRANSIENT_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Installs the handlers. The process still dies of the signal, which is how a shell knows to stop
/// its script. A second signal ends it at once.
pub fn handle() -> io::Result<()> {
    let was_signalled = Arc::new(AtomicBool::new(false));
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&was_signalled))?;
        flag::register(signal, Arc::clone(&was_signalled))?;
    }
    let end = move || {
        let Some(signal) = signals.forever().next() else { return };
        let (_no_more_work, files) = (UNFINISHED.write(), TRANSIENT_FILES.lock());
        for path in files.iter() {
            _ = fs::remove_file(path);
        }
        _ = low_level::emulate_default_handler(signal);
    };
    std::thread::Builder::new().name("signals".into()).spawn(end).map(drop)
}

/// A signal does not end the process until the guard is dropped.
pub fn postpone() -> RwLockReadGuard<'static, ()> {
    UNFINISHED.read_recursive()
}

/// A file that is deleted when this is dropped, or by a signal before that.
pub(crate) struct TransientFile(PathBuf);

impl TransientFile {
    pub(crate) fn new(path: &Path) -> Self {
        TRANSIENT_FILES.lock().push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for TransientFile {
    fn drop(&mut self) {
        // The file is deleted while the list is locked, so that a signal cannot delete it a second
        // time. By then another process may have made a file of that name.
        let mut files = TRANSIENT_FILES.lock();
        files.retain(|path| *path != self.0);
        _ = fs::remove_file(&self.0);
    }
}
