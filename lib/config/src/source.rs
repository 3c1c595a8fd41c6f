//! A file's text as written, and places in it.

use std::{ops::Range, sync::Arc};

use crate::redactions::Redactions;

pub(crate) struct Source {
    pub name: String,
    /// Before interpolation; with LF line ends.
    pub text: String,
    pub is_interpolated: bool,
    /// Shared by all the files of one load, since a message may mix their values.
    pub redactions: Arc<Redactions>,
}

impl Source {
    pub fn new(
        name: &str,
        text: &str,
        is_interpolated: bool,
        redactions: Arc<Redactions>,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            text: text.replace("\r\n", "\n"),
            is_interpolated,
            redactions,
        })
    }

    pub fn whole(self: &Arc<Self>) -> Location {
        Location { source: Arc::clone(self), span: None, path: Arc::default() }
    }

    pub fn locate(self: &Arc<Self>, span: Range<usize>) -> Location {
        let start = self.text.floor_char_boundary(span.start);
        let end = self.text.ceil_char_boundary(span.end.min(self.text.len()));
        Location { span: Some(start..end.max(start)), ..self.whole() }
    }
}

#[derive(Clone)]
pub(crate) struct Location {
    pub source: Arc<Source>,
    /// On character boundaries of the source's text. `None` stands for the file as a whole.
    pub span: Option<Range<usize>>,
    /// The keys that lead here from the root, such as `sinks.out.topic`.
    pub path: Arc<str>,
}

impl Location {
    pub fn written(&self) -> &str {
        self.span.clone().map_or("", |span| &self.source.text[span])
    }

    /// The run of text without white space in which this starts.
    pub fn word(&self) -> &str {
        let Some(span) = &self.span else { return "" };
        let text = &self.source.text;
        let start = text[..span.start].trim_end_matches(|c: char| !c.is_whitespace()).len();
        text[start..].split(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn holds_headers(&self) -> bool {
        self.path.ends_with("headers")
    }
}

/// The text that a parser reads, and the way from its offsets back to the text as written.
pub(crate) struct Input {
    pub source: Arc<Source>,
    pub text: String,
    /// In text order.
    pub edits: Vec<Edit>,
}

/// One interpolation: `written` in the source became `replaced` in the input.
pub(crate) struct Edit {
    pub written: Range<usize>,
    pub replaced: Range<usize>,
    /// The variable, unless this was `$$` or a default.
    pub variable: Option<String>,
}

impl Input {
    pub fn verbatim(source: Arc<Source>) -> Self {
        Self { text: source.text.clone(), source, edits: Vec::new() }
    }

    /// A span that reaches into a replacement grows to cover the whole reference.
    pub fn locate(&self, span: Range<usize>) -> Location {
        let last_before = |offset| {
            let count = self.edits.partition_point(|edit| edit.replaced.start < offset);
            self.edits[..count].last()
        };
        let shift = |offset, edit: &Edit| edit.written.end + offset - edit.replaced.end;
        let start = match last_before(span.start + 1) {
            Some(edit) if span.start < edit.replaced.end => edit.written.start,
            Some(edit) => shift(span.start, edit),
            None => span.start,
        };
        let end = last_before(span.end)
            .map_or(span.end, |edit| shift(span.end.max(edit.replaced.end), edit));
        self.source.locate(start..end)
    }
}
