//! One solver for the dual of every support vector machine:
//!
//! ```text
//! minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper   and   Σβ fixed within each group
//! ```
//!
//! The coefficients carry their sign, so labels appear only in `p` and the bounds. With gradient `g = Kβ + p`, the
//! point is optimal when, in each group, no variable that can fall has a larger gradient than one that can rise. The
//! largest such difference is the *gap*.
//!
//! Each round takes a working set of the worst violators, computes its square block of `K`, improves it by sequential
//! minimal optimisation with the second-order selection of Fan, Chen and Lin (2005), and then updates the gradient of
//! the active rows for the coefficients that moved. Rows that have settled at a bound are set aside and brought up to
//! date before the end. Kernel values are `f32` for as long as that is accurate enough; the gradient is always `f64`.

mod active;
mod cache;
mod descent;
mod gram;
mod inner;
mod known;
mod linear;
mod newton;
mod plan;
mod problem;
mod refine;
mod solver;
mod state;
mod watch;
mod working_set;

pub use known::Known;
pub use problem::{Problem, Settings, Solution, Stop};
pub use solver::solve;
