//! Whether a file's bytes are what its sender says. It is no scan for malware.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MediaType {
    Text,
    Png,
    Jpeg,
    Pdf,
}

impl MediaType {
    /// Without regard to case or parameters.
    pub(super) fn named(name: &str) -> Option<Self> {
        let essence = name.split(';').next().unwrap_or_default().trim();
        [Self::Text, Self::Png, Self::Jpeg, Self::Pdf]
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(essence))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Text => "text/plain",
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Pdf => "application/pdf",
        }
    }

    fn signature(self) -> &'static [u8] {
        match self {
            Self::Text => b"",
            Self::Png => b"\x89PNG\r\n\x1a\n",
            Self::Jpeg => b"\xff\xd8\xff",
            Self::Pdf => b"%PDF-",
        }
    }
}

const HEAD_BYTES: usize = 8;
const BOM: &[u8] = b"\xef\xbb\xbf";
const EXECUTABLES: [&[u8]; 3] = [b"#!", b"MZ", b"\x7fELF"];

/// Judges a file as it arrives. The verdict does not depend on how it was cut into chunks.
pub(super) struct Inspection {
    media_type: MediaType,
    head: Vec<u8>,
    /// For text: the first bytes of a character that the next chunk ends.
    unfinished: Vec<u8>,
    /// For text: how many bytes come before those.
    passed: usize,
}

impl Inspection {
    pub(super) fn new(media_type: MediaType) -> Self {
        Self { media_type, head: Vec::new(), unfinished: Vec::new(), passed: 0 }
    }

    /// An error ends the sentence "The file …".
    pub(super) fn take(&mut self, chunk: &[u8]) -> Result<(), String> {
        if self.head.len() < HEAD_BYTES {
            self.head.extend(chunk.iter().take(HEAD_BYTES - self.head.len()));
            if self.head.len() == HEAD_BYTES {
                self.judge_head()?;
            }
        }
        if self.media_type != MediaType::Text {
            return Ok(());
        }
        self.unfinished.extend_from_slice(chunk);
        let fault = str::from_utf8(&self.unfinished).err();
        let valid = fault.map_or(self.unfinished.len(), |fault| fault.valid_up_to());
        if let Some(at) = self.unfinished[..valid].iter().position(|&byte| byte == 0) {
            return Err(format!("has a NUL at byte {}; save it as UTF-8 text", self.passed + at));
        }
        self.unfinished.drain(..valid);
        self.passed += valid;
        if fault.is_some_and(|fault| fault.error_len().is_some()) {
            Err(self.not_utf8())
        } else {
            Ok(())
        }
    }

    pub(super) fn finish(self) -> Result<(), String> {
        if self.head.is_empty() {
            return Err("is empty".into());
        }
        self.judge_head()?;
        if self.unfinished.is_empty() { Ok(()) } else { Err(self.not_utf8()) }
    }

    fn not_utf8(&self) -> String {
        format!("is not UTF-8, from byte {} on; save it as UTF-8 text", self.passed)
    }

    fn judge_head(&self) -> Result<(), String> {
        let text = self.head.strip_prefix(BOM).unwrap_or(&self.head);
        if !self.head.starts_with(self.media_type.signature()) {
            Err(format!("does not begin as {} does", self.media_type.name()))
        } else if EXECUTABLES.iter().any(|prefix| text.starts_with(prefix)) {
            Err("begins as a program does, with `#!`, `MZ` or an ELF header".into())
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes<'a>(mut chunks: impl Iterator<Item = &'a [u8]>) -> bool {
        let mut inspection = Inspection::new(MediaType::Text);
        chunks
            .try_for_each(|chunk| inspection.take(chunk))
            .and_then(|()| inspection.finish())
            .is_ok()
    }

    #[test]
    fn text_is_judged_in_chunks_as_it_would_be_whole() {
        let pieces: [&[u8]; _] =
            [b"a", b"#!", b"\0", BOM, "ё".as_bytes(), "🙂".as_bytes(), b"\xf0\x9f", b"\x99"];
        for number in 0..pieces.len().pow(4) {
            let file = [1, 8, 64, 512].map(|place| pieces[number / place % pieces.len()]).concat();
            let is_plain = |text: &str| {
                !text.contains('\0')
                    && !text.strip_prefix('\u{feff}').unwrap_or(text).starts_with("#!")
            };
            for size in [1, 2, 3, 5, 64] {
                assert_eq!(
                    passes(file.chunks(size)),
                    str::from_utf8(&file).is_ok_and(is_plain),
                    "{file:?} by {size}"
                );
            }
        }
    }
}
