//! The `route` transform.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{ComponentType, Meter, Options, Role, Transform};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Event;
use vector_gcp_remap::{Condition, ConditionConfig};

pub const TYPE: ComponentType = ComponentType {
    name: "route",
    summary: "Sends each event to every named output whose condition it meets.",
    example: "route.errors = '.level == \"error\"'",
    schemas: |generator| vec![generator.subschema_for::<RouteConfig>()],
    load,
};

const UNMATCHED: &str = "_unmatched";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RouteConfig {
    /// A condition for each output, which `inputs` name as `ID.NAME`.
    route: BTreeMap<String, ConditionConfig>,
    /// Send the events that meet none to `ID._unmatched`, instead of dropping them.
    reroute_unmatched: bool,
}

impl Default for RouteConfig {
    fn default() -> Self {
        Self { route: BTreeMap::new(), reroute_unmatched: true }
    }
}

struct Route {
    routes: Vec<(String, Condition)>,
    reroute_unmatched: bool,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let RouteConfig { route, reroute_unmatched } = options.finish()?;
    let mut routes = Vec::new();
    for (name, condition) in route {
        let path = format!("route.{name}");
        if name == UNMATCHED {
            return Err(options.error(
                &path,
                format!(
                    "`{UNMATCHED}` is the output for events that meet no condition: rename this one"
                ),
            ));
        }
        routes.push((name, options.at(&path, condition.build(options.globals.timezone.0))?));
    }
    Ok(Role::Transform(Arc::new(Route { routes, reroute_unmatched })))
}

impl Transform for Route {
    fn ports(&self) -> Vec<Option<String>> {
        let names = self.routes.iter().map(|(name, _)| name.as_str());
        names
            .chain(self.reroute_unmatched.then_some(UNMATCHED))
            .map(|name| Some(name.into()))
            .collect()
    }

    fn apply(&self, events: Vec<Event>, outputs: &mut [Vec<Event>], meter: &Meter) {
        let mut dropped = 0;
        for event in events {
            let mut matches =
                (0..self.routes.len()).filter(|port| self.routes[*port].1.holds(&event));
            let first = matches.next().unwrap_or(self.routes.len());
            matches.for_each(|port| outputs[port].push(event.clone()));
            match outputs.get_mut(first) {
                Some(output) => output.push(event),
                None => dropped += 1,
            }
        }
        meter.discard(dropped, true);
    }
}
