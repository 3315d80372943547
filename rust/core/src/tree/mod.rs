//! Decision trees with binary splits on numbers, levels and gaps (Breiman, Friedman, Olshen and Stone, 1984).
//!
//! Each column is replaced by its ranks once, for all the trees that are grown on it. Every split is tried, so the
//! search is exact, and neither units nor offsets can change it.

mod bootstrap;
mod divide;
mod forest;
mod grow;
mod nodes;
mod ranked;
mod scan;
mod search;
mod sort;
mod tally;
mod targets;
mod window;

pub use bootstrap::Bootstrap;
pub use forest::{Forest, TreeArrays};
pub use grow::{Grower, Settings};
pub use nodes::Tree;
pub use ranked::Ranked;
pub use scan::Criterion;
pub use targets::Targets;
