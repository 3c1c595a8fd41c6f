//! Gives unquoted text a type, by the rules of Vector's YAML reader.

use crate::node::Value;

/// `no`, `on`, `007` and `1_000` are strings, as they are in Vector.
pub(crate) fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ => number(text).unwrap_or_else(|| Value::String(text.to_owned())),
    }
}

fn number(text: &str) -> Option<Value> {
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match magnitude.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, magnitude),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    if let Ok(integer) = i128::from_str_radix(digits, radix) {
        let zero_padded = radix == 10 && digits.len() > 1 && digits.starts_with('0');
        return (!zero_padded).then_some(Value::Integer(i128::from(sign) * integer));
    }
    let float = match magnitude {
        ".inf" | ".Inf" | ".INF" => f64::INFINITY,
        _ => magnitude.parse().ok().filter(|float: &f64| float.is_finite())?,
    };
    Some(Value::Float(f64::from(sign) * float))
}
