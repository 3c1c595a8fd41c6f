//! The `logfmt` codec, as Vector writes it: nested names joined by dots, in byte order.

use std::{io::Write, ops::Range};

use vector_gcp_event::Capped;
use vrl::value::Value;

use super::error::{Result, Within, expected};

pub(super) fn write(root: &Value, out: &mut Capped<'_>) -> Result {
    let mut pairs = Pairs::default();
    match root {
        Value::Object(object) => object.iter().try_for_each(|(name, value)| {
            pairs.path.clear();
            pairs.add(name.as_bytes(), value, out)
        })?,
        other => pairs.add(b"message", other, out)?,
    }
    let Pairs { keys, mut leaves, .. } = pairs;
    leaves.sort_by_key(|(key, _)| &keys[key.clone()]);

    let mut last = None;
    for (key, value) in leaves {
        let key = String::from_utf8_lossy(&keys[key]);
        if last.as_ref() == Some(&key) {
            return Err(expected("one field of this dotted name", "two")).in_field(&key);
        }
        out.extend(last.is_some().then_some(b' '));
        write_text(&key, out)?;
        if !value.is_boolean() {
            out.push(b'=');
            out.fits(value.as_bytes().map_or(0, |text| text.len()))?;
            write_text(
                &if value.is_null() { "null".into() } else { value.to_string_lossy() },
                out,
            )?;
        }
        last = Some(key);
    }
    Ok(())
}

#[derive(Default)]
struct Pairs<'a> {
    /// The dotted name of the value being visited.
    path: Vec<u8>,
    keys: Vec<u8>,
    /// Each with its range of `keys`.
    leaves: Vec<(Range<usize>, &'a Value)>,
}

impl<'a> Pairs<'a> {
    /// Each leaf repeats the names above it, so the keys alone can be far longer than the event.
    fn add(&mut self, name: &[u8], value: &'a Value, out: &mut Capped<'_>) -> Result {
        let outer = self.path.len();
        self.path.extend_from_slice(name);
        match value {
            Value::Object(object) => {
                self.path.push(b'.');
                object
                    .iter()
                    .try_for_each(|(name, value)| self.add(name.as_bytes(), value, out))?;
            }
            Value::Array(items) => {
                self.path.push(b'.');
                let mut digits = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    digits.clear();
                    write!(digits, "{index}").ok();
                    self.add(&digits, item, out)?;
                }
            }
            // A flag is its bare key when it is set, and absent when it is not.
            Value::Boolean(false) => {}
            leaf => {
                let key = self.keys.len()..self.keys.len() + self.path.len();
                out.fits(key.end)?;
                self.keys.extend_from_slice(&self.path);
                self.leaves.push((key, leaf));
            }
        }
        self.path.truncate(outer);
        Ok(())
    }
}

fn write_text(text: &str, out: &mut Capped<'_>) -> Result {
    let quote = text.contains(|c: char| c.is_whitespace() || c == '"' || c == '=').then_some(b'"');
    out.extend(quote);
    let mut rest = text.as_bytes();
    while let Some(at) = memchr::memchr3(b'\\', b'"', b'\n', rest) {
        out.put(&rest[..at])?;
        match rest[at] {
            b'\n' => out.put(br"\\n"),
            byte => out.put(&[b'\\', byte]),
        }?;
        rest = &rest[at + 1..];
    }
    out.put(rest)?;
    out.extend(quote);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from_f64_or_zero),
            "[a \\\\\"=\n\t\u{a0}é]{0,4}".prop_map(Value::from),
            any::<[u8; 2]>().prop_map(|bytes| Value::Bytes(bytes.to_vec().into())),
        ];
        leaf.prop_recursive(3, 30, 12, |inner| {
            let fields = prop::collection::vec(("[a-c =-]{0,2}", inner.clone()), 0..5);
            prop_oneof![
                prop::collection::vec(inner, 0..12).prop_map(Value::Array),
                fields.prop_map(|fields| Value::Object(
                    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
                )),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_line_is_that_of_vrl(value in values()) {
            let mut line = Vec::new();
            write(&value, &mut Capped::unlimited(&mut line)).unwrap();
            let expected = vrl::core::encode_logfmt::encode_value(&value).unwrap();
            prop_assert_eq!(String::from_utf8(line).unwrap(), expected);
        }
    }
}
