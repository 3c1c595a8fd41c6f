//! Flattens a schema into one row for each dotted option.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub option: String,
    /// The type, or the values that there are to choose from.
    pub values: String,
    pub default: String,
    pub meaning: String,
}

impl Row {
    /// A table or a tag with no words of its own, which the rows around it explain.
    pub fn is_bare(&self) -> bool {
        self.meaning.is_empty() && (self.values == "table" || self.option.ends_with(".type"))
    }
}

/// For each option of a table, required ones first: its own row, and those of the options in it.
pub(super) fn groups(table: &Value, prefix: &str) -> Vec<Vec<Row>> {
    let mut groups = Vec::new();
    let mut forms = forms(table);
    forms.retain(|form| form["properties"].is_object());
    let is_required = |name: &str| {
        forms.iter().all(|form| items(&form["required"]).iter().any(|item| item == name))
    };
    for form in &forms {
        let mut options: Vec<_> = form["properties"].as_object().into_iter().flatten().collect();
        options.sort_by_key(|(name, _)| !is_required(name));
        for (name, schema) in options {
            // A table's default outranks those of its options, which other tables share.
            let defaults = [&table["default"][name], &schema["default"]];
            let default = match defaults.into_iter().find(|default| !default.is_null()) {
                _ if is_required(name) => "required".into(),
                default => default.map(literal).unwrap_or_default(),
            };
            groups.push(group(format!("{prefix}{name}"), schema, default));
        }
    }
    groups
}

fn group(option: String, schema: &Value, default: String) -> Vec<Row> {
    let described = |schema: &Value| schema["description"].as_str().map(String::from);
    let meaning = described(schema).or_else(|| forms(schema).into_iter().find_map(described));
    let meaning = meaning.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut inner = groups(schema, &format!("{option}."));
    // A list or a map of strings-or-tables, such as conditions, is explained in words.
    for (schema, suffix) in [(&schema["items"], "[]."), (&schema["additionalProperties"], ".NAME.")]
    {
        if schema["properties"].is_object() {
            inner.extend(groups(schema, &format!("{option}{suffix}")));
        }
    }
    let mut rows = vec![Row { option, values: values(schema), default, meaning }];
    // The forms of a tagged table repeat its tag.
    for row in inner.into_iter().flatten().filter(|row| !row.is_bare()) {
        match rows.iter_mut().find(|earlier| earlier.option == row.option) {
            Some(earlier) if earlier.values != row.values => {
                earlier.values += &format!(", {}", row.values)
            }
            Some(_) => {}
            None => rows.push(row),
        }
    }
    rows
}

/// The alternatives that a schema allows, or else the schema itself.
fn forms(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf"].into_iter().flat_map(|key| items(&schema[key]));
    let alternatives: Vec<_> = alternatives.flat_map(forms).collect();
    if alternatives.is_empty() { vec![schema] } else { alternatives }
}

/// A list's items, a single value by itself, or nothing for null.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

fn values(schema: &Value) -> String {
    let mut words = Vec::new();
    for form in forms(schema) {
        let choices = items(&form["enum"]).iter().chain(items(&form["const"]));
        let mut found: Vec<_> = choices.map(literal).collect();
        if found.is_empty() {
            found.extend(
                items(&form["type"])
                    .iter()
                    .filter_map(Value::as_str)
                    .map(|name| type_name(name, form)),
            );
        }
        found.retain(|word| !word.is_empty() && !words.contains(word));
        words.extend(found);
    }
    if words.is_empty() { "any".into() } else { words.join(", ") }
}

fn type_name(name: &str, form: &Value) -> String {
    let entry = &form["additionalProperties"];
    match name {
        "null" => String::new(),
        "string" if form["format"] == "template" => "**template**".into(),
        "array" => format!("list of {}", values(&form["items"]).replace(", ", " or ")),
        "object" if entry.is_object() => format!("map of {}", values(entry).replace(", ", " or ")),
        "object" => "table".into(),
        name => name.into(),
    }
}

/// A value as the config would spell it. Tables and empty lists say nothing.
fn literal(value: &Value) -> String {
    match value {
        Value::Null | Value::Object(_) => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        Value::String(text) if !text.is_empty() && !text.contains(char::is_control) => {
            format!("`{text}`")
        }
        value => format!("`{}`", value.to_string().trim_end_matches(".0")),
    }
}
