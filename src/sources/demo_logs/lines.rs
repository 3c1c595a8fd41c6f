//! Made-up lines in common formats. Addresses and names are from the ranges kept for examples.

use chrono::{SecondsFormat, Utc};

use super::config::{DemoLogsConfig, Format};

fn pick<T>(choices: &[T]) -> &T {
    &choices[fastrand::usize(..choices.len())]
}

pub(super) fn make(config: &DemoLogsConfig, number: u64) -> String {
    let now = Utc::now();
    let address = format!("192.0.2.{}", fastrand::u8(1..255));
    let user = pick(&["-", "admin", "deploy", "guest"]);
    let method = pick(&["GET", "GET", "GET", "POST", "PUT", "DELETE"]);
    let path = pick(&["/", "/cart", "/checkout", "/search?q=lamp", "/static/app.js"]);
    let status = pick(&["200", "200", "200", "301", "404", "500"]);
    let app = pick(&["billing", "catalog", "checkout"]);
    let text =
        pick(&["cache warmed", "connection reset by peer", "order accepted", "retrying payment"]);
    let (size, pid, priority) = (fastrand::u16(..), fastrand::u16(1..), fastrand::u8(..192));
    match config.format {
        Format::Shuffle if config.sequence => format!("{number} {}", pick(&config.lines)),
        Format::Shuffle => pick(&config.lines).clone(),
        Format::Json => serde_json::json!({
            "host": address, "user-identifier": user, "datetime": now.format("%d/%b/%Y:%T").to_string(),
            "method": method, "request": path, "protocol": "HTTP/1.1", "status": status, "bytes": size,
            "referer": "https://shop.example.com/",
        })
        .to_string(),
        Format::ApacheCommon => format!("{address} - {user} [{}] \"{method} {path} HTTP/1.1\" {status} {size}", now.format("%d/%b/%Y:%T %z")),
        Format::ApacheError => format!("[{}] [{app}:error] [pid {pid}:tid] [client {address}:{size}] {text}", now.format("%a %b %d %T %Y")),
        Format::Syslog => format!("<{priority}>1 {} shop.example.com {app} {pid} ID1 - {text}", now.to_rfc3339_opts(SecondsFormat::Millis, true)),
        Format::BsdSyslog => format!("<{priority}>{} shop.example.com {app}[{pid}]: {text}", now.format("%b %d %T")),
    }
}
