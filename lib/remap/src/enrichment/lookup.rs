//! The functions `get_enrichment_table_record` and `find_enrichment_table_records`.

use std::sync::Arc;

use vrl::{
    compiler::expression::{Container, Expr, Variant},
    prelude::{
        ArgumentList, Collection, Compiled, Context, DiagnosticMessage, Expression,
        ExpressionError, Function, FunctionCompileContext, FunctionExpression, Kind, Parameter,
        Resolved, TypeDef, TypeState, Value, kind,
    },
};

use super::{
    Table, Tables,
    index::{Case, Index},
};
use crate::guard::undocumented;

#[derive(Clone, Copy, Debug)]
enum Wanted {
    One,
    All,
}

impl Wanted {
    fn function(self) -> &'static str {
        match self {
            Self::One => "get_enrichment_table_record",
            Self::All => "find_enrichment_table_records",
        }
    }
}

pub(crate) fn functions(tables: &Tables) -> [Box<dyn Function>; 2] {
    [Wanted::One, Wanted::All]
        .map(|wanted| Box::new(Lookup { wanted, tables: tables.clone() }) as _)
}

/// A program cannot call a function without spelling its name.
pub(crate) fn may_be_called_by(source: &str) -> bool {
    [Wanted::One, Wanted::All].iter().any(|wanted| source.contains(wanted.function()))
}

#[derive(Debug)]
struct Lookup {
    wanted: Wanted,
    tables: Tables,
}

impl Function for Lookup {
    undocumented!();

    fn identifier(&self) -> &'static str {
        self.wanted.function()
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                Parameter::required("table", kind::BYTES, ""),
                Parameter::required("condition", kind::OBJECT, ""),
                Parameter::optional("select", kind::ARRAY, ""),
                Parameter::optional("case_sensitive", kind::BOOLEAN, ""),
                Parameter::optional("wildcard", kind::BYTES, ""),
            ]
        }
    }

    fn compile(
        &self,
        state: &TypeState,
        _: &mut FunctionCompileContext,
        arguments: ArgumentList,
    ) -> Compiled {
        let mistake = |text| Box::new(ExpressionError::from(text)) as Box<dyn DiagnosticMessage>;
        let name = arguments.required_literal("table", state)?.to_string_lossy().into_owned();
        let undefined =
            || mistake(format!("there is no such table: define `enrichment_tables.{name}`"));
        let table = Arc::clone(self.tables.get(&name).ok_or_else(undefined)?);
        let case = match arguments.optional_literal("case_sensitive", state)? {
            Some(Value::Boolean(false)) => Case::Insensitive,
            _ => Case::Sensitive,
        };
        let (mut exact, mut ranges) = (Vec::new(), Vec::new());
        for (name, value) in arguments.required_object("condition")? {
            let is_range =
                matches!(value, Expr::Container(Container { variant: Variant::Object(_) }));
            let terms = if is_range { &mut ranges } else { &mut exact };
            terms.push((table.column(&name).map_err(mistake)?, value));
        }
        let columns = exact.iter().map(|(column, _)| *column).collect();
        let index = table.indexes.on(columns, case, table.rows());
        let (select, wildcard) = (arguments.optional("select"), arguments.optional("wildcard"));
        let wanted = self.wanted;
        Ok(Search { wanted, table, index, case, exact, ranges, select, wildcard }.as_expr())
    }
}

#[derive(Clone, Debug)]
struct Search {
    wanted: Wanted,
    table: Arc<Table>,
    index: Arc<Index>,
    case: Case,
    /// The columns of the index, and what each must equal.
    exact: Vec<(usize, Expr)>,
    /// Columns, and the `from` and `to` between which each must lie.
    ranges: Vec<(usize, Expr)>,
    select: Option<Box<dyn Expression>>,
    wildcard: Option<Box<dyn Expression>>,
}

impl FunctionExpression for Search {
    fn resolve(&self, context: &mut Context<'_>) -> Resolved {
        let mut resolve = |terms: &[(usize, Expr)]| {
            terms.iter().map(|(_, value)| value.resolve(context)).collect::<Result<Vec<_>, _>>()
        };
        let (exact, ranges) = (resolve(&self.exact)?, resolve(&self.ranges)?);
        let select = self.select.as_ref().map(|it| it.resolve(context)).transpose()?;
        let wildcard = self.wildcard.as_ref().map(|it| it.resolve(context)).transpose()?;

        let bounds = ranges.iter().map(|range| Ok((bound(range, "from")?, bound(range, "to")?)));
        let bounds = bounds.collect::<Result<Vec<_>, ExpressionError>>()?;
        let is_in_range = |row: &&[Value]| {
            self.ranges.iter().zip(&bounds).all(|((column, _), (from, to))| {
                let time = &row[*column];
                from.is_none_or(|from| from <= time) && to.is_none_or(|to| time <= to)
            })
        };
        let mut equal = self.equal(&exact).peekable();
        let fallback = wildcard.filter(|_| equal.peek().is_none()).map(|it| vec![it; exact.len()]);
        let mut rows =
            equal.chain(fallback.iter().flat_map(|it| self.equal(it))).filter(is_in_range);

        let select = select.as_ref().and_then(Value::as_array);
        match self.wanted {
            Wanted::All => Ok(Value::Array(rows.map(|row| self.record(row, select)).collect())),
            Wanted::One => match (rows.next(), rows.next()) {
                (Some(row), None) => Ok(self.record(row, select)),
                (None, _) => Err("No rows found".into()),
                _ => Err("More than one row found".into()),
            },
        }
    }

    fn type_def(&self, _: &TypeState) -> TypeDef {
        match self.wanted {
            Wanted::One => TypeDef::object(Collection::any()),
            Wanted::All => TypeDef::array(Collection::from_unknown(Kind::any_object())),
        }
        .fallible()
    }
}

impl Search {
    /// The rows that have these values in the columns of the index.
    fn equal<'a>(&'a self, values: &'a [Value]) -> impl Iterator<Item = &'a [Value]> {
        let rows = self.index.candidates(values.iter()).filter_map(|at| self.table.rows().nth(at));
        rows.filter(move |row| {
            let mut terms = self.exact.iter().zip(values);
            terms.all(|((column, _), value)| self.case.fold(&row[*column]) == self.case.fold(value))
        })
    }

    fn record(&self, row: &[Value], select: Option<&[Value]>) -> Value {
        let is_selected = |name: &str| {
            let is_it = |it: &Value| it.as_bytes().is_some_and(|it| it == name.as_bytes());
            !name.is_empty() && select.is_none_or(|names| names.iter().any(is_it))
        };
        let cells = self.table.columns.iter().flatten().zip(row);
        let cells = cells.filter(|(name, _)| is_selected(name));
        Value::Object(cells.map(|(name, value)| (name.clone(), value.clone())).collect())
    }
}

fn bound<'a>(range: &'a Value, end: &str) -> Result<Option<&'a Value>, ExpressionError> {
    let ends = range.as_object().filter(|it| it.contains_key("from") || it.contains_key("to"));
    match ends.ok_or("a range needs `from` or `to`")?.get(end) {
        Some(time) if !time.is_timestamp() => Err(format!("`{end}` must be a timestamp").into()),
        time => Ok(time),
    }
}
