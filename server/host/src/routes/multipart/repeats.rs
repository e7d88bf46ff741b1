//! Forms that are sent again under the same `Idempotency-Key`.
//!
//! The key is the invocation's request id, so the authority runs no repeat. But a repeat stages its
//! file anew, and with another reference among its arguments it is refused as another request. To
//! get the first answer, it must bring the first reference, which is remembered here.

use std::collections::VecDeque;

use axiom_runtime::adapter::BlobInfo;
use parking_lot::Mutex;

/// The authority refuses a longer request id.
pub(super) const MAX_KEY_BYTES: usize = 1024;
/// How many forms each route remembers.
const REMEMBERED_FORMS: usize = 1024;

/// The files of the latest forms that had a key, oldest first.
#[derive(Default)]
pub(super) struct SentFiles(Mutex<VecDeque<(String, BlobInfo)>>);

impl SentFiles {
    /// Remembers `file`, and gives the equal files that its sender brought under this key before.
    pub(super) fn add(&self, key: &str, file: &BlobInfo) -> Vec<BlobInfo> {
        let is_equal = |other: &BlobInfo| {
            (&other.owner, &other.checksum, &other.media_type, &other.filename)
                == (&file.owner, &file.checksum, &file.media_type, &file.filename)
        };
        let mut sent = self.0.lock();
        let earlier = sent.iter().filter(|(other_key, other)| other_key == key && is_equal(other));
        let earlier = earlier.map(|(_, other)| other.clone()).collect();
        if sent.len() == REMEMBERED_FORMS {
            sent.pop_front();
        }
        sent.push_back((key.to_owned(), file.clone()));
        earlier
    }

    /// Forgets a file that no receipt can name.
    pub(super) fn forget(&self, file: &BlobInfo) {
        self.0.lock().retain(|(_, other)| other.key != file.key);
    }
}
