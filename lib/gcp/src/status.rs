//! The outcome of a failed call.

use std::{error::Error, iter, time::Duration};

use http::StatusCode;
use serde_json::Value;
use snafu::Snafu;

use crate::{Code, Details, Endpoint};

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, Snafu)]
#[snafu(display("{code}: {message}"))]
pub struct Status {
    /// The kind of failure.
    pub code: Code,
    /// The server's explanation, or ours. It never holds the call's credentials.
    pub message: String,
    /// What the server attached for programs to read.
    pub details: Details,
    /// The server is known never to have begun the call, as after GOAWAY or REFUSED_STREAM.
    pub unprocessed: bool,
}

impl Status {
    /// A status with this code and message.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Details::default(), unprocessed: false }
    }

    pub(crate) fn timed_out(endpoint: &Endpoint, timeout: Duration) -> Self {
        Self::new(Code::DeadlineExceeded, format!("no reply from {endpoint} within {timeout:?}"))
    }

    pub(crate) fn disconnected(endpoint: &Endpoint, error: &(dyn Error + 'static)) -> Self {
        let cause = root_cause(error);
        Self::new(Code::Unavailable, format!("the connection to {endpoint} failed: {cause}"))
    }

    pub(crate) fn oversized_reply() -> Self {
        let limit = crate::MAX_REPLY_BYTES;
        Self::new(Code::Internal, format!("the reply is larger than {limit} bytes"))
    }

    /// Classifies an HTTP failure by Google's error body, or else by its code.
    ///
    /// Other bodies are left out of the message: a proxy's error page may quote the request.
    pub(crate) fn from_http(endpoint: &Endpoint, status: StatusCode, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let named = body["error"]["status"].as_str().and_then(Code::from_name);
        let named = named.filter(|code| *code != Code::Ok);
        let code = named.unwrap_or_else(|| code_of_bare(status));
        let hint = match (named, code) {
            (None, Code::Unimplemented) => "; check `endpoint`, `protocol` and `proxy`",
            _ => "",
        };
        let message = match (named, body["error"]["message"].as_str()) {
            (Some(_), Some(text)) => text.to_owned(),
            (None, Some(text)) => format!("{endpoint} answered HTTP {status}: {text}{hint}"),
            (_, None) => format!("{endpoint} answered HTTP {status}{hint}"),
        };
        let details = named.map(|_| Details::from_json(&body["error"]["details"]));
        Self { details: details.unwrap_or_default(), ..Self::new(code, message) }
    }
}

impl From<http::Error> for Status {
    fn from(_: http::Error) -> Self {
        Self::new(Code::Internal, "the request's path is not valid in a URL")
    }
}

/// An HTTP code without Google's error body comes from something in between, which knows nothing
/// of records or resources. So its 400, 404 and 409 must not become the codes on which callers
/// drop a record, create a topic or count a task as stored. Only 413 is about the request.
fn code_of_bare(status: StatusCode) -> Code {
    match status.as_u16() {
        401 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        408 | 504 => Code::DeadlineExceeded,
        409 => Code::Aborted,
        413 => Code::InvalidArgument,
        429 => Code::ResourceExhausted,
        499 => Code::Cancelled,
        500 => Code::Internal,
        407 | 501.. => Code::Unavailable,
        _ => Code::Unimplemented,
    }
}

/// `error`, then its source, and so on.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    causes(error).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(status: u16, body: &str) -> Status {
        let endpoint = "https://gateway.test".parse().unwrap();
        Status::from_http(&endpoint, status.try_into().unwrap(), body.as_bytes())
    }

    #[test]
    fn the_body_outranks_the_http_code() {
        let body = r#"{"error":{"message":"key disabled","status":"FAILED_PRECONDITION"}}"#;
        assert_eq!(classify(400, body), Status::new(Code::FailedPrecondition, "key disabled"));
        assert_eq!(classify(503, r#"{"error":{"status":"OK"}}"#).code, Code::Unavailable);
    }

    #[test]
    fn a_bare_code_blames_no_record_or_resource_unless_it_is_413() {
        for status in 300..600 {
            let Status { code, message, .. } = classify(status, "<p>Authorization: Bearer abc</p>");
            assert_eq!(code == Code::InvalidArgument, status == 413);
            assert!(
                ![Code::NotFound, Code::AlreadyExists, Code::FailedPrecondition].contains(&code)
            );
            assert!(code.is_transient() || !matches!(status, 408 | 429 | 500..));
            assert!(!message.contains("Bearer"));
        }
    }
}
