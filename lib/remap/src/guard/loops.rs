//! The check at the start of each turn of a closure, on what earlier turns have assigned.

use vrl::{
    parser::ast::{AssignmentTarget, Ident, Query, QueryTarget},
    path::{OwnedSegment, OwnedTargetPath, OwnedValuePath},
    prelude::{
        ArgumentList, Compiled, Context, Function, FunctionCompileContext, FunctionExpression,
        Parameter, Resolved, TypeDef, TypeState, Value, kind,
    },
};

use super::{MAX_DEPTH, check_value, undocumented};

/// No program can spell it.
pub(super) const NAME: &str = "check loop";

/// Where an assignment puts its value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Variable(Ident, OwnedValuePath),
    Event(OwnedTargetPath),
}

impl Place {
    pub fn of(target: &AssignmentTarget) -> Option<Self> {
        // Items can move within their array, so all of it is checked.
        let fields = |path: &OwnedValuePath| {
            let fields = path.segments.iter().take_while(|segment| segment.is_field());
            OwnedValuePath::from(fields.cloned().collect::<Vec<OwnedSegment>>())
        };
        let event = |prefix, path| Self::Event(OwnedTargetPath { prefix, path: fields(path) });
        Some(match target {
            AssignmentTarget::Noop => return None,
            AssignmentTarget::Internal(name, path) => Self::Variable(
                name.clone(),
                path.as_ref().map_or_else(OwnedValuePath::root, fields),
            ),
            AssignmentTarget::External(Some(target)) => event(target.prefix, &target.path),
            AssignmentTarget::External(None) => Self::Event(OwnedTargetPath::event_root()),
            AssignmentTarget::Query(Query { target, path }) => match target.inner() {
                QueryTarget::Internal(name) => Self::Variable(name.clone(), fields(path)),
                QueryTarget::External(prefix) => event(*prefix, path),
                _ => return None,
            },
        })
    }
}

/// Takes a closure's number, and checks the places that it assigns.
#[derive(Debug)]
pub(super) struct CheckLoop(pub Vec<Vec<Place>>);

impl Function for CheckLoop {
    undocumented!();

    fn identifier(&self) -> &'static str {
        NAME
    }

    fn parameters(&self) -> &'static [Parameter] {
        const { &[Parameter::required("closure", kind::INTEGER, "")] }
    }

    fn compile(
        &self,
        state: &TypeState,
        context: &mut FunctionCompileContext,
        arguments: ArgumentList,
    ) -> Compiled {
        let number = arguments.required_literal("closure", state)?.as_integer().unwrap_or_default();
        let places = self.0[number as usize].clone();
        for place in &places {
            if let Place::Event(path) = place {
                context.record_target_query(path.clone());
            }
        }
        Ok(Turn(places).as_expr())
    }
}

#[derive(Clone, Debug)]
struct Turn(Vec<Place>);

impl FunctionExpression for Turn {
    fn resolve(&self, context: &mut Context<'_>) -> Resolved {
        let values = self.0.iter().filter_map(|place| match place {
            Place::Variable(name, path) => context.state().variable(name)?.get(path),
            Place::Event(path) => context.target().target_get(path).ok()?,
        });
        for value in values {
            check_value(value, MAX_DEPTH).map_err(|excess| excess.to_string())?;
        }
        Ok(Value::Null)
    }

    fn type_def(&self, _: &TypeState) -> TypeDef {
        TypeDef::null()
    }
}
