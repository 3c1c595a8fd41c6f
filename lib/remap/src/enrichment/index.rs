//! Finds the rows that may have given values in some columns, without looking at the others.

use std::{
    borrow::Cow,
    hash::{BuildHasher, Hash, Hasher, RandomState},
    sync::{Arc, Mutex, PoisonError},
};

use vrl::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Sensitive,
    Insensitive,
}

impl Case {
    /// The form in which values are compared.
    pub fn fold(self, value: &Value) -> Cow<'_, Value> {
        match value.as_bytes().filter(|_| self == Self::Insensitive).map(|it| str::from_utf8(it)) {
            Some(Ok(text)) => Cow::Owned(text.to_lowercase().into()),
            _ => Cow::Borrowed(value),
        }
    }
}

/// A table's indexes, which the calls that search the same columns share.
#[derive(Default)]
pub(super) struct Indexes(Mutex<Vec<Arc<Index>>>);

#[derive(Debug)]
pub(super) struct Index {
    columns: Vec<usize>,
    case: Case,
    hasher: RandomState,
    /// The hash and the number of each row, sorted.
    rows: Vec<(u64, usize)>,
}

impl Indexes {
    pub fn on<'a>(
        &self,
        columns: Vec<usize>,
        case: Case,
        rows: impl Iterator<Item = &'a [Value]>,
    ) -> Arc<Index> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = all.iter().find(|it| it.columns == columns && it.case == case) {
            return Arc::clone(index);
        }
        let mut index = Index { columns, case, hasher: RandomState::new(), rows: Vec::new() };
        let hash = |row: &[Value]| index.hash(index.columns.iter().map(|column| &row[*column]));
        index.rows = rows.map(hash).zip(0..).collect();
        index.rows.sort_unstable();
        Arc::clone(all.push_mut(Arc::new(index)))
    }
}

impl Index {
    /// In the file's order, every row that has these values in the index's columns, and perhaps more.
    pub fn candidates<'a>(
        &self,
        values: impl Iterator<Item = &'a Value>,
    ) -> impl Iterator<Item = usize> {
        let hash = self.hash(values);
        let rows = &self.rows[self.rows.partition_point(|(other, _)| *other < hash)..];
        rows.iter().map_while(move |(other, row)| (*other == hash).then_some(*row))
    }

    fn hash<'a>(&self, values: impl Iterator<Item = &'a Value>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        values.for_each(|value| self.case.fold(value).hash(&mut hasher));
        hasher.finish()
    }
}
