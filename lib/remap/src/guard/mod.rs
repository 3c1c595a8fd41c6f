//! Turns what would end the process into an error of the program.
//!
//! VRL clones, compares and drops values by recursion, so a deep enough value overflows the stack,
//! and that cannot be caught. Depth is therefore refused before it is built. It comes from the few
//! functions that nest as deep as their input says ([`arguments`]), and from closures, which can
//! add a level on each turn ([`loops`], [`mapping`]). Anything else adds a bounded amount: the parsers of JSON,
//! YAML, CBOR and protobuf have limits of their own. The checks are calls that [`rewrite`] puts into
//! the syntax tree, so a program that needs none pays nothing.
//!
//! Some functions also panic on input that they do not expect ([`panics`]).

mod arguments;
mod grok;
mod limits;
mod loops;
mod mapping;
mod panics;
mod rewrite;

pub use limits::MAX_DEPTH;
pub(crate) use limits::check_value;
pub(crate) use panics::contain;
use vrl::{
    compiler::{CompileConfig, Compiler, Program, TypeState, compile_with_state},
    diagnostic::DiagnosticList,
};

/// The guarded program and its warnings, or else its errors.
pub(crate) fn compile(
    source: &str,
    config: fn() -> CompileConfig,
) -> Result<(Program, DiagnosticList), DiagnosticList> {
    let mut functions: Vec<_> = vrl::stdlib::all().into_iter().map(panics::contained).collect();
    // Diagnostics are about the program as it was written.
    let written = compile_with_state(source, &functions, &TypeState::default(), config())?;
    let tree = vrl::parser::parse(source).ok();
    let Some((tree, checks)) = tree.and_then(|tree| rewrite::add_checks(tree, &functions)) else {
        return Ok((written.program, written.warnings));
    };
    functions.extend(checks);
    let guarded = Compiler::compile(&functions, tree, &TypeState::default(), config())?;
    Ok((guarded.program, written.warnings))
}

/// The parts of a `Function` that serve only VRL's manual.
macro_rules! undocumented {
    () => {
        fn description(&self) -> &'static str {
            ""
        }

        fn category(&self) -> &'static str {
            ""
        }

        fn return_kind(&self) -> u16 {
            vrl::prelude::kind::ANY
        }

        fn examples(&self) -> &'static [vrl::prelude::Example] {
            &[]
        }
    };
}
use undocumented;
