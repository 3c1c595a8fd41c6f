//! One component's section of the config, as its `load` function reads it.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

use serde::de::DeserializeOwned;
use vector_gcp_codec::template::{Template, TemplateText};
use vector_gcp_config::{Diagnostic, Diagnostics, Node};
use vector_gcp_remap::{Condition, ConditionConfig};

use super::{
    Globals, SinkOptions,
    unsupported::{ignore, refuse},
};

/// One component's section of the config.
pub struct Options<'a> {
    /// The options at the top of the config.
    pub globals: &'a Arc<Globals>,
    /// The keys that have not been read yet.
    pub node: Node,
    /// What every sink has; defaults for other components.
    pub sink: SinkOptions,
    /// The files that the component is made from besides the config. A reload replaces it if one
    /// of them has changed.
    pub files: Vec<PathBuf>,
    /// Those of the whole config.
    pub warnings: &'a mut Diagnostics,
}

impl Options<'_> {
    /// Reads the keys that are fields of `T`, and leaves the others.
    pub fn extract<T: DeserializeOwned>(&mut self) -> Result<T, Diagnostic> {
        self.node.extract()
    }

    /// Reads all the keys that are left. Every `load` ends its reading with this.
    pub fn finish<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        self.node.parse()
    }

    /// An error about the option at a dotted path.
    pub fn error(&self, path: &str, message: impl Display) -> Diagnostic {
        self.node.at(path).error(message)
    }

    /// Points an error at the option at a dotted path.
    pub fn at<T>(&self, path: &str, result: Result<T, impl Display>) -> Result<T, Diagnostic> {
        result.map_err(|error| self.error(path, error))
    }

    /// Compiles the condition at a dotted path.
    pub fn condition(
        &mut self,
        path: &str,
        config: &ConditionConfig,
    ) -> Result<Condition, Diagnostic> {
        let condition = self.at(path, config.build(self.globals.environment()))?;
        if condition.reads_tables() {
            self.made_from_tables();
        }
        Ok(condition)
    }

    /// Adds those of the enrichment tables to [`files`](Self::files).
    pub fn made_from_tables(&mut self) {
        self.files.extend_from_slice(&self.globals.table_files);
    }

    /// Parses the template at a dotted path.
    pub fn template(&self, path: &str, text: &TemplateText) -> Result<Template, Diagnostic> {
        self.at(path, Template::new(text, &self.globals.log_schema))
    }

    /// Parses a table of templates.
    pub fn templates(
        &self,
        path: &str,
        texts: &BTreeMap<String, TemplateText>,
    ) -> Result<Vec<(String, Template)>, Diagnostic> {
        texts
            .iter()
            .map(|(name, text)| Ok((name.clone(), self.template(&format!("{path}.{name}"), text)?)))
            .collect()
    }

    /// Adds to [`files`](Self::files) those that the options at these dotted paths name.
    pub fn made_from(&mut self, paths: &[&str]) {
        let named = paths.iter().filter_map(|path| self.node.at(path).as_str());
        self.files.extend(named.map(PathBuf::from));
    }

    /// Warns about the option at a dotted path.
    pub fn warn(&mut self, path: &str, message: impl Display) {
        self.warnings.push(self.node.at(path).warning(message));
    }

    /// Accepts a tuning option of Vector's that has no use here, with a warning that says why.
    pub fn ignore(&mut self, path: &str, why: &str) {
        ignore(&mut self.node, path, why, self.warnings);
    }

    /// Refuses an option of Vector's that would change results, saying what to do instead.
    pub fn refuse(&mut self, path: &str, help: &str) -> Result<(), Diagnostic> {
        refuse(&mut self.node, path, help)
    }
}
