//! The id of a request, which must come back exactly as it was sent.

use indexmap::IndexMap;
use jsonrpsee::MethodResponse;
use jsonrpsee::types::Id;
use serde_json::value::RawValue;

pub(super) enum RequestId {
    /// `null`, a whole number that is not negative, or a string without escapes.
    Usual(Id<'static>),
    /// The JSON text of an id that jsonrpsee cannot hold, such as `-1` or `1.50`, or that it would
    /// write in another way, such as `"\u0041"`.
    Verbatim(Box<RawValue>),
}

impl RequestId {
    /// What JSON-RPC answers with when the id of a request cannot be told.
    pub(super) const UNKNOWN: Self = Self::Usual(Id::Null);

    /// `None` unless `text` is the JSON of a string, a number or `null`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if text.starts_with(['{', '[', 't', 'f']) {
            return None;
        }
        match serde_json::from_str::<Id>(text) {
            Ok(id) if !text.contains('\\') => Some(Self::Usual(id.into_owned())),
            _ => RawValue::from_string(text.to_owned()).ok().map(Self::Verbatim),
        }
    }

    /// The id as jsonrpsee gets it. One that it cannot hold goes as a string of its text.
    pub(super) fn for_jsonrpsee(&self) -> Id<'static> {
        match self {
            Self::Usual(id) => id.clone(),
            Self::Verbatim(text) => Id::Str(text.get().to_owned().into()),
        }
    }

    /// The JSON text of the response to the request that had this id. For a usual id, that is what
    /// jsonrpsee wrote.
    pub(super) fn encode(&self, response: MethodResponse) -> String {
        let Self::Verbatim(id) = self else { return Box::<str>::from(response.into_json()).into() };
        let mut members: IndexMap<&str, &RawValue> =
            serde_json::from_str(response.as_json().get()).expect("a response is an object");
        members.insert("id", id);
        serde_json::to_string(&members).expect("JSON can be written again")
    }
}
