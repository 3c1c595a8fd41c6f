//! Lines that give no event: each is named as it is met, and the source ends with an error.

use std::{fmt::Display, path::Path};

use snafu::Snafu;
use vector_gcp_core::decode::FrameLimit;

use crate::{component::BoxError, telemetry::Meter, topology::Line};

#[derive(Default)]
pub(super) struct BadLines(Option<BadLinesError>);

#[derive(Debug, Snafu)]
#[snafu(display(
    "{count} of the input's lines could not be read, the first being {first}; the others were delivered"
))]
struct BadLinesError {
    count: u64,
    first: String,
}

impl BadLines {
    /// Accounts for lines over the limit, which are no error if the user chose it with `option`.
    pub fn oversized(
        &mut self,
        numbers: &[u64],
        file: Option<&Path>,
        limit: FrameLimit,
        option: &str,
        meter: &Meter,
    ) {
        let bytes = limit.bytes();
        for line in numbers.iter().map(|&number| Line { number, file }) {
            if limit == FrameLimit::Default {
                self.report(&line, &format_args!("longer than the limit of {bytes} bytes"), meter);
            } else {
                tracing::warn!(
                    "skipped {line}, which is longer than the `{option}` of {bytes} bytes"
                );
                meter.discard(1, true);
            }
        }
    }

    pub fn report(&mut self, line: &Line<'_>, problem: &dyn Display, meter: &Meter) {
        tracing::error!("{line} is {problem}");
        meter.error("processing", "parser_failed");
        self.0.get_or_insert_with(|| BadLinesError { count: 0, first: line.to_string() }).count +=
            1;
    }

    pub fn finish(&mut self) -> Result<(), BoxError> {
        self.0.take().map_or(Ok(()), |error| Err(error.into()))
    }
}
