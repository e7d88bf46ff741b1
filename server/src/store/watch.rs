//! Following the text of a file that others write.

use std::fs;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use super::version::Version;
use super::{ReadError, open_regular, text};

#[derive(Default)]
pub(crate) struct Watch(Option<Version>);

impl Watch {
    /// The file's text, unless it is what the last call gave. That usually takes one `stat`.
    pub(crate) fn poll(&mut self, path: &Path) -> Result<Option<String>, ReadError> {
        let metadata = fs::metadata(path)?;
        if self.0.is_some_and(|seen| seen.vouches_for(&metadata)) {
            return Ok(None);
        }
        // Stamped first, so a write during the read shows as a change.
        let mut version = Version::new(&metadata, 0);
        let text = text::decode(text::read_all(&open_regular(path)?)?)?;
        version.digest = xxh3_128(text.as_bytes());
        let is_new = self.0.replace(version).is_none_or(|seen| seen.digest != version.digest);
        Ok(is_new.then_some(text))
    }
}
