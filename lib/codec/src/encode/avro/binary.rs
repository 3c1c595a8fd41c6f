//! Walks a schema and an event together, and writes Avro's binary encoding.

use std::collections::HashMap;

use vector_gcp_event::{Capped, Event};
use vrl::value::Value;

use super::{
    scalar::{Primitive, Scalar},
    schema::{Field, Schema, Type, TypeId},
    union::{self, Preference},
    varint::long,
};
use crate::encode::{
    error::{EncodeError, Result, Within, expected, misfit},
    fields::Fields,
    timestamps::TimestampFormat,
};

/// Objects and arrays within each other. Only a recursive schema gets this far.
const MAX_DEPTH: usize = 128;

pub(in crate::encode) fn write(
    schema: &Schema,
    timestamps: TimestampFormat,
    event: &Event,
    out: &mut Capped<'_>,
) -> Result {
    let mut writer =
        Writer { schema, timestamps, out, depth: 0, in_default: false, chosen: HashMap::default() };
    match &schema[Schema::ROOT] {
        Type::Record(fields) if event.is_object() => {
            writer.nested(|writer| writer.record(fields, Fields::Event(event)))
        }
        _ => writer.value(Schema::ROOT, &event.value()),
    }?;
    Ok(out.check()?)
}

struct Writer<'a, 'o> {
    schema: &'a Schema,
    timestamps: TimestampFormat,
    out: &'a mut Capped<'o>,
    depth: usize,
    /// The value being written comes from the schema, not from the event.
    in_default: bool,
    /// The branch that a union settled on after several tries, by the address of the object or
    /// array. Without it, unions within unions would take time exponential in their depth.
    chosen: HashMap<(TypeId, *const Value), usize, foldhash::fast::FixedState>,
}

impl Writer<'_, '_> {
    fn value(&mut self, id: TypeId, value: &Value) -> Result {
        match (&self.schema[id], value) {
            (Type::Scalar(scalar), _) => self.scalar(scalar, value),
            (Type::Union(branches), _) => self.union(id, branches, value),
            (Type::Record(fields), Value::Object(object)) => {
                self.nested(|writer| writer.record(fields, Fields::Object(object)))
            }
            (Type::Array(item_type), Value::Array(items)) => {
                self.block(items.iter().enumerate(), items.len(), |writer, (index, item)| {
                    writer.value(*item_type, item).in_item(index)
                })
            }
            (Type::Map(item_type), Value::Object(object)) => {
                self.block(object.iter(), object.len(), |writer, (key, item)| {
                    writer.bytes(key.as_bytes())?;
                    writer.value(*item_type, item).in_field(key)
                })
            }
            _ => Err(misfit(self.schema.describe(id), value)),
        }
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result) -> Result {
        if self.depth == MAX_DEPTH {
            return Err(expected(format_args!("at most {MAX_DEPTH} levels of nesting"), "more"));
        }
        self.out.check()?;
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        written
    }

    fn record(&mut self, fields: &[Field], given: Fields<'_>) -> Result {
        for field in fields {
            if let Fields::Event(_) = given {
                // The last field's value may have been a temporary, whose addresses are free again.
                self.chosen.clear();
            }
            match (given.get(&field.name), &field.default) {
                (Some(value), _) => self.value(field.type_id, &value),
                (None, Some(default)) => {
                    let outer = std::mem::replace(&mut self.in_default, true);
                    let written = self.value(field.type_id, default);
                    self.in_default = outer;
                    written
                }
                (None, None) => Err(expected(self.schema.describe(field.type_id), "no such field")),
            }
            .in_field(&field.name)?;
        }
        Ok(())
    }

    /// An array's or a map's items as one block, and then the empty block that ends them.
    fn block<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        count: usize,
        write: impl Fn(&mut Self, T) -> Result,
    ) -> Result {
        if count > 0 {
            long(count as i64, self.out);
        }
        self.nested(|writer| items.try_for_each(|item| write(writer, item)))?;
        long(0, self.out);
        Ok(())
    }

    fn union(&mut self, id: TypeId, branches: &[TypeId], value: &Value) -> Result {
        let key = (id, std::ptr::from_ref(value));
        let is_nested = value.is_object() || value.is_array();
        if is_nested && let Some(&position) = self.chosen.get(&key) {
            return self.branch(branches, position, value);
        }
        let mut preference = if self.in_default { Preference::First } else { Preference::Closest };
        if let Value::Timestamp(time) = value
            && self.timestamps != TimestampFormat::Rfc3339
        {
            let is_time = |branch: &TypeId| matches!(&self.schema[*branch], Type::Scalar(scalar) if scalar.takes_timestamps());
            if !branches.iter().any(is_time) {
                return self.union(id, branches, &self.timestamps.format(*time)?);
            }
            preference = Preference::Time;
        }

        let (start, mut first_failure) = (self.out.len(), None);
        for position in union::candidates(self.schema, branches, value, preference) {
            match self.branch(branches, position, value) {
                Err(error @ EncodeError::Misfit { .. }) => {
                    self.out.truncate(start);
                    first_failure.get_or_insert((position, error));
                }
                written => {
                    self.chosen
                        .extend((is_nested && first_failure.is_some()).then_some((key, position)));
                    return written;
                }
            }
        }
        match first_failure {
            Some((position, error)) if is_nested => {
                self.chosen.insert(key, position);
                Err(error)
            }
            _ => Err(misfit(self.schema.describe(id), value)),
        }
    }

    fn branch(&mut self, branches: &[TypeId], position: usize, value: &Value) -> Result {
        long(position as i64, self.out);
        self.value(branches[position], value)
    }

    fn scalar(&mut self, scalar: &Scalar, value: &Value) -> Result {
        let value = match scalar.takes_timestamps() {
            true => std::borrow::Cow::Borrowed(value),
            false => self.timestamps.of(value)?,
        };
        let convert = if self.in_default { Scalar::convert_default } else { Scalar::convert };
        match convert(scalar, &value).ok_or_else(|| misfit(scalar, &value))? {
            Primitive::Null => {}
            Primitive::Boolean(flag) => self.out.push(flag.into()),
            Primitive::Long(number) => long(number, self.out),
            Primitive::Symbol(position) => long(position as i64, self.out),
            Primitive::Float(number) => self.out.put(&number.to_le_bytes())?,
            Primitive::Double(number) => self.out.put(&number.to_le_bytes())?,
            Primitive::Bytes(bytes) => self.bytes(&bytes)?,
            Primitive::String(text) => self.bytes(text.as_bytes())?,
            Primitive::Fixed(bytes) => self.out.put(&bytes)?,
        }
        Ok(self.out.check()?)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result {
        long(bytes.len() as i64, self.out);
        Ok(self.out.put(bytes)?)
    }
}
