//! The `filter` transform.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{ComponentType, Meter, Options, Role, Transform};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Event;
use vector_gcp_remap::{Condition, ConditionConfig};

pub const TYPE: ComponentType = ComponentType {
    name: "filter",
    summary: "Keeps the events that meet a condition.",
    example: "condition = '.level != \"debug\"'",
    schemas: |generator| vec![generator.subschema_for::<FilterConfig>()],
    load,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FilterConfig {
    condition: ConditionConfig,
}

struct Filter(Condition);

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let condition = options.finish::<FilterConfig>()?.condition;
    Ok(Role::Transform(Arc::new(Filter(options.condition("condition", &condition)?))))
}

impl Transform for Filter {
    fn apply(&self, mut events: Vec<Event>, outputs: &mut [Vec<Event>], meter: &Meter) {
        let before = events.len();
        events.retain(|event| self.0.holds(event));
        meter.discard(before - events.len(), true);
        outputs[0] = events;
    }
}
