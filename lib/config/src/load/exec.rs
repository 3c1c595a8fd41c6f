//! The `exec` backend: a command that is asked once for all its keys.
//!
//! Whatever the command prints may be a secret, so no error quotes any of it.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::json;
use snafu::{OptionExt, Snafu, ensure};

use crate::{Diagnostic, Node};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Snafu)]
pub(super) enum ExecError {
    #[snafu(display("cannot run the backend's `command`: {kind}"))]
    Io { kind: io::ErrorKind },
    #[snafu(display("the backend's command took more than {seconds} s: raise its `timeout`"))]
    TimedOut { seconds: u32 },
    #[snafu(display("the backend's command printed more than {} MiB", MAX_OUTPUT_BYTES >> 20))]
    TooLarge,
    #[snafu(display("the backend's command ended with {status}; run it by hand to see why"))]
    Failed { status: ExitStatus },
    #[snafu(display(r#"the backend's command must print JSON like {{"KEY":{{"value":"..."}}}}"#))]
    NotJson,
    #[snafu(display("the backend's command gave an `error` for it; run it by hand to see which"))]
    Refused,
    #[snafu(display("the backend's command gave no value for it"))]
    NoValue,
}

impl From<io::Error> for ExecError {
    fn from(error: io::Error) -> Self {
        Self::Io { kind: error.kind() }
    }
}

pub(super) struct Exec {
    config: ExecConfig,
    /// Every key that the config names, known before the first is read.
    pub keys: BTreeSet<String>,
    answers: Option<Result<HashMap<String, Answer>, ExecError>>,
}

#[derive(Deserialize)]
struct ExecConfig {
    command: Vec<String>,
    timeout: Option<u32>,
    protocol: Option<Protocol>,
}

#[derive(Deserialize)]
#[serde(tag = "version", rename_all = "snake_case", deny_unknown_fields)]
enum Protocol {
    V1 {},
    V1_1 { backend_type: String, backend_config: serde_json::Value },
}

#[derive(Deserialize)]
struct Answer {
    value: Option<String>,
    error: Option<String>,
}

/// Leads a process group, all of which is killed unless it has ended by itself.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
            self.0.wait().ok();
        }
    }
}

impl Exec {
    pub fn parse(node: &Node) -> Result<Self, Diagnostic> {
        let config: ExecConfig = node.parse()?;
        if config.command.is_empty() {
            return Err(node
                .at("command")
                .error("`command` needs a program, and then its arguments"));
        }
        Ok(Self { config, keys: BTreeSet::new(), answers: None })
    }

    pub fn read(&mut self, key: &str) -> Result<String, ExecError> {
        let answers = self.answers.get_or_insert_with(|| self.config.ask(&self.keys));
        let answer = answers.as_ref().map_err(Clone::clone)?.get(key).context(NoValueSnafu)?;
        ensure!(answer.error.is_none(), RefusedSnafu);
        answer.value.clone().filter(|value| !value.is_empty()).context(NoValueSnafu)
    }
}

impl ExecConfig {
    fn ask(&self, keys: &BTreeSet<String>) -> Result<HashMap<String, Answer>, ExecError> {
        let query = match &self.protocol {
            None | Some(Protocol::V1 {}) => json!({ "version": "1.0", "secrets": keys }),
            Some(Protocol::V1_1 { backend_type, backend_config }) => {
                json!({ "version": "1.1", "secrets": keys, "type": backend_type, "config": backend_config })
            }
        };
        serde_json::from_slice(&self.run(query.to_string())?).ok().context(NotJsonSnafu)
    }

    fn run(&self, input: String) -> Result<Vec<u8>, ExecError> {
        let seconds = self.timeout.unwrap_or(5);
        let (limit, began) = (Duration::from_secs(seconds.into()), Instant::now());
        let ((stdin, mut to_child), (from_child, stdout)) = (io::pipe()?, io::pipe()?);
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).stdin(stdin).stdout(stdout).stderr(Stdio::null());
        let mut child = Running(command.process_group(0).spawn()?);
        // It holds the child's ends of the pipes.
        drop(command);

        // The command need not read its input.
        thread::Builder::new().spawn(move || to_child.write_all(input.as_bytes()))?;
        let (sender, printed) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut output = Vec::new();
            let read = from_child.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output);
            sender.send(read.map(|_| output)).ok();
        })?;
        let output = printed.recv_timeout(limit).ok().context(TimedOutSnafu { seconds })??;
        ensure!(output.len() as u64 <= MAX_OUTPUT_BYTES, TooLargeSnafu);
        loop {
            if let Some(status) = child.0.try_wait()? {
                ensure!(status.success(), FailedSnafu { status });
                return Ok(output);
            }
            ensure!(began.elapsed() < limit, TimedOutSnafu { seconds });
            thread::sleep(Duration::from_millis(2));
        }
    }
}
