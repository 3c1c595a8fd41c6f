//! The check on the input of `parse_groks`, some of whose filters parse nested text and then read
//! each key that they found as a path.

use std::{collections::BTreeMap, sync::Arc};

use vrl::{
    datadog_grok::parse_grok_rules::{GrokRule, parse_grok_rules},
    parsing::{query_string::parse_query_string, ruby_hash::parse_ruby_hash, xml},
    path::parse_value_path,
    prelude::{ArgumentList, Bytes, KeyString, TypeState, Value},
};

use super::limits::{Checked, Indexes, check_levels, check_ruby, check_xml, count};

/// A word of a `keyvalue` capture is not all key, so it is refused only well past the limit. What
/// lies between is safe to build, and is refused if it is in the program's result.
const WORD_SLACK: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Filter {
    Json,
    QueryString,
    Ruby,
    Xml,
    KeyValue,
    /// An array of Ruby hashes or of XML documents.
    Array,
}

impl Filter {
    /// VRL does not export the type of its filters, so they are known by how they print.
    fn of(filter: &impl std::fmt::Debug) -> Option<Self> {
        let printed = format!("{filter:?}");
        Some(match printed.split('(').next()? {
            "Json" => Self::Json,
            "Querystring" => Self::QueryString,
            "Rubyhash" => Self::Ruby,
            "Xml" => Self::Xml,
            "KeyValue" => Self::KeyValue,
            "Array" if printed.contains("Some(Xml)") || printed.contains("Some(Rubyhash)") => {
                Self::Array
            }
            _ => return None,
        })
    }

    fn check(self, text: &str) -> Checked {
        let parsed = match self {
            Self::Json => serde_json::from_str(text).ok(),
            Self::QueryString => parse_query_string(&Bytes::from(text.to_owned()), true).ok(),
            Self::Ruby => check_ruby(text).map(|()| parse_ruby_hash(text).ok())?,
            Self::Xml => {
                let options =
                    xml::ParseOptions { attr_prefix: Some("".into()), ..Default::default() };
                check_xml(text).map(|()| xml::parse_xml(text.into(), options).ok())?
            }
            Self::KeyValue => return check_words(text),
            Self::Array => return check_levels(count(text, b"[{").max(count(text, b"<") / 2)),
        };
        parsed.map_or(Ok(()), |parsed| check_keys(&parsed, 0, &mut Indexes::default()))
    }
}

/// A call's rules in their order, each with the filters of its captures that can nest. The rules
/// after the last such filter are left out.
#[derive(Clone, Debug)]
pub(super) struct Rules(Arc<[(GrokRule, Filters)]>);

/// By the name of their capture.
type Filters = BTreeMap<String, Vec<Filter>>;

impl Rules {
    /// `parse_groks` has accepted these arguments already.
    pub fn new(arguments: &ArgumentList, state: &TypeState) -> Self {
        let constant = |keyword| arguments.optional_literal(keyword, state).ok().flatten();
        let text = |value: Value| value.to_string_lossy().into_owned();
        let texts = |keyword| -> Vec<String> {
            let Some(Value::Array(items)) = constant(keyword) else { return Vec::new() };
            items.into_iter().map(text).collect()
        };
        let mut aliases = BTreeMap::<KeyString, String>::new();
        if let Some(Value::Object(given)) = constant("aliases") {
            aliases.extend(given.into_iter().map(|(name, alias)| (name, text(alias))));
        }
        for file in texts("alias_sources").iter().flat_map(std::fs::read) {
            aliases.append(&mut serde_json::from_slice(&file).unwrap_or_default());
        }

        let rules = parse_grok_rules(&texts("patterns"), &aliases).unwrap_or_default();
        let mut rules: Vec<_> = rules
            .into_iter()
            .map(|rule| {
                let filters = rule.fields.iter().map(|(capture, field)| {
                    (
                        capture.clone(),
                        field.filters.iter().filter_map(Filter::of).collect::<Vec<_>>(),
                    )
                });
                let filters: Filters = filters.filter(|(_, filters)| !filters.is_empty()).collect();
                (rule, filters)
            })
            .collect();
        while rules.pop_if(|(_, filters)| filters.is_empty()).is_some() {}
        Self(rules.into())
    }

    pub fn check(&self, text: &str) -> Checked {
        if self.0.is_empty() || is_shallow(text) {
            return Ok(());
        }
        for (rule, filters) in &*self.0 {
            let Ok(Some(captures)) = rule.pattern.match_against(text) else { continue };
            return captures.iter().try_for_each(|(name, text)| {
                filters.get(name).into_iter().flatten().try_for_each(|filter| filter.check(text))
            });
        }
        Ok(())
    }
}

/// Whether no filter could find too much in it, which saves matching most lines twice.
fn is_shallow(text: &str) -> bool {
    let mut total = Indexes::default();
    let has_escapes = text.contains('%') || text.contains("\\u");
    !has_escapes
        && check_levels(count(text, b".[{<")).is_ok()
        && indexes(text).all(|index| total.add(index).is_ok())
}

/// The number in each `[n]`.
fn indexes(text: &str) -> impl Iterator<Item = i64> {
    text.split('[').skip(1).filter_map(|part| part.split_once(']')?.0.parse().ok())
}

/// `value` will lie below so many levels.
fn check_keys(value: &Value, above: usize, indexes: &mut Indexes) -> Checked {
    check_levels(above)?;
    match value {
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            let path = parse_value_path(key).map(|path| path.segments).unwrap_or_default();
            indexes.add_path(&path)?;
            check_keys(field, above + path.len().max(1), indexes)
        }),
        Value::Array(items) => {
            items.iter().try_for_each(|item| check_keys(item, above + 1, indexes))
        }
        _ => Ok(()),
    }
}

/// The keys of `keyvalue` cannot be had, but none has a space in it.
fn check_words(text: &str) -> Checked {
    let mut total = Indexes::default();
    text.split(' ').try_for_each(|word| {
        check_levels(count(word, b".[") / WORD_SLACK)?;
        // A closing quote and a delimiter follow a key that has an index, so `sshd[1234567]:` is none.
        let keys = &word[..word.floor_char_boundary(word.len().saturating_sub(2))];
        indexes(keys).try_for_each(|index| total.add(index))
    })
}
