//! What the neighbour search does with the tile's products: keep them, or keep only those that reach a threshold.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::{Real, Sink, lines, lines_mut};

/// The leading coordinates on which blocks of points have boxes.
pub const BOXED: usize = 16;
/// The points in a block: one for each bit of a mask.
pub const BLOCK: usize = u128::BITS as usize;
/// The queries that meet a box together.
pub const PARTY: usize = 48;

/// Stores plain products; row `r` starts at `out[r * stride]`.
pub struct Products<'a> {
    pub out: &'a mut [f32],
    pub stride: usize,
}

impl Sink<f32> for Products<'_> {
    #[inline(always)]
    fn start<S: Simd, const PANELS: usize>(&self, simd: S, _: usize, _: usize) -> [f32x16<S>; PANELS] {
        [f32x16::splat(simd, 0.0); PANELS]
    }

    #[inline(always)]
    fn take<S: Simd, const PANELS: usize>(&mut self, _: S, row: usize, panel: usize, products: [f32x16<S>; PANELS]) {
        for (product, line) in products.into_iter().zip(&mut lines_mut(&mut self.out[row * self.stride..])[panel..]) {
            f32::store(product, line);
        }
    }
}

/// Compares `offset + product` with each row's threshold while it is in registers, for one block.
pub struct Sieve<'a> {
    pub offsets: &'a [f32],
    pub thresholds: &'a [f32; PARTY],
    /// A bit for each row that has any point at its threshold.
    pub rows_hit: u64,
    /// For each row, a bit for each such point. They must start at zero.
    pub hits: &'a mut [u128; PARTY],
    /// The values of those points, among others of no meaning.
    pub values: &'a mut [[f32; BLOCK]; PARTY],
}

impl Sink<f32> for Sieve<'_> {
    #[inline(always)]
    fn start<S: Simd, const PANELS: usize>(&self, simd: S, _: usize, panel: usize) -> [f32x16<S>; PANELS] {
        let mut sums = [f32x16::splat(simd, 0.0); PANELS];
        for (sum, line) in sums.iter_mut().zip(&lines(self.offsets)[panel..panel + PANELS]) {
            *sum = f32::load(simd, line);
        }
        sums
    }

    #[inline(always)]
    fn take<S: Simd, const PANELS: usize>(&mut self, _: S, row: usize, panel: usize, values: [f32x16<S>; PANELS]) {
        let (threshold, mut highest) = (self.thresholds[row], values[0]);
        for &value in &values[1..] {
            highest = highest.max(value);
        }
        if highest.simd_ge(threshold).any_true() {
            let mut hits = 0;
            let out = &mut lines_mut(&mut self.values[row])[panel..panel + PANELS];
            for (at, (value, line)) in values.into_iter().zip(out).enumerate() {
                f32::store(value, line);
                hits |= value.simd_ge(threshold).to_bitmask() << (16 * at);
            }
            self.hits[row] |= u128::from(hits) << (16 * panel);
            self.rows_hit |= 1 << row;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Corners {
    pub low: [f32; BOXED],
    pub high: [f32; BOXED],
}

impl Corners {
    pub const EMPTY: Self = Self { low: [f32::INFINITY; BOXED], high: [f32::NEG_INFINITY; BOXED] };

    #[inline(always)]
    pub fn include<S: Simd>(&mut self, simd: S, point: &[f32; BOXED]) {
        f32::store(f32::load(simd, &self.low).min(f32::load(simd, point)), &mut self.low);
        f32::store(f32::load(simd, &self.high).max(f32::load(simd, point)), &mut self.high);
    }

    /// The squared distance between the boxes' nearest points, and that between their middles.
    #[inline(always)]
    pub fn separation<S: Simd>(&self, simd: S, other: &Self) -> (f32, f32) {
        let ahead = f32::load(simd, &self.low) - f32::load(simd, &other.high);
        let behind = f32::load(simd, &other.low) - f32::load(simd, &self.high);
        let (gaps, shifts) = (ahead.max(behind).max(0.0), (ahead - behind) * 0.5);
        ((gaps * gaps).reduce_sum(), (shifts * shifts).reduce_sum())
    }

    /// A bit for each query whose squared distance to the box is at most its limit. `queries[k]` is coordinate `k`.
    #[inline(always)]
    pub fn reached_by<S: Simd>(&self, simd: S, queries: &[[f32; PARTY]], limits: &[f32; PARTY]) -> u64 {
        let mut sums = [f32x16::splat(simd, 0.0); PARTY / 16];
        for (coordinates, (&low, &high)) in queries.iter().zip(self.low.iter().zip(&self.high)) {
            for (sum, line) in sums.iter_mut().zip(lines(coordinates)) {
                let coordinate = f32::load(simd, line);
                let gap = coordinate - coordinate.max(low).min(high);
                *sum = gap.mul_add(gap, *sum);
            }
        }
        let mut reached = 0;
        for (at, (sum, limit)) in sums.into_iter().zip(lines(limits)).enumerate() {
            reached |= sum.simd_le(f32::load(simd, limit)).to_bitmask() << (16 * at);
        }
        reached
    }
}

/// Of the points in `hits`, those whose values still reach the threshold, and of those the highest in each lane.
#[inline(always)]
pub fn lane_leaders<S: Simd>(simd: S, values: &[f32; BLOCK], hits: u128, threshold: f32) -> (u128, u128) {
    let lowest = f32x16::splat(simd, f32::NEG_INFINITY);
    let (mut highest, mut reaching, mut leaders) = (lowest, 0, 0);
    for (at, line) in lines(values).iter().enumerate() {
        let present = mask32x16::from_bitmask(simd, (hits >> (16 * at)) as u64 & 0xffff);
        highest = highest.max(present.select(f32::load(simd, line), lowest));
    }
    for (at, line) in lines(values).iter().enumerate() {
        reaching |= u128::from(f32::load(simd, line).simd_ge(threshold).to_bitmask()) << (16 * at);
        leaders |= u128::from(f32::load(simd, line).simd_eq(highest).to_bitmask()) << (16 * at);
    }
    (hits & reaching, hits & reaching & leaders)
}
