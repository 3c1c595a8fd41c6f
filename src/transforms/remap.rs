//! The `remap` transform.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Event, EventKind, LogSchema, Position};
use vector_gcp_remap::compile;
use vrl::{
    compiler::{
        CompileConfig, Program, TargetValue, TimeZone,
        runtime::{Runtime, Terminate},
    },
    diagnostic::{DiagnosticMessage, Note},
    value::{ObjectMap, Secrets, Value},
};

use crate::{
    component::{ComponentType, Role, Transform},
    config::{Options, Timezone},
    telemetry::Meter,
};

pub const TYPE: ComponentType = ComponentType {
    name: "remap",
    summary: "Changes each event with a VRL program.",
    example: "source = '.environment = \"production\"'",
    schemas: |generator| vec![generator.subschema_for::<RemapConfig>()],
    load,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RemapConfig {
    /// The program. Set exactly one of `source`, `file` and `files`.
    source: Option<String>,
    /// A file that holds the program.
    file: Option<PathBuf>,
    /// Files that hold the program's parts, in order.
    files: Option<Vec<PathBuf>>,
    /// The zone of times that name none; by default the global one.
    timezone: Option<Timezone>,
    /// Drop an event on which the program fails, instead of passing it on unchanged.
    drop_on_error: bool,
    /// Drop an event on which the program aborts, instead of passing it on unchanged.
    drop_on_abort: bool,
    /// Send dropped events, unchanged but for `metadata.dropped`, to `ID.dropped`.
    reroute_dropped: bool,
    /// The program sees one value of each of a metric's tags.
    #[schemars(extend("default" = "single"))]
    metric_tag_values: Option<MetricTagValues>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum MetricTagValues {
    Single,
}

impl Default for RemapConfig {
    fn default() -> Self {
        Self {
            source: None,
            file: None,
            files: None,
            timezone: None,
            drop_on_error: false,
            drop_on_abort: true,
            reroute_dropped: false,
            metric_tag_values: None,
        }
    }
}

struct Remap {
    config: RemapConfig,
    program: Program,
    timezone: TimeZone,
    schema: LogSchema,
    secrets: vector_gcp_config::Secrets,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    options.ignore("runtime", "VRL has only one");
    let config: RemapConfig = options.finish()?;
    let (option, source) = match (&config.source, &config.file, &config.files) {
        (Some(source), None, None) => ("source", Ok(source.clone())),
        (None, Some(file), None) => ("file", read(file)),
        (None, None, Some(files)) => (
            "files",
            files
                .iter()
                .map(|file| read(file))
                .collect::<Result<Vec<_>, _>>()
                .map(|parts| parts.join("\n")),
        ),
        _ => return Err(options.node.error("set exactly one of `source`, `file` and `files`")),
    };
    let (program, warnings) =
        options.at(option, source.and_then(|source| compile(&source, CompileConfig::default())))?;
    warnings.into_iter().for_each(|warnings| options.warn(option, warnings));
    let timezone = config.timezone.unwrap_or(options.globals.timezone).0;
    Ok(Role::Transform(Arc::new(Remap {
        config,
        program,
        timezone,
        schema: options.globals.log_schema.clone(),
        secrets: options.globals.invocation.secrets.clone(),
    })))
}

fn read(path: &Path) -> Result<String, String> {
    let unreadable = |why: &dyn Display| format!("cannot read {}: {why}", path.display());
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, encoding, true) => Err(unreadable(&format!("it is not valid {}", encoding.name()))),
    }
}

impl Transform for Remap {
    fn ports(&self) -> Vec<Option<String>> {
        std::iter::once(None)
            .chain(self.config.reroute_dropped.then(|| Some("dropped".into())))
            .collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.config.file.iter().chain(self.config.files.iter().flatten()).cloned().collect()
    }

    fn apply(&self, events: Vec<Event>, outputs: &mut [Vec<Event>], meter: &Meter) {
        let RemapConfig { drop_on_error, drop_on_abort, reroute_dropped, .. } = self.config;
        let info = self.program.info();
        let keeps_original = (info.fallible && (reroute_dropped || !drop_on_error))
            || (info.abortable && (reroute_dropped || !drop_on_abort));
        let mut runtime = Runtime::default();
        outputs[0].reserve(events.len());
        for event in events {
            let (kind, position) = (event.kind(), event.position());
            let original = (keeps_original || kind == EventKind::Metric).then(|| event.clone());
            let (value, metadata) = event.into_parts();
            let mut target = TargetValue { value, metadata, secrets: Secrets::new() };
            let result = runtime.resolve(&mut target, &self.program, &self.timezone);
            runtime.clear();
            let Err(stop) = result else {
                match original.as_ref().and_then(Event::as_metric) {
                    Some(metric) => {
                        outputs[0].push(Event::metric(metric.updated(&target.value)).at(position))
                    }
                    None => self.emit(kind, target, position, &mut outputs[0]),
                }
                continue;
            };

            let is_abort = matches!(stop, Terminate::Abort(_));
            if !is_abort {
                tracing::error!("the program failed on an event: {stop}");
                meter.error("processing", "conversion_failed");
            }
            match (original, if is_abort { drop_on_abort } else { drop_on_error }) {
                (Some(original), false) => outputs[0].push(original),
                (Some(original), true) if reroute_dropped => {
                    outputs[1].push(self.annotate(original, stop, meter.id()))
                }
                _ => meter.discard(1, is_abort),
            }
        }
    }
}

impl Remap {
    /// An array becomes an event for each item, and whatever is not an object becomes a message.
    fn emit(
        &self,
        kind: EventKind,
        TargetValue { value, metadata, .. }: TargetValue,
        position: Position,
        output: &mut Vec<Event>,
    ) {
        let event = |value: Value, metadata| {
            let value = if value.is_object() {
                value
            } else {
                let mut log = Value::Object(ObjectMap::new());
                log.insert(&*self.schema.message_key, value);
                log
            };
            Event::tree(kind, value, metadata).at(position)
        };
        match value {
            Value::Array(items) => {
                output.extend(items.into_iter().map(|item| event(item, metadata.clone())))
            }
            value => output.push(event(value, metadata)),
        }
    }

    fn annotate(&self, event: Event, stop: Terminate, id: &str) -> Event {
        let Some(key) = &self.schema.metadata_key.0 else { return event };
        let reason = if matches!(stop, Terminate::Abort(_)) { "abort" } else { "error" };
        let facts = [
            ("reason", reason),
            ("component_id", id),
            ("component_type", TYPE.name),
            ("component_kind", "transform"),
        ];
        let (kind, position) = (event.kind(), event.position());
        if let Some(mut metric) = event.as_metric().cloned() {
            metric
                .tags
                .extend(facts.map(|(name, value)| (format!("{key}.dropped.{name}"), value.into())));
            return Event::metric(metric).at(position);
        }
        let error = stop.get_expression_error();
        let own_words =
            error.notes().into_iter().rfind(|note| matches!(note, Note::UserErrorMessage(_)));
        let message = own_words.map_or_else(|| error.to_string(), |note| note.to_string());
        let message = self.secrets.scrub(&message).into_owned();
        let dropped = facts
            .into_iter()
            .chain([("message", message.as_str())])
            .map(|(name, value)| (name.into(), value.into()));
        let (mut value, metadata) = event.into_parts();
        value.insert(&key.with_field_appended("dropped"), Value::Object(dropped.collect()));
        Event::tree(kind, value, metadata).at(position)
    }
}
