//! Enrichment tables: CSV files in which a program can look rows up.

mod index;
mod lookup;
mod table;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use lookup::{functions, may_be_called_by};
pub use table::{ColumnType, Layout, Table, TableError};

/// The tables of one config, by name.
pub type Tables = BTreeMap<String, Arc<Table>>;
