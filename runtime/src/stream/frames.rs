//! Cuts what a listener has missed into frames of JSON, none larger than its stream allows.

use std::collections::VecDeque;
use std::io::Write;

use axiom_schema::Id;
use serde::Serialize;
use smol_str::{SmolStr, ToSmolStr};

use super::states::Item;
use super::{Change, Recent, View};
use crate::Value;

const FAILED_KEY: &[u8] = br#","failed":["#;
const GAP: &[u8] = br#"{"kind":"gap"}"#;

#[derive(Debug)]
#[non_exhaustive]
pub struct Frame {
    /// One line of UTF-8.
    pub json: Vec<u8>,
    /// What a listener gives to go on from here.
    pub id: Option<SmolStr>,
    /// Whether the next frame belongs to the same change.
    pub has_more: bool,
}

/// Each frame is encoded when it is asked for. A clone is cheap, and goes on from the same place.
#[derive(Clone)]
pub struct Frames {
    limit: usize,
    rest: Rest,
}

#[derive(Clone)]
enum Rest {
    States {
        revision: u64,
        changes: VecDeque<Change>,
        is_due: bool,
    },
    /// `next` is `None` if the listener's place is unknown.
    Events {
        recent: Recent,
        next: Option<u64>,
    },
}

impl Frames {
    /// The first frame of a connection tells the revision, even if nothing has changed.
    pub(super) fn of_states(view: &View, changes: VecDeque<Change>, is_first: bool) -> Self {
        let is_due = is_first || !changes.is_empty();
        Self {
            limit: view.max_frame_bytes,
            rest: Rest::States { revision: view.revision, changes, is_due },
        }
    }

    pub(super) fn of_events(view: &View, recent: &Recent, next: Option<u64>) -> Self {
        Self { limit: view.max_frame_bytes, rest: Rest::Events { recent: recent.clone(), next } }
    }

    pub fn is_empty(&self) -> bool {
        match &self.rest {
            Rest::States { is_due, .. } => !is_due,
            Rest::Events { recent, next } => next.is_some_and(|next| next >= recent.end()),
        }
    }
}

impl Iterator for Frames {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        match &mut self.rest {
            Rest::States { is_due: false, .. } => None,
            Rest::States { revision, changes, is_due } => {
                let mut open_frame = OpenFrame::new(*revision, self.limit);
                while changes.pop_front_if(|change| open_frame.take_all(change)).is_some() {}
                *is_due = !changes.is_empty();
                let id = (!*is_due).then(|| revision.to_smolstr());
                Some(Frame { json: open_frame.json(*is_due), id, has_more: *is_due })
            }
            Rest::Events { recent, next: Some(next) } if *next >= recent.start() => {
                let payload = recent.get(*next)?;
                *next += 1;
                Some(event_frame(recent.id_of(payload), payload, self.limit))
            }
            Rest::Events { recent, next } => {
                *next = Some(recent.start());
                Some(Frame { json: GAP.into(), id: None, has_more: false })
            }
        }
    }
}

fn event_frame(id: Option<SmolStr>, payload: &Value, limit: usize) -> Frame {
    #[derive(Serialize)]
    #[serde(tag = "kind", rename_all = "camelCase")]
    enum Told<'a> {
        Event { id: &'a Option<SmolStr>, payload: &'a Value },
        Oversized { id: &'a Option<SmolStr> },
    }
    let mut json = Vec::new();
    if may_fit(payload, limit) {
        write_json(&mut json, &Told::Event { id: &id, payload });
    }
    if json.is_empty() || json.len() > limit {
        json.clear();
        write_json(&mut json, &Told::Oversized { id: &id });
    }
    Frame { json, id, has_more: false }
}

/// A unit of weight takes at least a byte, so a huge value can be ruled out without encoding it.
fn may_fit(value: &Value, limit: usize) -> bool {
    value.weight() <= limit as u64
}

fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("a value has only text keys");
}

/// A frame of states, while it is filled. Each list of members is kept with its commas.
struct OpenFrame {
    revision: u64,
    limit: usize,
    /// The length of the frame, if it ended here.
    length: usize,
    changes: Vec<u8>,
    rows: Vec<Rows>,
    stale: Vec<u8>,
    failed: Vec<u8>,
    scratch: Vec<u8>,
}

struct Rows {
    state_id: Id,
    replace: bool,
    put: Vec<u8>,
    delete: Vec<u8>,
}

impl Rows {
    fn write(&self, out: &mut Vec<u8>) {
        write_json(out, &self.state_id);
        _ = write!(out, r#":{{"replace":{},"put":["#, self.replace);
        out.extend_from_slice(&self.put);
        out.extend_from_slice(br#"],"delete":["#);
        out.extend_from_slice(&self.delete);
        out.extend_from_slice(b"]}");
    }
}

impl OpenFrame {
    fn new(revision: u64, limit: usize) -> Self {
        let (changes, rows, stale, failed, scratch) = Default::default();
        let mut open_frame =
            Self { revision, limit, length: 0, changes, rows, stale, failed, scratch };
        open_frame.length = open_frame.json(false).len();
        open_frame
    }

    fn json(&self, has_more: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.length);
        _ = write!(
            out,
            r#"{{"kind":"changes","revision":{},"more":{has_more},"changes":{{"#,
            self.revision
        );
        out.extend_from_slice(&self.changes);
        out.extend_from_slice(br#"},"rows":{"#);
        for (position, rows) in self.rows.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            rows.write(&mut out);
        }
        out.extend_from_slice(br#"},"stale":["#);
        out.extend_from_slice(&self.stale);
        out.push(b']');
        if !self.failed.is_empty() {
            out.extend_from_slice(FAILED_KEY);
            out.extend_from_slice(&self.failed);
            out.push(b']');
        }
        out.push(b'}');
        out
    }

    fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.rows.is_empty()
            && self.stale.is_empty()
            && self.failed.is_empty()
    }

    /// Says whether all of the change went in. If not, the change goes on from what did not.
    fn take_all(&mut self, change: &mut Change) -> bool {
        let state_id = change.state_id;
        let mut first_left = None;
        for (next, item) in change.items() {
            if !self.take(state_id, &item) && !self.give_up(state_id) {
                first_left = Some(next);
                break;
            }
        }
        let Some(next) = first_left else { return true };
        change.next = next;
        false
    }

    /// An item that does not fit even an empty frame can never be sent, so its state is named as
    /// stale and the listener must take a snapshot. Says whether that is so.
    fn give_up(&mut self, state_id: Id) -> bool {
        let is_hopeless = self.is_empty();
        if is_hopeless {
            write_json(&mut self.stale, &state_id);
            self.length += self.stale.len();
        }
        is_hopeless
    }

    fn take(&mut self, state_id: Id, item: &Item) -> bool {
        let text = &mut self.scratch;
        text.clear();
        match item {
            Item::Value(value) | Item::Put(_, value) if !may_fit(value, self.limit) => {
                return false;
            }
            Item::Value(value) => {
                write_json(text, &state_id);
                text.push(b':');
                write_json(text, value);
            }
            Item::Put(id, value) => write_json(text, &(id.0, value)),
            Item::Delete(id) => write_json(text, &id.0),
            Item::Failed => write_json(text, &state_id),
            Item::Clear => {}
        }
        let (mut length, mut opened) = (self.length + text.len(), None);
        let members = match (item, self.rows.last_mut().filter(|rows| rows.state_id == state_id)) {
            (Item::Value(_), _) => &mut self.changes,
            (Item::Failed, _) => {
                length += if self.failed.is_empty() { FAILED_KEY.len() + "]".len() } else { 0 };
                &mut self.failed
            }
            (_, open) => {
                let rows = open.unwrap_or_else(|| {
                    let replace = matches!(item, Item::Clear);
                    opened.insert(Rows { state_id, replace, put: Vec::new(), delete: Vec::new() })
                });
                if let Item::Delete(_) = item { &mut rows.delete } else { &mut rows.put }
            }
        };
        length += usize::from(!members.is_empty());
        if length > self.limit {
            return false;
        }
        if !members.is_empty() {
            members.push(b',');
        }
        members.extend_from_slice(text);
        if let Some(rows) = opened {
            text.clear();
            rows.write(text);
            length = self.length + usize::from(!self.rows.is_empty()) + text.len();
            if length > self.limit {
                return false;
            }
            self.rows.push(rows);
        }
        self.length = length;
        true
    }
}
