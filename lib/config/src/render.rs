//! Draws a diagnostic. All text leaves the crate here, so this is where secrets are removed.

use std::{fmt, ops::Range};

use codespan_reporting::{
    diagnostic::{self as report, Label, LabelStyle, Severity},
    files::SimpleFiles,
    term,
};

use crate::{Diagnostic, mask, source::Source, unexpanded};

/// A minified file is one line, and its far end says nothing about the mistake.
const MAX_BYTES_AFTER_MISTAKE: usize = 200;

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scrub = |text: &str| match self.labels.first() {
            Some((location, _)) => location.source.redactions.scrub(text),
            None => text.to_owned(),
        };
        let severity = if self.is_error() { Severity::Error } else { Severity::Warning };
        let mut report = report::Diagnostic::new(severity).with_message(scrub(&self.message));
        let mut files = SimpleFiles::new();
        let mut style = LabelStyle::Primary;
        for (location, label) in &self.labels {
            let source = &location.source;
            if let Some(span) = &location.span {
                let (text, span) = snippet(source, span);
                let file = files.add(&source.name, text);
                report.labels.push(Label::new(style, file, span).with_message(scrub(label)));
            } else if !source.name.is_empty() {
                report.notes.push(format!("in {}", source.name));
            }
            style = LabelStyle::Secondary;
        }
        report.notes.extend(self.help.iter().map(|help| format!("help: {}", scrub(help))));
        if self.is_about_variable() {
            report.notes.push(format!("help: {}", unexpanded::HELP));
        }
        let text = term::emit_into_string(&term::Config::default(), &files, &report);
        f.write_str(text.as_deref().unwrap_or(&report.message).trim_end())
    }
}

/// The masked line on which `span` starts, after enough empty lines to keep its number.
fn snippet(source: &Source, span: &Range<usize>) -> (String, Range<usize>) {
    // A mistake at the end of the file is shown on the last line that has text.
    let text = source.text.trim_end();
    let start = span.start.min(text.len());
    let (before, rest) = text.split_at(text[..start].rfind('\n').map_or(0, |end| end + 1));
    let line = rest.lines().next().unwrap_or_default();
    let mut line = source.redactions.mask(&mask::line(before, line));
    let column = line.floor_char_boundary(start - before.len());
    line.truncate(line.floor_char_boundary(column + MAX_BYTES_AFTER_MISTAKE));
    let end = line.floor_char_boundary(column + span.len());
    let number = before.matches('\n').count();
    ("\n".repeat(number) + &line, number + column..number + end)
}
