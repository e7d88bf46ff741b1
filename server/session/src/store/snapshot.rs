//! Reading a graph and its policies as they were at one moment, without a lock.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use axiom_agent_api::Graph;

use super::policies::Content;
use super::version::{Stamp, Version, digest_of};
use super::{Lock, ReadError, open_regular, parse_graph, pending, read_text, text};

/// How often the files are read before giving up. They are read again whenever a save has replaced
/// the graph during the read.
const MAX_ATTEMPTS: usize = 1000;

pub(super) struct Snapshot {
    /// The graph's text, or `None` if it has not changed from the known version.
    pub(super) text: Option<String>,
    pub(super) version: Version,
    pub(super) policies: Content,
}

impl Snapshot {
    pub(super) fn take(path: &Path, known: Option<Version>) -> Result<Self, ReadError> {
        if pending::is_left_beside(path) {
            // An interrupted save is finished now, because git and editors know nothing of its
            // note. What is read below is right even if that fails.
            if let Err(error) =
                Lock::acquire_if_free(path).and_then(|lock| lock.map_or(Ok(()), |it| it.settle()))
            {
                tracing::info!("cannot finish an interrupted save of {path:?}: {error}");
            }
        }
        for _ in 0..MAX_ATTEMPTS {
            let (text, version) = read_unless_known(open_regular(path)?, known)?;
            let policies = pending::policies_of(path, version.digest)?;
            if Stamp::of(&fs::metadata(path)?) == version.stamp {
                return Ok(Self { text, version, policies });
            }
        }
        Err(io::Error::other("another program keeps writing it").into())
    }
}

fn read_unless_known(
    mut file: File,
    known: Option<Version>,
) -> Result<(Option<String>, Version), ReadError> {
    let metadata = file.metadata()?;
    if let Some(known) = known.filter(|known| known.stamp.size == metadata.len()) {
        let version = Version::new(&metadata, known.digest);
        if digest_of(&file)? == version.digest {
            return Ok((None, version));
        }
        file.rewind()?;
    }
    text::read_stamped(&file).map(|(text, version)| (Some(text), version))
}

/// The texts of an application, BOMs included.
pub(crate) struct Texts {
    pub graph: String,
    pub policies: Option<String>,
}

impl Texts {
    /// A pipe, or `-` for standard input, has no policies.
    pub(crate) fn read(path: &Path) -> Result<Self, ReadError> {
        let is_descriptor = path == Path::new("-")
            || path.starts_with("/dev/fd")
            || path == Path::new("/dev/stdin");
        if is_descriptor || !path.is_file() {
            return Ok(Self { graph: read_text(path)?, policies: None });
        }
        Self::of_file(path)
    }

    pub(crate) fn of_file(path: &Path) -> Result<Self, ReadError> {
        let Snapshot { text, policies, .. } = Snapshot::take(path, None)?;
        Ok(Self { graph: text.unwrap_or_default(), policies: policies.text })
    }

    /// See [`parse_graph`] for `relative`.
    pub(crate) fn parse(&self, relative: Option<&Graph>) -> Result<Graph, ReadError> {
        Ok(parse_graph(&self.graph, relative)?.with_policies(self.policies.as_deref()))
    }
}
