//! The `console` sink.

use std::io::{self, Write};

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_config::Diagnostic;

use super::stream::{self, Format, Group, StreamConfig};
use crate::{
    component::{BoxError, ComponentType, OpenSink, Role, Sink, SinkContext},
    config::Options,
};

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

#[derive(Clone)]
struct Console {
    format: Format,
    target: Target,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let format = Format::load(options)?;
    Ok(Role::Sink(Box::new(Console { format, target: options.finish::<ConsoleConfig>()?.target })))
}

impl Sink for Console {
    fn open(&self, context: SinkContext) -> BoxFuture<'_, Result<OpenSink, BoxError>> {
        let console = self.clone();
        OpenSink::ready(|input| {
            Ok(stream::run(input, context.meter, move |group| console.print(group)))
        })
    }
}

impl Console {
    fn print(&self, group: &mut Group<'_>) -> Result<usize, BoxError> {
        let mut text = Vec::new();
        for (place, event) in group.events() {
            self.format.encode(event, &mut text).unwrap_or_else(|error| group.fail(place, error));
        }
        let out: &mut dyn Write = match self.target {
            Target::Stdout => &mut io::stdout().lock(),
            Target::Stderr => &mut io::stderr().lock(),
        };
        out.write_all(&text)
            .and_then(|()| out.flush())
            .map_err(|error| format!("cannot print: {error}"))?;
        Ok(text.len())
    }
}
