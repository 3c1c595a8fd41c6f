//! What a unit test expects to come out.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use vector_gcp_component::Globals;
use vector_gcp_config::{Diagnostic, Node};
use vector_gcp_event::Event;
use vector_gcp_remap::{Condition, ConditionConfig};
use vector_gcp_topology::{Port, no_such_output};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutputConfig {
    /// A transform's output, or a list of them.
    extract_from: Names,
    /// Each must hold for at least one of the events.
    conditions: Option<Vec<ConditionConfig>>,
    /// How many events there must be; by default at least one.
    expected_event_count: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an output's name or a list of them")]
enum Names {
    One(String),
    Several(Vec<String>),
}

pub(super) struct Expectation {
    pub ports: Vec<Port>,
    conditions: Vec<Condition>,
    count: Option<usize>,
}

impl OutputConfig {
    pub fn build(
        &self,
        node: &Node,
        outputs: &[Port],
        globals: &Globals,
    ) -> Result<Expectation, Diagnostic> {
        let names = match &self.extract_from {
            Names::One(name) => std::slice::from_ref(name),
            Names::Several(names) => names,
        };
        let ports = names.iter().map(|name| find(name, node.at("extract_from"), outputs));
        let mut conditions = Vec::new();
        for (condition, node) in self.conditions.iter().flatten().zip(node.at("conditions").items())
        {
            if self.expected_event_count == Some(0) {
                return Err(node.error("no event can meet this, as `expected_event_count` is 0"));
            }
            conditions
                .push(condition.build(globals.environment()).map_err(|error| node.error(error))?);
        }
        let ports = ports.collect::<Result<_, _>>()?;
        Ok(Expectation { ports, conditions, count: self.expected_event_count })
    }
}

fn find(name: &str, node: &Node, outputs: &[Port]) -> Result<Port, Diagnostic> {
    let port = outputs.iter().find(|port| port.name == name);
    port.cloned().ok_or_else(|| no_such_output(node, name, outputs))
}

impl Expectation {
    pub fn nothing_from(name: &str, node: &Node, outputs: &[Port]) -> Result<Self, Diagnostic> {
        Ok(Self { ports: vec![find(name, node, outputs)?], conditions: Vec::new(), count: Some(0) })
    }

    /// The error says what is wrong, and shows the events.
    pub fn check(&self, events: &[&Event]) -> Result<(), String> {
        let mut problems = Vec::new();
        match self.count {
            Some(count) if count != events.len() => {
                problems.push(format!("the count of events is {}, not {count}", events.len()));
            }
            None if events.is_empty() => problems.push("no event came out".into()),
            _ => {}
        }
        for (index, condition) in self.conditions.iter().enumerate() {
            let results: Vec<_> = events
                .iter()
                .map(|event| condition.check(event).map_err(|stop| stop.to_string()))
                .collect();
            if !results.contains(&Ok(true)) {
                let reasons = results
                    .iter()
                    .map(|result| result.as_ref().err().map_or("false", String::as_str));
                problems.extend(reasons.map(|reason| format!("conditions[{index}]: {reason}")));
            }
        }
        if problems.is_empty() {
            return Ok(());
        }
        problems.extend(events.iter().map(|event| {
            let json =
                event.as_metric().map_or_else(|| json!(event.value()), |metric| json!(metric));
            format!("event: {json}")
        }));
        let names: Vec<_> = self.ports.iter().map(|port| format!("`{port}`")).collect();
        Err(format!("  from {}:\n    {}", names.join(" and "), problems.join("\n    ")))
    }
}
