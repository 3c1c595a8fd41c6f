//! Why an event has no encoding. No message grows with the event.

use std::fmt::{self, Display};

use snafu::Snafu;
use vrl::{
    path::{OwnedSegment, OwnedValuePath},
    value::Value,
};

/// A longer name or string is not shown. Part of one is not either: it could be part of a secret,
/// which would then not be recognised and hidden.
const SHOWN_BYTES: usize = 100;

/// Why an event has no encoding.
#[derive(Debug, Snafu)]
#[snafu(visibility(pub(super)))]
pub enum EncodeError {
    /// `text` and `raw_message` found nothing to write.
    #[snafu(display(
        "the event has no `{key}` field for its codec to send: set that field, or use `encoding.codec = \"json\"`"
    ))]
    NoMessage {
        /// The message field.
        key: String,
    },
    /// The codec takes only logs and traces.
    #[snafu(display("the event is a metric, which only the `json` and `text` codecs can write"))]
    Metric,
    /// A value cannot be written exactly.
    #[snafu(display("{misfit}"))]
    Misfit {
        /// Where it is, and what is wrong with it.
        misfit: Box<Misfit>,
    },
    /// Encoding was given up at the encoder's limit.
    #[snafu(transparent)]
    TooLong {
        /// The limit.
        source: vector_gcp_event::TooLong,
    },
}

/// A value that its codec cannot write exactly.
#[derive(Debug)]
pub struct Misfit {
    /// From the value up to the event's root.
    path: Vec<OwnedSegment>,
    found: String,
    expected: String,
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, found, expected } = self;
        let path = OwnedValuePath::from(path.iter().rev().cloned().collect::<Vec<_>>());
        match path.is_root() {
            true => write!(f, "the event: expected {expected}, found {found}"),
            false => write!(f, "field `{path}`: expected {expected}, found {found}"),
        }
    }
}

pub(super) type Result<T = ()> = std::result::Result<T, EncodeError>;

#[cold]
pub(super) fn expected(expected: impl Display, found: impl Display) -> EncodeError {
    let (found, expected) = (found.to_string(), expected.to_string());
    EncodeError::Misfit { misfit: Box::new(Misfit { path: Vec::new(), found, expected }) }
}

#[cold]
pub(super) fn misfit(wanted: impl Display, value: &Value) -> EncodeError {
    let found = match value {
        Value::Null => "null".into(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Integer(number) => format!("the integer {number}"),
        Value::Float(number) => format!("the float {:?}", **number),
        Value::Timestamp(_) => format!("the timestamp {}", value.to_string_lossy()),
        Value::Regex(_) => "a regular expression".into(),
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        Value::Bytes(_) | Value::String(_) => match value.to_str() {
            Some(text) if text.len() > SHOWN_BYTES => format!("a string of {} bytes", text.len()),
            Some(text) => format!("the string {text:?}"),
            None => "bytes that are not UTF-8".into(),
        },
    };
    expected(wanted, found)
}

pub(super) fn shown(name: &str) -> String {
    match name.len() {
        ..=SHOWN_BYTES => name.escape_debug().to_string(),
        length => format!("({length} bytes)"),
    }
}

/// Builds a [`Misfit`]'s path as the error travels up, so that success pays nothing for it.
pub(super) trait Within: Sized {
    fn within(self, segment: impl FnOnce() -> OwnedSegment) -> Self;

    fn in_field(self, name: &str) -> Self {
        self.within(|| OwnedSegment::field(&shown(name)))
    }

    fn in_item(self, index: usize) -> Self {
        self.within(|| OwnedSegment::index(index.cast_signed()))
    }
}

impl<T> Within for Result<T> {
    #[inline]
    fn within(mut self, segment: impl FnOnce() -> OwnedSegment) -> Self {
        if let Err(EncodeError::Misfit { misfit }) = &mut self {
            misfit.path.push(segment());
        }
        self
    }
}

/// Lists the first of an enum's names.
pub(super) fn one_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter().map(String::as_str);
    let shown = names.by_ref().take(10).collect::<Vec<_>>().join(", ");
    format!("one of {shown}{}", if names.next().is_some() { ", …" } else { "" })
}
