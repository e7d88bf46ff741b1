//! Following the text of a file that others write.

use std::fs;
use std::path::Path;

use super::version::{Stamp, Version};
use super::{ReadError, open_regular, text};

#[derive(Default)]
pub struct Watch(Option<Version>);

impl Watch {
    /// The file's text, unless it is what the last call gave. That usually takes one `stat`.
    pub fn poll(&mut self, path: &Path) -> Result<Option<String>, ReadError> {
        let metadata = fs::metadata(path)?;
        if self.0.is_some_and(|seen| seen.is_unchanged(Stamp::of(&metadata))) {
            return Ok(None);
        }
        let (text, version) = text::read_stamped(&open_regular(path)?)?;
        let is_new = self.0.replace(version).is_none_or(|seen| seen.digest != version.digest);
        Ok(is_new.then_some(text))
    }
}
