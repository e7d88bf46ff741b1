//! What the operator reads.

use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use crate::clock::Timestamp;

/// All that has been observed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "TelemetrySnapshot")]
#[non_exhaustive]
pub struct Snapshot {
    /// In the order of their labels.
    pub series: Vec<Series>,
    /// How many observations belong to series beyond `maxSeries`.
    pub overflow: u64,
    /// The newest steps, in the order in which they ended.
    pub events: Vec<TraceEvent>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Labels {
    pub name: &'static str,
    /// An id or a path of the plan.
    #[schemars(with = "String")]
    pub subject: SmolStr,
    /// Empty for a level.
    pub outcome: &'static str,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Series {
    #[serde(flatten)]
    pub labels: Labels,
    #[serde(flatten)]
    pub measure: Measure,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Measure {
    /// How often it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// How much is in use now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub durations: Option<Durations>,
}

impl Measure {
    pub(super) fn count_one(&mut self) {
        self.count = Some(self.count.unwrap_or(0).saturating_add(1));
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Durations {
    pub total_ms: f64,
    /// How many took at most 1, 5, 25, 100, 500, 2,500 and 10,000 ms.
    pub within: [u64; Durations::BOUNDS_MS.len()],
}

impl Durations {
    pub const BOUNDS_MS: [f64; 7] = [1.0, 5.0, 25.0, 100.0, 500.0, 2_500.0, 10_000.0];

    pub(super) fn add(&mut self, duration_ms: f64) {
        self.total_ms += duration_ms;
        for (count, bound_ms) in self.within.iter_mut().zip(Self::BOUNDS_MS) {
            *count = count.saturating_add(u64::from(duration_ms <= bound_ms));
        }
    }
}

/// A step of a trace that has ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TraceEvent {
    pub trace_id: String,
    pub span_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_span_id: Option<String>,
    #[serde(flatten)]
    pub labels: Labels,
    pub ended_at: Timestamp,
    pub duration_ms: f64,
}
