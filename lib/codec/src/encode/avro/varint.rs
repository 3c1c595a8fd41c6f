//! Avro's zigzag integers.

use prost::encoding::encode_varint;

pub(super) fn long(number: i64, out: &mut Vec<u8>) {
    encode_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), out);
}
