//! Makes a panic in a function that function's error, which a program can handle.

use std::panic::{AssertUnwindSafe, catch_unwind};

use vrl::prelude::{
    ArgumentList, Compiled, Context, Expression, ExpressionError, Function, FunctionCompileContext,
    Parameter, Resolved, TypeInfo, TypeState, Value, closure,
};

use super::{mapping::MapValues, rewrite, undocumented};

/// What a panic leaves half done is a program's variables and its draft, which hold only values.
pub(crate) fn contain<T>(
    run: impl FnOnce() -> Result<T, ExpressionError>,
) -> Result<T, ExpressionError> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let words = panic.downcast_ref::<String>().map(String::as_str);
        let words = words.or(panic.downcast_ref().copied()).unwrap_or("no reason given");
        Err(format!("VRL cannot handle this input ({words})").into())
    })
}

pub(super) fn contained(function: Box<dyn Function>) -> Box<dyn Function> {
    Box::new(Contained(function))
}

#[derive(Debug)]
struct Contained(Box<dyn Function>);

impl Function for Contained {
    fn identifier(&self) -> &'static str {
        self.0.identifier()
    }

    undocumented!();

    fn pure(&self) -> bool {
        self.0.pure()
    }

    fn parameters(&self) -> &'static [Parameter] {
        self.0.parameters()
    }

    fn closure(&self) -> Option<closure::Definition> {
        self.0.closure()
    }

    fn compile(
        &self,
        state: &TypeState,
        context: &mut FunctionCompileContext,
        arguments: ArgumentList,
    ) -> Compiled {
        // Some panic on a file that they cannot read.
        let compiled = contain(|| Ok(self.0.compile(state, context, arguments.clone())));
        let call = compiled.map_err(|error| Box::new(error) as _).flatten()?;
        Ok(Box::new(Call(MapValues::limit(self.identifier(), &arguments, call))))
    }
}

#[derive(Clone, Debug)]
struct Call(Box<dyn Expression>);

impl Expression for Call {
    fn resolve(&self, context: &mut Context<'_>) -> Resolved {
        contain(|| self.0.resolve(context)).map_err(rewrite::hide_check)
    }

    fn resolve_constant(&self, state: &TypeState) -> Option<Value> {
        self.0.resolve_constant(state)
    }

    fn type_info(&self, state: &TypeState) -> TypeInfo {
        self.0.type_info(state)
    }
}
