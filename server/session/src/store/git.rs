//! Reading an application as a commit of git has it, by running `git`.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use axiom_agent_api::{Loader, SkippedFile, Sources};
use axiom_schema::{FileId, Id};

use super::ReadError;
use super::policies::{is_named_as_graph, named_after};
use super::text::{decode, read_limited};

/// A file in a tree of git.
pub(crate) struct Entry {
    pub path: String,
    /// The id of its content.
    pub object: String,
    is_link: bool,
}

/// What git prints, without the last line break.
pub(crate) fn run(arguments: &[&str]) -> io::Result<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let cause = complaint.lines().next().unwrap_or_default().trim_start_matches("fatal: ");
        return Err(io::Error::other(format!("there is no such file, and git says: {cause}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

/// Every file below `tree`, which is a revision or `REVISION:FOLDER`.
pub(crate) fn files_in(tree: &str) -> io::Result<Vec<Entry>> {
    let listing = run(&["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", tree])?;
    let mut entries = Vec::new();
    for (head, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
        if let [mode, "blob", object] = head.split(' ').collect::<Vec<_>>()[..] {
            let is_link = mode == "120000";
            entries.push(Entry { path: path.to_owned(), object: object.to_owned(), is_link });
        }
    }
    Ok(entries)
}

/// The documents among `files` that could include the one at `path`, nearest first.
pub(crate) fn documents_above<'a>(files: &'a [Entry], path: &str) -> Vec<&'a str> {
    let mut documents = Vec::new();
    for file in files.iter().filter(|file| is_named_as_graph(Path::new(&file.path))) {
        if path.starts_with(folder_and_name(&file.path).0) {
            documents.push(file.path.as_str());
        }
    }
    documents.sort_by_key(|document| std::cmp::Reverse(folder_and_name(document).0.len()));
    documents
}

/// The folder is empty, or ends in `/`.
pub(crate) fn folder_and_name(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// As in git, `document` starts at the top of the repository, unless it starts with `./` or `../`.
pub(super) fn sources(
    revision: &str,
    document: &str,
    loader: &mut Loader,
) -> Result<Sources, ReadError> {
    if revision.is_empty() || document.contains('\n') {
        return Err(io::Error::other("there is no such file, nor is it REVISION:PATH").into());
    }
    let tree = format!("{revision}^{{tree}}");
    let tree = run(&["rev-parse", "--verify", "--end-of-options", &tree])?;
    let (folder, name) = folder_and_name(document);
    let policies_name = named_after(Path::new(name)).to_string_lossy().into_owned();
    let names = [name, &policies_name].map(|name| format!("{tree}:{folder}{name}"));
    let mut contents = contents_of(&names)?.into_iter();
    let Some(bytes) = contents.next().flatten() else {
        return Err(io::Error::new(ErrorKind::NotFound, "that revision has no such file").into());
    };
    let decode_other = |bytes, file: FileId| {
        decode(bytes)
            .map_err(|error| error.in_file(format!("{revision}:{folder}{file}").into(), file))
    };
    let policies_file = FileId::Policies(Id::new(&policies_name));
    let policies = contents.next().flatten().map(|bytes| decode_other(bytes, policies_file));
    let mut sources = Sources {
        document_name: name.to_owned(),
        policies_name,
        policies: policies.transpose()?,
        ..Sources::of_document(decode(bytes)?)
    };

    let includes = loader.includes(name, &sources.document).unwrap_or_default();
    if includes.is_empty() {
        return Ok(sources);
    }
    let (mut paths, mut objects) = (Vec::new(), Vec::new());
    for entry in files_in(&format!("{tree}:{folder}"))? {
        if !includes.matches(&entry.path) {
            continue;
        }
        let path = Id::new(&entry.path);
        if entry.is_link {
            let cause = "is a link, which is not followed in a revision of git".to_owned();
            sources.skipped.push(SkippedFile { path, cause });
        } else {
            paths.push(path);
            objects.push(entry.object);
        }
    }
    for (path, bytes) in paths.into_iter().zip(contents_of(&objects)?) {
        let bytes =
            bytes.ok_or_else(|| io::Error::other(format!("git lacks the text of {path}")))?;
        sources.included.push((path, Arc::new(decode_other(bytes, FileId::Nodes(path))?)));
    }
    Ok(sources)
}

/// The content of each of these files, from one process. `None` for one that does not exist.
fn contents_of(names: &[String]) -> io::Result<Vec<Option<Vec<u8>>>> {
    let mut command = Command::new("git");
    command.args(["cat-file", "--batch", "--follow-symlinks"]).stderr(Stdio::null());
    let mut git = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = git.stdin.take().expect("it was piped");
    let output = BufReader::new(git.stdout.take().expect("it was piped"));
    let contents = thread::scope(|scope| {
        // Git answers while it reads, so with one thread both pipes could fill up.
        scope.spawn(move || input.write_all((names.join("\n") + "\n").as_bytes()));
        let mut output = output;
        names.iter().map(|name| next_content(&mut output, name)).collect()
    });
    git.wait()?;
    contents
}

fn next_content(output: &mut impl BufRead, name: &str) -> io::Result<Option<Vec<u8>>> {
    let mut head = String::new();
    output.read_line(&mut head)?;
    if head.ends_with(" missing\n") {
        return Ok(None);
    }
    let words: Vec<_> = head.split_whitespace().collect();
    let size = if let [_, "blob", size] = words[..] { size.parse().ok() } else { None };
    let Some(size) = size else {
        let path = name.split_once(':').map_or(name, |(_, path)| path);
        return Err(io::Error::other(format!("{path} is not a file in that revision")));
    };
    let bytes = read_limited(output.by_ref().take(size), size)?;
    output.read_exact(&mut [0])?;
    Ok(Some(bytes))
}
