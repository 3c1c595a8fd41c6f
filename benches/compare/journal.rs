//! Makes a journal for the `journald` source, with systemd's own writer.

use std::{
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
};

use crate::{Result, input::Input};

const WRITER: &str = "/lib/systemd/systemd-journal-remote";

/// What journald records of a service that logs to its standard output.
const SERVICE: &str = "\
_BOOT_ID=0123456789abcdef0123456789abcdef
_MACHINE_ID=fedcba9876543210fedcba9876543210
_HOSTNAME=web-1
_TRANSPORT=stdout
_STREAM_ID=00112233445566778899aabbccddeeff
PRIORITY=6
SYSLOG_FACILITY=3
SYSLOG_IDENTIFIER=shop
_PID=4711
_UID=998
_GID=998
_COMM=shop
_EXE=/usr/bin/shop
_CMDLINE=/usr/bin/shop --config /etc/shop.toml
_CAP_EFFECTIVE=0
_SYSTEMD_CGROUP=/system.slice/shop.service
_SYSTEMD_UNIT=shop.service
_SYSTEMD_SLICE=system.slice
_SYSTEMD_INVOCATION_ID=ffeeddccbbaa99887766554433221100";

/// Each event is the message of an entry, in a new directory.
pub fn write(input: Input, directory: &Path, events: u64) -> Result<()> {
    std::fs::create_dir(directory)?;
    let mut command = Command::new(WRITER);
    command.arg("--output").arg(directory.join("shop.journal")).arg("-");
    let writer = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut writer = writer.map_err(|error| format!("cannot run {WRITER}: {error}"))?;
    let mut entries = BufWriter::new(writer.stdin.take().ok_or("the writer has no pipe")?);
    for (line, number) in input.lines().zip(1..=events) {
        writeln!(entries, "__REALTIME_TIMESTAMP={}", 1_773_000_000_000_000 + number * 137)?;
        writeln!(entries, "__MONOTONIC_TIMESTAMP={}\n{SERVICE}\nMESSAGE={line}\n", number * 137)?;
    }
    drop(entries.into_inner()?);
    let status = writer.wait()?;
    if status.success() { Ok(()) } else { Err(format!("{WRITER} ended with {status}").into()) }
}
