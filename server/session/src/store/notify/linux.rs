//! Notification through inotify.
//!
//! A folder's watch tells of names that come and go. Each file has a watch of its own for its
//! content, since a write through a hard link in another folder is not told to this one.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use axiom_agent_api::Includes;
use axiom_schema::Id;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::store::included::IncludedFiles;

/// The file systems on which every write passes through this kernel, by the numbers that `statfs`
/// gives: ext2 to ext4, XFS, Btrfs, tmpfs, F2FS, ZFS, overlayfs and bcachefs. On one that is shared
/// over a network or with a virtual machine, the writes of others raise no event.
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0x794c_7630,
    0xca45_1a4e,
];

const OF_FOLDERS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::DONT_FOLLOW);

/// A write to a file that is mapped into memory raises no event, but closing the file does.
const OF_FILES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::DONT_FOLLOW);

pub(in crate::store) struct Notifier {
    queue: OwnedFd,
    /// The document's folder.
    root: PathBuf,
    /// By the number of the watch.
    watched: HashMap<i32, Watched>,
    watch_of: HashMap<Id, i32>,
}

enum Watched {
    /// With the start of its files' paths.
    Folder(String),
    File(Id),
}

impl Notifier {
    pub(in crate::store) fn new() -> io::Result<Self> {
        Ok(Self {
            queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            root: PathBuf::new(),
            watched: HashMap::new(),
            watch_of: HashMap::new(),
        })
    }

    /// Watches these files and folders, and no others. Earlier events are dropped, so the caller
    /// must look at every file afterwards. No link may be among them.
    pub(in crate::store) fn watch(&mut self, listed: &IncludedFiles) -> io::Result<()> {
        let earlier = std::mem::take(&mut self.watched);
        self.root.clone_from(&listed.folder);
        self.watch_of.clear();
        let added = self.add_all(listed);
        for number in earlier.keys().filter(|number| !self.watched.contains_key(number)) {
            let _ = inotify::remove_watch(&self.queue, *number);
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        while events.next().is_ok() {}
        added
    }

    fn add_all(&mut self, listed: &IncludedFiles) -> io::Result<()> {
        for prefix in &listed.searched {
            let folder = self.root.join(prefix);
            if !is_local(&folder)? {
                return Err(io::Error::new(ErrorKind::Unsupported, "its file system is not local"));
            }
            let number = inotify::add_watch(&self.queue, &folder, OF_FOLDERS)?;
            self.watched.insert(number, Watched::Folder(prefix.clone()));
        }
        for path in &listed.paths {
            self.add_file(*path)?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: Id) -> io::Result<()> {
        let number = inotify::add_watch(&self.queue, self.root.join(path.as_str()), OF_FILES)?;
        if let Some(replaced) = self.watch_of.insert(path, number).filter(|old| *old != number) {
            self.watched.remove(&replaced);
            let _ = inotify::remove_watch(&self.queue, replaced);
        }
        self.watched.insert(number, Watched::File(path));
        Ok(())
    }

    /// The watched files that may have been written or replaced since the last call, each with its
    /// place on disk. `None` if more may have happened than that.
    pub(in crate::store) fn touched(&mut self, includes: &Includes) -> Option<Vec<(Id, PathBuf)>> {
        let mut paths = self.read_events(includes)?;
        paths.sort_unstable();
        paths.dedup();
        let mut touched = Vec::new();
        for path in paths {
            // A file that was replaced is another one to the system, and needs a new watch.
            self.add_file(path).ok()?;
            let file = self.root.join(path.as_str());
            file.symlink_metadata().ok().filter(|it| it.is_file() && it.nlink() == 1)?;
            touched.push((path, file));
        }
        Some(touched)
    }

    fn read_events(&self, includes: &Includes) -> Option<Vec<Id>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let mut paths = Vec::new();
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Some(paths),
                event => event.ok()?,
            };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            let prefix = match self.watched.get(&event.wd()) {
                Some(Watched::Folder(prefix)) => prefix,
                Some(Watched::File(path)) => {
                    paths.push(*path);
                    continue;
                }
                None => continue,
            };
            // An event without a name is about the folder itself.
            let path = format!("{prefix}{}", event.file_name()?.to_string_lossy());
            if includes.matches(&path) {
                paths.push(Some(Id::new(&path)).filter(|it| self.watch_of.contains_key(it))?);
            } else if includes.may_lie_below(&path)
                && (event.events().contains(ReadFlags::ISDIR) || self.root.join(path).is_symlink())
            {
                return None;
            }
        }
    }
}

fn is_local(folder: &Path) -> io::Result<bool> {
    Ok(LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(folder)?.f_type as u32)))
}
