//! Weighted sums of kernel values, down columns and along rows.

use fearless_simd::prelude::*;

use super::{Real, lines, lines_mut};

/// `sums[c] += Σ weights[r] rows[r][c]`. The sum over `r` is formed in `T`, so keep it short.
#[inline(always)]
pub fn add_weighted_rows<S: Simd, T: Real>(simd: S, rows: &[&[T]], weights: &[T], sums: &mut [f64]) {
    let wide = sums.len() / (4 * T::LANES) * (4 * T::LANES);
    for start in (0..wide).step_by(4 * T::LANES) {
        add_strip::<S, T, 4>(simd, rows, weights, start, sums);
    }
    for start in (wide..sums.len()).step_by(T::LANES) {
        add_strip::<S, T, 1>(simd, rows, weights, start, sums);
    }
}

#[inline(always)]
fn add_strip<S: Simd, T: Real, const LINES: usize>(
    simd: S,
    rows: &[&[T]],
    weights: &[T],
    start: usize,
    sums: &mut [f64],
) {
    let span = start..start + LINES * T::LANES;
    let mut partial = [T::splat(simd, T::ZERO); LINES];
    for (row, &weight) in rows.iter().zip(weights) {
        let weight = T::splat(simd, weight);
        for (sum, line) in partial.iter_mut().zip(lines(&row[span.clone()])) {
            *sum = weight.mul_add(T::load(simd, line), *sum);
        }
    }
    for (sum, out) in partial.into_iter().zip(sums[span].chunks_exact_mut(T::LANES)) {
        T::add_wide(simd, sum, out);
    }
}

/// Hands `take(l, r, left(l) · right(r))` every pairing of some rows of whole lines.
#[inline(always)]
pub fn row_dots<'a, S: Simd, T: Real>(
    simd: S,
    (lefts, left): (usize, impl Fn(usize) -> &'a [T]),
    (rights, right): (usize, impl Fn(usize) -> &'a [T]),
    mut take: impl FnMut(usize, usize, T),
) {
    // Each shape keeps enough sums going to hide the latency of a multiply-add.
    let wide = if S::f32s::LEN == 16 { rights / 4 * 4 } else { 0 };
    for r in (0..wide).step_by(4) {
        for l in (0..lefts / 4).map(|tile| 4 * tile) {
            dot_tile::<S, T, 4, 4>(simd, (l, &left), (r, &right), &mut take);
        }
        for l in lefts / 4 * 4..lefts {
            dot_tile::<S, T, 1, 4>(simd, (l, &left), (r, &right), &mut take);
        }
    }
    for r in wide..rights {
        for l in (0..lefts / 6).map(|tile| 6 * tile) {
            dot_tile::<S, T, 6, 1>(simd, (l, &left), (r, &right), &mut take);
        }
        for l in lefts / 6 * 6..lefts {
            dot_tile::<S, T, 1, 1>(simd, (l, &left), (r, &right), &mut take);
        }
    }
}

#[inline(always)]
fn dot_tile<'a, S: Simd, T: Real, const LEFTS: usize, const RIGHTS: usize>(
    simd: S,
    (first_left, left): (usize, &impl Fn(usize) -> &'a [T]),
    (first_right, right): (usize, &impl Fn(usize) -> &'a [T]),
    take: &mut impl FnMut(usize, usize, T),
) {
    let length = lines(left(first_left)).len();
    let (mut lefts, mut rights) = ([&[] as &[T::Line]; LEFTS], [&[] as &[T::Line]; RIGHTS]);
    for (offset, row) in lefts.iter_mut().enumerate() {
        *row = &lines(left(first_left + offset))[..length];
    }
    for (offset, row) in rights.iter_mut().enumerate() {
        *row = &lines(right(first_right + offset))[..length];
    }
    let mut sums = [[T::splat(simd, T::ZERO); RIGHTS]; LEFTS];
    for k in 0..length {
        for (sums, left) in sums.iter_mut().zip(lefts) {
            for (sum, right) in sums.iter_mut().zip(rights) {
                *sum = T::load(simd, &left[k]).mul_add(T::load(simd, &right[k]), *sum);
            }
        }
    }
    let mut totals = [T::ZERO; 16];
    for (vectors, totals) in sums.as_flattened().chunks(T::LANES).zip(lines_mut(&mut totals)) {
        T::store(sum_each::<S, T>(vectors), totals);
    }
    for l in 0..LEFTS {
        for r in 0..RIGHTS {
            take(first_left + l, first_right + r, totals[l * RIGHTS + r]);
        }
    }
}

/// Lane `i` is the sum of the lanes of `vectors[i]`. Halving all of them together shares the shuffles, and adds in the
/// same order however many there are.
#[inline(always)]
fn sum_each<S: Simd, T: Real>(vectors: &[T::Vector<S>]) -> T::Vector<S> {
    let mut level = [vectors[0]; 16];
    level[..vectors.len()].copy_from_slice(vectors);
    macro_rules! halve {
        ($($half:literal)*) => {$(
            for at in 0..if $half < T::LANES { vectors.len().min($half) } else { 0 } {
                let (low, high) = level[at].interleave(level[if at + $half < vectors.len() { at + $half } else { at }]);
                level[at] = low + high;
            }
        )*};
    }
    halve!(8 4 2 1);
    level[0]
}

/// The dot product of two slices of any one length.
#[inline(always)]
pub fn dot<S: Simd, T: Real>(simd: S, left: &[T], right: &[T]) -> T {
    let whole = left.len() / T::LANES * T::LANES;
    let mut total = T::ZERO;
    if whole > 0 {
        let mut sum = T::splat(simd, T::ZERO);
        for (a, b) in lines(left).iter().zip(lines(right)) {
            sum = T::load(simd, a).mul_add(T::load(simd, b), sum);
        }
        total = sum.reduce_sum();
    }
    left[whole..].iter().zip(&right[whole..]).fold(total, |total, (&a, &b)| total + a * b)
}

/// `sum += factor values`, over the shorter of the two.
#[inline(always)]
pub fn add_multiple<T: Real>(sum: &mut [T], factor: T, values: &[T]) {
    sum.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value);
}
