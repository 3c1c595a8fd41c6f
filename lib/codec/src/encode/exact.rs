//! Conversions that keep a value or give `None`, whatever the schema language and its wire format.

use std::{
    fmt::{Debug, LowerExp},
    io::Write,
    str::FromStr,
};

use bigdecimal::BigDecimal;
use chrono::{DateTime, Timelike, Utc};
use vrl::value::Value;

pub(super) const FLOAT: &str = "a number that a 32-bit float holds without losing digits";
pub(super) const DOUBLE: &str = "a number that a 64-bit float holds without losing digits";

/// From here on a float stands for several integers, so it may have been rounded already.
const FLOAT_INTEGER_END: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
/// Reading a number takes time that is quadratic in its length.
const MAX_NUMBER_BYTES: usize = 1100;

/// An integer, or a float that is one, within the range of `T`.
pub(super) fn integer<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    match *value {
        Value::Integer(number) => number.try_into().ok(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < FLOAT_INTEGER_END => {
            (*number as i64).try_into().ok()
        }
        _ => None,
    }
}

/// A number that 64 bits of floating point hold.
pub(super) fn double(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(*number),
        Value::Integer(number) => {
            Some(number as f64).filter(|double| *double as i128 == i128::from(number))
        }
        _ => None,
    }
}

/// A number whose digits 32 bits of floating point give back: 0.1, but not 16777217.
pub(super) fn float(value: &Value) -> Option<f32> {
    let double = double(value)?;
    match double as f32 {
        float if f64::from(float) == double => Some(float),
        float if float.is_infinite() || value.is_integer() => None,
        float if shortest(float) == Some(double) => Some(float),
        _ => parse_float(&format!("{double:e}")),
    }
}

/// The double that is read from the shortest text of `float`.
fn shortest(float: f32) -> Option<f64> {
    let mut text = std::io::Cursor::new([0; 24]);
    write!(text, "{float:e}").ok()?;
    str::from_utf8(&text.get_ref()[..text.position() as usize]).ok()?.parse().ok()
}

/// The float that `text` spells, if it has all of the text's digits. NaN and infinities are names.
pub(super) fn parse_float<F>(text: &str) -> Option<F>
where
    F: FromStr + LowerExp + Debug + Copy + Into<f64>,
{
    let float: F = text.parse().ok()?;
    if !text.contains(|character: char| character.is_ascii_digit()) {
        return Some(float);
    }
    let given = parse_decimal(text)?;
    let digits = match text.contains(['.', 'e', 'E']) {
        true => given.normalized().digits(),
        false => given.digits(),
    };
    let gives_back = |text: String| parse_decimal(&text).is_some_and(|back| back == given);
    let is_kept = gives_back(format!("{float:.*e}", digits as usize - 1))
        || text.contains(['.', 'e', 'E']) && gives_back(format!("{float:e}"));
    is_kept.then_some(float)
}

/// Decimal text, an integer, or a float with so few digits that none can have been lost.
pub(super) fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Integer(number) => Some(number.into()),
        Value::Float(number) => parse_decimal(&format!("{:e}", **number))
            .filter(|decimal| decimal.digits() <= f64::DIGITS.into()),
        other => parse_decimal(other.to_str()?),
    }
}

pub(super) fn parse_decimal(text: &str) -> Option<BigDecimal> {
    // The decimal parser is laxer than that of floats: it takes `1_0` and `.-5`.
    let is_number = text.len() <= MAX_NUMBER_BYTES && text.parse::<f64>().is_ok();
    let decimal: BigDecimal = is_number.then(|| text.parse().ok())??;
    i16::try_from(decimal.fractional_digit_count()).is_ok().then_some(decimal)
}

/// A timestamp or RFC 3339 text. A count of seconds has no place for a leap second.
pub(super) fn instant(value: &Value) -> Option<DateTime<Utc>> {
    let time = match value {
        Value::Timestamp(time) => *time,
        other => DateTime::parse_from_rfc3339(time_text(other)?).ok()?.into(),
    };
    (time.nanosecond() < 1_000_000_000).then_some(time)
}

/// Text for a parser of times, which would pass over digits finer than a nanosecond.
pub(super) fn time_text(value: &Value) -> Option<&str> {
    let text = value.to_str()?;
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    fraction
        .bytes()
        .take_while(u8::is_ascii_digit)
        .skip(9)
        .all(|digit| digit == b'0')
        .then_some(text)
}

/// The bytes of a string, whether or not they are UTF-8.
pub(super) fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Regex(regex) => Some(regex.as_str().as_bytes()),
        other => other.as_bytes().map(|bytes| &**bytes),
    }
}

/// A string that is UTF-8.
pub(super) fn text(value: &Value) -> Option<&str> {
    match value {
        Value::Regex(regex) => Some(regex.as_str()),
        other => other.to_str(),
    }
}
