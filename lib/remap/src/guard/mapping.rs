//! `map_values(recursive: true)`, with a limit.
//!
//! It goes on into what its closure gives, so a closure that wraps its value never ends on an event
//! that has an object or array in it. No check within the closure can know how deep it has gone.

use vrl::prelude::{
    ArgumentList, Closure, Context, Expression, ExpressionError, Resolved, TypeInfo, TypeState,
    Value, VrlValueConvert, closure::Runner,
};

use super::limits::check_levels;

#[derive(Clone, Debug)]
pub(super) struct MapValues {
    /// VRL's own call, which knows the types.
    unlimited: Box<dyn Expression>,
    value: Box<dyn Expression>,
    recursive: Box<dyn Expression>,
    closure: Closure,
}

impl MapValues {
    /// The call to make in place of `call`, which is itself unless it is one of these.
    pub fn limit(
        name: &str,
        arguments: &ArgumentList,
        call: Box<dyn Expression>,
    ) -> Box<dyn Expression> {
        match (name, arguments.optional("recursive"), arguments.optional_closure().cloned()) {
            ("map_values", Some(recursive), Some(closure)) => Box::new(Self {
                unlimited: call,
                value: arguments.required("value"),
                recursive,
                closure,
            }),
            _ => call,
        }
    }
}

impl Expression for MapValues {
    fn resolve(&self, context: &mut Context<'_>) -> Resolved {
        let is_recursive = self.recursive.resolve(context)?.try_boolean()?;
        let mut value = self.value.resolve(context)?;
        let runner =
            Runner::new(&self.closure.variables, |context| self.closure.block.resolve(context));
        let mut map = |item: &mut Value| {
            let descends = is_recursive && (item.is_object() || item.is_array());
            runner.map_value(context, item).map(|()| descends)
        };
        walk(&mut value, 1, &mut map).map(|()| value)
    }

    fn type_info(&self, state: &TypeState) -> TypeInfo {
        self.unlimited.type_info(state)
    }
}

/// `map` says whether to go on into the item that it has mapped.
fn walk(
    value: &mut Value,
    level: usize,
    map: &mut impl FnMut(&mut Value) -> Result<bool, ExpressionError>,
) -> Result<(), ExpressionError> {
    check_levels(level).map_err(|excess| excess.to_string())?;
    let mut visit = |item: &mut Value| if map(item)? { walk(item, level + 1, map) } else { Ok(()) };
    match value {
        Value::Object(fields) => fields.values_mut().try_for_each(&mut visit),
        Value::Array(items) => items.iter_mut().try_for_each(&mut visit),
        _ => Ok(()),
    }
}
