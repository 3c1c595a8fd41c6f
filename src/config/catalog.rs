//! Every component type there is.

use vector_gcp_config::{Diagnostic, Node, closest};

use crate::{
    component::{ComponentType, Kind},
    sinks, sources, transforms,
};

const BEHIND_VECTOR: &str = r#"leave it in a Vector in front of vector-gcp.
In Vector's config:
  [sinks.to_gcp]
  type = "vector"
  inputs = ["ID"]
  address = "127.0.0.1:6000"
  acknowledgements.enabled = true
  request.concurrency = "none"  # keeps order
In this one:
  [sources.from_vector]
  type = "vector"
  address = "127.0.0.1:6000""#;

pub fn types(kind: Kind) -> &'static [ComponentType] {
    match kind {
        Kind::Source => sources::TYPES,
        Kind::Transform => transforms::TYPES,
        Kind::Sink => sinks::TYPES,
    }
}

pub fn find(kind: Kind, name: &str) -> Option<&'static ComponentType> {
    let name = if (kind, name) == (Kind::Source, "http") { "http_server" } else { name };
    types(kind).iter().find(|known| known.name == name)
}

/// The types that `kind` has, after a guess at the one that `name` was meant to be.
pub fn choices(kind: Kind, name: &str) -> String {
    let names: Vec<_> = types(kind).iter().map(|known| known.name).collect();
    let guess = closest(name, names.iter().copied());
    let guess = guess.map(|guess| format!("did you mean `{guess}`? ")).unwrap_or_default();
    format!("{guess}the {} are {}", kind.section(), names.join(", "))
}

/// Takes `type` out of a component's section and looks it up.
pub(super) fn identify(
    kind: Kind,
    id: &str,
    node: &mut Node,
) -> Result<&'static ComponentType, Diagnostic> {
    let Some(written) = node.take("type") else {
        let error = node.error(format!("the {kind} `{id}` has no `type`"));
        return Err(error.with_help(choices(kind, "")));
    };
    let name: String = written.parse()?;
    find(kind, &name).ok_or_else(|| {
        let fed_by = if kind == Kind::Sink { "..." } else { id };
        written
            .error(format!("vector-gcp has no {kind} of type `{name}`"))
            .with_help(choices(kind, &name))
            .with_help(format!("if it is one of Vector's, {}", BEHIND_VECTOR.replace("ID", fed_by)))
    })
}
