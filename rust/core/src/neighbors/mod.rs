//! Exact nearest neighbours.
//!
//! An `Index` merges repeated rows (`twins`) and hands the rest to one engine: a KD-`tree`, a `scan` of every row, a
//! `screen` on the tile kernel, or an `inverted` index of sparse rows. Engines only decide which rows are worth
//! measuring. The `Metric` gives each distance, and `found` ranks by distance and then row number, so all agree.

mod choice;
mod cloud;
mod found;
mod index;
mod inquiry;
mod inverted;
mod lens;
mod metric;
mod precomputed;
mod scan;
mod screen;
#[cfg(test)]
mod tests;
mod tree;
mod twins;
mod votes;

pub use choice::Algorithm;
pub use found::Neighbor;
pub use index::Index;
pub use inquiry::{Answers, Queries};
pub use metric::{Form, Metric, unit_rows};
pub use precomputed::select;
pub use votes::class_shares;
