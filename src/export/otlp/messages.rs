//! The part of OTLP's and gRPC's messages that we fill or read.
//!
//! `Bytes` is the same on the wire as text or as an encoded message.

use bytes::Bytes;
use prost::Message;

#[derive(Message)]
pub struct ExportRequest {
    #[prost(message, required, tag = 1)]
    pub resource_metrics: ResourceMetrics,
}

#[derive(Message)]
pub struct ResourceMetrics {
    #[prost(message, required, tag = 1)]
    pub resource: Resource,
    #[prost(message, required, tag = 2)]
    pub scope_metrics: ScopeMetrics,
}

#[derive(Clone, Message)]
pub struct Resource {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(bytes = "bytes", tag = 1)]
    pub key: Bytes,
    #[prost(message, required, tag = 2)]
    pub value: AnyValue,
}

#[derive(Clone, Message)]
pub struct AnyValue {
    #[prost(string, required, tag = 1)]
    pub text: String,
}

#[derive(Message)]
pub struct ScopeMetrics {
    #[prost(message, required, tag = 1)]
    pub scope: InstrumentationScope,
    #[prost(message, repeated, tag = 2)]
    pub metrics: Vec<Metric>,
}

#[derive(Message)]
pub struct InstrumentationScope {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub version: String,
}

#[derive(Message)]
pub struct Metric {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub description: String,
    #[prost(string, tag = 3)]
    pub unit: String,
    #[prost(message, optional, tag = 5)]
    pub gauge: Option<Data>,
    #[prost(message, optional, tag = 7)]
    pub sum: Option<Data>,
    #[prost(message, optional, tag = 10)]
    pub exponential_histogram: Option<Data>,
}

pub const CUMULATIVE: i32 = 2;

/// A Sum. A Gauge has only its first field, and an ExponentialHistogram its first two.
#[derive(Message)]
pub struct Data {
    #[prost(bytes = "vec", repeated, tag = 1)]
    pub points: Vec<Vec<u8>>,
    #[prost(int32, tag = 2)]
    pub temporality: i32,
    #[prost(bool, tag = 3)]
    pub is_monotonic: bool,
}

#[derive(Message)]
pub struct NumberPoint {
    #[prost(message, repeated, tag = 7)]
    pub attributes: Vec<Attribute>,
    #[prost(fixed64, tag = 2)]
    pub start: u64,
    #[prost(fixed64, tag = 3)]
    pub time: u64,
    #[prost(double, optional, tag = 4)]
    pub as_double: Option<f64>,
    #[prost(sfixed64, optional, tag = 6)]
    pub as_int: Option<i64>,
}

#[derive(Message)]
pub struct HistogramPoint {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<Attribute>,
    #[prost(fixed64, tag = 2)]
    pub start: u64,
    #[prost(fixed64, tag = 3)]
    pub time: u64,
    #[prost(fixed64, tag = 4)]
    pub count: u64,
    #[prost(double, required, tag = 5)]
    pub sum: f64,
    #[prost(sint32, tag = 6)]
    pub scale: i32,
    #[prost(message, required, tag = 8)]
    pub positive: Buckets,
}

#[derive(Message)]
pub struct Buckets {
    #[prost(sint32, tag = 1)]
    pub offset: i32,
    #[prost(uint64, repeated, tag = 2)]
    pub counts: Vec<u64>,
}

#[derive(Message)]
pub struct ExportResponse {
    #[prost(message, required, tag = 1)]
    pub partial_success: PartialSuccess,
}

#[derive(Message)]
pub struct PartialSuccess {
    #[prost(int64, tag = 1)]
    pub rejected_points: i64,
    #[prost(string, tag = 2)]
    pub message: String,
}

/// `google.rpc.Status`.
#[derive(Message)]
pub struct Status {
    #[prost(string, tag = 2)]
    pub message: String,
    #[prost(message, repeated, tag = 3)]
    pub details: Vec<Any>,
}

#[derive(Message)]
pub struct Any {
    #[prost(string, tag = 1)]
    pub type_url: String,
    #[prost(bytes = "bytes", tag = 2)]
    pub value: Bytes,
}

#[derive(Message)]
pub struct RetryInfo {
    #[prost(message, required, tag = 1)]
    pub delay: Delay,
}

#[derive(Message)]
pub struct Delay {
    #[prost(int64, tag = 1)]
    pub seconds: i64,
    #[prost(int32, tag = 2)]
    pub nanos: i32,
}
