//! A compiled program, and what becomes of an event that it runs on.

use snafu::Snafu;
use vector_gcp_event::{Event, FieldPath};
use vrl::{
    compiler::{CompileConfig, Context, ExpressionError, TimeZone, TypeState, state::RuntimeState},
    diagnostic::{DiagnosticList, DiagnosticMessage, Formatter, Note},
    value::{ObjectMap, Value},
};

use crate::{
    draft::{Changes, Draft, Fields, Footprint},
    enrichment::{self, Tables},
    guard::{self, Guarded, MAX_DEPTH},
    shortcut::Shortcut,
};

/// Why some VRL cannot be used.
#[derive(Debug, Snafu)]
pub enum CompileError {
    /// VRL refuses it.
    #[snafu(display("the VRL does not compile:\n{diagnostics}"))]
    Invalid {
        /// VRL's own account.
        diagnostics: String,
    },
    /// It is a condition that may give something else than a boolean.
    #[snafu(display(
        "a condition must give true or false: compare the value, as in `.ok == true`"
    ))]
    NotBoolean,
}

/// Why a program did not finish. The event is as it was.
#[derive(Debug, Snafu)]
#[snafu(display("{cause}"))]
pub struct Stop {
    cause: Box<ExpressionError>,
}

impl Stop {
    /// Whether the program chose to stop, with `abort`.
    pub fn is_abort(&self) -> bool {
        matches!(*self.cause, ExpressionError::Abort { .. })
    }

    /// The program's own words if it gave any, as to `assert`; or else VRL's.
    pub fn message(&self) -> String {
        let mut notes = self.cause.notes().into_iter();
        let own = notes.rfind(|note| matches!(note, Note::UserErrorMessage(_)));
        own.map_or_else(|| self.to_string(), |note| note.to_string())
    }
}

impl From<ExpressionError> for Stop {
    fn from(cause: ExpressionError) -> Self {
        Self { cause: cause.into() }
    }
}

/// What a program can see besides its event.
#[derive(Clone, Debug)]
pub struct Environment {
    /// That of times that name none.
    pub timezone: TimeZone,
    /// What it can look rows up in.
    pub tables: Tables,
}

impl From<TimeZone> for Environment {
    fn from(timezone: TimeZone) -> Self {
        Self { timezone, tables: Tables::new() }
    }
}

/// A VRL program.
#[derive(Debug)]
pub struct Program {
    whole: Box<Code>,
    /// What can stand for its first statement, and the statements after that.
    shortcut: Option<(Shortcut, Box<Code>)>,
    warnings: Option<String>,
    reads_tables: bool,
}

/// Some statements, compiled.
#[derive(Debug)]
struct Code {
    statements: vrl::compiler::Program,
    footprint: Footprint,
    timezone: TimeZone,
}

impl Program {
    /// Compiles it, and indexes the tables that it searches.
    pub fn compile(
        source: &str,
        environment: impl Into<Environment>,
    ) -> Result<Self, CompileError> {
        Self::new(source, environment.into(), CompileConfig::default)
    }

    /// A program that gives true or false, and changes nothing.
    pub(crate) fn compile_test(
        source: &str,
        environment: Environment,
    ) -> Result<Self, CompileError> {
        let program = Self::new(source, environment, || {
            let mut config = CompileConfig::default();
            config.set_read_only();
            config
        })?;
        snafu::ensure!(
            program.whole.statements.final_type_info().result.is_boolean(),
            NotBooleanSnafu
        );
        Ok(program)
    }

    fn new(
        source: &str,
        Environment { timezone, tables }: Environment,
        config: fn() -> CompileConfig,
    ) -> Result<Self, CompileError> {
        let show = |diagnostics: DiagnosticList| Formatter::new(source, diagnostics).to_string();
        let invalid = |errors| CompileError::Invalid { diagnostics: show(errors) };
        let (guarded, warnings) =
            Guarded::new(source, enrichment::functions(&tables), config).map_err(invalid)?;
        let compile = |statements, state: &TypeState| {
            let statements = guarded.compile(statements, state).map_err(invalid)?;
            Ok(Box::new(Code {
                footprint: Footprint::new(statements.info()),
                statements,
                timezone,
            }))
        };

        let whole = compile(&guarded.statements, &TypeState::default())?;
        let mut shortcut = None;
        if let Some(found) = guarded.statements.first().and_then(|first| Shortcut::of(first)) {
            let (first, rest) = guarded.statements.split_at(1);
            let types = compile(first, &TypeState::default())?.statements.final_type_info().state;
            shortcut = Some((found, compile(rest, &types)?));
        }
        let warnings = (!warnings.is_empty()).then(|| format!("in the VRL:\n{}", show(warnings)));
        Ok(Self { whole, shortcut, warnings, reads_tables: enrichment::may_be_called_by(source) })
    }

    /// Whether its result may depend on an enrichment table.
    pub fn reads_tables(&self) -> bool {
        self.reads_tables
    }

    /// What VRL has to say about it, if anything.
    pub fn warnings(&self) -> Option<&str> {
        self.warnings.as_deref()
    }

    /// Runs it on an event, whose root may then be any value.
    pub fn run(&self, event: &mut Event) -> Result<(), Stop> {
        if let Some((shortcut, rest)) = &self.shortcut
            && let Some(mut begun) = shortcut.take(event)
        {
            return rest.run(&mut begun).map(|()| *event = begun);
        }
        self.whole.run(event)
    }

    /// Runs it as `remap` does, and appends what it makes to `output`: an event for each item of an
    /// array, with whatever is not an object put at `message_key`. If it stops, the event comes back.
    pub fn remap(
        &self,
        mut event: Event,
        message_key: &FieldPath,
        output: &mut Vec<Event>,
    ) -> Result<(), (Event, Stop)> {
        if let Err(stop) = self.run(&mut event) {
            return Err((event, stop));
        }
        if event.is_object() || event.as_metric().is_some() {
            output.push(event);
            return Ok(());
        }
        let (kind, position) = (event.kind(), event.position());
        let (root, metadata) = event.into_parts();
        let items = match root {
            Value::Array(items) => items,
            root => vec![root],
        };
        output.extend(items.into_iter().map(|mut item| {
            if !item.is_object() {
                let message = std::mem::replace(&mut item, ObjectMap::new().into());
                item.insert(&**message_key, message);
            }
            Event::tree(kind, item, metadata.clone()).at(position)
        }));
        Ok(())
    }

    pub(crate) fn test(&self, event: &Event) -> Result<bool, Stop> {
        let answer = self.whole.resolve(&mut Draft::new(event, &self.whole.footprint))?;
        Ok(answer.as_boolean() == Some(true))
    }
}

impl Code {
    fn run(&self, event: &mut Event) -> Result<(), Stop> {
        let mut draft = Draft::new(event, &self.footprint);
        self.resolve(&mut draft)?;
        let changes = draft.finish();
        check_depth(&changes)?;
        match changes.fields {
            Fields::Edited(edits) => event.apply(edits),
            Fields::Replaced(value) => event.set_value(value),
        }
        changes.metadata.into_iter().for_each(|metadata| event.set_metadata(metadata));
        Ok(())
    }

    /// VRL's `Runtime` is not used, because it would ask for the whole event on every run.
    fn resolve(&self, draft: &mut Draft<'_>) -> Result<Value, ExpressionError> {
        let mut variables = RuntimeState::default();
        let mut context = Context::new(draft, &mut variables, &self.timezone);
        match guard::contain(|| self.statements.resolve(&mut context)) {
            Err(ExpressionError::Return { value, .. }) => Ok(value),
            result => result,
        }
    }
}

fn check_depth(Changes { fields, metadata }: &Changes) -> Result<(), ExpressionError> {
    let check_root = |root| guard::check_value(root, MAX_DEPTH);
    let check_field = |field| guard::check_value(field, MAX_DEPTH - 1);
    match fields {
        Fields::Edited(edits) => edits.values().try_for_each(check_field),
        // Each item becomes an event, or a field of one.
        Fields::Replaced(Value::Array(items)) => items.iter().try_for_each(|item| {
            if item.is_object() { check_root(item) } else { check_field(item) }
        }),
        Fields::Replaced(root) => check_root(root),
    }
    .and_then(|()| metadata.iter().try_for_each(check_root))
    .map_err(|excess| format!("in the program's result, {excess}").into())
}
