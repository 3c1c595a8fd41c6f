//! Errors and warnings about a configuration.

use std::fmt::{self, Display};

use crate::source::Location;

/// One error or warning. It displays with the line that it is about.
#[derive(Clone)]
#[must_use]
pub struct Diagnostic {
    is_error: bool,
    pub(crate) message: String,
    /// The place at fault comes first.
    pub(crate) labels: Vec<(Location, String)>,
    pub(crate) help: Vec<String>,
}

impl Diagnostic {
    /// An error about no place in particular. [`Node::error`](crate::Node::error) makes one that has a place.
    pub fn error(message: impl Display) -> Self {
        Self { is_error: true, message: message.to_string(), labels: Vec::new(), help: Vec::new() }
    }

    /// A warning about no place in particular. [`Node::warning`](crate::Node::warning) makes one that has a place.
    pub fn warning(message: impl Display) -> Self {
        Self { is_error: false, ..Self::error(message) }
    }

    /// Adds what to do about it.
    pub fn with_help(mut self, help: impl Display) -> Self {
        self.help.push(help.to_string());
        self
    }

    /// Whether this is an error rather than a warning.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub(crate) fn at(self, location: &Location) -> Self {
        self.label(location, &location.path)
    }

    pub(crate) fn label(mut self, location: &Location, label: impl Display) -> Self {
        self.labels.push((location.clone(), label.to_string()));
        self
    }
}

impl Location {
    pub fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::error(message).at(self)
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostic {}

/// Everything found wrong with a configuration, in the order found.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Adds a diagnostic.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Returns the value of `result`, or keeps its error so that checking can go on.
    pub fn check<T>(&mut self, result: Result<T, impl Into<Self>>) -> Option<T> {
        result.map_err(|error| self.extend(error.into())).ok()
    }

    /// Returns `value` unless there are errors.
    pub(crate) fn or_ok<T>(self, value: T) -> Result<T, Self> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }

    /// Whether any of them is an error.
    pub fn has_errors(&self) -> bool {
        self.iter().any(Diagnostic::is_error)
    }

    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The diagnostics in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<_> = self.iter().map(Diagnostic::to_string).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
