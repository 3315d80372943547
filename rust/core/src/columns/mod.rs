//! Passes that treat each column on its own: its coding, its range, its sums by class, and normal densities.

mod encode;
mod extents;
mod normal;
mod sums;

pub use encode::Encoding;
pub use extents::extents;
pub use normal::add_log_densities;
pub use sums::{Labelled, Origins};
