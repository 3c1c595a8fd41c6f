//! Openings of programs whose work can be done without a tree.
//!
//! A shortcut stands for a program's first statement. On an event for which it cannot be sure of
//! giving what that statement would, errors included, it gives nothing and the statement is run.

use vector_gcp_event::Event;
use vrl::{
    parser::ast::{Assignment, AssignmentOp, Expr, QueryTarget, RootExpr},
    path::{OwnedTargetPath, OwnedValuePath, PathPrefix},
};

use crate::place::Place;

#[derive(Debug)]
pub(crate) enum Shortcut {
    /// `. = parse_json!(.field)`, with or without `object!` around it and `string!` within.
    ParseJson(OwnedValuePath),
}

impl Shortcut {
    pub fn of(statement: &RootExpr) -> Option<Self> {
        let RootExpr::Expr(expr) = statement else { return None };
        let Expr::Assignment(assignment) = &**expr else { return None };
        let Assignment::Single { target, op: AssignmentOp::Assign, expr } = &**assignment else {
            return None;
        };
        if Place::of(target)? != Place::Event(OwnedTargetPath::event_root()) {
            return None;
        }
        let text = argument("parse_json", argument("object", expr).unwrap_or(expr))?;
        let Expr::Query(query) = argument("string", text).unwrap_or(text) else { return None };
        let is_field = *query.target == QueryTarget::External(PathPrefix::Event);
        is_field.then(|| Self::ParseJson(query.path.inner().clone()))
    }

    /// The event as the statement would leave it.
    pub fn take(&self, event: &Event) -> Option<Event> {
        match self {
            Self::ParseJson(path) => {
                let text = event.field(path)?.into_cow();
                event.with_json(str::from_utf8(text.as_bytes()?).ok()?)
            }
        }
    }
}

/// The argument, if `expr` calls `function` with only one.
fn argument<'a>(function: &str, expr: &'a Expr) -> Option<&'a Expr> {
    let Expr::FunctionCall(call) = expr else { return None };
    match &call.arguments[..] {
        [only] if &**call.ident == function => Some(&only.expr),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_shortcut(source: &str) -> bool {
        Shortcut::of(&vrl::parser::parse(source).unwrap()[0]).is_some()
    }

    #[test]
    fn only_a_plain_parse_into_the_root_has_a_shortcut() {
        assert!(has_shortcut(". = parse_json!(.message)"));
        assert!(has_shortcut("# comment\n. = object!(parse_json!(value: string!(.a.b)))"));
        for other in [
            ". |= parse_json!(.a)",
            ".[0] = parse_json!(.a)",
            "% = parse_json!(.a)",
            ". = parse_json!(%a)",
            ". = parse_json!(del(.a))",
            ". = parse_json!(.a, max_depth: 1)",
        ] {
            assert!(!has_shortcut(other), "{other}");
        }
    }
}
