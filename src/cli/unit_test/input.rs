//! The events that a unit test puts in.

use std::collections::BTreeMap;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{Globals, Kind};
use vector_gcp_config::{Diagnostic, Node, closest};
use vector_gcp_event::{Event, EventKind, metric::Metric};
use vector_gcp_remap::Program;
use vector_gcp_topology::Config;
use vrl::{
    compiler::{Target, TargetValue},
    path::parse_target_path,
    value::{ObjectMap, Secrets, Value},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct InputConfig {
    /// The transform that takes the event.
    insert_at: String,
    /// Which of `value`, `log_fields`, `source` and `metric` gives the event.
    #[serde(default, rename = "type")]
    #[schemars(extend("default" = "raw"))]
    form: Form,
    /// For `raw`: the message.
    value: Option<String>,
    /// For `log`: values by their paths.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    log_fields: Option<BTreeMap<String, Value>>,
    /// For `vrl`: a program that builds the event.
    source: Option<String>,
    /// For `metric`: a metric as the `json` codec writes it.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    metric: Option<Metric>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Form {
    #[default]
    Raw,
    Log,
    Vrl,
    Metric,
}

impl InputConfig {
    /// The index of the transform, and the event.
    pub fn build(self, node: &Node, config: &Config) -> Result<(usize, Event), Diagnostic> {
        let at = find_transform(&self.insert_at, node.at("insert_at"), config)?;
        let globals = &*config.globals;
        let (option, event) = match self.form {
            Form::Raw => ("value", self.value.map(|text| log(text, BTreeMap::new(), globals))),
            Form::Log => {
                ("log_fields", self.log_fields.map(|all| log(String::new(), all, globals)))
            }
            Form::Vrl => ("source", self.source.map(|source| evaluate(&source, globals))),
            Form::Metric => ("metric", self.metric.map(|metric| Ok(Event::metric(metric)))),
        };
        let event = event.unwrap_or_else(|| Err(format!("this type of input needs `{option}`")));
        Ok((at, event.map_err(|error| node.at(option).error(error))?))
    }
}

fn find_transform(id: &str, node: &Node, config: &Config) -> Result<usize, Diagnostic> {
    let transforms = || {
        let all = config.components.iter().enumerate();
        all.filter(|(_, component)| component.kind == Kind::Transform)
    };
    transforms().find_map(|(at, transform)| (transform.id == id).then_some(at)).ok_or_else(|| {
        let error = node.error(format!("there is no transform `{id}`"));
        match closest(id, transforms().map(|(_, transform)| transform.id.as_str())) {
            Some(guess) => error.with_help(format!("did you mean `{guess}`?")),
            None => error,
        }
    })
}

fn log(
    message: String,
    fields: BTreeMap<String, Value>,
    globals: &Globals,
) -> Result<Event, String> {
    let (mut target, schema) = (blank(), &globals.log_schema);
    target.value.insert(&*schema.message_key, message);
    if let Some(key) = &schema.timestamp_key.0 {
        target.value.insert(&**key, Utc::now());
    }
    for (path, value) in fields {
        let path = parse_target_path(&path).map_err(|_| format!("`{path}` is not a path"))?;
        target.target_insert(&path, value)?;
    }
    Ok(event(target))
}

fn evaluate(source: &str, globals: &Globals) -> Result<Event, String> {
    let program =
        Program::compile(source, globals.environment()).map_err(|error| error.to_string())?;
    let mut event = event(blank());
    program.run(&mut event).map_err(|stop| stop.to_string())?;
    Ok(event)
}

fn blank() -> TargetValue {
    let empty = || Value::Object(ObjectMap::new());
    TargetValue { value: empty(), metadata: empty(), secrets: Secrets::new() }
}

fn event(TargetValue { value, metadata, .. }: TargetValue) -> Event {
    Event::tree(EventKind::Log, value, metadata)
}
