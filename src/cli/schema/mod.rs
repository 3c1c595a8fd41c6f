//! `vector-gcp generate-schema`.

mod json;
mod reference;
mod rows;

use std::path::PathBuf;

use super::{exit::Exit, output::emit};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write to this new file
    #[arg(short, long, value_name = "PATH")]
    output_path: Option<PathBuf>,
    /// JSON Schema for editors, or the option reference for people
    #[arg(long, default_value = "json")]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Json,
    Markdown,
}

pub(super) fn run(args: &Args) -> Result<(), Exit> {
    let text = match args.format {
        Format::Json => format!("{:#}\n", json::config()),
        Format::Markdown => reference::page(),
    };
    emit(text, args.output_path.as_deref())
}
