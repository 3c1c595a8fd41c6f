//! Where every log line leaves, and so where secrets are taken out.

use std::{
    borrow::Cow,
    io::{self, IsTerminal, Write},
};

use vector_gcp_config::Secrets;

use super::LogFormat;

#[derive(Clone)]
pub(super) struct Stderr {
    pub secrets: Secrets,
    pub format: LogFormat,
}

impl Stderr {
    fn scrub<'a>(&self, line: &'a str) -> Cow<'a, str> {
        // String by string, so that a secret which looks like syntax cannot break the line.
        if self.format == LogFormat::Json
            && !self.secrets.is_empty()
            && let Ok(mut fields) = serde_json::from_str(line)
        {
            let changed = self.secrets.scrub_json(&mut fields);
            return if changed { format!("{fields}\n").into() } else { line.into() };
        }
        self.secrets.scrub(line)
    }
}

impl Write for Stderr {
    /// The formatter hands over each line whole.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut stderr = io::stderr().lock();
        if stderr.is_terminal() {
            // Wipes the line of progress.
            stderr.write_all(b"\r\x1b[K")?;
        }
        stderr.write_all(self.scrub(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
