//! Sums of outer products over a block of rows, plain or in twice the precision.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{Real, lines, lines_mut};

const LANES: usize = f64::LANES;

/// Rows laid end to end, `stride` numbers apart. The stride is whole lines.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f64],
    pub stride: usize,
}

/// `out[i][j] += Σ left[r][i] right[r][j]` for `i < height`. `out` has the stride of `right`, and `height` rounded up
/// to a whole line of rows. With `upper`, what lies below the diagonal may be left out.
#[inline(always)]
pub fn add_outer_products<S: Simd>(
    simd: S,
    (left, height): (Strided, usize),
    (right, width): (Strided, usize),
    upper: bool,
    out: &mut [f64],
) {
    let mut sums = Sums { left, right, width, upper, peaks: &[], highs: out, lows: &mut [] };
    match (S::f64s::LEN, height) {
        (_, 1 | 2) => sums.add::<S, false, 1, 4>(simd, height),
        (8, _) => sums.add::<S, false, 8, 2>(simd, height),
        _ => sums.add::<S, false, 4, 1>(simd, height),
    }
}

/// The upper triangle of `rowsᵀ rows`, added to `highs + lows` with errors of about 2⁻⁹⁴ of `peaks[i] peaks[j]`.
/// `peaks` holds each column's largest magnitude.
#[inline(always)]
pub fn add_exact_squares<S: Simd>(
    simd: S,
    (rows, width): (Strided, usize),
    peaks: &[f64],
    highs: &mut [f64],
    lows: &mut [f64],
) {
    let mut sums = Sums { left: rows, right: rows, width, upper: true, peaks, highs, lows };
    if S::f64s::LEN == 8 { sums.add::<S, true, 4, 2>(simd, width) } else { sums.add::<S, true, 2, 1>(simd, width) }
}

struct Sums<'a> {
    left: Strided<'a>,
    right: Strided<'a>,
    width: usize,
    upper: bool,
    peaks: &'a [f64],
    highs: &'a mut [f64],
    lows: &'a mut [f64],
}

impl Sums<'_> {
    #[inline(always)]
    fn add<S: Simd, const EXACT: bool, const HIGH: usize, const WIDE: usize>(&mut self, simd: S, height: usize) {
        let end = self.width.div_ceil(LANES);
        for i in (0..height).step_by(HIGH) {
            let mut line = if self.upper { i / LANES } else { 0 };
            while line + WIDE <= end {
                self.tile::<S, EXACT, HIGH, WIDE>(simd, i, line);
                line += WIDE;
            }
            for line in line..end {
                self.tile::<S, EXACT, HIGH, 1>(simd, i, line);
            }
        }
    }

    /// An exact sum starts from a bias that dwarfs its terms. Then each addition's rounding error takes only a
    /// subtraction and a second multiply-add to find.
    #[inline(always)]
    fn tile<S: Simd, const EXACT: bool, const HIGH: usize, const WIDE: usize>(
        &mut self,
        simd: S,
        first: usize,
        line: usize,
    ) {
        let (left, right) = (self.left, self.right);
        let zeros = [[f64x8::splat(simd, 0.0); WIDE]; HIGH];
        let (mut biases, mut errors) = (zeros, zeros);
        for (i, biases) in biases.iter_mut().enumerate().filter(|_| EXACT) {
            let factor = (4 * right.values.len() / right.stride) as f64 * self.peaks[first + i];
            for (j, bias) in biases.iter_mut().enumerate() {
                *bias = f64::load(simd, &lines(self.peaks)[line + j]) * factor;
            }
        }
        let mut sums = biases;
        for (lefts, rights) in left.values.chunks_exact(left.stride).zip(right.values.chunks_exact(right.stride)) {
            let (lefts, rights) = (&lefts[first..first + HIGH], &lines(rights)[line..line + WIDE]);
            for i in 0..HIGH {
                let a = f64x8::splat(simd, lefts[i]);
                for j in 0..WIDE {
                    let (b, before) = (f64::load(simd, &rights[j]), sums[i][j]);
                    sums[i][j] = a.mul_add(b, before);
                    if EXACT {
                        errors[i][j] += a.mul_add_precise(b, before - sums[i][j]);
                    }
                }
            }
        }
        for i in 0..HIGH {
            for j in 0..WIDE {
                let at = (first + i) * right.stride / LANES + line + j;
                let high = &mut lines_mut(self.highs)[at];
                let (before, term) = (f64::load(simd, high), sums[i][j] - biases[i][j]);
                let sum = before + term;
                f64::store(sum, high);
                if EXACT {
                    let (low, taken) = (&mut lines_mut(self.lows)[at], sum - before);
                    let lost = (before - (sum - taken)) + (term - taken) + errors[i][j];
                    // Folding the low part back keeps it too small to gather rounding errors of its own.
                    let rest = f64::load(simd, low) + lost;
                    f64::store(rest - ((sum + rest) - sum), low);
                    f64::store(sum + rest, high);
                }
            }
        }
    }
}
