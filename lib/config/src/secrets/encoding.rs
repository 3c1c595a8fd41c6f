//! The ways in which a secret is respelled on its way through the program.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The percent-encode sets of the WHATWG URL standard.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');
const PATH: &AsciiSet = &UNSAFE.add(b'`').add(b'{').add(b'}');
const QUERY: &AsciiSet = &UNSAFE.add(b'\'');
const FORM: &AsciiSet = &RESERVED.add(b'~').remove(b'*').remove(b' ');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Plain,
    Json,
    /// In JSON that is itself a string in JSON.
    JsonTwice,
    /// As Rust's `{:?}` quotes it.
    Debug,
    /// As a field in a URL's template.
    Percent,
    /// As VRL's `encode_percent` does by default.
    PercentAll,
    UrlPath,
    UrlQuery,
    Form,
    /// As a host or a header's name.
    Lowercase,
}

impl Encoding {
    /// Where two give the same text, the earlier is taken.
    pub const ALL: [Self; 10] = [
        Self::Plain,
        Self::Json,
        Self::JsonTwice,
        Self::Debug,
        Self::Percent,
        Self::PercentAll,
        Self::UrlPath,
        Self::UrlQuery,
        Self::Form,
        Self::Lowercase,
    ];

    /// Dead letters store this.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Json => "json",
            Self::JsonTwice => "json_twice",
            Self::Debug => "debug",
            Self::Percent => "percent",
            Self::PercentAll => "percent_all",
            Self::UrlPath => "url_path",
            Self::UrlQuery => "url_query",
            Self::Form => "form",
            Self::Lowercase => "lowercase",
        }
    }

    pub fn apply(self, value: &str) -> String {
        let unquote = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let percent = |set| utf8_percent_encode(value, set).to_string();
        match self {
            Self::Plain => value.to_owned(),
            Self::Json => unquote(serde_json::Value::from(value).to_string()),
            Self::JsonTwice => Self::Json.apply(&Self::Json.apply(value)),
            Self::Debug => unquote(format!("{value:?}")),
            Self::Percent => percent(RESERVED),
            Self::PercentAll => percent(NON_ALPHANUMERIC),
            Self::UrlPath => percent(PATH),
            Self::UrlQuery => percent(QUERY),
            Self::Form => percent(FORM).replace(' ', "+"),
            Self::Lowercase => value.to_ascii_lowercase(),
        }
    }
}

/// The characters that `value` alone decides in the base64 of a longer text, wherever it starts.
pub(super) fn within_base64(value: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for form in [Encoding::Plain, Encoding::Json].map(|encoding| encoding.apply(value)) {
        for offset in 0..3 {
            let shifted = " ".repeat(offset) + &form;
            for alphabet in [base64_simd::STANDARD, base64_simd::URL_SAFE] {
                let own = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
                pieces.extend(alphabet.encode_to_string(&shifted).get(own).map(str::to_owned));
            }
        }
    }
    pieces
}
