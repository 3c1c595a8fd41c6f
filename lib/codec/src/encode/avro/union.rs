//! Which branches of a union a value is offered to, and in what order.

use vrl::value::{ObjectMap, Value};

use super::{
    scalar::{Scalar, Unit},
    schema::{Field, Schema, Type, TypeId},
};

/// What decides between two branches that could both hold a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    /// The one that is most like the value.
    Closest,
    /// The same, but a timestamp goes to a type of time before a string.
    Time,
    /// The first, as for a schema's default.
    First,
}

/// The positions of the branches to try, best first.
///
/// Only the records that suit an object best are offered it. Another might take it too, but by
/// leaving out the very field that did not fit.
pub(super) fn candidates(
    schema: &Schema,
    branches: &[TypeId],
    value: &Value,
    preference: Preference,
) -> impl Iterator<Item = usize> {
    let distance_to = move |branch: TypeId| match (&schema[branch], value) {
        (Type::Scalar(_), _) if preference == Preference::First => Some(0),
        (Type::Scalar(scalar), Value::Timestamp(_)) if preference == Preference::Time => {
            scalar.takes_timestamps().then_some(0)
        }
        (Type::Scalar(scalar), _) => distance(scalar, value),
        (Type::Array(_), Value::Array(_)) | (Type::Map(_), Value::Object(_)) => Some(0),
        (Type::Record(fields), Value::Object(object)) => Some(left_out(fields, object)),
        _ => None,
    };
    let is_record = move |branch: TypeId| matches!(schema[branch], Type::Record(_));
    let (mut last, mut best_record) = (None, None);
    std::iter::from_fn(move || {
        let ranked = branches.iter().enumerate().filter_map(|(position, branch)| {
            let distance = distance_to(*branch)?;
            let is_worse = is_record(*branch) && best_record.is_some_and(|best| distance > best);
            Some((distance, position)).filter(|rank| !is_worse && Some(*rank) > last)
        });
        let (distance, position) = ranked.min()?;
        last = Some((distance, position));
        if is_record(branches[position]) {
            best_record = Some(distance);
        }
        Some(position)
    })
}

/// How many of the object's fields the record has no place for. It is further still if it needs a
/// field that the object lacks.
fn left_out(fields: &[Field], object: &ObjectMap) -> usize {
    let (mut left, mut is_complete) = (object.len(), true);
    for field in fields {
        match object.contains_key(&field.name) {
            true => left = left.saturating_sub(1),
            false => is_complete &= field.default.is_some(),
        }
    }
    if is_complete { left } else { left + object.len() + 1 }
}

/// 0 for the value's own type, 1 for a plain type that holds it too, and 2 for one that reads more
/// into it. `None` if the type takes no value of that kind.
fn distance(scalar: &Scalar, value: &Value) -> Option<usize> {
    use Scalar::*;
    Some(match (value, scalar) {
        (Value::Null, Null) | (Value::Boolean(_), Boolean) => 0,
        (Value::Null | Value::Boolean(_), _) | (_, Null | Boolean) => return None,
        (Value::Integer(_), Long | Timestamp(_) | LocalTimestamp(_) | Time(Unit::Micros)) => 0,
        (Value::Integer(_), Int | Float | Double) => 1,
        (Value::Float(_), Double) => 0,
        (Value::Float(_), Float) => 1,
        (Value::Integer(_) | Value::Float(_), String | Bytes | Enum(_) | Fixed(_)) => return None,
        (Value::Array(_), Bytes) | (Value::Object(_), Duration) => 1,
        (Value::Array(_) | Value::Object(_), _) => return None,
        (Value::Integer(_) | Value::Float(_), _) => 2,
        (_, String | UuidText) => 0,
        (_, Bytes | Enum(_) | Fixed(_) | Float | Double) => 1,
        _ => 2,
    })
}
