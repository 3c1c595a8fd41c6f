//! Chooses among a journal's entries, and makes logs of them as Vector does.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use chrono::DateTime;
use vector_gcp_event::{Event, FieldLogs, LogSchema, Position, SourceFields};
use vrl::value::value::simdutf_bytes_utf8_lossy as lossy;

use super::export::Entries;

const PRIORITIES: [&str; 8] =
    ["EMERG", "ALERT", "CRIT", "ERR", "WARNING", "NOTICE", "INFO", "DEBUG"];
/// Microseconds, best first.
const TIMES: [&[u8]; 2] = [b"_SOURCE_REALTIME_TIMESTAMP", b"__REALTIME_TIMESTAMP"];

/// For each field, the values that match.
pub type Matches = BTreeMap<String, BTreeSet<String>>;

/// A name and one of its values.
type Field<'a> = (&'a [u8], &'a [u8]);

pub struct Recipe {
    pub schema: LogSchema,
    pub include: Matches,
    pub exclude: Matches,
    pub emit_cursor: bool,
    pub remap_priority: bool,
}

impl Recipe {
    /// The logs of the entries that are chosen. Each has its entry's index as its line.
    pub fn logs(&self, found: &Entries, added: &SourceFields) -> Vec<Event> {
        let mut logs = FieldLogs::new(added, found.bytes.len() + found.bytes.len() / 4);
        let (mut fields, mut lines) = (Vec::new(), Vec::new());
        for (entry, line) in found.entries.iter().zip(0..).filter(|(it, _)| !it.is_oversized) {
            fields.clear();
            fields.extend(found.fields(entry).skip(usize::from(!self.emit_cursor)));
            if self.remap_priority {
                fields.iter_mut().for_each(name_priority);
            }
            if (self.include.is_empty() || matches(&self.include, &fields))
                && !matches(&self.exclude, &fields)
            {
                self.write(&mut fields, &mut logs);
                lines.push(line);
            }
        }
        let placed = logs.finish().zip(lines).zip(0..);
        placed.map(|((log, line), index)| log.at(Position { index, line })).collect()
    }

    fn write<'a>(&'a self, fields: &mut [Field<'_>], logs: &mut FieldLogs<'a>) {
        let LogSchema { message_key, host_key, timestamp_key, .. } = &self.schema;
        fields.sort_by_key(|(name, _)| *name);
        let (mut message, mut host) = (None, None);
        for values in fields.chunk_by(|one, next| one.0 == next.0) {
            match values[0].0 {
                b"MESSAGE" => message = Some(text(values)),
                b"_HOSTNAME" => host = Some(text(values)),
                name => logs.text(&lossy(name), &text(values)),
            }
        }
        host_key.0.iter().zip(host).for_each(|(key, host)| logs.text_at(key, &host));
        message.into_iter().for_each(|message| logs.text_at(message_key, &message));
        let time = TIMES.iter().find_map(|wanted| {
            let (_, micros) = fields.iter().find(|(name, _)| name == wanted)?;
            DateTime::from_timestamp_micros(str::from_utf8(micros).ok()?.parse().ok()?)
        });
        timestamp_key.0.iter().zip(time).for_each(|(key, time)| logs.time(key, time));
        logs.end();
    }
}

/// Any one value of a repeated field will do.
fn matches(matches: &Matches, fields: &[Field<'_>]) -> bool {
    matches.iter().any(|(wanted, values)| {
        let mut present = fields.iter().filter(|(name, _)| *name == wanted.as_bytes());
        present.any(|(_, value)| values.contains(&*lossy(value)))
    })
}

fn name_priority((name, value): &mut Field<'_>) {
    if *name == b"PRIORITY"
        && let Ok(level) = lossy(value).parse::<usize>()
    {
        *value = PRIORITIES.get(level).unwrap_or(&"UNKNOWN").as_bytes();
    }
}

/// A repeated field is the text of the JSON array that `journalctl --output=json` has for it.
fn text<'a>(values: &[Field<'a>]) -> Cow<'a, str> {
    if let [(_, value)] = values {
        return lossy(value);
    }
    let is_printable =
        |text: &&str| text.chars().all(|c| !c.is_control() || matches!(c, '\t' | '\n'));
    let item = |(_, value): &Field<'_>| match str::from_utf8(value).ok().filter(is_printable) {
        Some(text) => serde_json::to_string(text),
        None => serde_json::to_string(value),
    };
    format!("[{}]", values.iter().flat_map(item).collect::<Vec<_>>().join(",")).into()
}
