//! The `csv` codec: chosen fields as one row, with no header and no line end.

use csv_core::{Writer, WriterBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use vrl::value::Value;

use super::AsciiChar;
use crate::{Event, Field, TargetPath};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CsvOptions {
    /// The columns, in order. Missing, null, array and object values are left empty.
    fields: Vec<TargetPath>,
    /// Stands between columns.
    #[schemars(extend("default" = ","))]
    delimiter: AsciiChar,
    /// Stands around a quoted column.
    #[schemars(extend("default" = "\""))]
    quote: AsciiChar,
    /// Escapes a quote when `double_quote` is off.
    #[schemars(extend("default" = "\""))]
    escape: AsciiChar,
    /// Escape a quote by doubling it.
    double_quote: bool,
    /// Which columns are quoted.
    #[schemars(extend("default" = "necessary"))]
    quote_style: QuoteStyle,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum QuoteStyle {
    Always,
    Necessary,
    NonNumeric,
    Never,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            delimiter: AsciiChar(b','),
            quote: AsciiChar(b'"'),
            escape: AsciiChar(b'"'),
            double_quote: true,
            quote_style: QuoteStyle::Necessary,
        }
    }
}

impl CsvOptions {
    /// `None` if there are no columns.
    pub fn build(&self) -> Option<Csv> {
        let writer = WriterBuilder::new()
            .delimiter(self.delimiter.into())
            .quote(self.quote.into())
            .escape(self.escape.into())
            .double_quote(self.double_quote)
            .quote_style(match self.quote_style {
                QuoteStyle::Always => csv_core::QuoteStyle::Always,
                QuoteStyle::Necessary => csv_core::QuoteStyle::Necessary,
                QuoteStyle::NonNumeric => csv_core::QuoteStyle::NonNumeric,
                QuoteStyle::Never => csv_core::QuoteStyle::Never,
            })
            .build();
        (!self.fields.is_empty()).then(|| Csv { fields: self.fields.clone(), writer })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Csv {
    fields: Vec<TargetPath>,
    writer: Writer,
}

impl Csv {
    pub fn write(&self, event: &Event, out: &mut Vec<u8>) {
        let mut writer = self.writer.clone();
        for (column, path) in self.fields.iter().enumerate() {
            if column > 0 {
                append(out, 2, |room| writer.delimiter(room).1);
            }
            let value = event.get(path).map(Field::into_value);
            let text = match &value {
                None | Some(Value::Null | Value::Array(_) | Value::Object(_) | Value::Regex(_)) => {
                    "".into()
                }
                Some(scalar) => scalar.to_string_lossy(),
            };
            append(out, 2 * text.len() + 2, |room| writer.field(text.as_bytes(), room).2);
        }
        append(out, 3, |room| writer.finish(room).1);
    }
}

/// Lets `write` fill up to `most` more bytes of `out` and say how many it filled.
fn append(out: &mut Vec<u8>, most: usize, write: impl FnOnce(&mut [u8]) -> usize) {
    let start = out.len();
    out.resize(start + most, 0);
    let written = write(&mut out[start..]);
    out.truncate(start + written);
}
