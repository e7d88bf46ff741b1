//! Creating a file with the same owner and permissions as another.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};

/// The extended attribute in which Linux keeps a file's access control list.
const ACCESS_LIST: &[u8] = b"system.posix_acl_access";

/// Linux's limit on a file's attribute names together, and on each value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// The file whose owner, mode and extended attributes a new one takes.
#[derive(Clone, Copy)]
pub(super) struct Template<'a> {
    /// Where the extended attributes are read from. At a graph's first save no file is there yet,
    /// and so there are none.
    pub(super) path: &'a Path,
    pub(super) metadata: &'a Metadata,
}

pub(super) fn create_like(path: &Path, template: Option<Template>) -> io::Result<File> {
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(template.map_or(0o666, |_| 0o600))
        .open(path)?;
    if let Some(Template { path, metadata }) = template {
        // Only root may give a file away; others can still keep its group.
        let _ = fchown(&file, None, Some(metadata.gid()));
        let _ = fchown(&file, Some(metadata.uid()), None);
        copy_attributes(path, &file)?;
        file.set_permissions(metadata.permissions())?;
    }
    Ok(file)
}

/// Under an access control list, the group's bits of the mode are the most that anyone on the list
/// may do. The mode without the list would grant all that to the file's group.
fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
    let Ok(length) = listxattr(from, &mut names[..]) else { return Ok(()) };
    // The new file may have inherited a list from its folder.
    let _ = fremovexattr(to, ACCESS_LIST);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = getxattr(from, name, &mut value[..]);
        let copied =
            length.and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
        // Some attributes only the system may set, and a save should not fail over those.
        if name == ACCESS_LIST {
            copied?;
        }
    }
    Ok(())
}
