//! The lock that keeps a store or a folder of blobs to one process.

use std::fs::{File, TryLockError};

pub(crate) struct FileLock(File);

impl FileLock {
    pub(crate) fn try_take(file: File) -> Result<Self, TryLockError> {
        file.try_lock()?;
        Ok(Self(file))
    }
}

impl Drop for FileLock {
    /// Closing is not enough while a child process, between its fork and its exec, holds a copy of
    /// the file.
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_the_file_does_not_keep_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let open = || File::open(folder.path()).unwrap();
        let file = open();
        let _copy = file.try_clone().unwrap();
        let lock = FileLock::try_take(file).unwrap();
        assert!(matches!(FileLock::try_take(open()), Err(TryLockError::WouldBlock)));
        drop(lock);
        assert!(FileLock::try_take(open()).is_ok());
    }
}
