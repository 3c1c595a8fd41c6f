//! Picks out the interpolated variables that are as secret as a `SECRET[…]`.
//!
//! Diagnostics hide every variable. A running program cannot: most name a project or a topic, which
//! its logs and metrics are there to show.

use crate::{
    Node, mask,
    node::Value,
    source::{Edit, Input},
};

/// A shorter header value, such as `production`, is more likely a word that logs need.
const MIN_HEADER_BYTES: usize = 12;

#[derive(Clone, Copy)]
enum Place {
    Credential,
    Header,
    Other,
}

pub(super) fn hide(root: &Node, input: &Input) {
    visit(root, input, Place::Other);
}

fn visit(node: &Node, input: &Input, place: Place) {
    match &node.value {
        Value::List(items) => items.iter().for_each(|item| visit(item, input, place)),
        Value::Table(table) => {
            for (key, entry) in &table.entries {
                let place = match key {
                    key if mask::is_sensitive(key) => Place::Credential,
                    _ if node.location.holds_headers() => Place::Header,
                    _ => Place::Other,
                };
                visit(&entry.value, input, place);
            }
        }
        _ => hide_in_scalar(node, input, place),
    }
}

fn hide_in_scalar(node: &Node, input: &Input, place: Place) {
    let Some(span) = &node.location.span else { return };
    let first = input.edits.partition_point(|edit| edit.written.end <= span.start);
    let edits = input.edits[first..].iter().take_while(|edit| edit.written.start < span.end);
    for Edit { written, replaced, variable } in edits {
        let Some(name) = variable else { continue };
        let value = &input.text[replaced.clone()];
        let is_credential = match place {
            Place::Credential => true,
            Place::Header => value.len() >= MIN_HEADER_BYTES,
            Place::Other => false,
        };
        if is_credential
            || names_credential(name)
            || mask::is_within_credential(&input.source.text, written.start)
        {
            input.source.redactions.secrets.insert(&format!("${name}"), value);
        }
    }
}

fn names_credential(variable: &str) -> bool {
    let last_word = variable.rsplit('_').next().unwrap_or_default();
    mask::is_sensitive(variable)
        || ["key", "pass", "auth"].iter().any(|word| last_word.eq_ignore_ascii_case(word))
}
