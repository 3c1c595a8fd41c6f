//! The `console` sink.

use std::io::{self, ErrorKind, Write};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{BoxError, ComponentType, Options, Role};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Event;

use super::stream::{self, Format, StreamConfig, Streams, WriteError};

pub const TYPE: ComponentType = ComponentType {
    name: "console",
    summary: "Prints events.",
    example: "encoding.codec = \"json\"",
    schemas: |generator| {
        vec![generator.subschema_for::<ConsoleConfig>(), generator.subschema_for::<StreamConfig>()]
    },
    load,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ConsoleConfig {
    /// Where to print.
    #[schemars(extend("default" = "stdout"))]
    target: Target,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Stdout,
    Stderr,
}

struct Console {
    format: Format,
    target: Target,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    stream::load(options, |options, format| {
        Ok(Console { format, target: options.finish::<ConsoleConfig>()?.target })
    })
}

impl Streams for Console {
    type Name = ();

    const TYPE: &str = TYPE.name;

    fn format(&self) -> &Format {
        &self.format
    }

    fn name(&self, _: &Event, _: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(())
    }

    fn write(&self, (): &(), bytes: &[u8]) -> Result<(), WriteError> {
        let out: &mut dyn Write = match self.target {
            Target::Stdout => &mut io::stdout().lock(),
            Target::Stderr => &mut io::stderr().lock(),
        };
        let written = out.write_all(bytes).and_then(|()| out.flush());
        written.map_err(|error| {
            let problem = format!("cannot print: {error}");
            match error.kind() {
                ErrorKind::BrokenPipe => WriteError::Closed { problem },
                _ => WriteError::Outage { problem },
            }
        })
    }
}
