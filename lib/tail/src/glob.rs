//! A glob, as a directory to start from and a pattern for what lies below it.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;

/// A path with `*`, `**`, `?`, `[a-z]` or `{one,other}` in it, or with none of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Glob {
    text: PathBuf,
    /// The directories before the first wildcard.
    base: PathBuf,
    /// For the rest. In the loose ones a `*` also matches `/`, as it does in Vector's `exclude`.
    strict: GlobMatcher,
    loose: GlobMatcher,
    loose_whole: GlobMatcher,
    /// For the first components of the rest, as far as each stands for just one of a path.
    steps: Vec<GlobMatcher>,
    depth: usize,
}

impl Glob {
    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    /// The one path that it names, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<&Path> {
        (!has_wildcard(&self.text)).then_some(&self.text)
    }

    /// How many components a match can have below the base.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// Whether there can be a match at or below an entry of this name, `depth` below the base.
    pub(crate) fn admits(&self, name: &Path, depth: usize) -> bool {
        let step = depth.checked_sub(1).and_then(|index| self.steps.get(index));
        step.is_none_or(|step| step.is_match(name))
    }

    pub(crate) fn includes(&self, below_base: &Path) -> bool {
        self.strict.is_match(below_base)
    }

    pub(crate) fn excludes(&self, below_base: &Path) -> bool {
        self.loose.is_match(below_base)
    }

    /// Whether it matches `path` as both are spelt, which lets `*.gz` match in any directory.
    pub(crate) fn excludes_as_written(&self, path: &Path) -> bool {
        self.loose_whole.is_match(path)
    }
}

impl TryFrom<String> for Glob {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let compile = |pattern: &Path, is_strict| {
            let pattern = pattern.to_string_lossy();
            let mut glob = GlobBuilder::new(&pattern);
            Ok(glob.literal_separator(is_strict).backslash_escape(false).build()?.compile_matcher())
        };
        // Events have always named `./l/app.log` without the dot.
        let parts = Path::new(&text).components().filter(|part| *part != Component::CurDir);
        let parts: Vec<&Path> = parts.map(|part| part.as_os_str().as_ref()).collect();
        let fixed = parts.iter().position(|part| has_wildcard(part));
        let (base, rest) = parts.split_at(fixed.unwrap_or(parts.len().saturating_sub(1)));
        let is_recursive = |part: &Path| part.to_string_lossy().contains("**");
        let steps = rest.iter().take_while(|part| !is_recursive(part));
        let (text, pattern): (PathBuf, PathBuf) = (parts.iter().collect(), rest.iter().collect());
        Ok(Self {
            base: base.iter().collect(),
            strict: compile(&pattern, true)?,
            loose: compile(&pattern, false)?,
            loose_whole: compile(&text, false)?,
            // One that does not compile alone is the beginning of braces with a `/` in them.
            steps: steps.map_while(|part| compile(part, true).ok()).collect(),
            depth: if is_recursive(&pattern) { usize::MAX } else { rest.len() },
            text,
        })
    }
}

fn has_wildcard(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{'])
}
