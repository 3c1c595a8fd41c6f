//! The config's `tests`: events go in at a transform, and what comes out is checked.

mod expectation;
mod input;
mod trial;

use expectation::{Expectation, OutputConfig};
use input::InputConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use trial::Emitted;
use vector_gcp_component::Kind;
use vector_gcp_config::{Diagnostic, Diagnostics, Node};
use vector_gcp_event::Event;
use vector_gcp_topology::{Config, Port, ports, upstream};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestConfig {
    /// Names the test in the results.
    name: String,
    /// One event, as an item of `inputs`.
    input: Option<InputConfig>,
    /// The events that go in.
    #[serde(default)]
    inputs: Vec<InputConfig>,
    /// What must come out.
    #[serde(default)]
    outputs: Vec<OutputConfig>,
    /// The outputs that must emit nothing.
    #[serde(default)]
    no_outputs_from: Vec<String>,
}

pub struct UnitTest {
    pub name: String,
    /// Each event, with the index of the transform that takes it.
    inputs: Vec<(usize, Event)>,
    expectations: Vec<Expectation>,
}

impl UnitTest {
    pub fn all(config: &Config) -> Result<Vec<Self>, Diagnostics> {
        let Some(list) = &config.tests else { return Ok(Vec::new()) };
        let written = list.parse::<Option<Vec<TestConfig>>>()?.unwrap_or_default();
        let mut outputs = ports(&config.components);
        outputs.retain(|port| config.components[port.component].kind == Kind::Transform);
        let mut errors = Diagnostics::default();
        let tests = written.into_iter().zip(list.items());
        let tests =
            tests.filter_map(|(test, node)| errors.check(Self::new(test, node, config, &outputs)));
        let tests = tests.collect();
        if errors.is_empty() { Ok(tests) } else { Err(errors) }
    }

    fn new(
        test: TestConfig,
        node: &Node,
        config: &Config,
        outputs: &[Port],
    ) -> Result<Self, Diagnostic> {
        let mut expectations = Vec::new();
        for (output, node) in test.outputs.iter().zip(node.at("outputs").items()) {
            expectations.push(output.build(node, outputs, &config.globals)?);
        }
        for (name, node) in test.no_outputs_from.iter().zip(node.at("no_outputs_from").items()) {
            expectations.push(Expectation::nothing_from(name, node, outputs)?);
        }
        if expectations.is_empty() {
            return Err(node.at("name").error("a test needs `outputs` or `no_outputs_from`"));
        }

        let listed = test.inputs.into_iter().zip(node.at("inputs").items());
        let mut inputs = Vec::new();
        for (input, node) in listed.chain(test.input.map(|input| (input, node.at("input")))) {
            let (at, event) = input.build(node, config)?;
            let reaches = |port: &Port| {
                port.component == at || upstream(port.component, &config.components)[at]
            };
            if !expectations.iter().flat_map(|expectation| &expectation.ports).any(reaches) {
                let problem = "an event put in here cannot reach any output that the test checks";
                return Err(node.at("insert_at").error(problem));
            }
            inputs.push((at, event));
        }
        if inputs.is_empty() {
            return Err(node.at("name").error("a test needs `inputs`"));
        }
        Ok(Self { name: test.name, inputs, expectations })
    }

    /// The error is a report of each expectation that was not met.
    pub fn run(&self, config: &Config) -> Result<(), String> {
        let emitted = trial::run(config, &self.inputs);
        let unmet = self.expectations.iter().filter_map(|expectation| {
            let is_watched = |(component, index, _): &&Emitted| {
                expectation
                    .ports
                    .iter()
                    .any(|port| (port.component, port.index) == (*component, *index))
            };
            let events: Vec<_> =
                emitted.iter().filter(is_watched).map(|(.., event)| event).collect();
            expectation.check(&events).err()
        });
        let unmet: Vec<_> = unmet.collect();
        if unmet.is_empty() { Ok(()) } else { Err(unmet.join("\n")) }
    }
}
