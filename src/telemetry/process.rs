//! The metrics of the process as a whole.

use std::{sync::LazyLock, time::Instant};

use metrics::gauge;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Brings them up to date. Uptime counts from the first call.
pub fn describe_process() {
    gauge!("uptime_seconds").set(STARTED.elapsed().as_secs() as f64);
    let debug = if cfg!(debug_assertions) { "true" } else { "false" };
    let (version, arch) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    gauge!("build_info", "version" => version, "arch" => arch, "debug" => debug).set(1.0);
}
