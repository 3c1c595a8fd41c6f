//! Templates of URLs, in which event data stays data.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use snafu::ensure;
use vector_gcp_event::{Capped, Event};

use super::{
    Confinement, MAX_RENDERED_BYTES, Part, PathStructureSnafu, RenderError, Template,
    TemplateError, TemplateText, UnconfinedSnafu, split,
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An absolute URL, or a path from the root, with percent-encoded fields and no strftime.
#[derive(Clone, Debug)]
pub struct UrlTemplate {
    template: Template,
    /// The URL with a plain value in every field.
    sample: String,
    /// Fields are written as they are, so that one can be a whole URL.
    verbatim: bool,
}

impl UrlTemplate {
    /// Parses the template. Unless the user opted out, no field may come before the path.
    pub fn new(text: &TemplateText, confinement: Confinement) -> Result<Self, TemplateError> {
        let parts = split(&text.0)?;
        let prefix = if let Some(Part::Literal(prefix)) = parts.first() { prefix } else { "" };
        let reaches_path = prefix.starts_with('/')
            || prefix
                .split_once("://")
                .is_some_and(|(_, rest)| rest.trim_start_matches('/').contains(['/', '?']));
        let template = Template { parts, timestamp_key: None, timezone: None };
        let sample = template.sample();
        let verbatim = !reaches_path && template.fixed().is_none();
        let needs = "a fixed scheme and host and a `/`, as in `https://example.com/{{ id }}`";
        ensure!(!verbatim || confinement == Confinement::Unconfined, UnconfinedSnafu { needs });
        Ok(Self { template, sample, verbatim })
    }

    /// A URL that the template could give, unless event data chooses the host.
    pub fn sample(&self) -> Option<&str> {
        (!self.verbatim).then_some(&self.sample)
    }

    /// Fills in the template.
    pub fn render(&self, event: &Event) -> Result<String, RenderError> {
        let mut buffer = Vec::new();
        if self.verbatim {
            return self.template.render(event, &mut buffer).map(str::to_owned);
        }
        let url = self.template.render_with(event, &mut buffer, |field, out| {
            let mut value = Vec::new();
            field.write_to(&mut Capped::new(&mut value, MAX_RENDERED_BYTES))?;
            percent_encode(&value, RESERVED).try_for_each(|piece| out.put(piece.as_bytes()))
        })?;
        ensure!(vanishing_segments(url) == vanishing_segments(&self.sample), PathStructureSnafu);
        Ok(url.to_owned())
    }
}

/// Counts the segments that servers and proxies fold away, however they are encoded.
fn vanishing_segments(url: &str) -> usize {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    path.split('/').filter(|segment| matches!(*segment, "" | "." | "..")).count()
}

#[cfg(test)]
mod tests {
    use vrl::value;

    use super::*;

    fn render(text: &str, value: &str, confinement: Confinement) -> Result<String, RenderError> {
        UrlTemplate::new(&TemplateText(text.into()), confinement)
            .unwrap()
            .render(&Event::log(value!({"v": value})))
    }

    #[test]
    fn values_are_percent_encoded_in_path_and_query() {
        let url =
            render("https://h/a%20b/{{ v }}?q={{ v }}", "a/b?c=d#e\r\n", Confinement::Confined);
        assert_eq!(
            url.unwrap(),
            "https://h/a%20b/a%2Fb%3Fc%3Dd%23e%0D%0A?q=a%2Fb%3Fc%3Dd%23e%0D%0A"
        );
    }

    #[test]
    fn a_value_cannot_remove_a_segment() {
        for value in ["", ".", ".."] {
            assert_eq!(
                render("/a/{{ v }}/b", value, Confinement::Confined),
                Err(RenderError::PathStructure)
            );
        }
        assert_eq!(render("/a?q={{ v }}", "..", Confinement::Confined).unwrap(), "/a?q=..");
    }

    #[test]
    fn only_the_opt_out_lets_a_value_choose_the_host() {
        for text in [
            "{{ v }}",
            "https://{{ v }}/",
            "https://h{{ v }}",
            "https://h:{{ v }}/a",
            "https:///{{ v }}",
        ] {
            assert!(
                UrlTemplate::new(&TemplateText(text.into()), Confinement::Confined).is_err(),
                "{text}"
            );
        }
        assert_eq!(
            render("{{ v }}", "https://h/a", Confinement::Unconfined).unwrap(),
            "https://h/a"
        );
    }
}
