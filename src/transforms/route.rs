//! The `route` and `exclusive_route` transforms.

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

pub const EXCLUSIVE_TYPE: ComponentType = ComponentType {
    name: "exclusive_route",
    summary: "Sends each event to the first named output whose condition it meets.",
    example: "routes = [{ name = \"errors\", condition = '.level == \"error\"' }]",
    schemas: |generator| vec![generator.subschema_for::<ExclusiveRouteConfig>()],
    load: load_exclusive,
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

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExclusiveRouteConfig {
    /// The outputs, in the order in which they are tried. The rest goes to `ID._unmatched`.
    routes: Vec<NamedRoute>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NamedRoute {
    /// `inputs` name the output as `ID.NAME`.
    name: String,
    condition: ConditionConfig,
}

struct Router {
    routes: Vec<(String, Condition)>,
    /// Only the first route that an event meets gets it.
    is_exclusive: bool,
    reroute_unmatched: bool,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let RouteConfig { route, reroute_unmatched } = options.finish()?;
    let mut router = Router { routes: Vec::new(), is_exclusive: false, reroute_unmatched };
    for (name, condition) in route {
        router.add(&format!("route.{name}"), NamedRoute { name, condition }, options)?;
    }
    Ok(Role::Transform(Arc::new(router)))
}

fn load_exclusive(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let ExclusiveRouteConfig { routes } = options.finish()?;
    let mut router = Router { routes: Vec::new(), is_exclusive: true, reroute_unmatched: true };
    for (index, route) in routes.into_iter().enumerate() {
        router.add(&format!("routes.{index}"), route, options)?;
    }
    Ok(Role::Transform(Arc::new(router)))
}

impl Router {
    fn add(
        &mut self,
        path: &str,
        NamedRoute { name, condition }: NamedRoute,
        options: &mut Options<'_>,
    ) -> Result<(), Diagnostic> {
        let taken = |by| options.error(path, format!("`{name}` is {by}: rename this one"));
        if name == UNMATCHED {
            return Err(taken("the output for events that meet no condition"));
        }
        if self.routes.iter().any(|(earlier, _)| *earlier == name) {
            return Err(taken("the name of an earlier route"));
        }
        self.routes.push((name, options.condition(&format!("{path}.condition"), &condition)?));
        Ok(())
    }
}

impl Transform for Router {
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
            if !self.is_exclusive {
                matches.for_each(|port| outputs[port].push(event.clone()));
            }
            match outputs.get_mut(first) {
                Some(output) => output.push(event),
                None => dropped += 1,
            }
        }
        meter.discard(dropped, true);
    }
}
