//! The checks on arguments that say how deep or large a value is to be built.

use vrl::prelude::{
    ArgumentList, Compiled, Context, Expression, Function, FunctionCompileContext, Parameter,
    Resolved, TypeDef, TypeInfo, TypeState, Value, kind,
};

use super::{
    MAX_DEPTH, expansion,
    grok::Rules,
    limits::{Checked, Indexes, check_levels, check_product, check_ruby, check_xml},
    undocumented,
};

/// A function that gives back its first argument, or refuses it.
#[derive(Clone, Copy, Debug)]
pub(super) struct CheckArgument {
    /// No program can spell it.
    pub name: &'static str,
    pub function: &'static str,
    /// The argument that is checked.
    pub keyword: &'static str,
    /// Other arguments that the check needs, of which it is given copies if they are literals.
    pub settings: &'static [&'static str],
    prepare: fn(&ArgumentList, &TypeState) -> Check,
}

/// The check of one argument of a function, which may need the function's other `settings`.
macro_rules! check {
    ($function:literal, $keyword:literal, $check:expr) => {
        check!($function, $keyword, [], |_, _| $check)
    };
    ($function:literal, $keyword:literal, $settings:expr, $prepare:expr) => {
        CheckArgument {
            name: concat!("check ", $function, " ", $keyword),
            function: $function,
            keyword: $keyword,
            settings: &$settings,
            prepare: $prepare,
        }
    };
}

pub(super) const CHECKS: [CheckArgument; 16] = [
    check!("decode_gzip", "value", Check::Bytes(expansion::check_gzip)),
    check!("decode_lz4", "value", ["prepended_size"], Check::lz4),
    check!("decode_snappy", "value", Check::Bytes(expansion::check_snappy)),
    check!("decode_zlib", "value", Check::Bytes(expansion::check_zlib)),
    check!("decode_zstd", "value", Check::Bytes(expansion::check_zstd)),
    check!("encode_key_value", "value", Check::Value(expansion::check_pairs)),
    check!("encode_logfmt", "value", Check::Value(expansion::check_pairs)),
    check!("flatten", "value", Check::Value(expansion::check_flattened)),
    check!("format_number", "scale", Check::Value(expansion::check_scale)),
    check!("parse_groks", "value", ["patterns", "aliases", "alias_sources"], Check::groks),
    check!("parse_ruby_hash", "value", Check::Text(check_ruby)),
    check!("parse_xml", "value", Check::Text(check_xml)),
    check!("parse_yaml", "value", Check::Text(expansion::check_yaml)),
    check!("set", "path", Check::Value(check_path)),
    check!("unflatten", "value", ["separator", "recursive"], Check::keys),
    check!("unflatten", "separator", Check::Separator),
];

/// The check on the right side of a `*`.
pub(super) const PRODUCT: CheckArgument =
    check!("*", "value", ["left"], |arguments, _| Check::Product(arguments.required("left")));

impl Function for CheckArgument {
    undocumented!();

    fn identifier(&self) -> &'static str {
        self.name
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                Parameter::required("value", kind::ANY, ""),
                Parameter::optional("left", kind::ANY, ""),
                Parameter::optional("patterns", kind::ANY, ""),
                Parameter::optional("aliases", kind::ANY, ""),
                Parameter::optional("alias_sources", kind::ANY, ""),
                Parameter::optional("separator", kind::ANY, ""),
                Parameter::optional("prepended_size", kind::ANY, ""),
                Parameter::optional("recursive", kind::ANY, ""),
            ]
        }
    }

    fn compile(
        &self,
        state: &TypeState,
        _: &mut FunctionCompileContext,
        arguments: ArgumentList,
    ) -> Compiled {
        let argument = arguments.required("value");
        // Asked later, the argument would see its own effects: `del(.a)` would be null.
        let type_def = argument.type_def(state);
        Ok(Box::new(Argument { argument, type_def, check: (self.prepare)(&arguments, state) }))
    }
}

#[derive(Clone, Debug)]
struct Argument {
    argument: Box<dyn Expression>,
    type_def: TypeDef,
    check: Check,
}

impl Expression for Argument {
    fn resolve(&self, context: &mut Context<'_>) -> Resolved {
        let value = self.argument.resolve(context)?;
        // A value of the wrong type is for the function itself to refuse.
        let text = || value.to_str_lossy().unwrap_or_default();
        let checked = match &self.check {
            Check::Value(check) => check(&value),
            Check::Bytes(check) => value.as_bytes().map_or(Ok(()), |bytes| check(bytes)),
            Check::Text(check) => check(&text()),
            Check::Groks(rules) => rules.check(&text()),
            Check::Keys(keys) => keys.check(&value, 0),
            // With two keys or more, it would be split off for ever.
            Check::Separator if value.as_bytes().is_some_and(|text| text.is_empty()) => {
                return Err("the separator is empty".into());
            }
            Check::Separator => Ok(()),
            Check::Product(left) => check_product(&left.resolve(context)?, &value),
        };
        checked.map(|()| value).map_err(|excess| excess.to_string().into())
    }

    fn resolve_constant(&self, state: &TypeState) -> Option<Value> {
        self.argument.resolve_constant(state)
    }

    fn type_info(&self, state: &TypeState) -> TypeInfo {
        TypeInfo::new(state, self.type_def.clone())
    }
}

#[derive(Clone, Debug)]
enum Check {
    Value(fn(&Value) -> Checked),
    Bytes(fn(&[u8]) -> Checked),
    Text(fn(&str) -> Checked),
    Groks(Rules),
    Keys(Keys),
    Separator,
    Product(Box<dyn Expression>),
}

impl Check {
    fn groks(arguments: &ArgumentList, state: &TypeState) -> Self {
        Self::Groks(Rules::new(arguments, state))
    }

    fn lz4(arguments: &ArgumentList, state: &TypeState) -> Self {
        let given = arguments.optional("prepended_size");
        let is_sized = given.and_then(|given| given.resolve_constant(state)) == Some(true.into());
        Self::Bytes(if is_sized { expansion::check_sized_lz4 } else { expansion::check_lz4 })
    }

    fn keys(arguments: &ArgumentList, state: &TypeState) -> Self {
        let constant = |keyword, default: Value| {
            arguments.optional(keyword).map_or(Some(default), |given| given.resolve_constant(state))
        };
        let separator = constant("separator", ".".into());
        Self::Keys(Keys {
            separator: separator.and_then(|value| Some(value.to_str_lossy()?.into())),
            is_recursive: constant("recursive", true.into()) != Some(false.into()),
        })
    }
}

fn check_path(path: &Value) -> Checked {
    let segments = path.as_array().unwrap_or_default();
    check_levels(segments.len())?;
    let mut indexes = Indexes::default();
    segments.iter().filter_map(Value::as_integer).try_for_each(|index| indexes.add(index))
}

/// How `unflatten` splits keys.
#[derive(Clone, Debug)]
struct Keys {
    /// Absent unless it is a literal.
    separator: Option<String>,
    is_recursive: bool,
}

impl Keys {
    /// `value` will lie below so many levels.
    fn check(&self, value: &Value, above: usize) -> Checked {
        value.as_object().into_iter().flatten().try_for_each(|(key, field)| {
            let levels = above + self.separators(key) + 1;
            check_levels(levels)?;
            if self.is_recursive { self.check(field, levels) } else { Ok(()) }
        })
    }

    fn separators(&self, key: &str) -> usize {
        match &self.separator {
            Some(separator) => key.matches(separator).take(MAX_DEPTH).count(),
            // No separator can be more frequent than the most frequent byte.
            None => {
                let mut counts = [0; 256];
                key.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
                counts.into_iter().max().unwrap_or(0)
            }
        }
    }
}
