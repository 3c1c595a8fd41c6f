//! `vector-gcp graph`.

use vector_gcp_component::{Invocation, Kind};
use vector_gcp_topology::Component;

use super::{
    exit::Exit,
    files::{ConfigPaths, Secrets},
    output::emit,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: ConfigPaths,
    /// The graph's language
    #[arg(long, default_value = "dot")]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

pub(super) fn run(args: Args, invocation: Invocation) -> Result<(), Exit> {
    let config = args.paths.files().load(Secrets::Leave, invocation)?;
    let text = match args.format {
        Format::Dot => dot(&config.components),
        Format::Mermaid => mermaid(&config.components),
    };
    emit(text, None)
}

/// What feeds `component`: each feeder's index, and the name of its output.
fn edges(
    component: &Component,
    all: &[Component],
) -> impl Iterator<Item = (usize, Option<String>)> {
    let output = |at: usize, index| all[at].ports().swap_remove(index);
    component.inputs.iter().map(move |port| (port.component, output(port.component, port.index)))
}

fn dot(components: &[Component]) -> String {
    let mut text = String::from("digraph {\n");
    for component @ Component { id, kind, .. } in components {
        let shape = match kind {
            Kind::Source => "trapezium",
            Kind::Transform => "diamond",
            Kind::Sink => "invtrapezium",
        };
        text += &format!("  {id:?} [shape={shape:?}]\n");
        for (feeder, output) in edges(component, components) {
            let label = output.map(|name| format!(" [label={name:?}]")).unwrap_or_default();
            text += &format!("  {:?} -> {id:?}{label}\n", components[feeder].id);
        }
    }
    text + "}\n"
}

/// Nodes are numbered, because an id such as `end` or `a b` is not a Mermaid name.
fn mermaid(components: &[Component]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "#quot;"));
    let mut text = String::from("flowchart TD;\n");
    for (at, component) in components.iter().enumerate() {
        let (open, close) = match component.kind {
            Kind::Source => ("[/", "/]"),
            Kind::Transform => ("{", "}"),
            Kind::Sink => ("[\\", "\\]"),
        };
        text += &format!("  n{at}{open}{}{close}\n", quoted(&component.id));
        for (feeder, output) in edges(component, components) {
            let label = output.map(|name| format!("|{}|", quoted(&name))).unwrap_or_default();
            text += &format!("  n{feeder} -->{label} n{at}\n");
        }
    }
    text
}
