//! Where an assignment puts its value.

use vrl::{
    parser::ast::{AssignmentTarget, Ident, Query, QueryTarget},
    path::{OwnedTargetPath, OwnedValuePath},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Variable(Ident, OwnedValuePath),
    Event(OwnedTargetPath),
}

impl Place {
    /// There is none for `_`.
    pub fn of(target: &AssignmentTarget) -> Option<Self> {
        Some(match target.clone() {
            AssignmentTarget::Noop => return None,
            AssignmentTarget::Internal(name, path) => {
                Self::Variable(name, path.unwrap_or_else(OwnedValuePath::root))
            }
            AssignmentTarget::External(path) => {
                Self::Event(path.unwrap_or_else(OwnedTargetPath::event_root))
            }
            AssignmentTarget::Query(Query { target, path }) => {
                match (target.into_inner(), path.into_inner()) {
                    (QueryTarget::Internal(name), path) => Self::Variable(name, path),
                    (QueryTarget::External(prefix), path) => {
                        Self::Event(OwnedTargetPath { prefix, path })
                    }
                    _ => return None,
                }
            }
        })
    }

    pub fn path_mut(&mut self) -> &mut OwnedValuePath {
        match self {
            Self::Variable(_, path) | Self::Event(OwnedTargetPath { path, .. }) => path,
        }
    }
}
