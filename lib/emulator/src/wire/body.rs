//! Reads and decompresses request bodies in bounded memory.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::{Code, Status, status::require};

/// Above the largest legal request, even after gzip has failed to shrink it.
const MAX_WIRE_BYTES: usize = 11_000_000;

/// An oversized body is read to its end and discarded, since a client that is cut off while it
/// writes sees a broken connection and never the refusal.
pub(crate) async fn read(mut body: Incoming) -> Result<Bytes, Status> {
    let mut bytes = Vec::new();
    let mut size = 0_usize;
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|_| Status::new(Code::Cancelled, "The request was cut short."))?;
        let Some(data) = frame.data_ref() else { continue };
        size = size.saturating_add(data.len());
        if size <= MAX_WIRE_BYTES {
            bytes.extend_from_slice(data);
        } else {
            bytes = Vec::new();
        }
    }
    require!(size <= MAX_WIRE_BYTES, "The request is too large: {size} bytes.");
    Ok(bytes.into())
}

/// Undoes `encoding`, and holds the result to `limit`.
pub(super) fn unpack(body: Bytes, encoding: Option<&str>, limit: usize) -> Result<Bytes, Status> {
    let body = match encoding {
        None | Some("identity") => body,
        Some("gzip") => {
            let mut plain = Vec::new();
            MultiGzDecoder::new(&body[..])
                .take(limit as u64 + 1)
                .read_to_end(&mut plain)
                .map_err(|error| Status::invalid(format!("The request is not gzip: {error}.")))?;
            plain.into()
        }
        Some(other) => {
            return Err(Status::new(
                Code::Unimplemented,
                format!("Encoding {other:?} is not supported."),
            ));
        }
    };
    check_size(body.len(), limit)?;
    Ok(body)
}

pub(super) fn check_size(size: usize, limit: usize) -> Result<(), Status> {
    require!(size <= limit, "The request is too large: the limit is {limit} bytes.");
    Ok(())
}
