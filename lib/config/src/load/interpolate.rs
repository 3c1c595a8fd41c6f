//! Replaces environment variables in a file's text. As in Vector this comes before parsing, so a
//! variable can stand for a number or a list, and those in comments count too.

use std::sync::Arc;

use snafu::{Snafu, ensure};

use crate::{
    Diagnostics,
    source::{Edit, Input, Source},
};

pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn process_variable(name: &str) -> Option<String> {
    let value =
        std::env::var_os(name).or_else(|| (name == "HOSTNAME").then(gethostname::gethostname))?;
    Some(value.to_string_lossy().into_owned())
}

#[derive(Debug, Snafu)]
enum VariableError {
    #[snafu(display(
        "environment variable `{name}` is not set; set it, give a default as in `${{{name}:-default}}`, or write `$$` for a dollar sign"
    ))]
    Unset { name: String },
    #[snafu(display("environment variable `{name}` needs a value: {reason}"))]
    Required { name: String, reason: String },
    #[snafu(display(
        "environment variable `{name}` holds a line break; use a secret backend for such a value"
    ))]
    LineBreak { name: String },
}

pub(super) fn interpolate(source: Arc<Source>, env: Environment<'_>) -> Result<Input, Diagnostics> {
    let mut errors = Diagnostics::default();
    let (mut text, mut edits) = (String::new(), Vec::new());
    let last_brace = source.text.rfind('}').unwrap_or_default();
    let mut done = 0;
    for (start, _) in source.text.match_indices('$') {
        if start < done {
            continue;
        }
        let Some((reference, length)) = Reference::parse(&source.text[start..], start < last_brace)
        else {
            continue;
        };
        let written = start..start + length;
        let value = reference
            .value(env, &source)
            .map_err(|error| source.locate(written.clone()).error(error));
        text.push_str(&source.text[done..start]);
        let replaced_from = text.len();
        text.extend(errors.check(value));
        done = written.end;
        let variable = match reference {
            Reference::Variable { name, .. } if env(name).is_some_and(|set| !set.is_empty()) => {
                Some(name.to_owned())
            }
            _ => None,
        };
        edits.push(Edit { written, replaced: replaced_from..text.len(), variable });
    }
    text.push_str(&source.text[done..]);
    errors.or_ok(Input { source, text, edits })
}

enum Reference<'a> {
    Dollar,
    Variable {
        name: &'a str,
        /// Empty, `-`, `:-`, `?` or `:?`. With a colon, an empty value counts as unset.
        operator: &'a str,
        operand: &'a str,
    },
}

impl<'a> Reference<'a> {
    /// The reference that `text` starts with, and its length. `may_close` tells whether any `}`
    /// follows, which saves searching the rest of the file once per unclosed `${`.
    fn parse(text: &'a str, may_close: bool) -> Option<(Self, usize)> {
        if text.starts_with("$$") {
            return Some((Self::Dollar, 2));
        }
        let braced = text.strip_prefix("${");
        let from_name = braced.unwrap_or(&text[1..]);
        let rest = from_name
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.');
        let name = &from_name[..from_name.len() - rest.len()];
        let (operator, operand, rest) = match braced {
            _ if name.is_empty() => return None,
            None => ("", "", rest),
            Some(_) if !may_close => return None,
            Some(_) => {
                match [":-", "-", ":?", "?"].into_iter().find(|operator| rest.starts_with(operator))
                {
                    Some(operator) => {
                        let (operand, rest) = rest[operator.len()..].split_once('}')?;
                        (operator, operand, rest)
                    }
                    None => ("", "", rest.strip_prefix('}')?),
                }
            }
        };
        Some((Self::Variable { name, operator, operand }, text.len() - rest.len()))
    }

    fn value(&self, env: Environment<'_>, source: &Source) -> Result<String, VariableError> {
        let Self::Variable { name, operator, operand } = *self else {
            return Ok("$".to_owned());
        };
        match env(name).filter(|value| !(value.is_empty() && operator.starts_with(':'))) {
            Some(value) => {
                ensure!(!value.contains(['\r', '\n']), LineBreakSnafu { name });
                source.redactions.hide(&value, &format!("${{{name}}}"));
                Ok(value)
            }
            None if operator.ends_with('-') => Ok(operand.to_owned()),
            None if operator.ends_with('?') => RequiredSnafu { name, reason: operand }.fail(),
            None => UnsetSnafu { name }.fail(),
        }
    }
}
