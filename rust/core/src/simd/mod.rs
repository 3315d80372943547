//! The one place that knows about vectors.
//!
//! Everything works on 64-byte lines, whatever the processor: one register with AVX-512, two with AVX2, four with
//! NEON. Layouts and the order of every sum are therefore the same on each. Functions that take a `Simd` token must
//! be inlined into a `vectorized!` block.

mod columns;
mod distances;
mod functions;
mod outer;
mod panels;
mod real;
mod scan;
mod sieve;
mod sums;
#[cfg(test)]
mod tests;
mod tile;

pub use columns::shift_and_scale;
pub use distances::{FAN, Power, STEP, Term, Terms, sum_of_squares, take_least};
pub use fearless_simd::{Level, Simd};
pub use functions::{Epilogue, KernelRows, WeightedRows, exponentiate, lower_to_zero, tanh_in_place};
pub use outer::{Strided, add_exact_squares, add_outer_products};
pub use panels::{Panels, mirror_upper};
pub use real::{Real, lines, lines_mut, padded};
pub use scan::{
    BARRED, MAX_SCAN, Partner, best_partner, bucket_minima, collect_below, collect_within, count_below, extent,
    for_each_difference, insert_sorted, next_not_above, sampled_moments, step_and_find_lowest,
};
pub use sieve::{BLOCK, BOXED, Corners, PARTY, Products, Sieve, lane_leaders};
pub use sums::{add_multiple, add_weighted_rows, dot, row_dots};
pub use tile::{Sink, TILE_ROWS, dense_products, sparse_products};

/// Runs the body with the best instructions that the processor has.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

#[inline]
pub fn level() -> Level {
    static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(Level::new);
    *LEVEL
}
