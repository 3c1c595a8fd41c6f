//! `vector-gcp lineage`.

use chrono::Utc;
use serde_json::json;
use vector_gcp_component::{Invocation, Role};
use vector_gcp_sink::Dataset;

use super::{
    exit::Exit,
    files::{ConfigPaths, Secrets},
    output::emit,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: ConfigPaths,
    /// The job's namespace
    #[arg(long, default_value = "vector-gcp")]
    namespace: String,
    /// The job's name
    #[arg(long, default_value = "pipeline")]
    job: String,
}

pub(super) fn run(args: Args, invocation: Invocation) -> Result<(), Exit> {
    let config = args.paths.files().load(Secrets::Leave, invocation)?;
    let mut outputs = Vec::new();
    for component in &config.components {
        if let Role::Sink(sink) = &component.role {
            outputs.extend(sink.lineage().filter(|dataset| !outputs.contains(dataset)));
        }
    }
    let event = json!({
        "eventTime": Utc::now(),
        "producer": Dataset::PRODUCER,
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent",
        "job": { "namespace": args.namespace, "name": args.job },
        "inputs": [],
        "outputs": outputs,
    });
    emit(format_args!("{event:#}\n"), None)
}
