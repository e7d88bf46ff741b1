//! Uploads and downloads. The rules are judged on durable state, for each caller apart, without
//! waiting behind turns.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::inbox::Patience;
use super::lifecycle::stopped;
use crate::Value;
use crate::adapter::{AdapterError, BlobInfo, BlobLifecycle, BlobStore, Body, Download, Upload};

pub(super) const DENIED: &str = "BLOB_ACCESS_DENIED";
pub(super) const OPERATION_FAILED: &str = "BLOB_OPERATION_FAILED";
const UNAVAILABLE: &str = "BLOB_STORAGE_UNAVAILABLE";
/// For a media type, and for a filename. State holds both.
const MAX_LABEL_BYTES: usize = 1024;

/// Fails the read that would pass the limit.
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

fn refusal(code: &'static str, storage_id: Id, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code, message).with("storageId", storage_id)
}

fn too_large(storage_id: Id, limit: u64) -> Diagnostic {
    refusal("BLOB_TOO_LARGE", storage_id, format!("`{storage_id}` accepts at most {limit} bytes."))
}

pub(super) fn store_failure(storage_id: Id, failure: AdapterError) -> Diagnostic {
    refusal(OPERATION_FAILED, storage_id, format!("The store failed: {failure}"))
}

fn read_denial(storage_id: Id) -> Diagnostic {
    refusal(DENIED, storage_id, "There is no such object, or the caller may not read it.")
}

/// Whether the store is away. A missing or a damaged object is a fact about one key, which a
/// stranger must not learn.
fn is_outage(failure: &AdapterError) -> bool {
    failure.retryable != Some(false) && failure.code != "BLOB_NOT_FOUND"
}

fn outage(storage_id: Id) -> Diagnostic {
    refusal(UNAVAILABLE, storage_id, "The blob store is failing. Try again later.")
}

impl Authority {
    /// Stages an upload if the storage's rules allow it. The body is not read before they do.
    pub fn stage_blob(
        &mut self,
        storage_id: &str,
        credential: Option<String>,
        mut upload: Upload,
        reply: impl FnOnce(Result<BlobInfo, Diagnostic>) + Send + 'static,
    ) {
        let labels = (upload.media_type.clone(), upload.filename.as_ref().map_or(0, String::len));
        self.admit_upload(
            storage_id,
            credential,
            labels,
            upload.size.unwrap_or(0),
            |authority, admission| {
                let (storage, principal) = match admission {
                    Ok(admitted) => admitted,
                    Err(why) => return reply(Err(why)),
                };
                let (id, limit, is_exceeded) =
                    (authority.storage_id(storage), authority.size_limit(storage), Arc::default());
                upload.body = Box::new(Limited {
                    body: upload.body,
                    bytes_left: limit,
                    is_exceeded: Arc::clone(&is_exceeded),
                });
                upload.owner = Some(authority.upload_owner(&principal));
                let store = authority.store_of(storage);
                authority.ask(
                    Patience::Transfer,
                    |done| store.stage(upload, done),
                    move |authority, staged| match staged {
                        Ok(info) => authority.unmark_reused_key(id, info, |info| reply(Ok(info))),
                        Err(_) if is_exceeded.load(Relaxed) => reply(Err(too_large(id, limit))),
                        Err(failure) => reply(Err(store_failure(id, failure))),
                    },
                );
            },
        );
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
        self.admit_upload(storage_id, credential, (media_type.into(), 0), size, |_, admission| {
            reply(admission.map(drop))
        });
    }

    /// A key that is missing, staged or forbidden gets one and the same refusal, as does any while
    /// the store fails.
    pub fn authorize_blob_read(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<String>,
        reply: impl FnOnce(Result<BlobInfo, Diagnostic>) + Send + 'static,
    ) {
        self.admit_read(storage_id, key, credential, read_denial, |_, admission| {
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
        self.admit_read(storage_id, key, credential, read_denial, |authority, admission| {
            match admission {
                Ok((storage, info)) => {
                    let (id, store) = (authority.storage_id(storage), authority.store_of(storage));
                    authority.ask(
                        Patience::Lookup,
                        |done| store.read(&info.key, done),
                        move |_, download| {
                            let unreadable = |failure: AdapterError| {
                                refusal("BLOB_NOT_FOUND", id, "The object could not be read.")
                                    .with("cause", failure)
                            };
                            reply(download.map_err(unreadable));
                        },
                    );
                }
                Err(why) => reply(Err(why)),
            }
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
        self.admit_read(storage_id, key, credential, outage, |authority, admission| {
            let (storage, info) = match admission {
                Ok(admitted) => admitted,
                Err(why) => return reply(Err(why)),
            };
            let (id, store, chosen) =
                (authority.storage_id(storage), authority.store_of(storage), choose(&info));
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
            authority.ask(Patience::Lookup, read, move |_, download| {
                reply(download.map_err(|failure| match &*failure.code {
                    _ if is_outage(&failure) => outage(id),
                    "BLOB_NOT_FOUND" => {
                        refusal("BLOB_NOT_FOUND", id, "The object could not be read.")
                    }
                    _ => store_failure(id, failure),
                }));
            });
        });
    }

    /// Gives the storage's position and the caller.
    pub(super) fn admit_to_storage(
        &mut self,
        storage_id: &str,
        credential: Option<String>,
        then: impl FnOnce(&mut Self, Result<(usize, Value), Diagnostic>) + Send + 'static,
    ) {
        match self.find_storage(storage_id) {
            Ok(storage) => self.admit(credential, move |authority, principal| {
                then(authority, principal.map(|it| (storage, it)))
            }),
            Err(missing) => then(self, Err(*missing)),
        }
    }

    fn admit_upload(
        &mut self,
        storage_id: &str,
        credential: Option<String>,
        (media_type, filename_bytes): (String, usize),
        size: u64,
        then: impl FnOnce(&mut Self, Result<(usize, Value), Diagnostic>) + Send + 'static,
    ) {
        self.admit_to_storage(
            storage_id,
            credential,
            move |authority, admission| match admission {
                Ok((storage, principal)) => authority.chore(
                    move |authority| match authority.refuse_upload(
                        storage,
                        &principal,
                        (&media_type, filename_bytes),
                        size,
                    ) {
                        Some(refusal) => Err(refusal),
                        None => Ok((storage, principal.clone())),
                    },
                    |authority, verdict| then(authority, verdict.flatten()),
                ),
                Err(why) => then(authority, Err(why)),
            },
        );
    }

    pub(super) fn refuse_uploader(
        &mut self,
        storage: usize,
        principal: &Value,
    ) -> Option<Diagnostic> {
        let (program, id) = (Arc::clone(&self.program), self.storage_id(storage));
        let rule = program.storages[storage].upload.as_ref();
        (!self.rule_admits(rule, &[], principal)).then(|| {
            let denial = refusal(DENIED, id, format!("The caller may not upload to `{id}`."));
            let identity = self.identity(principal).filter(|_| rule.is_some());
            identity.into_iter().fold(denial, |denial, identity| denial.with("principal", identity))
        })
    }

    fn refuse_upload(
        &mut self,
        storage: usize,
        principal: &Value,
        labels: (&str, usize),
        size: u64,
    ) -> Option<Diagnostic> {
        let (program, (media_type, filename_bytes)) = (Arc::clone(&self.program), labels);
        let (node, limit) = (&program.ir().storages[storage], self.size_limit(storage));
        let is_listed = |types: &Vec<String>| {
            types.iter().any(|it| essence(it).eq_ignore_ascii_case(essence(media_type)))
        };
        if let Some(denial) = self.refuse_uploader(storage, principal) {
            Some(denial)
        } else if size > limit {
            Some(too_large(node.id, limit))
        } else if !node.accepted_media_types.as_ref().is_none_or(is_listed) {
            let accepted = node.accepted_media_types.as_deref().unwrap_or_default().join(", ");
            Some(refusal(
                "BLOB_MEDIA_TYPE_REJECTED",
                node.id,
                format!("`{}` accepts only these media types: {accepted}", node.id),
            ))
        } else if media_type.len().max(filename_bytes) > MAX_LABEL_BYTES {
            let message =
                format!("A media type or a filename may have at most {MAX_LABEL_BYTES} bytes.");
            Some(refusal("MALFORMED_REQUEST", node.id, message))
        } else {
            None
        }
    }

    fn admit_read(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<String>,
        during_outage: fn(Id) -> Diagnostic,
        then: impl FnOnce(&mut Self, Result<(usize, BlobInfo), Diagnostic>) + Send + 'static,
    ) {
        let key = key.to_owned();
        self.admit_to_storage(storage_id, credential, move |authority, admission| {
            let (storage, principal) = match admission {
                Ok(admitted) => admitted,
                Err(why) => return then(authority, Err(why)),
            };
            let id = authority.storage_id(storage);
            authority.ask_metadata(id, &key, move |authority, info| {
                if authority.is_stopped() {
                    return then(authority, Err(stopped()));
                }
                if info.as_ref().is_err_and(is_outage) {
                    return then(authority, Err(during_outage(id)));
                }
                // A missing object takes the same way as a forbidden one, past the store.
                let readable = move |authority: &mut Self| {
                    info.clone().ok().filter(|it| authority.may_read(storage, it, &principal))
                };
                authority.chore(readable, move |authority, readable| {
                    then(
                        authority,
                        readable
                            .transpose()
                            .unwrap_or_else(|| Err(read_denial(id)))
                            .map(|info| (storage, info)),
                    );
                });
            });
        });
    }

    pub(super) fn may_read(&mut self, storage: usize, info: &BlobInfo, principal: &Value) -> bool {
        let program = Arc::clone(&self.program);
        info.lifecycle == BlobLifecycle::Stored
            && self.rule_admits(
                program.storages[storage].read.as_ref(),
                &[info.blob_ref()],
                principal,
            )
    }

    fn rule_admits(
        &mut self,
        rule: Option<&crate::program::Code>,
        locals: &[Value],
        principal: &Value,
    ) -> bool {
        rule.is_some_and(|rule| {
            self.counters.transactions += 1;
            self.engine.admits(rule, locals, self.counters.caller(principal)).unwrap_or(false)
        })
    }

    pub(super) fn ask_metadata(
        &mut self,
        storage_id: Id,
        key: &str,
        then: impl FnOnce(&mut Self, Result<BlobInfo, AdapterError>) + Send + 'static,
    ) {
        let store = self.blob_store(storage_id);
        let call = |done: crate::adapter::Completion<_>| match store {
            Ok(store) => store.metadata(key, done),
            Err(missing) => done.fail(missing),
        };
        self.ask(Patience::Lookup, call, then);
    }

    pub(super) fn find_storage(&self, id: &str) -> Result<usize, Box<Diagnostic>> {
        let missing = || {
            Diagnostic::error("BLOB_STORE_MISSING", "There is no such storage.")
                .with("storageId", id)
        };
        self.wiring.storages.get(id).copied().ok_or_else(|| Box::new(missing()))
    }

    pub(super) fn blob_store(&self, id: Id) -> Result<Arc<dyn BlobStore>, AdapterError> {
        let missing = || {
            AdapterError::new("BLOB_STORE_MISSING", format!("There is no storage `{id}`."))
                .retryable(false)
        };
        self.wiring
            .storages
            .get(id.as_str())
            .map(|&storage| self.store_of(storage))
            .ok_or_else(missing)
    }

    pub(super) fn store_of(&self, storage: usize) -> Arc<dyn BlobStore> {
        Arc::clone(&self.adapters.blob_stores[&self.storage_id(storage)])
    }

    pub(super) fn storage_id(&self, storage: usize) -> Id {
        self.program.ir().storages[storage].id
    }

    fn size_limit(&self, storage: usize) -> u64 {
        self.program.ir().storages[storage].max_size_bytes.map_or(u64::MAX, |bytes| bytes as u64)
    }
}
