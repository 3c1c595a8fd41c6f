//! HTTP `CONNECT`.

use std::io::{Error, Result};

use http::{HeaderValue, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Io;
use crate::Endpoint;

const MAX_HEAD_BYTES: usize = 16 << 10;

/// Asks the proxy at the other end of `io` to relay it to `target`.
pub(super) async fn open(
    io: &mut impl Io,
    target: &Endpoint,
    authorization: Option<&HeaderValue>,
) -> Result<()> {
    let target = target.host_and_port();
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
    if let Some(value) = authorization {
        request.extend([b"Proxy-Authorization: ", value.as_bytes(), b"\r\n"].concat());
    }
    request.extend(b"\r\n");
    io.write_all(&request).await?;
    io.flush().await?;

    // Byte by byte, because the target's first bytes may follow the head at once.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        head.push(io.read_u8().await?);
    }
    let is_http = head.starts_with(b"HTTP/1.") && head.ends_with(b"\r\n\r\n");
    let code = head.get("HTTP/1.1 ".len().."HTTP/1.1 200".len()).filter(|_| is_http);
    match code.and_then(|code| StatusCode::from_bytes(code).ok()) {
        Some(status) if status.is_success() => Ok(()),
        Some(status) => Err(Error::other(format!("the proxy answered HTTP {status}"))),
        None => Err(Error::other("the proxy did not answer in HTTP")),
    }
}
