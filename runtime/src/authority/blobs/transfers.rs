//! Uploads and downloads. Their rules are judged in a chore, so on durable state and without
//! waiting behind invocations.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axiom_schema::Diagnostic;

use super::storage::{DENIED, NOT_FOUND, Storage, ask_metadata};
use super::{access, marks, owners};
use crate::Value;
use crate::adapter::{AdapterError, BlobInfo, Body, Download, Upload};
use crate::authority::Authority;
use crate::authority::codes::stopped;
use crate::authority::core::{Core, Deadline};

/// The longest that a media type or a filename may be, since state holds both.
const MAX_LABEL_BYTES: usize = 1024;

impl Authority {
    /// Stages an upload if the storage's rules allow it. The body is not read before they do.
    pub fn stage_blob(
        &mut self,
        storage_id: &str,
        credential: Option<String>,
        upload: Upload,
        reply: impl FnOnce(Result<BlobInfo, Diagnostic>) + Send + 'static,
    ) {
        let announced = Announced {
            media_type: upload.media_type.clone(),
            filename_bytes: upload.filename.as_ref().map_or(0, String::len),
            size: upload.size.unwrap_or(0),
        };
        admit_upload(self, storage_id, credential, announced, |core, admission| match admission {
            Ok((storage, principal)) => stage(core, storage, &principal, upload, reply),
            Err(why) => reply(Err(why)),
        });
    }

    /// Judges an upload without staging it.
    pub(crate) fn authorize_blob_upload(
        &mut self,
        storage_id: &str,
        credential: Option<String>,
        media_type: &str,
        size: u64,
        reply: impl FnOnce(Result<(), Diagnostic>) + Send + 'static,
    ) {
        let announced = Announced { media_type: media_type.into(), filename_bytes: 0, size };
        admit_upload(self, storage_id, credential, announced, |_, admission| {
            reply(admission.map(drop))
        });
    }

    /// A key that is missing, staged or forbidden gets one and the same diagnostic, as does any key
    /// while the store fails.
    pub fn authorize_blob_read(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<String>,
        reply: impl FnOnce(Result<BlobInfo, Diagnostic>) + Send + 'static,
    ) {
        admit_read(self, storage_id, key, credential, read_denial, |_, admission| {
            reply(admission.map(|(_, info)| info))
        });
    }

    /// Opens an object for a caller whom `authorize_blob_read` admits.
    pub fn read_blob(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<String>,
        reply: impl FnOnce(Result<Download, Diagnostic>) + Send + 'static,
    ) {
        admit_read(self, storage_id, key, credential, read_denial, |core, admission| {
            let (storage, info) = match admission {
                Ok(admitted) => admitted,
                Err(why) => return reply(Err(why)),
            };
            let store = storage.store(core);
            core.ask(
                Deadline::Lookup,
                |done| store.read(&info.key, done),
                move |_, download| {
                    reply(download.map_err(|why| unreadable(storage).with("cause", why)))
                },
            );
        });
    }

    /// As `read_blob`, for a host that serves the object. `choose` is asked, once the caller is
    /// admitted, which of its bytes are wanted. A store that is away is `BLOB_STORAGE_UNAVAILABLE`,
    /// so that the caller tries again.
    pub fn download_blob(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<String>,
        choose: impl FnOnce(&BlobInfo) -> Range<u64> + Send + 'static,
        reply: impl FnOnce(Result<Download, Diagnostic>) + Send + 'static,
    ) {
        admit_read(self, storage_id, key, credential, outage, |core, admission| {
            let (storage, info) = match admission {
                Ok(admitted) => admitted,
                Err(why) => return reply(Err(why)),
            };
            let (store, chosen) = (storage.store(core), choose(&info));
            let range = chosen.start..chosen.end.min(info.size);
            if range.is_empty() {
                return reply(Ok(Download { info, body: Box::new(io::empty()) }));
            }
            let is_whole = range == (0..info.size);
            let read = |done| {
                if is_whole {
                    store.read(&info.key, done)
                } else {
                    store.read_range(&info.key, range, done)
                }
            };
            core.ask(Deadline::Lookup, read, move |_, download| {
                reply(match download {
                    Ok(download) => Ok(download),
                    Err(error) if is_outage(&error) => Err(outage(storage)),
                    Err(error) if error.code == NOT_FOUND => Err(unreadable(storage)),
                    Err(error) => Err(storage.store_error(error)),
                });
            });
        });
    }
}

/// What is known of an upload before its body is read.
struct Announced {
    media_type: String,
    filename_bytes: usize,
    size: u64,
}

fn admit_upload(
    authority: &mut Authority,
    storage_id: &str,
    credential: Option<String>,
    announced: Announced,
    then: impl FnOnce(&mut Core, Result<(Storage, Value), Diagnostic>) + Send + 'static,
) {
    access::admit_to_storage(authority, storage_id, credential, move |authority, admission| {
        let (storage, principal) = match admission {
            Ok(admitted) => admitted,
            Err(why) => return then(&mut authority.core, Err(why)),
        };
        let judge = move |authority: &mut Authority| {
            access::check_uploader(&mut authority.core, storage, &principal)?;
            check_announced(&authority.core, storage, &announced)?;
            Ok((storage, principal.clone()))
        };
        authority.core.queue.chore("upload-access", judge, |authority, verdict| {
            then(&mut authority.core, verdict.flatten())
        });
    });
}

fn check_announced(core: &Core, storage: Storage, upload: &Announced) -> Result<(), Diagnostic> {
    let limit = size_limit(core, storage);
    if upload.size > limit {
        return Err(too_large(storage, limit));
    }
    if let Some(accepted) = &storage.node(core).accepted_media_types
        && !accepted.iter().any(|it| essence(it).eq_ignore_ascii_case(essence(&upload.media_type)))
    {
        let message =
            format!("`{}` accepts only these media types: {}", storage.id, accepted.join(", "));
        return Err(storage.error("BLOB_MEDIA_TYPE_REJECTED", message));
    }
    if upload.media_type.len().max(upload.filename_bytes) > MAX_LABEL_BYTES {
        let message =
            format!("A media type or a filename may have at most {MAX_LABEL_BYTES} bytes.");
        return Err(storage.error("MALFORMED_REQUEST", message));
    }
    Ok(())
}

fn stage(
    core: &mut Core,
    storage: Storage,
    principal: &Value,
    mut upload: Upload,
    reply: impl FnOnce(Result<BlobInfo, Diagnostic>) + Send + 'static,
) {
    let (limit, is_exceeded) = (size_limit(core, storage), Arc::default());
    upload.body = Box::new(Limited {
        body: upload.body,
        bytes_left: limit,
        is_exceeded: Arc::clone(&is_exceeded),
    });
    upload.owner = Some(owners::of_upload(core, principal));
    let store = storage.store(core);
    let call = |done| store.stage(upload, done);
    core.ask(Deadline::UntilStopped, call, move |authority, staged| match staged {
        Ok(info) => {
            marks::clear_for_upload(&mut authority.core, storage.id, info, |info| reply(Ok(info)));
        }
        Err(_) if is_exceeded.load(Relaxed) => reply(Err(too_large(storage, limit))),
        Err(error) => reply(Err(storage.store_error(error))),
    });
}

/// `during_outage` makes the diagnostic for a store that cannot be reached.
fn admit_read(
    authority: &mut Authority,
    storage_id: &str,
    key: &str,
    credential: Option<String>,
    during_outage: fn(Storage) -> Diagnostic,
    then: impl FnOnce(&mut Core, Result<(Storage, BlobInfo), Diagnostic>) + Send + 'static,
) {
    let key = key.to_owned();
    access::admit_to_storage(authority, storage_id, credential, move |authority, admission| {
        let (storage, principal) = match admission {
            Ok(admitted) => admitted,
            Err(why) => return then(&mut authority.core, Err(why)),
        };
        ask_metadata(&mut authority.core, storage.id, &key, move |authority, info| {
            let core = &mut authority.core;
            if core.admission.is_stopped() {
                return then(core, Err(stopped()));
            }
            if info.as_ref().is_err_and(is_outage) {
                return then(core, Err(during_outage(storage)));
            }
            // A missing object goes through the chore too, so that it is answered in the same way
            // as a forbidden one, whatever becomes of the chore.
            let judge = move |authority: &mut Authority| match &info {
                Ok(info) if access::may_read(&mut authority.core, storage, info, &principal) => {
                    Ok((storage, info.clone()))
                }
                _ => Err(read_denial(storage)),
            };
            core.queue.chore("read-access", judge, |authority, verdict| {
                then(&mut authority.core, verdict.flatten())
            });
        });
    });
}

/// A body that fails the read which would take it past the limit.
struct Limited {
    body: Body,
    bytes_left: u64,
    is_exceeded: Arc<AtomicBool>,
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer)?;
        self.bytes_left = self.bytes_left.checked_sub(count as u64).ok_or_else(|| {
            self.is_exceeded.store(true, Relaxed);
            io::Error::new(
                io::ErrorKind::FileTooLarge,
                "the body is larger than the storage accepts",
            )
        })?;
        Ok(count)
    }
}

/// The type and subtype, without parameters.
fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

fn size_limit(core: &Core, storage: Storage) -> u64 {
    storage.node(core).max_size_bytes.map_or(u64::MAX, |bytes| bytes as u64)
}

fn too_large(storage: Storage, limit: u64) -> Diagnostic {
    storage.error("BLOB_TOO_LARGE", format!("`{}` accepts at most {limit} bytes.", storage.id))
}

fn read_denial(storage: Storage) -> Diagnostic {
    storage.error(DENIED, "There is no such object, or the caller may not read it.")
}

fn unreadable(storage: Storage) -> Diagnostic {
    storage.error(NOT_FOUND, "The object could not be read.")
}

/// Whether the store as a whole is failing. A missing or a damaged object is a fact about one key,
/// which a stranger must not learn.
fn is_outage(error: &AdapterError) -> bool {
    error.retryable != Some(false) && error.code != NOT_FOUND
}

fn outage(storage: Storage) -> Diagnostic {
    storage.error("BLOB_STORAGE_UNAVAILABLE", "The blob store is failing. Try again later.")
}
