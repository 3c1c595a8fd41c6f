//! Every component type there is.

use vector_gcp_component::{ComponentType, Kind};
use vector_gcp_config::{Diagnostic, Node, closest};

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

/// The types that a config can name.
pub struct Catalog {
    /// For `sources`.
    pub sources: &'static [ComponentType],
    /// For `transforms`.
    pub transforms: &'static [ComponentType],
    /// For `sinks`.
    pub sinks: &'static [ComponentType],
}

impl Catalog {
    /// The types of one kind.
    pub fn types(&self, kind: Kind) -> &'static [ComponentType] {
        match kind {
            Kind::Source => self.sources,
            Kind::Transform => self.transforms,
            Kind::Sink => self.sinks,
        }
    }

    /// The type of this name.
    pub fn find(&self, kind: Kind, name: &str) -> Option<&'static ComponentType> {
        let name = if (kind, name) == (Kind::Source, "http") { "http_server" } else { name };
        self.types(kind).iter().find(|known| known.name == name)
    }

    /// The types that `kind` has, after a guess at the one that `name` was meant to be.
    pub fn choices(&self, kind: Kind, name: &str) -> String {
        let names: Vec<_> = self.types(kind).iter().map(|known| known.name).collect();
        let guess = closest(name, names.iter().copied());
        let guess = guess.map(|guess| format!("did you mean `{guess}`? ")).unwrap_or_default();
        format!("{guess}the {} are {}", kind.section(), names.join(", "))
    }

    /// Takes `type` out of a component's section and looks it up.
    pub(super) fn identify(
        &self,
        kind: Kind,
        id: &str,
        node: &mut Node,
    ) -> Result<&'static ComponentType, Diagnostic> {
        let Some(written) = node.take("type") else {
            let error = node.error(format!("the {kind} `{id}` has no `type`"));
            return Err(error.with_help(self.choices(kind, "")));
        };
        let name: String = written.parse()?;
        self.find(kind, &name).ok_or_else(|| {
            let fed_by = if kind == Kind::Sink { "..." } else { id };
            let behind_vector = BEHIND_VECTOR.replace("ID", fed_by);
            written
                .error(format!("vector-gcp has no {kind} of type `{name}`"))
                .with_help(self.choices(kind, &name))
                .with_help(format!("if it is one of Vector's, {behind_vector}"))
        })
    }
}
