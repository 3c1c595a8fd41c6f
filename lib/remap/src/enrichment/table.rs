//! Reads a CSV file into typed rows.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use chrono::{NaiveDate, NaiveTime};
use csv::StringRecord;
use snafu::{OptionExt, ResultExt, Snafu, ensure};
use vrl::{
    compiler::{TimeZone, conversion::Conversion},
    value::{KeyString, Value},
};

use super::index::Indexes;

const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_CELLS: usize = 20_000_000;

/// Why a table cannot be used.
#[derive(Debug, Snafu)]
#[allow(missing_docs, reason = "each is described by its message")]
pub enum TableError {
    #[snafu(display(
        "`{name}` is no type: use `string`, `integer`, `float`, `boolean`, `date`, `date|FORMAT`, \
         `timestamp` or `timestamp|FORMAT`"
    ))]
    UnknownType { name: String },
    #[snafu(display("cannot read {}: {source}", path.display()))]
    Unreadable { path: PathBuf, source: io::Error },
    #[snafu(display("a table is at most {} MiB and {MAX_CELLS} cells", MAX_FILE_BYTES >> 20))]
    TooLarge,
    #[snafu(display("line {line} of the table is not UTF-8: save the file as UTF-8"))]
    NotText { line: usize },
    #[snafu(display("the table is not CSV: {source}"))]
    Malformed { source: csv::Error },
    #[snafu(display(
        "line {line} of the table has {found} fields, but its first line has {expected}: check \
         `delimiter` and the quotes, and remove any title or note"
    ))]
    Ragged { line: usize, found: usize, expected: usize },
    #[snafu(display("the table has two columns named `{name}`: rename one"))]
    RepeatedColumn { name: String },
    #[snafu(display(
        "line {line} of the table has {text:?} in `{column}`, which is no `{kind}`: mend it, or \
         change `schema`"
    ))]
    Unconvertible { line: usize, text: String, column: String, kind: String },
}

/// What the text in a column is turned into.
#[derive(Clone, Debug)]
pub struct ColumnType {
    name: String,
    parser: Parser,
}

#[derive(Clone, Debug)]
enum Parser {
    Date(String),
    Other(Conversion),
}

impl ColumnType {
    /// `timezone` is that of timestamps that name none. A date is midnight in UTC.
    pub fn new(name: &str, timezone: TimeZone) -> Result<Self, TableError> {
        let (kind, format) = name.split_once('|').unwrap_or((name, "%Y-%m-%d"));
        let parser = if kind.trim() == "date" {
            Parser::Date(format.trim().into())
        } else {
            Parser::Other(
                Conversion::parse(name, timezone).ok().context(UnknownTypeSnafu { name })?,
            )
        };
        Ok(Self { name: name.into(), parser })
    }

    fn convert(&self, text: &str) -> Option<Value> {
        match &self.parser {
            Parser::Date(format) => {
                let date = NaiveDate::parse_from_str(text.trim(), format).ok()?;
                Some(date.and_time(NaiveTime::MIN).and_utc().into())
            }
            Parser::Other(Conversion::Bytes) => Some(text.into()),
            Parser::Other(other) => other.convert(Bytes::from(text.trim().to_owned())).ok(),
        }
    }
}

/// How a file is read.
#[derive(Debug)]
pub struct Layout {
    /// What separates fields.
    pub delimiter: u8,
    /// Whether the first row names the columns. Otherwise they are `0`, `1` and so on.
    pub has_header: bool,
    /// Any other column is text.
    pub types: BTreeMap<String, ColumnType>,
}

/// Rows of values. The default stands in for a file that was not read: it has any column, and no row.
#[derive(Default)]
pub struct Table {
    pub(super) columns: Option<Vec<KeyString>>,
    /// Row by row.
    cells: Vec<Value>,
    pub(super) indexes: Indexes,
}

impl Table {
    /// Reads all of a file, and leaves out its empty rows.
    pub fn read(path: &Path, layout: &Layout) -> Result<Self, TableError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .context(UnreadableSnafu { path })?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, TooLargeSnafu);
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
            Some(at) => NotTextSnafu { line: text[..at].split('\n').count() }.fail(),
            None => Self::parse(&text, layout),
        }
    }

    fn parse(text: &str, layout: &Layout) -> Result<Self, TableError> {
        // A record's position is where the one before it ended, ahead of any blank lines.
        let line = |position: Option<&csv::Position>| {
            let rest = text.get(position.map_or(0, |at| at.byte() as usize)..).unwrap_or_default();
            text[..text.len() - rest.trim_start_matches(['\r', '\n']).len()].split('\n').count()
        };
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(layout.delimiter).has_headers(false).flexible(true);
        let (mut columns, mut cells) = (Vec::new(), Vec::new());
        for record in reader.from_reader(text.as_bytes()).records() {
            let record = record.context(MalformedSnafu)?;
            if record.iter().all(|field| field.trim().is_empty()) {
                continue;
            }
            if columns.is_empty() {
                columns = names(&record, layout.has_header)?;
                if layout.has_header {
                    continue;
                }
            }
            let (found, expected) = (record.len(), columns.len());
            ensure!(
                found == expected,
                RaggedSnafu { line: line(record.position()), found, expected }
            );
            ensure!(cells.len() + found <= MAX_CELLS, TooLargeSnafu);
            for (column, text) in columns.iter().zip(&record) {
                cells.push(match layout.types.get(column.as_str()) {
                    None => text.into(),
                    Some(kind) => kind.convert(text).with_context(|| UnconvertibleSnafu {
                        line: line(record.position()),
                        text: format!("{text:.80}"),
                        column: column.as_str(),
                        kind: &kind.name,
                    })?,
                });
            }
        }
        cells.shrink_to_fit();
        Ok(Self { columns: Some(columns), cells, indexes: Indexes::default() })
    }

    /// Where a column is in each row. The error lists the columns that there are.
    pub fn column(&self, name: &str) -> Result<usize, String> {
        let Some(columns) = &self.columns else { return Ok(0) };
        columns.iter().position(|column| column.as_str() == name).ok_or_else(|| {
            let names: Vec<_> = columns.iter().map(KeyString::as_str).collect();
            let advice = if names.len() == 1 { ": check its `delimiter`" } else { "" };
            format!("the table has no column `{name}`, but only {names:?}{advice}")
        })
    }

    pub(super) fn rows(&self) -> std::slice::ChunksExact<'_, Value> {
        self.cells.chunks_exact(self.columns.as_ref().map_or(0, Vec::len).max(1))
    }
}

fn names(first: &StringRecord, is_header: bool) -> Result<Vec<KeyString>, TableError> {
    if !is_header {
        return Ok((0..first.len()).map(|index| index.to_string().into()).collect());
    }
    let mut seen = std::collections::BTreeSet::new();
    match first.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => RepeatedColumnSnafu { name }.fail(),
        None => Ok(first.iter().map(KeyString::from).collect()),
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("columns", &self.columns).finish_non_exhaustive()
    }
}
