//! Turns the loaded files into components that are checked and wired.

mod catalog;
mod component;
mod wiring;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::Arc,
};

pub use catalog::Catalog;
pub use component::{Component, Port};
use vector_gcp_component::{
    BufferKind, ComponentType, Globals, Inputs, Invocation, Kind, Options, Role, RunKind,
    SinkOptions,
};
use vector_gcp_config::{Diagnostic, Diagnostics, Node};
use vector_gcp_telemetry::Author;
use wiring::Scope;
pub use wiring::{no_such_output, ports, upstream};

/// A pipeline that is ready to start.
pub struct Config {
    /// The options at its top.
    pub globals: Arc<Globals>,
    /// Sources, then transforms, then sinks, each in file order.
    pub components: Vec<Component>,
    /// The `tests` list, which a running pipeline does not read.
    pub tests: Option<Node>,
    /// What is doubtful in it.
    pub warnings: Diagnostics,
}

impl Config {
    /// Checks a whole config, and reports every component's first mistake.
    pub fn new(root: Node, invocation: Invocation, catalog: &Catalog) -> Result<Self, Diagnostics> {
        Self::load(root, invocation, catalog, Scope::Pipeline)
    }

    /// Checks the transforms alone, as unit tests need them: their sources may be Vector's.
    pub fn transforms(
        mut root: Node,
        invocation: Invocation,
        catalog: &Catalog,
    ) -> Result<Self, Diagnostics> {
        root.take(Kind::Source.section());
        root.take(Kind::Sink.section());
        Self::load(root, invocation, catalog, Scope::Transforms)
    }

    fn load(
        mut root: Node,
        invocation: Invocation,
        catalog: &Catalog,
        scope: Scope,
    ) -> Result<Self, Diagnostics> {
        invocation.secrets.add(root.secrets());
        let tests = root.take("tests");
        let mut diagnostics = root.unexpanded_variables();
        let sections = Kind::ALL.map(|kind| (kind, root.take(kind.section())));
        let globals = Arc::new(Globals::load(&mut root, invocation, &mut diagnostics)?);

        let mut loaded = Vec::new();
        for (kind, section) in sections {
            for (id, node) in section.map(Node::entries).transpose()?.unwrap_or_default() {
                let component = load(catalog, kind, id, node, &globals, &mut diagnostics);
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
        let is_absent = |kind: &Kind| self.components.iter().all(|it| it.kind != *kind);
        match [Kind::Source, Kind::Sink].into_iter().find(is_absent) {
            Some(kind) => Err(Diagnostic::error(format!("the config has no {kind}"))
                .with_help(format!("add one under `{}`", kind.section()))),
            None => Ok(()),
        }
    }

    /// Each component's id, and how the log's feed is to treat its lines.
    pub(crate) fn authors(&self) -> impl Iterator<Item = (&str, Author)> {
        let reads_log = |it: &Component| matches!(&it.role, Role::Source(it) if it.reads_log());
        self.components.iter().enumerate().map(move |(at, it)| {
            let mut feeders = self.components.iter().zip(upstream(at, &self.components));
            let is_fed = reads_log(it) || feeders.any(|(it, reaches)| reaches && reads_log(it));
            (it.id.as_str(), Author { kind: it.kind.name(), type_name: it.type_name, is_fed })
        })
    }

    /// Whether it ends by itself.
    pub fn run_kind(&self) -> RunKind {
        let goes_on = |it: &Component| matches!(&it.role, Role::Source(it) if !it.is_finite());
        if self.components.iter().any(goes_on) { RunKind::Service } else { RunKind::Finite }
    }
}

/// Loads one component, and returns it with its `inputs` as they are written.
fn load(
    catalog: &Catalog,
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
    let ComponentType { name: type_name, load, .. } = catalog.identify(kind, &id, &mut node)?;
    let mut options =
        Options { globals, node, sink: SinkOptions::default(), files: Vec::new(), warnings };
    options.ignore("graph", "it only styles Vector's `graph` output");
    let inputs = match kind {
        Kind::Source => Vec::new(),
        Kind::Transform | Kind::Sink => options.extract::<Inputs>()?.inputs,
    };
    let mut digest = DefaultHasher::new();
    (options.node.digest(), globals.digest).hash(&mut digest);
    if kind == Kind::Sink {
        options.sink = SinkOptions::load(&mut options)?;
    }
    let role = load(&mut options);
    globals.invocation.files.add(&options.files);
    let role = role?;

    let Options { node, sink, files, .. } = options;
    if sink.buffer.kind == BufferKind::Disk
        && matches!(&role, Role::Sink(sink) if !sink.can_buffer_on_disk())
    {
        return Err(node
            .at("buffer.type")
            .error("only `gcp_pubsub` and `gcp_cloud_tasks` have a disk buffer")
            .with_help("remove `buffer`"));
    }
    files.iter().for_each(|file| content(file).hash(&mut digest));
    let (inputs, patterns, digest) = (Vec::new(), inputs, digest.finish());
    Ok((Component { id, kind, type_name, role, inputs, sink, node, digest }, patterns))
}

/// A pipe, such as a shell's `<(…)`, can be read only once.
fn content(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then(|| std::fs::read(file).ok()).flatten()
}
