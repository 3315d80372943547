//! Least squares by Cholesky's method in twice the precision.
//!
//! The normal equations square the condition number, but with 28 digits to spend, that loses no more than a QR
//! factorisation in `f64` would, and mostly nothing at all. They need one pass over the rows, and no copy of them.

use super::design::Design;
use super::squares::Squares;
use super::twofold::Twofold;
use crate::Result;
use crate::error::require;
use crate::memory::zeros;
use crate::parallel::ExecutionContext;
use crate::simd::{dot, vectorized};

/// The share of a column's length that our arithmetic cannot resolve.
const RESOLUTION: f64 = 2e-13;
/// The share of a column's length, before its shift, that is rounding in the data.
const DATA_ROUNDING: f64 = 2.0 * f64::EPSILON;

/// For `d` columns and `m` targets. Matrices are by rows.
pub struct Solved {
    /// `d × (d + m)`: the `R` of the weighted columns and targets. A column that is not kept has a row of zeros.
    pub factor: Vec<f64>,
    /// `d`: false for a column that is not allowed, or is a combination of earlier ones to within rounding.
    pub kept: Vec<bool>,
    /// `m × d`, and what rounding took from each.
    pub coefficients: Vec<f64>,
    pub remainders: Vec<f64>,
    /// `m × m`: the sums of products of the residuals. They are zero for a target that is fitted to within rounding.
    pub residuals: Vec<f64>,
}

/// `targets` must be dense, with no intercept. No weight may be above one.
pub fn least_squares(
    context: &ExecutionContext,
    design: &Design,
    targets: &Design,
    weights: &[f64],
    allowed: &[bool],
) -> Result<Solved> {
    let (columns, count) = (design.width(), targets.width());
    let agrees = targets.rows() == design.rows() && weights.len() == design.rows() && allowed.len() == columns;
    require(agrees && targets.first == 0 && !targets.matrix.is_sparse(), "the targets do not match the table")?;
    let (mut squares, width) = (Squares::of(context, design, targets, weights)?, columns + count);
    let lengths: Vec<f64> = (0..width).map(|j| squares.get(j, j).high.sqrt()).collect();
    let offsets = [design, targets].into_iter().flat_map(|table| {
        let shifts = table.shifts.iter().zip(table.scales).map(|(shift, scale)| (shift * scale).abs());
        std::iter::repeat_n(0.0, table.first).chain(shifts)
    });
    let root_of_weights = weights.iter().sum::<f64>().sqrt();
    let noises = lengths.iter().zip(offsets).map(|(length, offset)| {
        // A constant column has no noise to pass on, however large it is.
        if *length > 0.0 { RESOLUTION * length + DATA_ROUNDING * offset * root_of_weights } else { 0.0 }
    });
    let noises: Vec<f64> = noises.collect();
    let (mut kept, mut is_explained) = (Vec::with_capacity(columns), Vec::with_capacity(width));
    for j in 0..width {
        context.check_cancelled()?;
        vectorized!(_ => eliminate(&mut squares, j, j.min(columns), width));
        let rest = squares.get(j, j).high.max(0.0).sqrt();
        is_explained
            .push(rest <= noises[j] || (rest < 0.01 * lengths[j] && rest <= noise(&squares, &kept, &noises, j)));
        if j < columns {
            kept.push(allowed[j] && !is_explained[j]);
            let pivot = squares.get(j, j).sqrt();
            vectorized!(_ => for k in j..width {
                squares.set(j, k, if kept[j] { squares.get(j, k) / pivot } else { Twofold::default() });
            });
        }
    }
    let mut factor = zeros(columns * width)?;
    for (j, row) in factor.chunks_mut(width.max(1)).enumerate() {
        (j..width).for_each(|k| row[k] = squares.get(j, k).high);
    }
    let (mut coefficients, mut remainders, mut residuals) = (Vec::new(), Vec::new(), Vec::new());
    for target in columns..width {
        context.check_cancelled()?;
        let solution = vectorized!(_ => back_substitute(&squares, &kept, target));
        coefficients.extend(solution.iter().map(|value| value.high));
        remainders.extend(solution.iter().map(|value| value.low));
        residuals.extend((columns..width).map(|other| match is_explained[target] || is_explained[other] {
            true => 0.0,
            false => squares.get(target.min(other), target.max(other)).high,
        }));
    }
    Ok(Solved { factor, kept, coefficients, remainders, residuals })
}

/// Takes from row `j` what the first `done` rows of the factor account for.
#[inline(always)]
fn eliminate(squares: &mut Squares, j: usize, done: usize, width: usize) {
    let stride = squares.stride;
    let ((highs, high_row), (lows, low_row)) =
        (squares.highs.split_at_mut(j * stride), squares.lows.split_at_mut(j * stride));
    for (highs, lows) in highs.chunks(stride).zip(lows.chunks(stride)).take(done).filter(|row| row.0[j] != 0.0) {
        let factor = -Twofold::new(highs[j], lows[j]);
        let terms = highs[j..width].iter().zip(&lows[j..width]);
        for ((high, low), (&a, &b)) in high_row[j..width].iter_mut().zip(&mut low_row[j..width]).zip(terms) {
            (factor * Twofold::new(a, b)).add_to(high, low);
        }
    }
}

#[inline(always)]
fn back_substitute(squares: &Squares, kept: &[bool], target: usize) -> Vec<Twofold> {
    let mut solution = vec![Twofold::default(); kept.len()];
    for j in (0..kept.len()).rev().filter(|&j| kept[j]) {
        let mut rest = squares.get(j, target);
        for (k, &value) in solution.iter().enumerate().skip(j + 1) {
            rest = rest - squares.get(j, k) * value;
        }
        solution[j] = rest / squares.get(j, j);
    }
    solution
}

/// The noise in column `j` and in the combination of earlier columns that comes nearest to it.
fn noise(squares: &Squares, kept: &[bool], noises: &[f64], j: usize) -> f64 {
    let mut shares = vec![0.0; kept.len()];
    for i in (0..kept.len()).rev().filter(|&i| kept[i]) {
        let row = &squares.highs[i * squares.stride..];
        shares[i] = (row[j] - vectorized!(simd => dot(simd, &row[i..kept.len()], &shares[i..]))) / row[i];
    }
    noises[j] + shares.iter().zip(noises).map(|(share, noise)| share.abs() * noise).sum::<f64>()
}
