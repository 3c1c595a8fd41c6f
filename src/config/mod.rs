//! Turns the loaded files into components that are checked and wired.

pub mod catalog;
mod globals;
mod options;
pub mod reference;
pub mod schema;
mod shared;
pub mod unit_test;
mod wiring;

use std::sync::Arc;

pub use globals::{Globals, Invocation, Timezone};
pub use options::Options;
pub use shared::{BufferConfig, BufferKind, Inputs, SinkOptions, SourceOptions, Switch, WhenFull};
use vector_gcp_config::{Diagnostic, Diagnostics, Node};
pub use wiring::Port;

use crate::component::{ComponentType, Kind, Role};

/// A pipeline that is ready to start.
pub struct Config {
    pub globals: Arc<Globals>,
    /// Sources, then transforms, then sinks, each in file order.
    pub components: Vec<Component>,
    /// The `tests` list, which a running pipeline does not read.
    pub tests: Option<Node>,
    pub warnings: Diagnostics,
}

pub struct Component {
    pub id: String,
    pub kind: Kind,
    pub type_name: &'static str,
    pub role: Role,
    /// The outputs that feed it, with globs expanded.
    pub inputs: Vec<Port>,
    /// Defaults, unless it is a sink.
    pub sink: SinkOptions,
    /// For pointing diagnostics at its options.
    pub node: Node,
}

/// How much of a config is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Pipeline,
    /// An input that names no transform is passed over.
    Transforms,
}

impl Config {
    /// Checks a whole config, and reports every component's first mistake.
    pub fn new(root: Node, invocation: Invocation) -> Result<Self, Diagnostics> {
        Self::load(root, invocation, Scope::Pipeline)
    }

    /// Checks the transforms alone, as unit tests need them: their sources may be Vector's.
    pub fn transforms(mut root: Node, invocation: Invocation) -> Result<Self, Diagnostics> {
        root.take(Kind::Source.section());
        root.take(Kind::Sink.section());
        Self::load(root, invocation, Scope::Transforms)
    }

    fn load(mut root: Node, invocation: Invocation, scope: Scope) -> Result<Self, Diagnostics> {
        invocation.secrets.add(root.secrets());
        let tests = root.take("tests");
        let mut diagnostics = root.unexpanded_variables();
        let sections = Kind::ALL.map(|kind| (kind, root.take(kind.section())));
        let globals = Arc::new(Globals::load(&mut root, invocation, &mut diagnostics)?);

        let mut loaded = Vec::new();
        for (kind, section) in sections {
            for (id, node) in section.map(Node::entries).transpose()?.unwrap_or_default() {
                let component = load(kind, id, node, &globals, &mut diagnostics);
                loaded.extend(diagnostics.check(component));
            }
        }
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let components = wiring::connect(loaded, &globals, scope, &mut diagnostics);
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        Ok(Self { globals, components, tests, warnings: diagnostics })
    }

    /// Refuses a config that has nothing to run.
    pub fn require_pipeline(&self) -> Result<(), Diagnostic> {
        match [Kind::Source, Kind::Sink]
            .into_iter()
            .find(|kind| self.components.iter().all(|component| component.kind != *kind))
        {
            Some(kind) => Err(Diagnostic::error(format!("the config has no {kind}"))
                .with_help(format!("add one under `{}`", kind.section()))),
            None => Ok(()),
        }
    }
}

/// Loads one component, and returns it with its `inputs` as they are written.
fn load(
    kind: Kind,
    id: String,
    mut node: Node,
    globals: &Arc<Globals>,
    warnings: &mut Diagnostics,
) -> Result<(Component, Vec<String>), Diagnostic> {
    if id.is_empty() || id.contains(['.', '/']) {
        return Err(node
            .error(format!("`{id}` cannot be an id"))
            .with_help("an id is not empty and has no `.` or `/`"));
    }
    let ComponentType { name: type_name, load, .. } = catalog::identify(kind, &id, &mut node)?;
    let mut options = Options { globals, node, sink: SinkOptions::default(), warnings };
    options.ignore("graph", "it only styles Vector's `graph` output");
    let inputs = match kind {
        Kind::Source => Vec::new(),
        Kind::Transform | Kind::Sink => options.extract::<Inputs>()?.inputs,
    };
    if kind == Kind::Sink {
        options.sink = SinkOptions::load(&mut options)?;
    }
    let role = load(&mut options)?;
    let Options { node, sink, .. } = options;
    if sink.buffer.kind == BufferKind::Disk
        && matches!(&role, Role::Sink(sink) if sink.data_dir().is_none())
    {
        return Err(node
            .at("buffer.type")
            .error("only `gcp_pubsub` and `gcp_cloud_tasks` have a disk buffer")
            .with_help("remove `buffer`"));
    }
    Ok((Component { id, kind, type_name, role, inputs: Vec::new(), sink, node }, inputs))
}
