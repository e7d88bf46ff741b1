//! Reading a file as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use axiom_agent_api::Graph;
use axiom_schema::{FileId, Finding, Severity};
use xxhash_rust::xxh3::xxh3_128;

use super::version::Version;
use crate::error::CallError;
use crate::locate::{Position, without_bom};

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub enum ReadError {
    /// The bytes could not be had.
    Io(io::Error),
    /// They were read, and are not what was asked for.
    Content(Box<Finding>, Position),
    /// The error is not about the document's own text, but about the file at this path.
    InFile(PathBuf, Box<Self>),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl ReadError {
    pub fn at(text: &str, offset: usize, finding: Finding) -> Self {
        let before = without_bom(&text[..text.floor_char_boundary(offset)]);
        Self::Content(Box::new(finding), Position::START.after(before))
    }

    /// This error, as one about `file`, which lies at `path`.
    pub(super) fn in_file(mut self, path: PathBuf, file: FileId) -> Self {
        if let Self::Content(finding, _) = &mut self {
            finding.file = file;
        }
        Self::InFile(path, Box::new(self))
    }

    /// Refuses policies that cannot be parsed at all. Those that parse and are wrong get findings
    /// instead.
    pub(crate) fn check_policies(graph: &Graph) -> Result<(), Self> {
        match graph.unreadable_policies().zip(graph.policies_text()) {
            Some((cause, text)) => {
                Err(Self::at(text, cause.offset, Finding::clone(&cause.finding)))
            }
            None => Ok(()),
        }
    }

    /// The error for a caller. Its message calls the file `name`.
    pub fn into_call_error(self, code: &'static str, name: impl std::fmt::Display) -> CallError {
        match self {
            Self::InFile(path, error) => error
                .into_call_error(code, path.display().to_string())
                .with("path", path.to_string_lossy()),
            Self::Io(error) => CallError::refused(code, format!("cannot read {name}: {error}")),
            Self::Content(finding, Position { line, column }) => {
                let help =
                    finding.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
                CallError::refused(
                    code,
                    format!("{name}:{line}:{column}: {}{help}", finding.message),
                )
                .with("finding", finding)
                .with("line", line)
                .with("column", column)
            }
        }
    }
}

/// The text of a regular file, BOM included.
pub(crate) fn read_file(path: &Path) -> Result<String, ReadError> {
    decode(read_all(&super::open_regular(path)?)?)
}

/// The text of a file or a pipe, BOM included. The path `-` is standard input.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    if super::fence::is_confined() {
        // Standard input is the client's, and a pipe could wait forever.
        return read_file(path);
    }
    if path == Path::new("-") {
        decode(read_limited(io::stdin(), 0)?)
    } else {
        decode(read_all(&File::open(path)?)?)
    }
}

pub(super) fn read_stamped(file: &File) -> Result<(String, Version), ReadError> {
    // The version is taken before the text is read, so that a write during the read shows as a
    // change.
    let mut version = Version::new(&file.metadata()?, 0);
    let text = decode(read_all(file)?)?;
    version.digest = xxh3_128(text.as_bytes());
    Ok((text, version))
}

fn read_all(file: &File) -> io::Result<Vec<u8>> {
    read_limited(file, file.metadata()?.len())
}

pub(super) fn read_limited(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    if expected <= MAX_FILE_BYTES {
        let mut bytes = Vec::with_capacity(expected as usize);
        if reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES {
            return Ok(bytes);
        }
    }
    let message = format!("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<String, ReadError> {
    let finding = |message: &str| {
        let mut finding =
            Finding::new("INVALID_JSON", Severity::Error, message.to_owned(), String::new());
        finding.help = Some("save it as UTF-8".to_owned());
        finding
    };
    if matches!(
        bytes[..],
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{' | b'[', 0, ..] | [0, b'{' | b'[', ..]
    ) {
        return Err(ReadError::at("", 0, finding("the text is UTF-16")));
    }
    String::from_utf8(bytes).map_err(|error| {
        let cause = error.utf8_error();
        let valid = String::from_utf8_lossy(&error.as_bytes()[..cause.valid_up_to()]);
        let message = match cause.error_len() {
            Some(_) => "the text is not UTF-8",
            None => "the text is cut short: it ends inside a UTF-8 character",
        };
        ReadError::at(&valid, valid.len(), finding(message))
    })
}
