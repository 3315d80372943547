//! The passes over a table that regression needs. The solvers and the statistics are in Python.

mod by_columns;
mod design;
mod factor;
mod logistic;
mod shrink;
mod squares;
#[cfg(test)]
mod tests;
mod twofold;

pub use by_columns::{scores_by_columns, work_by_columns};
pub use design::Design;
pub use factor::{Solved, least_squares};
pub use logistic::Likelihood;
pub use shrink::{ColumnModel, coordinate_sweeps};
