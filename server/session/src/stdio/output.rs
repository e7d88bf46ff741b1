//! Writing answers without waiting for the client to read them.
//!
//! A client may write all its requests before it reads any answer. If we blocked on a full pipe, we
//! would stop reading, and the client would block too.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// With this much unread, we stop taking requests until the client catches up.
const MAX_BACKLOG_BYTES: usize = 256 << 20;

/// How much a pipe that polls as writable takes without blocking.
const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

pub struct Output {
    file: File,
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

#[derive(Default)]
struct Backlog {
    lines: VecDeque<Vec<u8>>,
    /// The length of `lines`, and of the line that is being written.
    bytes: usize,
    failed: Option<io::ErrorKind>,
    has_thread: bool,
}

impl Output {
    pub fn stdout() -> io::Result<Arc<Self>> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Arc::new(Self { file, backlog: Mutex::default(), changed: Condvar::new() }))
    }

    pub fn send(self: &Arc<Self>, line: String) -> io::Result<()> {
        self.send_bytes((line + "\n").into_bytes())
    }

    /// Writes what fits at once, and leaves the rest to the output thread.
    pub fn send_bytes(self: &Arc<Self>, mut line: Vec<u8>) -> io::Result<()> {
        let mut backlog = self.backlog.lock();
        self.changed.wait_while(&mut backlog, |backlog| {
            backlog.bytes > MAX_BACKLOG_BYTES && backlog.failed.is_none()
        });
        if let Some(kind) = backlog.failed {
            return Err(kind.into());
        }
        let mut written = 0;
        while backlog.bytes == 0
            && written < line.len()
            && self.is_writable(Some(&Timespec::default()))
        {
            written += (&self.file).write(&line[written..line.len().min(written + PIPE_BUF)])?;
        }
        if written < line.len() {
            if !backlog.has_thread {
                // It starts only now, since with glibc each thread takes 64 MiB of address space.
                // Under `ulimit -v`, the large stacks of a server must get theirs first.
                let writer = Arc::clone(self);
                std::thread::Builder::new().name("output".into()).spawn(move || writer.drain())?;
                backlog.has_thread = true;
            }
            line.drain(..written);
            backlog.bytes += line.len();
            backlog.lines.push_back(line);
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Waits until all is written, or cannot be.
    pub fn finish(&self) {
        self.changed.wait_while(&mut self.backlog.lock(), |backlog| {
            backlog.bytes > 0 && backlog.failed.is_none()
        });
    }

    fn is_writable(&self, timeout: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], timeout) == Ok(1)
    }

    /// The loop of the output thread, which writes the backlog.
    fn drain(&self) {
        let mut backlog = self.backlog.lock();
        while backlog.failed.is_none() {
            let Some(line) = backlog.lines.pop_front() else {
                self.changed.wait(&mut backlog);
                continue;
            };
            let written = parking_lot::MutexGuard::unlocked(&mut backlog, || self.write_all(&line));
            backlog.bytes -= line.len();
            backlog.failed = written.err().map(|error| error.kind());
            self.changed.notify_all();
        }
    }

    /// Unlike `Write::write_all`, this waits when the pipe is full, since some clients give us a
    /// descriptor that does not block.
    fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.file).write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) =>
                {
                    self.is_writable(None);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
