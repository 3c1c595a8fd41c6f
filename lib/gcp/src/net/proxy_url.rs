//! A proxy's address and login.

use std::{fmt, str::FromStr};

use http::HeaderValue;
use percent_encoding::percent_decode_str;

use crate::{Endpoint, EndpointError, Secret, text::written_as_text};

/// `[http[s]://][user:password@]host[:port]`. `Display` and `Debug` leave out the login.
#[derive(Clone, PartialEq, Eq)]
pub struct ProxyUrl {
    text: Secret,
    address: Endpoint,
    authorization: Option<HeaderValue>,
}

written_as_text!(ProxyUrl, ProxyUrl::expose);

impl ProxyUrl {
    /// The URL as written, with any password.
    pub fn expose(&self) -> &str {
        self.text.expose()
    }

    pub(crate) fn address(&self) -> &Endpoint {
        &self.address
    }

    pub(super) fn authorization(&self) -> Option<&HeaderValue> {
        self.authorization.as_ref()
    }
}

impl FromStr for ProxyUrl {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (login, host) = rest.rsplit_once('@').unwrap_or(("", rest));
        Ok(Self {
            text: text.into(),
            address: format!("{scheme}://{host}").parse()?,
            authorization: basic_authorization(login),
        })
    }
}

fn basic_authorization(login: &str) -> Option<HeaderValue> {
    if login.is_empty() {
        return None;
    }
    let separator = if login.contains(':') { "" } else { ":" };
    let plain: Vec<u8> = percent_decode_str(login).chain(separator.bytes()).collect();
    let encoded = base64_simd::STANDARD.encode_to_string(plain);
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl fmt::Display for ProxyUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl fmt::Debug for ProxyUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
