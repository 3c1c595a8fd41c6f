//! The auth library's errors, without their secrets.
//!
//! They quote response bodies, URLs, a program's output and values from the credentials file. The
//! quotation always follows some punctuation, so only the words before that are kept.

use std::{error::Error, io};

use google_cloud_gax::error::Error as HttpError;

use crate::status::causes;

/// Standard OAuth errors: safe to repeat, and the best clue in a body.
const OAUTH_ERRORS: [&str; 7] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
];

/// Wrappers that say only whether the library would try again.
const WRAPPERS: [&str; 3] = ["cannot create", "Fetching the token", "Request to fetch the token"];

pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = causes(error).filter_map(describe).collect();
    parts.dedup();
    if parts.is_empty() {
        parts.push("the auth library gave no reason".to_owned());
    }
    parts.join(": ")
}

fn describe(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(http) = error.downcast_ref::<HttpError>() {
        return http.http_status_code().map(|code| format!("HTTP status {code}"));
    }
    let text = error.to_string();
    if error.is::<io::Error>() {
        return Some(text);
    }
    let mut words = text.split([':', ',', '"', '`', '<', '[', '{', '=']).next()?;
    for tail in [" for url", " and future attempts", " but future attempts"] {
        words = words.split(tail).next()?;
    }
    let words = words.trim();
    if WRAPPERS.iter().any(|wrapper| words.starts_with(wrapper)) {
        return None;
    }
    let detail = if words.ends_with("missing field") {
        text.split('`').nth(1)
    } else {
        OAUTH_ERRORS.into_iter().find(|code| text.contains(code))
    };
    Some(detail.map_or_else(|| words.to_owned(), |detail| format!("{words} ({detail})")))
}
