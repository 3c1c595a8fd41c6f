//! The checks on arguments that say how deep or large a value is to be built.

use vrl::prelude::{
    ArgumentList, Compiled, Context, Expression, Function, FunctionCompileContext, Parameter,
    Resolved, TypeDef, TypeInfo, TypeState, Value, kind,
};

use super::{
    MAX_DEPTH,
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

pub(super) const CHECKS: [CheckArgument; 6] = [
    CheckArgument {
        name: "check xml",
        function: "parse_xml",
        keyword: "value",
        settings: &[],
        prepare: |_, _| Check::Text(check_xml),
    },
    CheckArgument {
        name: "check ruby",
        function: "parse_ruby_hash",
        keyword: "value",
        settings: &[],
        prepare: |_, _| Check::Text(check_ruby),
    },
    CheckArgument {
        name: "check groks",
        function: "parse_groks",
        keyword: "value",
        settings: &["patterns", "aliases", "alias_sources"],
        prepare: |arguments, state| Check::Groks(Rules::new(arguments, state)),
    },
    CheckArgument {
        name: "check path",
        function: "set",
        keyword: "path",
        settings: &[],
        prepare: |_, _| Check::Path,
    },
    CheckArgument {
        name: "check keys",
        function: "unflatten",
        keyword: "value",
        settings: &["separator", "recursive"],
        prepare: Check::keys,
    },
    CheckArgument {
        name: "check separator",
        function: "unflatten",
        keyword: "separator",
        settings: &[],
        prepare: |_, _| Check::Separator,
    },
];

/// The check on the right side of a `*`.
pub(super) const PRODUCT: CheckArgument = CheckArgument {
    name: "check product",
    function: "*",
    keyword: "value",
    settings: &["left"],
    prepare: |arguments, _| Check::Product(arguments.required("left")),
};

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
            Check::Text(check) => check(&text()),
            Check::Groks(rules) => rules.check(&text()),
            Check::Path => check_path(value.as_array().unwrap_or_default()),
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
    Text(fn(&str) -> Checked),
    Groks(Rules),
    Path,
    Keys(Keys),
    Separator,
    Product(Box<dyn Expression>),
}

impl Check {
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

fn check_path(segments: &[Value]) -> Checked {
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
