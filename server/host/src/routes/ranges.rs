//! Which bytes of an object a download asks for, as RFC 9110 has it.

use std::ops::{Bound, Range};
use std::time::{Duration, UNIX_EPOCH};

use axiom_runtime::adapter::BlobInfo;
use axum::http::HeaderMap;
use axum::http::header::IF_RANGE;
use headers::{ETag, HeaderMapExt, IfRange, LastModified};

pub(super) enum Wanted {
    Whole,
    /// A range that is not empty, and lies within the object.
    Part(Range<u64>),
    /// The range starts past the end.
    Unsatisfiable,
}

/// The `Range` of a request, with its condition.
#[derive(Clone, Default)]
pub(super) struct RangeRequest {
    range: Option<headers::Range>,
    condition: Option<IfRange>,
}

/// An object never changes, so its checksum is a strong validator.
pub(super) fn etag(info: &BlobInfo) -> Option<ETag> {
    format!("\"{}\"", info.checksum.as_ref()?).parse().ok()
}

pub(super) fn last_modified(info: &BlobInfo) -> Option<LastModified> {
    /// The year 10000, from which on a header cannot spell a date.
    const END_OF_DATES_MS: u64 = 253_402_300_800_000;
    (info.created_unix_ms < END_OF_DATES_MS)
        .then(|| (UNIX_EPOCH + Duration::from_millis(info.created_unix_ms)).into())
}

impl RangeRequest {
    pub(super) fn read(headers: &HeaderMap) -> Self {
        let condition = headers.typed_get();
        // A condition that cannot be read does not hold.
        let range =
            headers.typed_get().filter(|_| condition.is_some() || !headers.contains_key(IF_RANGE));
        Self { range, condition }
    }

    /// A malformed range, or several, get the whole object, which a client must always expect.
    pub(super) fn of(&self, info: &BlobInfo) -> Wanted {
        let is_stale =
            |it: &IfRange| it.is_modified(etag(info).as_ref(), last_modified(info).as_ref());
        let Some(range) =
            self.range.as_ref().filter(|_| !self.condition.as_ref().is_some_and(is_stale))
        else {
            return Wanted::Whole;
        };
        // `headers` leaves out a suffix range that is longer than the object, so the ranges are
        // counted against the longest possible object.
        if range.satisfiable_ranges(u64::MAX).count() != 1 {
            return Wanted::Whole;
        }
        let (start, end) = match range.satisfiable_ranges(info.size).next() {
            Some((Bound::Included(first), Bound::Included(last))) if first <= last => {
                (first, last.saturating_add(1))
            }
            Some((Bound::Included(first), Bound::Unbounded)) => (first, info.size),
            None if info.size > 0 => (0, info.size),
            _ => return Wanted::Whole,
        };
        if start < info.size {
            Wanted::Part(start..end.min(info.size))
        } else {
            Wanted::Unsatisfiable
        }
    }
}
