//! The `enrichment_tables` section.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_config::{Diagnostic, Diagnostics, Node};
use vector_gcp_remap::{ColumnType, Layout, Table};
use vrl::compiler::TimeZone;

use super::unsupported::BEHIND_VECTOR;

/// A CSV file in which VRL can look rows up.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct TableConfig {
    /// Only `file` is supported.
    #[serde(rename = "type")]
    _kind: TableKind,
    file: FileConfig,
    /// The type of each column that is not text: `integer`, `float`, `boolean`, `date` or
    /// `timestamp`. The last two may have a strftime format, as in `date|%d.%m.%Y`.
    #[serde(default)]
    schema: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TableKind {
    File,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct FileConfig {
    /// It is read at start, and at each reload.
    path: PathBuf,
    #[serde(default)]
    encoding: Encoding,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default)]
struct Encoding {
    /// Only `csv` is supported.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "csv"))]
    _format: Format,
    /// The first row names the columns. Otherwise they are `0`, `1` and so on.
    include_headers: bool,
    /// The ASCII character between fields.
    delimiter: char,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Csv,
}

impl Default for Encoding {
    fn default() -> Self {
        Self { _format: Format::Csv, include_headers: true, delimiter: ',' }
    }
}

/// A table and its file. Unless `reads_file`, the table is empty and has any column.
pub(super) fn load(
    node: &Node,
    timezone: TimeZone,
    reads_file: bool,
    warnings: &mut Diagnostics,
) -> Result<(Table, PathBuf), Diagnostic> {
    if let Some(kind) = node.at("type").as_str().filter(|kind| *kind != "file") {
        return Err(node
            .at("type")
            .error(format!("an enrichment table of type `{kind}` is not supported"))
            .with_help("the only type is `file`, for CSV")
            .with_help(BEHIND_VECTOR));
    }
    let TableConfig { file: FileConfig { path, encoding }, schema, .. } = node.parse()?;
    if !encoding.delimiter.is_ascii() {
        return Err(node.at("file.encoding.delimiter").error("the delimiter must be ASCII"));
    }
    let (entry, mut types) = (|column: &str| node.at("schema").at(column), BTreeMap::new());
    for (column, kind) in schema {
        let kind = ColumnType::new(&kind, timezone);
        types.insert(column.clone(), kind.map_err(|error| entry(&column).error(error))?);
    }
    let (delimiter, has_header) = (encoding.delimiter as u8, encoding.include_headers);
    let layout = Layout { delimiter, has_header, types };
    let table = if reads_file {
        Table::read(&path, &layout).map_err(|error| node.at("file.path").error(error))?
    } else {
        Table::default()
    };
    for column in layout.types.keys() {
        warnings.extend(table.column(column).err().map(|error| entry(column).warning(error)));
    }
    Ok((table, path))
}
