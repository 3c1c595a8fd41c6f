//! Vector's templates: text with `{{ field }}` and strftime in it.

mod url;

use std::fmt::Write;

use chrono::{
    Utc,
    format::{Item, StrftimeItems},
};
use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{OptionExt, ResultExt, Snafu, ensure};
pub use url::UrlTemplate;
use vector_gcp_event::{
    Capped, Event, Field, FieldPath, LogSchema, PathError, TargetPath, TooLong,
};
use vrl::compiler::TimeZone;

/// The longest text that a template gives. No name, attribute, header or URL is nearly so long.
pub const MAX_RENDERED_BYTES: usize = 1 << 20;

/// A template as the config spells it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(inline, description = "", extend("format" = "template"))]
pub struct TemplateText(pub String);

/// Whether event data may choose the whole of a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "bool")]
#[schemars(with = "bool", inline, extend("default" = false))]
pub enum Confinement {
    /// The name must begin with fixed text.
    #[default]
    Confined,
    /// The user has opted out.
    Unconfined,
}

impl From<bool> for Confinement {
    fn from(opted_out: bool) -> Self {
        if opted_out { Self::Unconfined } else { Self::Confined }
    }
}

/// A template that cannot be used.
#[derive(Debug, Snafu)]
pub enum TemplateError {
    /// Braces hold something other than a path.
    #[snafu(display("{source}"))]
    Path {
        /// What they hold.
        source: PathError,
    },
    /// A `%` begins no strftime specifier.
    #[snafu(display(
        "`%` here begins no strftime specifier: correct it, or supply the text through a field"
    ))]
    Strftime,
    /// Event data would choose the whole name.
    #[snafu(display(
        "event data could choose any destination: begin the template with {needs}, or set \
         `dangerously_allow_unconfined_template_resolution = true`"
    ))]
    Unconfined {
        /// What a confined template begins with.
        needs: &'static str,
    },
}

/// Why an event does not fill a template.
#[derive(Debug, PartialEq, Eq, Snafu)]
pub enum RenderError {
    /// A field is missing or null.
    #[snafu(display("the event has no value for `{path}`"))]
    Missing {
        /// The field.
        path: String,
    },
    /// The result is past [`MAX_RENDERED_BYTES`].
    #[snafu(transparent)]
    TooLong {
        /// The limit.
        source: TooLong,
    },
    /// The result is not text.
    #[snafu(display("the value is not UTF-8"))]
    NotUtf8,
    /// The result would point somewhere else than the template does.
    #[snafu(display(
        "a value is empty, `.` or `..`, which would change the structure of the path"
    ))]
    PathStructure,
}

/// Text filled in from an event.
#[derive(Clone, Debug)]
pub struct Template {
    parts: Vec<Part>,
    timestamp_key: Option<FieldPath>,
    timezone: Option<TimeZone>,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Time(Vec<Item<'static>>),
    Field(TargetPath),
}

/// Splits a template into its fields and the literal text between them.
fn split(mut text: &str) -> Result<Vec<Part>, TemplateError> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((path, after)) = rest.split_once("}}")
    {
        parts.extend((!before.is_empty()).then(|| Part::Literal(before.into())));
        parts.push(Part::Field(path.trim().parse().context(PathSnafu)?));
        text = after;
    }
    parts.extend((!text.is_empty()).then(|| Part::Literal(text.into())));
    Ok(parts)
}

impl Template {
    /// Parses a template whose strftime reads the timestamp field of `schema`, in UTC.
    pub fn new(text: &TemplateText, schema: &LogSchema) -> Result<Self, TemplateError> {
        let mut parts = split(&text.0)?;
        for part in &mut parts {
            let Part::Literal(literal) = part else { continue };
            let items = StrftimeItems::new(literal).parse_to_owned().ok().context(StrftimeSnafu)?;
            if items.iter().any(|item| matches!(item, Item::Fixed(_) | Item::Numeric(..))) {
                // Some specifiers can only parse, and fail whenever they are asked to write.
                let trial = write!(String::new(), "{}", Utc::now().format_with_items(items.iter()));
                ensure!(trial.is_ok(), StrftimeSnafu);
                *part = Part::Time(items);
            }
        }
        Ok(Self { parts, timestamp_key: schema.timestamp_key.0.clone(), timezone: None })
    }

    /// Parses the template of a destination, which must begin with fixed text if it has a field.
    pub fn destination(
        text: &TemplateText,
        schema: &LogSchema,
        confinement: Confinement,
    ) -> Result<Self, TemplateError> {
        let template = Self::new(text, schema)?;
        let prefix = text.0.split('%').next().and_then(|text| text.split("{{").next());
        let has_field = template.parts.iter().any(|part| matches!(part, Part::Field(_)));
        let is_open = has_field && matches!(prefix, Some("" | "/"));
        ensure!(
            !is_open || confinement == Confinement::Unconfined,
            UnconfinedSnafu { needs: "fixed text, as in `logs-{{ service }}`" }
        );
        Ok(template)
    }

    /// Makes strftime show the time in this zone.
    pub fn in_timezone(self, timezone: TimeZone) -> Self {
        Self { timezone: Some(timezone), ..self }
    }

    /// The text, if it is the same for every event.
    pub fn fixed(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// A text that the template could give: every field is `xxx`, and the time is now.
    pub fn sample(&self) -> String {
        let text = |part: &Part| match part {
            Part::Literal(text) => text.clone(),
            Part::Time(items) => Utc::now().format_with_items(items.iter()).to_string(),
            Part::Field(_) => "xxx".into(),
        };
        self.parts.iter().map(text).collect()
    }

    /// Fills in the template, reusing `buffer`.
    pub fn render<'a>(
        &self,
        event: &Event,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a str, RenderError> {
        self.render_with(event, buffer, |field, out| field.write_to(out))
    }

    /// Like [`render`](Self::render), but a missing or null field gives `None`.
    pub fn render_optional<'a>(
        &self,
        event: &Event,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Option<&'a str>, RenderError> {
        match self.render(event, buffer) {
            Err(RenderError::Missing { .. }) => Ok(None),
            rendered => rendered.map(Some),
        }
    }

    fn render_with<'a>(
        &self,
        event: &Event,
        buffer: &'a mut Vec<u8>,
        write: impl Fn(&Field<'_>, &mut Capped<'_>) -> Result<(), TooLong>,
    ) -> Result<&'a str, RenderError> {
        buffer.clear();
        let out = &mut Capped::new(buffer, MAX_RENDERED_BYTES);
        for part in &self.parts {
            match part {
                Part::Literal(text) => out.extend_from_slice(text.as_bytes()),
                Part::Time(items) => out.extend_from_slice(self.time(event, items).as_bytes()),
                Part::Field(path) => {
                    let field = event.get(path).filter(|field| !field.is_null());
                    write(&field.with_context(|| MissingSnafu { path: path.to_string() })?, out)?;
                }
            }
        }
        str::from_utf8(buffer).ok().context(NotUtf8Snafu)
    }

    fn time(&self, event: &Event, items: &[Item<'static>]) -> String {
        let field = self.timestamp_key.as_ref().and_then(|key| event.field(key));
        let time = field
            .and_then(|field| field.into_value().as_timestamp().copied())
            .unwrap_or_else(Utc::now);
        match self.timezone {
            None => time.format_with_items(items.iter()),
            Some(TimeZone::Local) => {
                time.with_timezone(&chrono::Local).format_with_items(items.iter())
            }
            Some(TimeZone::Named(zone)) => {
                time.with_timezone(&zone).format_with_items(items.iter())
            }
        }
        .to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use vrl::value;

    use super::*;

    fn template(text: &str) -> Result<Template, TemplateError> {
        Template::destination(
            &TemplateText(text.into()),
            &LogSchema::default(),
            Confinement::Confined,
        )
    }

    fn render(text: &str) -> Result<String, RenderError> {
        let time = chrono::DateTime::from_timestamp(1_740_000_000, 0).unwrap();
        let log = value!({"s": "x", "f": (vrl::value::Value::from_f64_or_zero(1.0)), "o": {"a": [1]}, "null": null, "timestamp": time});
        let event = Event::tree(vector_gcp_event::EventKind::Log, log, value!({"m": true}));
        template(text).unwrap().render(&event, &mut Vec::new()).map(str::to_owned)
    }

    #[test]
    fn fields_and_time_are_filled_in() {
        assert_eq!(
            render("a{{ s }}-{{.f}}-{{ o }}-{{ o.a[0] }}-{{ %m }}").unwrap(),
            r#"ax-1-{"a":[1]}-1-true"#
        );
        assert_eq!(render("a-%F-%%-{{ s }}-%%").unwrap(), "a-2025-02-19-%-x-%%");
    }

    #[test]
    fn a_missing_or_null_field_is_named() {
        for path in ["nope", "null"] {
            assert_eq!(
                render(&format!("a{{{{ {path} }}}}")),
                Err(RenderError::Missing { path: path.into() })
            );
        }
    }

    #[test]
    fn a_destination_needs_a_fixed_prefix_and_sound_syntax() {
        for text in ["{{ s }}", "/{{ s }}", "%Y{{ s }}", "a{{ s s }}", "a%20", "a%#z"] {
            assert!(template(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_template_is_refused_or_keeps_its_prefix(tail in r"(\{\{|\}\}|[%s .\[\]0:#Yzé-]){0,10}") {
            let text = format!("pre{tail}");
            if template(&text).is_ok() && let Ok(rendered) = render(&text) {
                prop_assert!(rendered.starts_with("pre"));
            }
        }
    }
}
