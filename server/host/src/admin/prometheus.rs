//! A snapshot in Prometheus's text format.

use axiom_runtime::telemetry::{Durations, Labels, Series, Snapshot};

pub(super) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn page(snapshot: &Snapshot) -> String {
    let mut page = String::new();
    let mut family = |name: String, kind: &str, samples: Vec<String>| {
        if !samples.is_empty() {
            page += &format!("# TYPE {name} {kind}\n");
            page.extend(samples.iter().map(|sample| format!("{name}{sample}\n")));
        }
    };
    for series in snapshot.series.chunk_by(|left, right| left.labels.name == right.labels.name) {
        let name = format!(
            "axiom_{}",
            series[0].labels.name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
        );
        let sample = |it: &Series, value: Option<u64>| {
            Some(format!("{{{}}} {}", labels(&it.labels), value?))
        };
        family(
            format!("{name}_total"),
            "counter",
            series.iter().filter_map(|it| sample(it, it.measure.count)).collect(),
        );
        family(format!("{name}_seconds"), "histogram", series.iter().flat_map(histogram).collect());
        family(
            name,
            "gauge",
            series.iter().filter_map(|it| sample(it, it.measure.level)).collect(),
        );
    }
    family("axiom_overflow_total".into(), "counter", vec![format!(" {}", snapshot.overflow)]);
    page
}

fn histogram(series: &Series) -> Vec<String> {
    let (Some(durations), Some(count)) = (&series.measure.durations, series.measure.count) else {
        return Vec::new();
    };
    let labels = labels(&series.labels);
    let mut samples = Vec::new();
    for (bound_ms, within) in Durations::BOUNDS_MS.into_iter().zip(durations.within) {
        samples.push(format!("_bucket{{{labels},le=\"{}\"}} {within}", bound_ms / 1000.0));
    }
    samples.push(format!("_bucket{{{labels},le=\"+Inf\"}} {count}"));
    samples.push(format!("_sum{{{labels}}} {}", durations.total_ms / 1000.0));
    samples.push(format!("_count{{{labels}}} {count}"));
    samples
}

fn labels(Labels { subject, outcome, .. }: &Labels) -> String {
    let subject = subject.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    if outcome.is_empty() {
        format!("subject=\"{subject}\"")
    } else {
        format!("subject=\"{subject}\",outcome=\"{outcome}\"")
    }
}
