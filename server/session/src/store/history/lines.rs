//! Reading lines from the end of a file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const FIRST_READ_BYTES: usize = 4096;

/// The parts of a range between its line breaks, last first.
pub(super) struct Backwards {
    file: File,
    unread: Range<u64>,
    /// The bytes that were read and not yet returned. `None` once the range's first line has been
    /// returned.
    held: Option<Vec<u8>>,
}

impl Backwards {
    pub(super) fn new(file: File, range: Range<u64>) -> Self {
        Self { file, unread: range, held: Some(Vec::new()) }
    }
}

impl Iterator for Backwards {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut held = self.held.take()?;
        loop {
            if let Some(at) = memchr::memrchr(b'\n', &held) {
                let line = held.split_off(at + 1);
                held.pop();
                self.held = Some(held);
                return Some(Ok(line));
            }
            if self.unread.is_empty() {
                return Some(Ok(held));
            }
            // Each read doubles what is held, so that a long line takes linear time.
            let length =
                (self.unread.end - self.unread.start).min(held.len().max(FIRST_READ_BYTES) as u64);
            self.unread.end -= length;
            let mut earlier = vec![0; length as usize];
            match self.file.read_exact_at(&mut earlier, self.unread.end) {
                // A writer has taken back its unfinished line. What we hold of it will not parse.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
                Err(error) => return Some(Err(error)),
                Ok(()) => {}
            }
            earlier.append(&mut held);
            held = earlier;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn it_agrees_with_splitting() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let rarity = 1 << rng.u32(..15);
            let bytes: Vec<_> = (0..rng.usize(3..30_000))
                .map(|_| if rng.u32(..rarity) == 0 { b'\n' } else { rng.u8(32..) })
                .collect();
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&bytes).unwrap();
            let lines: Vec<_> =
                Backwards::new(file, 3..bytes.len() as u64).map(Result::unwrap).collect();
            assert!(lines.iter().eq(bytes[3..].rsplit(|byte| *byte == b'\n')));
        }
    }
}
