//! A process, measured through Linux's `/proc`.
//!
//! `ru_maxrss` will not do for memory: a child inherits it from the harness. `VmHWM` starts afresh
//! at `exec`, but vanishes at exit, so it is sampled.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::Result;

/// `USER_HZ`, the unit of CPU time in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;
/// Where a process's own times, and those of its reaped children, follow its name in `stat`.
const OWN: usize = 11;
const REAPED: usize = 13;

#[derive(Default)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub mebibytes: f64,
}

/// Dropping it kills it.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    /// Runs in `directory`, where credential discovery finds no file and a closed loopback port.
    pub fn spawn(mut command: Command, directory: &Path) -> Result<Self> {
        let log = directory.join("log");
        let file = File::create(&log)?;
        command.current_dir(directory).stdout(file.try_clone()?).stderr(file);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", directory).env("GCE_METADATA_HOST", "127.0.0.1:1");
        let program = command.get_program().to_owned();
        let child = command.spawn().map_err(|error| format!("cannot run {program:?}: {error}"))?;
        Ok(Self { child, log })
    }

    pub fn terminate(&self) -> io::Result<()> {
        self.signal(Signal::TERM)
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Leaves it unreaped, so that its CPU time can still be read.
    pub fn has_exited(&self) -> io::Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(Pid::from_child(&self.child)), options)?.is_some())
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds(self.child.id())
    }

    /// `VmHWM` or `VmRSS`, while it lives.
    pub fn mebibytes(&self, field: &str) -> Option<f64> {
        mebibytes(self.child.id(), field)
    }

    /// What its children have taken so far. The files that they map are left out of their memory.
    pub fn children(&self) -> Result<Usage> {
        let mut usage = Usage { cpu_seconds: seconds(self.child.id(), REAPED)?, mebibytes: 0.0 };
        for task in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let children = fs::read_to_string(task?.path().join("children")).unwrap_or_default();
            for id in children.split_whitespace() {
                usage.cpu_seconds += cpu_seconds(id.parse()?)?;
                usage.mebibytes += mebibytes(id.parse()?, "RssAnon").unwrap_or(0.0);
            }
        }
        Ok(usage)
    }

    /// All that it has written to standard output and standard error.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn last_words(&self) -> String {
        let log = self.output();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// User and system time of all the threads of a process, without its children.
pub fn cpu_seconds(id: u32) -> Result<f64> {
    seconds(id, OWN)
}

fn mebibytes(id: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

fn seconds(id: u32, at: usize) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks = after_name.split_whitespace().skip(at).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}
