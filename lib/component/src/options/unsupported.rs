//! Options of Vector's that have no meaning here.

use vector_gcp_config::{Diagnostic, Diagnostics, Node};

pub(super) const BEHIND_VECTOR: &str =
    "leave this to a Vector in front, whose `vector` sink feeds a `vector` source here";

fn take(node: &mut Node, path: &str) -> Option<Node> {
    match path.split_once('.') {
        Some((key, rest)) => take(node.get_mut(key)?, rest),
        None => node.take(path),
    }
}

pub(super) fn ignore(node: &mut Node, path: &str, why: &str, warnings: &mut Diagnostics) {
    warnings.extend(
        take(node, path).map(|option| option.warning(format!("`{path}` has no effect: {why}"))),
    );
}

pub(super) fn refuse(node: &mut Node, path: &str, help: &str) -> Result<(), Diagnostic> {
    take(node, path).map_or(Ok(()), |option| {
        Err(option.error(format!("`{path}` is not supported")).with_help(help))
    })
}
