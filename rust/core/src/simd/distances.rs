//! Distances by direct subtraction: to points held column by column, to boxes, and between two rows.
//!
//! Every sum has one order. Column `k` goes to stripe `k % 8`, and the stripes are then added from the first on, with
//! no fused multiply-add. A distance therefore has the same bits by every route, and since each step is monotonic, the
//! sum to a box never exceeds the sum to a point inside it.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::functions::rough_power;
use super::{Real, lines, lines_mut};
use crate::matrix::Row;

const STRIPES: usize = 8;
/// The points that `Terms::sums_within` takes at a time.
pub const STEP: usize = 32;
/// The boxes that `Terms::box_keys` takes at a time.
pub const FAN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    One,
    Two,
    /// The largest term stands in for the sum.
    Largest,
    /// The vector sums are then good to about four digits only.
    Other(f64),
}

/// One column's part in a distance: `weight size^power`. The size is the difference over `span` or, in a nominal
/// column, 1 for any difference.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub span: f64,
    pub weight: f64,
    pub nominal: bool,
    /// Whether a gap has size 0, in place of 1.
    pub free_gaps: bool,
    /// Whether any of the indexed points lacks a value here.
    pub has_gaps: bool,
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub power: Power,
    /// Empty if all are `Term::PLAIN`, and there are no gaps.
    pub columns: Vec<Term>,
    /// Whether to take the weighted mean of the terms that have no gap, or 1 if there is none.
    pub averaged: bool,
}

impl Term {
    pub const PLAIN: Self = Self { span: 1.0, weight: 1.0, nominal: false, free_gaps: false, has_gaps: false };

    #[inline]
    pub fn size(&self, difference: f64) -> f64 {
        match (difference.is_nan(), self.nominal) {
            (true, _) => f64::from(!self.free_gaps),
            (_, true) => f64::from(difference != 0.0),
            _ => difference.abs() / self.span,
        }
    }
}

impl Power {
    #[inline]
    pub fn of(self, size: f64) -> f64 {
        match self {
            Self::One | Self::Largest => size,
            Self::Two => size * size,
            Self::Other(power) => size.powf(power),
        }
    }
}

impl Terms {
    #[inline]
    pub fn column(&self, column: usize) -> &Term {
        self.columns.get(column).unwrap_or(&Term::PLAIN)
    }

    #[inline]
    pub fn term(&self, column: usize, difference: f64) -> f64 {
        let column = self.column(column);
        column.weight * self.power.of(column.size(difference))
    }

    /// The sum for two rows, with each size taken in this unit. It ignores `averaged`.
    pub fn sum(&self, left: Row, right: Row, unit: f64) -> f64 {
        let join = |sum: f64, term: f64| if self.power == Power::Largest { sum.max(term) } else { sum + term };
        let mut stripes = [0.0; STRIPES];
        left.differences(right, |k, difference| {
            let column = self.column(k);
            let term = column.weight * self.power.of(column.size(difference) / unit);
            stripes[k % STRIPES] = join(stripes[k % STRIPES], term);
        });
        stripes.into_iter().fold(0.0, join)
    }

    /// Writes the sums to `STEP` points, whose column `k` starts at `values[k * stride]`. Gives a bit for each sum
    /// that is at most `limit`.
    #[inline(always)]
    pub fn sums_within<S: Simd>(
        &self,
        simd: S,
        query: &[f64],
        (values, stride): (&[f64], usize),
        limit: f64,
        out: &mut [f64; STEP],
    ) -> u32 {
        let sums = self.sums::<S, { STEP / 8 }, false>(
            simd,
            query,
            #[inline(always)]
            |k, coordinate| {
                let mut sizes = [coordinate; STEP / 8];
                for (size, line) in sizes.iter_mut().zip(lines(&values[k * stride..][..STEP])) {
                    *size -= f64::load(simd, line);
                }
                sizes
            },
        );
        let mut hits = 0;
        for (at, (sum, line)) in sums.into_iter().zip(lines_mut(out)).enumerate() {
            f64::store(sum, line);
            hits |= (sum.simd_le(limit).to_bitmask() as u32) << (8 * at);
        }
        hits
    }

    /// For each of the first `count` boxes, a lower bound on the sum to any point in it, as a key for `take_least`.
    /// `corners` has a line of lows and a line of highs for each column.
    #[inline(always)]
    pub fn box_keys<S: Simd>(&self, simd: S, query: &[f64], corners: &[f64], count: usize) -> [f64; FAN] {
        let (zero, corners) = (f64x8::splat(simd, 0.0), &lines(corners)[..2 * query.len()]);
        let [bounds] = self.sums::<S, 1, true>(
            simd,
            query,
            #[inline(always)]
            |k, coordinate| {
                let (low, high) = (f64::load(simd, &corners[2 * k]), f64::load(simd, &corners[2 * k + 1]));
                [(low - coordinate).max(coordinate - high).max(zero)]
            },
        );
        // A tagged infinity would be NaN.
        let keys = f64::tagged(simd, bounds.min_precise(f64::MAX / 2.0), 0);
        let present = f64x8::from_fn(simd, |lane| lane as f64).simd_lt(count as f64);
        present.select(keys, f64x8::splat(simd, f64::INFINITY)).to_array()
    }

    #[inline(always)]
    fn sums<S: Simd, const N: usize, const BOUND: bool>(
        &self,
        simd: S,
        query: &[f64],
        differences: impl Fn(usize, f64x8<S>) -> [f64x8<S>; N],
    ) -> [f64x8<S>; N] {
        macro_rules! plain {
            ($largest:literal, $difference:ident => $term:expr) => {
                striped(
                    simd,
                    query,
                    $largest,
                    #[inline(always)]
                    |k, coordinate| {
                        let mut terms = differences(k, f64x8::splat(simd, coordinate));
                        for term in &mut terms {
                            let $difference = *term;
                            *term = $term;
                        }
                        terms
                    },
                )
            };
        }
        match (self.columns.is_empty() && !self.averaged, self.power) {
            (true, Power::Two) => plain!(false, difference => difference * difference),
            (true, Power::One) => plain!(false, difference => difference.abs()),
            (true, Power::Largest) => plain!(true, difference => difference.abs()),
            _ => self.described_sums::<S, N, BOUND>(simd, query, differences),
        }
    }

    #[inline(always)]
    fn described_sums<S: Simd, const N: usize, const BOUND: bool>(
        &self,
        simd: S,
        query: &[f64],
        differences: impl Fn(usize, f64x8<S>) -> [f64x8<S>; N],
    ) -> [f64x8<S>; N] {
        let zero = f64x8::splat(simd, 0.0);
        let mut totals = [zero; N];
        let mut sums = striped(
            simd,
            query,
            self.power == Power::Largest,
            #[inline(always)]
            |k, coordinate| {
                let column = self.column(k);
                let weight = f64x8::splat(simd, column.weight);
                let gap = if self.averaged || column.free_gaps { zero } else { weight };
                if coordinate.is_nan() {
                    return [gap; N];
                }
                let differences = differences(k, f64x8::splat(simd, coordinate));
                let mut terms = self.vector_terms(simd, column, differences);
                if column.has_gaps {
                    for (term, difference) in terms.iter_mut().zip(differences) {
                        let holds = if BOUND { term.simd_lt(gap) } else { difference.simd_eq(difference) };
                        *term = holds.select(*term, gap);
                    }
                }
                if self.averaged {
                    for (total, difference) in totals.iter_mut().zip(differences) {
                        *total += if BOUND { weight } else { difference.simd_eq(difference).select(weight, zero) };
                    }
                }
                terms
            },
        );
        if self.averaged {
            for (sum, total) in sums.iter_mut().zip(totals) {
                *sum = total.simd_gt(zero).select(*sum / total, f64x8::splat(simd, 1.0));
            }
        }
        sums
    }

    #[inline(always)]
    fn vector_terms<S: Simd, const N: usize>(&self, simd: S, column: &Term, mut terms: [f64x8<S>; N]) -> [f64x8<S>; N] {
        let (zero, weight) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, column.weight));
        macro_rules! each {
            ($difference:ident => $term:expr) => {
                for term in &mut terms {
                    let $difference = *term;
                    *term = $term;
                }
            };
        }
        if column.nominal {
            each!(difference => difference.simd_eq(zero).select(zero, weight));
            return terms;
        }
        each!(difference => difference.abs());
        if column.span != 1.0 {
            each!(size => size / column.span);
        }
        match self.power {
            Power::One | Power::Largest => each!(size => size * weight),
            Power::Two => each!(size => size * size * weight),
            Power::Other(power) => each!(size => rough_power(simd, size, power) * weight),
        }
        terms
    }
}

#[inline(always)]
fn striped<S: Simd, const N: usize>(
    simd: S,
    query: &[f64],
    largest: bool,
    mut terms: impl FnMut(usize, f64) -> [f64x8<S>; N],
) -> [f64x8<S>; N] {
    let zeros = [f64x8::splat(simd, 0.0); N];
    let mut totals = zeros;
    for stripe in 0..query.len().min(STRIPES) {
        let (mut sums, mut k) = (zeros, stripe);
        while k < query.len() {
            for (sum, term) in sums.iter_mut().zip(terms(k, query[k])) {
                *sum = if largest { sum.max(term) } else { *sum + term };
            }
            k += STRIPES;
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = if largest { total.max(sum) } else { *total + sum };
        }
    }
    totals
}

/// The place of the least key, if that is below `limit`. The key is used up.
#[inline(always)]
pub fn take_least<S: Simd>(simd: S, keys: &mut [f64; FAN], limit: f64) -> Option<usize> {
    let vector = f64::load(simd, keys);
    let least = vector.reduce_min();
    f64::store(
        vector.max(vector.simd_eq(least).select(f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, 0.0))),
        keys,
    );
    (least < limit).then(|| least.tag() % FAN)
}

/// The sum of `Power::Two` for rows of whole lines, with each column's `[spans, weights]` if they are not all 1.
#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, left: &[f64], right: &[f64], factors: Option<[&[f64]; 2]>) -> f64 {
    let (mut stripes, pairs) = (f64x8::splat(simd, 0.0), lines(left).iter().zip(lines(right)));
    if let Some([spans, weights]) = factors {
        for ((a, b), (span, weight)) in pairs.zip(lines(spans).iter().zip(lines(weights))) {
            let size = (f64::load(simd, a) - f64::load(simd, b)) / f64::load(simd, span);
            stripes += size * size * f64::load(simd, weight);
        }
    } else {
        for (a, b) in pairs {
            let size = f64::load(simd, a) - f64::load(simd, b);
            stripes += size * size;
        }
    }
    stripes.to_array().into_iter().sum()
}
