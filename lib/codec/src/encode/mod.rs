//! From an event to the bytes that a sink sends.

mod config;
mod csv;
mod framing;
mod projection;

use std::borrow::Cow;

use apache_avro::writer::datum::GenericDatumWriter;
use prost::Message;
use snafu::{OptionExt, Snafu};
use vector_gcp_event::{Event, EventKind, FieldPath, metric::Metric};
use vrl::{core::encode_logfmt, protobuf::encode as protobuf, value::Value};

pub use config::{AsciiChar, EncodingConfig, EncodingConfigError};
pub use framing::{NoDelimiterError, OutputFraming, OutputFramingConfig};
use projection::Projection;

/// Why an event has no encoding.
#[derive(Debug, Snafu)]
pub enum EncodeError {
    /// `text` and `raw_message` found nothing to write.
    #[snafu(display(
        "the event has no `{key}` field for its codec to send: set that field, or use `encoding.codec = \"json\"`"
    ))]
    NoMessage {
        /// The message field.
        key: String,
    },
    /// The codec takes only logs and traces.
    #[snafu(display("the event is a metric, which only the `json` and `text` codecs can write"))]
    Metric,
    /// The event does not fit the codec's schema.
    #[snafu(display("the event does not fit the {codec} encoding: {reason}"))]
    Mismatch {
        /// The codec's name.
        codec: &'static str,
        /// The codec's account.
        reason: String,
    },
}

fn mismatch<E: ToString>(codec: &'static str) -> impl Fn(E) -> EncodeError {
    move |error| EncodeError::Mismatch { codec, reason: error.to_string() }
}

/// Writes events in one format.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: Format,
    projection: Projection,
    all_tag_values: bool,
}

#[derive(Clone, Debug)]
enum Format {
    Json,
    PrettyJson,
    Text(FieldPath),
    RawMessage(FieldPath),
    Logfmt,
    Csv(Box<csv::Csv>),
    Protobuf(prost_reflect::MessageDescriptor, protobuf::Options),
    Avro(Box<apache_avro::Schema>),
}

impl Encoder {
    /// Appends the event. After an error, `out` may end in part of it.
    pub fn encode(&self, event: &Event, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        if let Some(metric) = event.as_metric() {
            return self.encode_metric(metric, out);
        }
        match (event.kind(), &self.format) {
            (EventKind::Log, Format::Json) if self.projection.only_picks_top_level() => {
                event.write_json(|name| self.projection.keeps(name), out);
                Ok(())
            }
            _ if self.projection.is_identity() => self.write(event, out),
            (EventKind::Trace, _) => self.write(event, out),
            _ => self.write(&Event::log(self.projection.apply(event.value().into_owned())), out),
        }
    }

    /// The media type of what [`encode`](Self::encode) writes.
    pub fn content_type(&self) -> &'static str {
        match self.format {
            Format::Json | Format::PrettyJson => "application/json",
            Format::Text(_) | Format::RawMessage(_) | Format::Logfmt => "text/plain",
            Format::Csv(_) => "text/csv",
            Format::Protobuf(..) | Format::Avro(_) => "application/octet-stream",
        }
    }

    /// Whether the output may hold any byte, so that no delimiter can frame it.
    pub fn is_binary(&self) -> bool {
        matches!(self.format, Format::Protobuf(..) | Format::Avro(_))
    }

    fn write(&self, event: &Event, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        match &self.format {
            Format::Json => event.write_json(|_| true, out),
            Format::PrettyJson => {
                serde_json::to_writer_pretty(out, &event.value()).map_err(mismatch("json"))?
            }
            Format::Text(key) | Format::RawMessage(key) => {
                event
                    .field(key)
                    .with_context(|| NoMessageSnafu { key: key.to_string() })?
                    .write_to(out);
            }
            Format::Logfmt => {
                let line =
                    encode_logfmt::encode_value(&event.value()).map_err(mismatch("logfmt"))?;
                out.extend_from_slice(line.as_bytes());
            }
            Format::Csv(csv) => csv.write(event, out),
            Format::Protobuf(descriptor, options) => {
                protobuf::encode_message(descriptor, event.value().into_owned(), options)
                    .map_err(mismatch("protobuf"))?
                    .encode(out)
                    .map_err(mismatch("protobuf"))?;
            }
            Format::Avro(schema) => {
                write_avro(schema, &event.value(), out).map_err(mismatch("avro"))?
            }
        }
        Ok(())
    }

    fn encode_metric(&self, metric: &Metric, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let mut metric = Cow::Borrowed(metric);
        if !self.all_tag_values {
            metric.to_mut().reduce_tags();
        }
        match self.format {
            Format::Json => serde_json::to_writer(out, &metric).map_err(mismatch("json")),
            Format::PrettyJson => {
                serde_json::to_writer_pretty(out, &metric).map_err(mismatch("json"))
            }
            Format::Text(_) => {
                out.extend_from_slice(metric.to_string().as_bytes());
                Ok(())
            }
            _ => MetricSnafu.fail(),
        }
    }
}

fn write_avro(
    schema: &apache_avro::Schema,
    value: &Value,
    out: &mut Vec<u8>,
) -> apache_avro::AvroResult<()> {
    let datum = apache_avro::to_value(value)?.resolve(schema)?;
    GenericDatumWriter::builder(schema).build()?.write_value_ref(out, &datum).map(drop)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use vector_gcp_event::LogSchema;

    fn encode(config: serde_json::Value, event: serde_json::Value) -> Result<Vec<u8>, EncodeError> {
        let config: EncodingConfig = serde_json::from_value(config).unwrap();
        let mut out = Vec::new();
        config.build(&LogSchema::default()).unwrap().encode(&Event::log(event.into()), &mut out)?;
        Ok(out)
    }

    #[test]
    fn text_without_a_message_is_an_error() {
        let error = encode(json!({"codec": "text"}), json!({"msg": "a"})).unwrap_err();
        assert!(error.to_string().contains("no `message` field"));
    }

    #[test]
    fn avro_writes_a_bare_datum_and_refuses_a_misfit() {
        let schema = r#"{"type":"record","name":"r","fields":[{"name":"a","type":"string"},{"name":"n","type":"long"}]}"#;
        let config = json!({"codec": "avro", "avro": {"schema": schema}});
        assert_eq!(
            encode(config.clone(), json!({"a": "hi", "n": 3, "extra": 1})).unwrap(),
            b"\x04hi\x06"
        );
        assert!(encode(config, json!({"a": "hi"})).is_err());
    }

    #[test]
    fn protobuf_follows_the_descriptor_and_refuses_a_misfit() {
        use prost_reflect::prost_types::*;
        let field = FieldDescriptorProto {
            name: Some("n".into()),
            number: Some(1),
            r#type: Some(field_descriptor_proto::Type::Int64.into()),
            ..Default::default()
        };
        let message =
            DescriptorProto { name: Some("M".into()), field: vec![field], ..Default::default() };
        let file = FileDescriptorProto {
            name: Some("m.proto".into()),
            message_type: vec![message],
            ..Default::default()
        };
        let descriptors = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&descriptors, FileDescriptorSet { file: vec![file] }.encode_to_vec())
            .unwrap();
        let config = json!({"codec": "protobuf", "protobuf": {"desc_file": descriptors.path(), "message_type": "M"}});
        assert_eq!(encode(config.clone(), json!({"n": 5})).unwrap(), [8, 5]);
        assert!(encode(config, json!({"n": [1]})).is_err());
    }
}
