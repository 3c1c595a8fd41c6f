//! Compiles VRL, with VRL's own diagnostics.

use std::sync::LazyLock;

use vrl::{
    compiler::{CompileConfig, Function, Program, compile_with_external, state::ExternalEnv},
    diagnostic::Formatter,
};

static FUNCTIONS: LazyLock<Vec<Box<dyn Function>>> = LazyLock::new(vrl::stdlib::all);

/// The program and its warnings, if it has any; or else its errors.
pub fn compile(source: &str, config: CompileConfig) -> Result<(Program, Option<String>), String> {
    let compiled = compile_with_external(source, &FUNCTIONS, &ExternalEnv::default(), config)
        .map_err(|errors| {
            format!("the VRL does not compile:\n{}", Formatter::new(source, errors))
        })?;
    let warnings = (!compiled.warnings.is_empty())
        .then(|| format!("in the VRL:\n{}", Formatter::new(source, compiled.warnings)));
    Ok((compiled.program, warnings))
}
