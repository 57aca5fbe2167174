//! Snapshots to the outside: the exposition formats and the HTTP server.

mod bodies;
mod exposition;
mod feed;
mod gzip;
mod listen;
mod negotiate;
mod routes;
mod server;

pub use bodies::{Bodies, Coding};
pub use exposition::Format;
pub use feed::{Feed, Source, Started, Unavailable};
pub use listen::{AddressError, BindError, ListenAddress};
pub use server::serve;
