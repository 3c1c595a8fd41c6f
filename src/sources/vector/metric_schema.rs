//! The messages that carry a metric. Forms that differ only in the width of a count share one.

use std::collections::BTreeMap;

use prost::{Message, Oneof};

#[derive(Message)]
pub struct Metric {
    #[prost(string, tag = "1")]
    pub name: String,
    /// A `google.protobuf.Timestamp`.
    #[prost(bytes = "vec", optional, tag = "2")]
    pub timestamp: Option<Vec<u8>>,
    #[prost(btree_map = "string, string", tag = "3")]
    pub single_tags: BTreeMap<String, String>,
    #[prost(bool, tag = "4")]
    pub is_absolute: bool,
    #[prost(string, tag = "11")]
    pub namespace: String,
    #[prost(uint32, tag = "18")]
    pub interval_ms: u32,
    #[prost(btree_map = "string, message", tag = "20")]
    pub tags: BTreeMap<String, Tag>,
    #[prost(oneof = "Measure", tags = "5, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17")]
    pub measure: Option<Measure>,
}

#[derive(Oneof)]
pub enum Measure {
    #[prost(message, tag = "5")]
    Counter(Number),
    #[prost(message, tag = "6")]
    Gauge(Number),
    #[prost(message, tag = "7")]
    Set(Set),
    #[prost(message, tag = "8")]
    OldestDistribution(OldestDistribution),
    #[prost(message, tag = "9")]
    OldestHistogram(OldestHistogram),
    #[prost(message, tag = "10")]
    OldestSummary(OldestSummary),
    #[prost(message, tag = "12")]
    Distribution(Distribution),
    #[prost(message, tag = "13")]
    OldHistogram(Histogram),
    #[prost(message, tag = "14")]
    OldSummary(Summary),
    #[prost(message, tag = "15")]
    Sketch(AnySketch),
    #[prost(message, tag = "16")]
    Histogram(Histogram),
    #[prost(message, tag = "17")]
    Summary(Summary),
}

#[derive(PartialEq, Message)]
pub struct Tag {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<TagValue>,
}

#[derive(PartialEq, Message)]
pub struct TagValue {
    #[prost(string, optional, tag = "1")]
    pub text: Option<String>,
}

#[derive(Message)]
pub struct Number {
    #[prost(double, tag = "1")]
    pub value: f64,
}

#[derive(Message)]
pub struct Set {
    #[prost(string, repeated, tag = "1")]
    pub values: Vec<String>,
}

/// A sample and its rate, or a bucket's limit and its count.
#[derive(Message)]
pub struct Counted {
    #[prost(double, tag = "1")]
    pub value: f64,
    #[prost(uint64, tag = "2")]
    pub count: u64,
}

#[derive(Message)]
pub struct Point {
    #[prost(double, tag = "1")]
    pub quantile: f64,
    #[prost(double, tag = "2")]
    pub value: f64,
}

#[derive(Message)]
pub struct Distribution {
    #[prost(message, repeated, tag = "1")]
    pub samples: Vec<Counted>,
    #[prost(bool, tag = "2")]
    pub is_summary: bool,
}

#[derive(Message)]
pub struct Histogram {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<Counted>,
    #[prost(uint64, tag = "2")]
    pub count: u64,
    #[prost(double, tag = "3")]
    pub sum: f64,
}

#[derive(Message)]
pub struct Summary {
    #[prost(message, repeated, tag = "1")]
    pub points: Vec<Point>,
    #[prost(uint64, tag = "2")]
    pub count: u64,
    #[prost(double, tag = "3")]
    pub sum: f64,
}

#[derive(Message)]
pub struct OldestDistribution {
    #[prost(double, repeated, tag = "1")]
    pub values: Vec<f64>,
    #[prost(uint64, repeated, tag = "2")]
    pub rates: Vec<u64>,
    #[prost(bool, tag = "3")]
    pub is_summary: bool,
}

#[derive(Message)]
pub struct OldestHistogram {
    #[prost(double, repeated, tag = "1")]
    pub limits: Vec<f64>,
    #[prost(uint64, repeated, tag = "2")]
    pub counts: Vec<u64>,
    #[prost(uint64, tag = "3")]
    pub count: u64,
    #[prost(double, tag = "4")]
    pub sum: f64,
}

#[derive(Message)]
pub struct OldestSummary {
    #[prost(double, repeated, tag = "1")]
    pub quantiles: Vec<f64>,
    #[prost(double, repeated, tag = "2")]
    pub values: Vec<f64>,
    #[prost(uint64, tag = "3")]
    pub count: u64,
    #[prost(double, tag = "4")]
    pub sum: f64,
}

#[derive(Message)]
pub struct AnySketch {
    #[prost(message, optional, tag = "1")]
    pub datadog: Option<Sketch>,
}

#[derive(Message)]
pub struct Sketch {
    #[prost(uint32, tag = "1")]
    pub count: u32,
    #[prost(double, tag = "2")]
    pub min: f64,
    #[prost(double, tag = "3")]
    pub max: f64,
    #[prost(double, tag = "4")]
    pub sum: f64,
    #[prost(double, tag = "5")]
    pub avg: f64,
    #[prost(sint32, repeated, tag = "6")]
    pub keys: Vec<i32>,
    #[prost(uint32, repeated, tag = "7")]
    pub counts: Vec<u32>,
}
