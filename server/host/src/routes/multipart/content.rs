//! Whether a file's bytes are what its sender says. It is no scan for malware.

use mime::Mime;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MediaType {
    Text,
    Png,
    Jpeg,
    Pdf,
}

impl MediaType {
    /// The type that a `Content-Type` names, without regard to case or parameters.
    pub(super) fn named(name: &str) -> Option<Self> {
        // `mime` refuses some parameters that RFC 9110 allows, such as one with a space before its
        // semicolon, so it is given none.
        let essence: Mime = name.split(';').next()?.trim().parse().ok()?;
        [Self::Text, Self::Png, Self::Jpeg, Self::Pdf].into_iter().find(|it| it.mime() == essence)
    }

    pub(super) fn mime(self) -> Mime {
        match self {
            Self::Text => mime::TEXT_PLAIN,
            Self::Png => mime::IMAGE_PNG,
            Self::Jpeg => mime::IMAGE_JPEG,
            Self::Pdf => mime::APPLICATION_PDF,
        }
    }

    /// The bytes that a file of this type must begin with. `infer` checks less: it takes `%PDF`
    /// anywhere in the first 1,024 bytes, and half of PNG's signature.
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
    /// For text: how many bytes come before `unfinished`.
    passed: usize,
}

impl Inspection {
    pub(super) fn new(media_type: MediaType) -> Self {
        Self { media_type, head: Vec::new(), unfinished: Vec::new(), passed: 0 }
    }

    /// Checks the next chunk. An error completes the sentence "The file …".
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
        let error = str::from_utf8(&self.unfinished).err();
        let valid = error.map_or(self.unfinished.len(), |error| error.valid_up_to());
        if let Some(at) = self.unfinished[..valid].iter().position(|&byte| byte == 0) {
            return Err(format!("has a NUL at byte {}; save it as UTF-8 text", self.passed + at));
        }
        self.unfinished.drain(..valid);
        self.passed += valid;
        if error.is_some_and(|error| error.error_len().is_some()) {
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
            Err(format!("does not begin as {} does", self.media_type.mime()))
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
    fn a_type_is_named_in_any_case_and_with_any_parameters() {
        for name in ["TEXT/Plain", " text/plain ; charset=utf-8", "text/plain;\ta=\"\"; b"] {
            assert!(MediaType::named(name) == Some(MediaType::Text), "{name}");
        }
        for name in [
            "",
            "*/*",
            "text/*",
            "text/plain+xml",
            "text/plain, text/html",
            "text/html; a=text/plain",
        ] {
            assert!(MediaType::named(name).is_none(), "{name}");
        }
    }

    #[test]
    fn a_signature_must_be_whole_and_come_first() {
        let cases: [(MediaType, &[u8], bool); _] = [
            (MediaType::Pdf, b"%PDF-1.7", true),
            (MediaType::Pdf, b"<p>%PDF-1.7", false),
            (MediaType::Png, b"\x89PNG\r\n\x1a\n", true),
            (MediaType::Png, b"\x89PNG<html>", false),
            (MediaType::Text, b"\x7fELF", false),
        ];
        for (media_type, file, is_accepted) in cases {
            let mut inspection = Inspection::new(media_type);
            let outcome = inspection.take(file).and_then(|()| inspection.finish());
            assert_eq!(outcome.is_ok(), is_accepted, "{file:?}");
        }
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
