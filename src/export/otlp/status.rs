//! The part of `google.rpc.Status` that tells why a push failed, and when to try again.

use bytes::Bytes;
use prost::Message;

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
