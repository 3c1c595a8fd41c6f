//! The name and labels of a series, as Prometheus can read them.

use std::collections::BTreeMap;

use vector_gcp_event::metric::Metric;

/// A series' name and labels, as they are shown.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: String,
    /// `name="value"`, sorted.
    pub labels: Vec<String>,
}

impl Key {
    pub fn of(metric: &Metric, default_namespace: Option<&str>) -> Self {
        let name = match metric.namespace.as_deref().or(default_namespace) {
            Some(namespace) => identifier(&format!("{namespace}_{}", metric.name), ":"),
            None => identifier(&metric.name, ":"),
        };
        // Two tags may come to the same identifier, which a series can have only once.
        let tags = metric.tags.iter();
        let tags: BTreeMap<_, _> = tags
            .filter_map(|(name, values)| Some((identifier(name, ""), values.single()?)))
            .collect();
        Self { name, labels: tags.iter().map(|(name, value)| label(name, value)).collect() }
    }
}

/// One name that Prometheus cannot read would cost it the whole page.
fn identifier(name: &str, also_allowed: &str) -> String {
    let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !also_allowed.contains(c);
    let needs_lead = name.bytes().next().is_none_or(|first| first.is_ascii_digit());
    if needs_lead { "_" } else { "" }.to_owned() + &name.replace(is_foreign, "_")
}

pub fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

pub fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", escape(value).replace('"', "\\\""))
}
