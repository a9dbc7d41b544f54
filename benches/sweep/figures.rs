//! Measurements, and how they compare with their targets.

pub const BINARY: &str = "upgrade-sweep";

/// One run, or the summary of several.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    pub requests: usize,
    pub writes: usize,
    /// Peak resident memory. Measured for the binary only.
    pub mebibytes: Option<f64>,
    /// What the API server sent. Measured only for a run through the relay.
    pub megabytes_read: Option<f64>,
}

pub fn runs() -> usize {
    let runs = std::env::var("BENCH_RUNS").ok().filter(|runs| !runs.is_empty());
    runs.map_or(3, |runs| runs.parse().expect("BENCH_RUNS is a number")).max(1)
}

/// Measures `runs` times, and prints the summary.
pub fn repeat(label: &str, mut measure: impl FnMut() -> Sample) -> Sample {
    summarize(label, (0..runs()).map(|_| measure()).collect())
}

/// Prints and returns the median time, with the highest counts and memory.
pub fn summarize(label: &str, mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let last = samples.len() - 1;
    let summary = Sample {
        seconds: samples[last / 2].seconds.midpoint(samples[last.div_ceil(2)].seconds),
        requests: samples.iter().map(|sample| sample.requests).max().unwrap(),
        writes: samples.iter().map(|sample| sample.writes).max().unwrap(),
        mebibytes: samples.iter().filter_map(|sample| sample.mebibytes).reduce(f64::max),
        megabytes_read: samples.iter().filter_map(|sample| sample.megabytes_read).reduce(f64::max),
    };
    let memory = summary.mebibytes.map(|peak| format!(", {peak:.1} MiB")).unwrap_or_default();
    let read =
        summary.megabytes_read.map(|read| format!(", {read:.2} MB read")).unwrap_or_default();
    println!(
        "  {label:<16}{:8.3} s ({:.3} to {:.3}), {} requests, {} writes{memory}{read}",
        summary.seconds,
        samples[0].seconds,
        samples[last].seconds,
        summary.requests,
        summary.writes,
    );
    summary
}

/// Measures a case at a tenth of its size, and then whole. `case` gets a label and the divisor.
pub fn beside_a_tenth(mut case: impl FnMut(&str, usize) -> Sample) -> Sample {
    let (tenth, whole) = (case("a tenth of it", 10), case(BINARY, 1));
    compare_with_a_tenth(whole, tenth);
    whole
}

pub fn compare_with_a_tenth(whole: Sample, tenth: Sample) {
    at_most("times the requests for a tenth", whole.requests as f64 / tenth.requests as f64, 12.0);
    at_most("times the time for a tenth", whole.seconds / tenth.seconds, 12.0);
}

pub fn at_most(what: &str, value: f64, target: f64) {
    verdict(what, value, &format!("at most {target}"), value <= target);
}

pub fn at_least(what: &str, value: f64, target: f64) {
    verdict(what, value, &format!("at least {target}"), value >= target);
}

fn verdict(what: &str, value: f64, target: &str, met: bool) {
    let rounded = (value * 100.0).round() / 100.0;
    println!("  {:<7}{what}: {rounded} (target: {target})", if met { "met" } else { "MISSED" });
}
