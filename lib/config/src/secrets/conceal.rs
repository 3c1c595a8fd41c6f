//! Takes secrets out of data in a way that can be undone. Dead letters store this form.
//!
//! | In concealed text | Stands for |
//! |---|---|
//! | `SECRET[name]` | The secret; escaped for JSON if the text starts as JSON does |
//! | `SECRET[name]<percent>` | The secret in that encoding |
//! | `SECRET[name]<plain:32>` | The same, in binary data that has room for exactly 32 bytes |
//! | `SECRET[[` | The data's own `SECRET[`, which is so never taken for a reference |
//!
//! Between those marks, each run of base64 is decoded, treated in the same way, and encoded again.

use std::ops::Range;

use base64_simd::STANDARD;
use serde_json::Value;
use snafu::{OptionExt, Snafu, ensure};

use super::{Encoding, Known, OPENER, Secrets, for_each_string, pattern};

/// A message's `data` is one layer, and a credential that a program encoded into it is another.
const BASE64_LAYERS: u8 = 3;
/// A shorter run has no room for a mark, and is most likely a word.
const MIN_BASE64_BYTES: usize = 8;

/// What the base64 in a value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// Text, in which a secret can be replaced by one of any length.
    Text,
    /// A format such as Avro or protobuf, which states the length of each string.
    Binary,
}

/// Why concealed data cannot be restored.
#[derive(Debug, Snafu)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum RevealError {
    #[snafu(display("it needs {OPENER}{name}], which this config does not use"))]
    Unknown { name: String },
    #[snafu(display(
        "{OPENER}{name}] has changed its length, and the binary data has room only for the old one"
    ))]
    Length { name: String },
    #[snafu(display("it has a `{OPENER}` that starts no reference; as data, write `{OPENER}[`"))]
    Malformed,
}

impl Secrets {
    /// `value` with references in place of the secrets in its keys and strings, or `None` if it
    /// holds no secret. Only what this returns may be given to [`reveal`](Self::reveal).
    pub fn conceal(&self, value: &Value, payload: Payload) -> Option<Value> {
        if self.is_empty() {
            return None;
        }
        let mut concealer = Concealer { known: &self.read(), payload, has_secret: false };
        let mut value = value.clone();
        for_each_string(&mut value, &mut |text| {
            *text = String::from_utf8_lossy(&concealer.conceal(text.as_bytes(), 0)).into_owned();
        });
        concealer.has_secret.then_some(value)
    }

    /// Undoes [`conceal`](Self::conceal), with the present value of each secret.
    pub fn reveal(&self, mut value: Value) -> Result<Value, RevealError> {
        let (known, mut result) = (self.read(), Ok(()));
        for_each_string(&mut value, &mut |text| match reveal(&known, text.as_bytes(), 0) {
            Ok(revealed) => *text = String::from_utf8_lossy(&revealed).into_owned(),
            Err(error) => result = Err(error),
        });
        result.map(|()| value)
    }
}

struct Concealer<'a> {
    known: &'a Known,
    payload: Payload,
    has_secret: bool,
}

impl Concealer<'_> {
    fn conceal(&mut self, text: &[u8], layer: u8) -> Vec<u8> {
        let (mut out, mut done) = (Vec::with_capacity(text.len()), 0);
        for (range, (name, encoding)) in pattern::find(text, &self.known.whole) {
            if range.start < done {
                continue;
            }
            self.data(&text[done..range.start], layer, &mut out);
            let usual = usual_encoding(&out);
            let is_usual = self.known.present.get(name).is_some_and(|value| {
                *encoding == usual || usual.apply(value) == encoding.apply(value)
            });
            let encoding = if is_usual { usual } else { *encoding }.name();
            let note = if layer > 0 && self.payload == Payload::Binary {
                format!("<{encoding}:{}>", range.len())
            } else if !is_usual || text.get(range.end) == Some(&b'<') {
                format!("<{encoding}>")
            } else {
                String::new()
            };
            out.extend(format!("{OPENER}{name}]{note}").bytes());
            (self.has_secret, done) = (true, range.end);
        }
        self.data(&text[done..], layer, &mut out);
        out
    }

    /// Writes text that has no secret in plain sight.
    fn data(&mut self, mut text: &[u8], layer: u8, out: &mut Vec<u8>) {
        loop {
            let (before, after) = split_at_opener(text);
            let Ok(()) = recode_base64::<std::convert::Infallible>(before, layer, out, |inner| {
                Ok(self.conceal(inner, layer + 1))
            });
            let Some(after) = after else { return };
            out.extend(OPENER.bytes().chain([b'[']));
            text = after;
        }
    }
}

fn reveal(known: &Known, concealed: &[u8], layer: u8) -> Result<Vec<u8>, RevealError> {
    let (mut out, mut text) = (Vec::with_capacity(concealed.len()), concealed);
    loop {
        let (before, after) = split_at_opener(text);
        recode_base64(before, layer, &mut out, |inner| reveal(known, inner, layer + 1))?;
        let Some(after) = after else { return Ok(out) };
        if let Some(rest) = after.strip_prefix(b"[") {
            out.extend(OPENER.bytes());
            text = rest;
            continue;
        }
        let (name, rest) = until(b']', after)?;
        let (note, rest) = match rest.strip_prefix(b"<") {
            Some(note) => until(b'>', note)?,
            None => (usual_encoding(concealed).name(), rest),
        };
        let (encoding, length) = note.split_once(':').map_or((note, None), |(a, b)| (a, Some(b)));
        let encoding = Encoding::ALL.into_iter().find(|known| known.name() == encoding);
        let value = known.present.get(name).context(UnknownSnafu { name })?;
        let value = encoding.context(MalformedSnafu)?.apply(value);
        ensure!(length.is_none_or(|room| room.parse() == Ok(value.len())), LengthSnafu { name });
        out.extend(value.bytes());
        text = rest;
    }
}

/// A secret that needs no escaping today may need it after a rotation.
fn usual_encoding(concealed: &[u8]) -> Encoding {
    match concealed {
        [b'{', b'"', ..] | [b'[', b'"' | b'{', ..] => Encoding::Json,
        _ => Encoding::Plain,
    }
}

fn split_at_opener(text: &[u8]) -> (&[u8], Option<&[u8]>) {
    match memchr::memmem::find(text, OPENER.as_bytes()) {
        Some(at) => (&text[..at], Some(&text[at + OPENER.len()..])),
        None => (text, None),
    }
}

fn until(end: u8, text: &[u8]) -> Result<(&str, &[u8]), RevealError> {
    let at = memchr::memchr(end, text).context(MalformedSnafu)?;
    Ok((str::from_utf8(&text[..at]).ok().context(MalformedSnafu)?, &text[at + 1..]))
}

/// Copies `text` to `out`, passing the content of each run of base64 through `change`.
fn recode_base64<E>(
    text: &[u8],
    layer: u8,
    out: &mut Vec<u8>,
    mut change: impl FnMut(&[u8]) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    let mut done = 0;
    for run in base64_runs(text).take_while(|_| layer < BASE64_LAYERS) {
        if let Ok(content) = STANDARD.decode_to_vec(&text[run.clone()]) {
            out.extend(&text[done..run.start]);
            STANDARD.encode_append(change(&content)?, out);
            done = run.end;
        }
    }
    out.extend(&text[done..]);
    Ok(())
}

/// Whatever a run is changed to, it must be found again with the same ends and start no mark. So
/// nothing that could continue it may follow, nor a `[`, which after `…SECRET` would open one.
fn base64_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let mut end = 0;
    let runs = std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(is_digit)?;
        end = start + text[start..].iter().take_while(|byte| is_digit(byte)).count();
        end += text[end..].iter().take_while(|byte| **byte == b'=').count();
        Some(start..end)
    });
    runs.filter(|run| run.len() >= MIN_BASE64_BYTES)
        .filter(move |run| !text.get(run.end).is_some_and(|next| is_digit(next) || *next == b'['))
}
