//! `vector-gcp list`.

use serde_json::{Map, Value};
use vector_gcp_component::Kind;

use super::{exit::Exit, output::emit};
use crate::catalog::CATALOG;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The form of the list
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    // Vector prints JSON for `avro` too.
    #[value(alias = "avro")]
    Json,
}

pub(super) fn run(args: &Args) -> Result<(), Exit> {
    let names = |kind| {
        let mut names: Vec<_> = CATALOG.types(kind).iter().map(|known| known.name).collect();
        names.sort_unstable();
        names
    };
    let text = match args.format {
        Format::Text => Kind::ALL
            .map(|kind| format!("{}:\n- {}\n", kind.heading(), names(kind).join("\n- ")))
            .join("\n"),
        Format::Json => {
            let sections = Kind::ALL.map(|kind| (kind.section().into(), names(kind).into()));
            format!("{}\n", Value::from(Map::from_iter(sections)))
        }
    };
    emit(text, None)
}
