//! What the flags of several commands share.

use clap::builder::BoolishValueParser;

/// Lets a switch's environment twin be `1` or `0` as well as `true` or `false`.
pub fn toggle() -> BoolishValueParser {
    BoolishValueParser::new()
}
