//! The JSON Schema of a config, put together from the types that read it.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use vector_gcp_component::{
    ComponentType, Globals, Inputs, Kind, SinkOptions, SourceOptions, TableConfig,
};

use crate::{catalog::CATALOG, cli::unit_test::TestConfig};

/// A place that `SECRET[NAME.KEY]` is looked up in.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "the loader reads `secret` before anything here sees the config")]
struct SecretBackend {
    /// `file` is one JSON object of strings; `directory` has a file for each key; `exec` asks
    /// a command.
    #[schemars(extend("enum" = ["file", "directory", "exec"]))]
    r#type: String,
    /// The file or directory.
    path: Option<String>,
    /// For `directory`: trim the end of each value.
    #[schemars(default)]
    remove_trailing_whitespace: bool,
    /// For `exec`: the program and its arguments. No shell reads them.
    command: Option<Vec<String>>,
    /// For `exec`: how many seconds the command may take.
    #[schemars(extend("default" = 5))]
    timeout: Option<u32>,
    /// For `exec`: `version` is `v1`, or `v1_1` with a `backend_type` and a `backend_config`.
    protocol: Option<Map<String, Value>>,
}

/// Every part stands where it is used, so that readers need follow no reference.
fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into()
}

/// The schema of one table that has the keys of all `parts` and no others.
fn merge(parts: impl IntoIterator<Item = Value>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for part in parts {
        properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
        required.extend(part["required"].as_array().cloned().unwrap_or_default());
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn of<T: JsonSchema>() -> Value {
    generator().subschema_for::<T>().to_value()
}

pub(super) fn globals() -> Value {
    let secret = json!({
        "description": "Where each `SECRET[NAME.KEY]` in the config is looked up.",
        "type": "object",
        "additionalProperties": of::<SecretBackend>(),
    });
    let tables = json!({
        "description": "The tables in which VRL can look rows up.",
        "type": "object",
        "additionalProperties": merge([of::<TableConfig>()]),
    });
    merge([
        of::<Globals>(),
        json!({ "properties": { "enrichment_tables": tables, "secret": secret } }),
    ])
}

pub(super) fn test() -> Value {
    of::<TestConfig>()
}

/// The options that every component of a kind has.
pub(super) fn common(kind: Kind) -> Value {
    match kind {
        Kind::Source => of::<SourceOptions>(),
        Kind::Transform => of::<Inputs>(),
        Kind::Sink => merge([of::<Inputs>(), of::<SinkOptions>()]),
    }
}

/// The options that a type adds to those.
pub(super) fn own(known: &ComponentType) -> Value {
    merge((known.schemas)(&mut generator()).into_iter().map(Schema::to_value))
}

/// The schema of a whole config. It leaves out the options of Vector's that only give a warning.
pub fn config() -> Value {
    let mut root = globals();
    root["$schema"] = json!(generator().settings().meta_schema);
    root["title"] = "vector-gcp configuration".into();
    root["properties"]["tests"] = json!({ "type": "array", "items": test() });
    for kind in Kind::ALL {
        let component = |known: &ComponentType| {
            let tag = json!({ "const": known.name, "description": known.summary });
            let tag = json!({ "properties": { "type": tag }, "required": ["type"] });
            merge([tag, common(kind), own(known)])
        };
        let types: Vec<_> = CATALOG.types(kind).iter().map(component).collect();
        root["properties"][kind.section()] =
            json!({ "type": "object", "additionalProperties": { "oneOf": types } });
    }
    root
}
