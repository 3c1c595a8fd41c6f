//! YAML, with aliases expanded and `<<` merges applied.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{check_depth, plain_scalar};
use crate::{
    Diagnostic, Node,
    node::{Table, Value},
    source::{Input, Location},
};

/// Roughly the memory that anchors and aliases may copy in one file.
const MAX_COPIED_BYTES: usize = 32 << 20;

pub(super) fn parse(input: &Input) -> Result<Node, Diagnostic> {
    let mut composer = Composer {
        input,
        parser: Parser::new_from_str(&input.text),
        anchors: HashMap::new(),
        copied: 0,
    };
    let mut root = Node { value: Value::Null, location: input.source.whole() };
    while let Some(document) = composer.node(0)? {
        match (&root.value, &document.value) {
            (_, Value::Null) => {}
            (Value::Null, _) => root = document,
            _ => {
                let error = document.error("a second YAML document starts here");
                return Err(
                    error.with_help("remove the `---`, or move this part to a file of its own")
                );
            }
        }
    }
    Ok(root)
}

struct Composer<'a> {
    input: &'a Input,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Composer<'a> {
    /// The next event that is or ends a value.
    fn event(&mut self) -> Result<Option<(Event<'a>, Location)>, Diagnostic> {
        for result in &mut self.parser {
            let (event, span) = result.map_err(|error| {
                let start = error.marker().byte_offset().unwrap_or_default();
                self.input.locate(start..start + 1).error(format!("invalid YAML: {}", error.info()))
            })?;
            if event.is_node()
                || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. })
            {
                return Ok(Some((event, self.input.locate(span.byte_range().unwrap_or_default()))));
            }
        }
        Ok(None)
    }

    /// The next value, or `None` at the end of its container.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Diagnostic> {
        let Some((event, location)) = self.event()? else {
            return Ok(None);
        };
        check_depth(depth, &location)?;
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let error = location.error("YAML tags are not supported");
            return Err(error.with_help("put quotes around a value that starts with `!`"));
        }
        let value = match &event {
            Event::Scalar { value, style, tag, .. } => scalar(value, *style, tag.as_deref()),
            Event::SequenceStart { .. } => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                Value::List(items.collect::<Result<_, _>>()?)
            }
            Event::MappingStart { .. } => Value::Table(Box::new(self.table(depth + 1)?)),
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(anchor_id);
                let anchored = anchored
                    .ok_or_else(|| location.error("an alias cannot be inside its own anchor"))?;
                return copy(anchored, depth, &mut self.copied, &location).map(Some);
            }
            _ => return Ok(None),
        };
        let node = Node { value, location };
        if let Some(id) = event.anchor_id() {
            self.anchors.insert(id, copy(&node, depth, &mut self.copied, &node.location)?);
        }
        Ok(Some(node))
    }

    fn table(&mut self, depth: usize) -> Result<Table, Diagnostic> {
        let mut table = Table::default();
        while let Some(key) = self.node(depth)? {
            let name = match key.value {
                Value::String(name) => name,
                Value::List(_) | Value::Table(_) => {
                    let error = key.error("a key must be a string");
                    return Err(
                        error.with_help("put quotes around a template that starts with `{{`")
                    );
                }
                _ => key.location.written().to_owned(),
            };
            let Some(value) = self.node(depth)? else {
                break;
            };
            table.insert(name, key.location, value)?;
        }
        let Some(merge) = table.entries.shift_remove("<<") else {
            return Ok(table);
        };
        let bases = match merge.value.value {
            Value::List(bases) => bases,
            _ => vec![merge.value],
        };
        for base in bases {
            for (name, entry) in base.into_table()?.entries {
                table.entries.entry(name).or_insert(entry);
            }
        }
        Ok(table)
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let typed = match tag {
        Some(tag) => !tag.is_yaml_core_schema_tag("str"),
        None => matches!(style, ScalarStyle::Plain { .. }),
    };
    if typed { plain_scalar(text) } else { Value::String(text.to_owned()) }
}

/// Clones `node` for use at `depth`, unless that makes the tree too deep or too large.
fn copy(node: &Node, depth: usize, copied: &mut usize, at: &Location) -> Result<Node, Diagnostic> {
    let mut pending = vec![(node, depth)];
    while let Some((node, depth)) = pending.pop() {
        check_depth(depth, at)?;
        *copied += 2 * size_of::<Node>() + node.as_str().map_or(0, str::len);
        pending.extend(node.items().iter().map(|item| (item, depth + 1)));
        for (key, entry) in node.table().into_iter().flat_map(|table| &table.entries) {
            *copied += key.len();
            pending.push((&entry.value, depth + 1));
        }
    }
    if *copied > MAX_COPIED_BYTES {
        return Err(
            at.error(format!("YAML aliases expand to more than {} MiB", MAX_COPIED_BYTES >> 20))
        );
    }
    Ok(node.clone())
}
