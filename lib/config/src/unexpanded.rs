//! Notices environment variables in a config that was loaded without interpolation.

use crate::{Diagnostic, Diagnostics, Node, node::Value};

pub(crate) const HELP: &str = "environment variables are replaced only with \
    --dangerously-allow-env-var-interpolation; for a credential, `SECRET[backend.key]` is safer";

impl Node {
    /// A warning for each string under this node that names an environment variable, unless
    /// variables were interpolated.
    pub fn unexpanded_variables(&self) -> Diagnostics {
        let mut warnings = Diagnostics::default();
        self.warn_of_variables(&mut warnings);
        warnings
    }

    fn warn_of_variables(&self, warnings: &mut Diagnostics) {
        let source = &self.location.source;
        match &self.value {
            // What a secret brought in was not written in the file.
            Value::String(text)
                if !source.is_interpolated
                    && self.location.written().contains('$')
                    && names_variable(text) =>
            {
                let message = "this value names an environment variable, but is used as it stands";
                warnings.push(self.warning(message).with_help(HELP));
            }
            Value::List(items) => items.iter().for_each(|item| item.warn_of_variables(warnings)),
            Value::Table(table) => {
                table.entries.values().for_each(|entry| entry.value.warn_of_variables(warnings));
            }
            _ => {}
        }
    }
}

impl Diagnostic {
    /// Whether this is an error that interpolation might have avoided.
    pub(crate) fn is_about_variable(&self) -> bool {
        let Some((location, _)) = self.labels.first() else { return false };
        // A syntax error points at one character of `port = ${PORT}`.
        let shown = [&self.message, location.written().trim_matches(['"', '\'']), location.word()];
        self.is_error() && !location.source.is_interpolated && shown.into_iter().any(names_variable)
    }
}

/// `$` also belongs to regular expressions, their replacements, prices and passwords. So `${NAME}`
/// counts anywhere, and `${name}` and `$NAME` only as a whole word at the end of a one-line value.
fn names_variable(text: &str) -> bool {
    let is_one_line = !text.contains('\n');
    let mut lines = text.lines().filter(|line| is_one_line || !line.trim_start().starts_with('#'));
    lines.any(|line| {
        line.match_indices('$').any(|(at, _)| {
            let (before, after) = (&line[..at], &line[at + 1..]);
            let braced = after.strip_prefix('{');
            let from_name = braced.unwrap_or(after);
            let rest =
                from_name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            let name = &from_name[..from_name.len() - rest.len()];
            let is_capitals = !name.contains(char::is_lowercase);
            let starts_word = is_one_line && (before.is_empty() || before.ends_with(' '));
            let is_reference = match braced {
                Some(_) if is_capitals => {
                    ["}", ":-", "-", ":?", "?"].iter().any(|next| rest.starts_with(next))
                }
                Some(_) => starts_word && rest == "}",
                None => starts_word && is_capitals && rest.is_empty(),
            };
            is_reference
                && name.starts_with(|c: char| !c.is_ascii_digit())
                && !before.ends_with(['$', '\\'])
                && !text.contains(&format!("<{name}>"))
        })
    })
}
