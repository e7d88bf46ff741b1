//! Bounded counters and recent traces, for the operator.
//!
//! A series is a `name`, a `subject` and an `outcome`. The subject is an id or a path of the plan,
//! and the other two are our own words: nothing that a caller or an outside system wrote is ever a
//! label.

mod snapshot;
mod span;

use std::collections::VecDeque;
use std::sync::Arc;

use axiom_schema::transport::Policies;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub use snapshot::{Durations, Labels, Measure, Series, Snapshot, TraceEvent};
pub use span::Span;

use crate::clock::{Clock, Timestamp};

/// Where observations go. Clones share them. The default is off, and does nothing.
#[derive(Clone, Default)]
pub struct Telemetry(Option<Arc<Recorder>>);

struct Recorder {
    max_series: usize,
    max_events: usize,
    clock: Arc<dyn Clock>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    series: FxHashMap<Labels, Measure>,
    overflow: u64,
    events: VecDeque<(Span, Labels, Timestamp, f64)>,
}

impl Telemetry {
    /// On if the policies declare `serverTelemetry`.
    pub fn new(policies: &Policies, clock: &Arc<dyn Clock>) -> Self {
        Self(policies.server_telemetry.as_ref().map(|policy| {
            let (max_series, max_events) =
                (policy.max_series() as usize, policy.max_events() as usize);
            Arc::new(Recorder {
                max_series,
                max_events,
                clock: Arc::clone(clock),
                seen: Mutex::default(),
            })
        }))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Something happened once: `count("cache.lookup", operation_id, "hit")`.
    pub fn count(&self, name: &'static str, subject: &str, outcome: &'static str) {
        self.update(name, subject, outcome, Measure::count_one);
    }

    /// Something happened once, and took this long.
    pub fn observe(
        &self,
        name: &'static str,
        subject: &str,
        outcome: &'static str,
        duration_ms: f64,
    ) {
        self.update(name, subject, outcome, |measure| {
            measure.count_one();
            measure.durations.get_or_insert_default().add(duration_ms);
        });
    }

    /// How much of something is in use now: `level("cache.bytes", operation_id, 512)`.
    pub fn level(&self, name: &'static str, subject: &str, level: usize) {
        self.update(name, subject, "", |measure| measure.level = Some(level as u64));
    }

    /// Begins a step under `parent`, or a new trace.
    pub fn span(&self, parent: Option<Span>) -> Option<Span> {
        self.is_on().then(|| Span::under(parent))
    }

    /// Observes a step that has ended, and keeps it among the newest.
    pub fn end(
        &self,
        span: Option<Span>,
        name: &'static str,
        subject: &str,
        outcome: &'static str,
        duration_ms: f64,
    ) {
        self.observe(name, subject, outcome, duration_ms);
        let (Some(recorder), Some(span)) = (&self.0, span) else { return };
        // `Clock::now` may be a draw, which the application would notice.
        let ended_at = Timestamp::from_unix_ms(recorder.clock.unix_ms());
        let events = &mut recorder.seen.lock().events;
        events.push_back((
            span,
            Labels { name, subject: SmolStr::new(subject), outcome },
            ended_at,
            duration_ms,
        ));
        if events.len() > recorder.max_events {
            events.pop_front();
        }
    }

    fn update(
        &self,
        name: &'static str,
        subject: &str,
        outcome: &'static str,
        change: impl FnOnce(&mut Measure),
    ) {
        let Some(recorder) = &self.0 else { return };
        let labels = Labels { name, subject: SmolStr::new(subject), outcome };
        let seen = &mut *recorder.seen.lock();
        if seen.series.len() < recorder.max_series || seen.series.contains_key(&labels) {
            change(seen.series.entry(labels).or_default());
        } else {
            seen.overflow = seen.overflow.saturating_add(1);
        }
    }

    /// `None` if it is off.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let seen = self.0.as_ref()?.seen.lock();
        let (series, overflow, events) = (seen.series.clone(), seen.overflow, seen.events.clone());
        drop(seen);
        let mut series: Vec<_> =
            series.into_iter().map(|(labels, measure)| Series { labels, measure }).collect();
        series.sort_by(|left, right| left.labels.cmp(&right.labels));
        let events = events.into_iter().map(|(span, labels, ended_at, duration_ms)| TraceEvent {
            trace_id: span.trace_id(),
            span_id: span.id(),
            parent_span_id: span.parent_id(),
            labels,
            ended_at,
            duration_ms,
        });
        Some(Snapshot { series, overflow, events: events.collect() })
    }
}
