//! Searches along slices, chiefly the solver's for extreme gradients.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};
use fearless_simd::{u16x32, u32x16};

use super::real::TAG_BITS;
use super::{Real, lines, lines_mut};

/// The longest slice that `step_and_find_lowest` and `best_partner` can search.
pub const MAX_SCAN: usize = 1 << TAG_BITS;
/// A barrier that takes a variable out of a search. It is finite because a tagged infinity would be NaN.
pub const BARRED: f64 = 1e30;

/// Adds `step (rising - falling)` to the gradient, and finds where `gradient + barrier` is then lowest.
#[inline(always)]
pub fn step_and_find_lowest<S: Simd, T: Real>(
    simd: S,
    gradient: &mut [T],
    step: T,
    [rising, falling]: [&[T]; 2],
    barrier: &[T],
) -> usize {
    let step = T::splat(simd, step);
    let mut lowest = T::splat(simd, T::of(2.0 * BARRED));
    let inputs = lines(rising).iter().zip(lines(falling)).zip(lines(barrier));
    for (index, (line, ((rising, falling), barrier))) in lines_mut(gradient).iter_mut().zip(inputs).enumerate() {
        let moved = (T::load(simd, rising) - T::load(simd, falling)).mul_add(step, T::load(simd, line));
        T::store(moved, line);
        lowest = T::tagged(simd, moved + T::load(simd, barrier), index).min(lowest);
    }
    lowest.reduce_min().tag().min(gradient.len() - 1)
}

pub struct Partner<T> {
    pub index: usize,
    /// Twice the fall in the objective that a free step would bring.
    pub gain: T,
    /// The largest difference in gradient to any partner.
    pub gap: T,
}

/// Second-order selection: the variable whose step against `chosen` gains most. Curvatures are raised to `flattest`.
#[inline(always)]
pub fn best_partner<S: Simd, T: Real>(
    simd: S,
    chosen: usize,
    gradient: &[T],
    [row, diagonal]: [&[T]; 2],
    barrier: &[T],
    flattest: T,
) -> Partner<T> {
    let (own_gradient, own_diagonal) = (gradient[chosen], diagonal[chosen]);
    let (zero, minus_two) = (T::splat(simd, T::ZERO), T::splat(simd, T::of(-2.0)));
    let (mut best, mut gap) = (zero, zero);
    let inputs = lines(row).iter().zip(lines(diagonal)).zip(lines(barrier));
    for (index, (line, ((row, diagonal), barrier))) in lines(gradient).iter().zip(inputs).enumerate() {
        let difference = (T::load(simd, line) - own_gradient - T::load(simd, barrier)).max(zero);
        let curvature = T::load(simd, row).mul_add(minus_two, T::load(simd, diagonal) + own_diagonal);
        let gain = difference * difference / curvature.max(T::splat(simd, flattest));
        best = T::tagged(simd, gain, index).max(best);
        gap = difference.max(gap);
    }
    let gain = best.reduce_max();
    Partner { index: gain.tag().min(gradient.len() - 1), gain, gap: gap.reduce_max() }
}

/// Sets `minima[b]` to the least `sign * values[i] + offsets[i]` over the `i` equal to `b` modulo `minima.len()`.
#[inline(always)]
pub fn bucket_minima<S: Simd>(simd: S, sign: f64, values: &[f64], offsets: &[f64], minima: &mut [f64]) {
    minima.fill(f64::INFINITY);
    for (values, offsets) in values.chunks(minima.len()).zip(offsets.chunks(minima.len())) {
        for ((least, value), offset) in lines_mut(minima).iter_mut().zip(lines(values)).zip(lines(offsets)) {
            let key = f64::load(simd, value) * sign + f64::load(simd, offset);
            f64::store(key.min(f64::load(simd, least)), least);
        }
    }
}

/// Appends `(key, i)` for each `key = sign * values[i] + offsets[i]` that is at most `limit`.
#[inline(always)]
pub fn collect_below<S: Simd>(
    simd: S,
    sign: f64,
    values: &[f64],
    offsets: &[f64],
    limit: f64,
    found: &mut Vec<(f64, u32)>,
) {
    for (index, (value, offset)) in lines(values).iter().zip(lines(offsets)).enumerate() {
        let keys = f64::load(simd, value) * sign + f64::load(simd, offset);
        let mut hits = keys.simd_le(limit).to_bitmask();
        while hits != 0 {
            let at = index * f64::LANES + hits.trailing_zeros() as usize;
            found.push((values[at] * sign + offsets[at], at as u32));
            hits &= hits - 1;
        }
    }
}

/// Visits `(i, left[i] - right[i])` wherever the two differ, in order.
#[inline(always)]
pub fn for_each_difference<S: Simd>(simd: S, left: &[f64], right: &[f64], mut visit: impl FnMut(usize, f64)) {
    for (start, (left, right)) in (0..).step_by(64).zip(left.chunks(64).zip(right.chunks(64))) {
        let mut hits = 0;
        for (line, (a, b)) in lines(left).iter().zip(lines(right)).enumerate() {
            hits |= f64::load(simd, a).simd_ne(f64::load(simd, b)).to_bitmask() << (line * f64::LANES);
        }
        for at in left.len() / f64::LANES * f64::LANES..left.len() {
            hits |= u64::from(left[at] != right[at]) << at;
        }
        while hits != 0 {
            let at = hits.trailing_zeros() as usize;
            visit(start + at, left[at] - right[at]);
            hits &= hits - 1;
        }
    }
}

/// The first place from `from` on whose value is not above `limit`. NaN counts.
#[inline(always)]
pub fn next_not_above<S: Simd>(simd: S, values: &[f64], from: usize, limit: f64) -> Option<usize> {
    let whole = lines(&values[from..]);
    let passed = whole.iter().take_while(|line| f64::load(simd, line).simd_gt(limit).all_true()).count();
    (from + passed * f64::LANES..values.len()).find(|&at| values[at] <= limit || values[at].is_nan() || limit.is_nan())
}

/// The least and the greatest of the first `count` values, NaN aside. The slice must run on to a whole line.
#[inline(always)]
pub fn extent<S: Simd>(simd: S, values: &[f64], count: usize) -> (f64, f64) {
    let (mut low, mut high) = (f64::splat(simd, f64::INFINITY), f64::splat(simd, f64::NEG_INFINITY));
    let lanes = f64x8::from_fn(simd, |lane| lane as f64);
    for (first, line) in (0..count).step_by(f64::LANES).zip(lines(values)) {
        let (value, present) = (f64::load(simd, line), lanes.simd_lt((count - first) as f64));
        low = (present & value.simd_lt(low)).select(value, low);
        high = (present & value.simd_gt(high)).select(value, high);
    }
    (low.reduce_min(), high.reduce_max())
}

/// The mean and the variance of up to 16 lines, spread evenly over the values. NaN is left out.
#[inline(always)]
pub fn sampled_moments<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
    let origin = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
    let (zero, whole) = (f64::splat(simd, 0.0), lines(values));
    let (mut counts, mut sums, mut squares) = (zero, zero, zero);
    for line in whole.iter().step_by(whole.len().div_ceil(16).max(1)) {
        let difference = f64::load(simd, line) - origin;
        let present = difference.simd_eq(difference);
        let difference = present.select(difference, zero);
        counts += present.select(f64::splat(simd, 1.0), zero);
        sums += difference;
        squares = difference.mul_add(difference, squares);
    }
    let share = counts.reduce_sum().max(1.0).recip();
    let shift = sums.reduce_sum() * share;
    (origin + shift, (squares.reduce_sum() * share - shift * shift).max(0.0))
}

/// Puts a pair in its place among pairs that are sorted by key and then by value, and drops the last. Each element of
/// `pairs` is a line of keys and a line of values, none negative. It does not branch, since the place is unpredictable.
#[inline(always)]
pub fn insert_sorted<S: Simd>(simd: S, pairs: &mut [[[i64; 8]; 2]], key: i64, value: i64) {
    let (key, value) = (i64x8::splat(simd, key), i64x8::splat(simd, value));
    let (mut last_keys, mut last_values, mut last_stays) = (key, value, i64x8::splat(simd, -1));
    for [key_line, value_line] in pairs {
        let (keys, values) = (i64x8::load_array_ref(simd, key_line), i64x8::load_array_ref(simd, value_line));
        // All ones where the pair comes first: the sign of a subtraction with a borrow.
        let stays = (keys - key + ((values - value) >> 63)) >> 63;
        let follows = last_stays.slide::<7>(stays);
        let (moved_keys, moved_values) = (last_keys.slide::<7>(keys), last_values.slide::<7>(values));
        (stays & keys | !stays & (follows & key | !follows & moved_keys)).store_array(key_line);
        (stays & values | !stays & (follows & value | !follows & moved_values)).store_array(value_line);
        (last_keys, last_values, last_stays) = (keys, values, stays);
    }
}

/// For each of sixteen keys, how many of `all` are lower.
#[inline(always)]
pub fn count_below<S: Simd>(simd: S, all: &[u32], keys: &[u32; 16]) -> [u32; 16] {
    let (keys, mut counts) = (u32x16::load_array_ref(simd, keys), u32x16::splat(simd, 0));
    for &other in all {
        counts += keys.simd_gt(other).select(u32x16::splat(simd, 1), u32x16::splat(simd, 0));
    }
    let mut out = [0; 16];
    counts.store_array(&mut out);
    out
}

/// Adds the places of the keys that lie in a range.
#[inline(always)]
pub fn collect_within<S: Simd>(simd: S, keys: &[u16], range: std::ops::RangeInclusive<u16>, places: &mut Vec<u32>) {
    let (lines, rest) = keys.as_chunks::<32>();
    for (line, start) in lines.iter().zip((0..).step_by(32)) {
        let line = u16x32::load_array_ref(simd, line);
        let mut mask = (line.simd_ge(*range.start()) & line.simd_le(*range.end())).to_bitmask();
        places.extend((0..mask.count_ones()).map(|_| {
            let place = start + mask.trailing_zeros();
            mask &= mask - 1;
            place
        }));
    }
    places.extend(rest.iter().zip(32 * lines.len() as u32..).filter(|own| range.contains(own.0)).map(|own| own.1));
}
