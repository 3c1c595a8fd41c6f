//! Lines that give no event: each is named as it is met, and the source ends with an error.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::Path,
    sync::{Mutex, PoisonError},
};

use snafu::Snafu;
use vector_gcp_codec::decode::FrameLimit;

use crate::{
    component::BoxError,
    telemetry::Meter,
    topology::{Line, Shutdown},
};

/// By the id of their source. They outlive a reload.
static MET: Mutex<BTreeMap<String, BadLinesError>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Snafu)]
#[snafu(display(
    "{count} of the input's lines could not be read, the first being {first}; the others were delivered"
))]
struct BadLinesError {
    count: u64,
    first: String,
}

/// Accounts for lines over the limit, which are no error if the user chose it with `option`.
pub fn oversized(
    numbers: &[u64],
    file: Option<&Path>,
    limit: FrameLimit,
    option: &str,
    meter: &Meter,
) {
    let bytes = limit.bytes();
    for line in numbers.iter().map(|&number| Line { number, file }) {
        if limit == FrameLimit::Default {
            report(&line, &format_args!("longer than the limit of {bytes} bytes"), meter);
        } else {
            tracing::warn!("skipped {line}, which is longer than the `{option}` of {bytes} bytes");
            meter.discard(1, true);
        }
    }
}

pub fn report(line: &Line<'_>, problem: &dyn Display, meter: &Meter) {
    tracing::error!("{line} is {problem}");
    meter.error("processing", "parser_failed");
    let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
    let first = || BadLinesError { count: 0, first: line.to_string() };
    met.entry(meter.id().into()).or_insert_with(first).count += 1;
}

/// What a source ends with. An error stops the program, so at a reload it is kept for later.
pub fn finish(meter: &Meter, shutdown: &Shutdown) -> Result<(), BoxError> {
    if shutdown.is_reload() {
        return Ok(());
    }
    let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
    met.remove(meter.id()).map_or(Ok(()), |error| Err(error.into()))
}
