//! Turns what would end the process into an error of the program.
//!
//! VRL clones, compares and drops values by recursion, so a deep enough value overflows the stack,
//! and that cannot be caught. Depth is therefore refused before it is built. It comes from the few
//! functions that nest as deep as their input says ([`arguments`]), and from closures, which can
//! add a level on each turn ([`loops`], [`mapping`]). Anything else adds a bounded amount: the parsers of JSON,
//! YAML, CBOR and protobuf have limits of their own. The checks are calls that [`rewrite`] puts into
//! the syntax tree, so a program that needs none pays nothing.
//!
//! Some functions would fill the memory from a small input ([`expansion`]), and some panic
//! on input that they do not expect ([`panics`]).

mod arguments;
mod expansion;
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
    compiler::{CompileConfig, Compiler, Function, Program, TypeState, compile_with_state},
    diagnostic::DiagnosticList,
    parser::ast::{self, Node, RootExpr},
};

/// A program that VRL has accepted, with its checks in it.
pub(crate) struct Guarded {
    pub statements: Vec<Node<RootExpr>>,
    functions: Vec<Box<dyn Function>>,
    config: fn() -> CompileConfig,
}

impl Guarded {
    /// It may call the standard library and `more`. Gives the program and its warnings, or else its errors. Both are about it as it was written.
    pub fn new(
        source: &str,
        more: impl IntoIterator<Item = Box<dyn Function>>,
        config: fn() -> CompileConfig,
    ) -> Result<(Self, DiagnosticList), DiagnosticList> {
        let mut functions: Vec<_> =
            vrl::stdlib::all().into_iter().chain(more).map(panics::contained).collect();
        let written = compile_with_state(source, &functions, &TypeState::default(), config())?;
        let tree = vrl::parser::parse(source).map_err(|error| vec![Box::new(error) as Box<_>])?;
        let statements = rewrite::add_checks(tree.0, &mut functions);
        Ok((Self { statements, functions, config }, written.warnings))
    }

    /// Compiles some of its statements, which begin with the types in `state`.
    pub fn compile(
        &self,
        statements: &[Node<RootExpr>],
        state: &TypeState,
    ) -> Result<Program, DiagnosticList> {
        let tree = ast::Program(statements.to_vec());
        Ok(Compiler::compile(&self.functions, tree, state, (self.config)())?.program)
    }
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
pub(crate) use undocumented;
