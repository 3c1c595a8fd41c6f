//! From paths to one tree: discover, read, interpolate, parse, merge, resolve secrets.

mod backend;
mod credentials;
mod discover;
mod exec;
mod interpolate;
mod merge;
mod resolve;
mod text;

use std::{path::PathBuf, sync::Arc};

use self::{discover::File, interpolate::Environment, merge::Rule, resolve::Resolver};
use crate::{
    Diagnostic, Diagnostics, Format, Node,
    node::Table,
    redactions::Redactions,
    source::{Input, Source},
};

/// Says where a configuration is and how to read it.
#[derive(Clone, Debug, Default)]
pub struct Loader {
    /// Files or globs. Without a format, each file's extension decides.
    pub files: Vec<(PathBuf, Option<Format>)>,
    /// Directories or globs. The files at the top of each are merged deeply; `sources/`,
    /// `transforms/`, `sinks/` and `tests/` hold one item per file, named by the file's stem.
    pub dirs: Vec<PathBuf>,
    /// Whether `$NAME` and `${NAME}` are replaced in the text before it is parsed.
    pub interpolate_env: bool,
    /// Whether `SECRET[backend.key]` is replaced in keys and strings. Either way, the `secret`
    /// section is checked and left out of the tree.
    pub resolve_secrets: bool,
}

impl Loader {
    /// Reads everything into one table.
    pub fn load(&self) -> Result<Node, Diagnostics> {
        self.load_with_env(&interpolate::process_variable)
    }

    /// As [`load`](Self::load), looking environment variables up through `env`.
    pub fn load_with_env(&self, env: &dyn Fn(&str) -> Option<String>) -> Result<Node, Diagnostics> {
        let mut root = self.merged(env)?;
        let mut resolver = Resolver::take_from(&mut root)?;
        if self.resolve_secrets {
            resolver.resolve(&mut root)?;
        }
        root.set_path("");
        Ok(root)
    }

    /// Every file that a load would read now, those of secret backends included.
    pub fn paths(&self) -> Vec<PathBuf> {
        let groups = discover::groups(self, &mut Diagnostics::default());
        let mut paths: Vec<_> = groups.into_iter().flatten().map(|file| file.path).collect();
        if self.resolve_secrets
            && let Ok(mut root) = self.merged(&interpolate::process_variable)
            && let Ok(mut resolver) = Resolver::take_from(&mut root)
        {
            resolver.survey(&root);
            paths.extend(resolver.paths);
        }
        paths
    }

    fn merged(&self, env: Environment<'_>) -> Result<Node, Diagnostics> {
        let mut errors = Diagnostics::default();
        let redactions = Arc::<Redactions>::default();
        let empty =
            Table::default().into_node(Source::new("", "", false, Arc::clone(&redactions)).whole());
        let groups = discover::groups(self, &mut errors);
        let only_file = groups.iter().flatten().count() == 1;
        let mut root = empty.clone();
        for group in groups {
            let mut part = empty.clone();
            for file in group {
                if let Some(node) = errors.check(self.read(&file, env, &redactions)) {
                    if only_file {
                        root.location = node.location.clone();
                    }
                    merge::merge(&mut part, node, Rule::Deep, &mut errors);
                }
            }
            merge::merge(&mut root, part, Rule::Root, &mut errors);
        }
        errors.or_ok(root)
    }

    fn read(
        &self,
        file: &File,
        env: Environment<'_>,
        redactions: &Arc<Redactions>,
    ) -> Result<Node, Diagnostics> {
        let text = text::read(&file.path).map_err(Diagnostic::error)?;
        let source = Source::new(
            &file.path.to_string_lossy(),
            &text,
            self.interpolate_env,
            Arc::clone(redactions),
        );
        let input = if self.interpolate_env {
            interpolate::interpolate(source, env)?
        } else {
            Input::verbatim(source)
        };
        let node = file.format.parse(&input)?;
        credentials::hide(&node, &input);
        Ok(merge::nest(node, &file.keys)?)
    }
}
