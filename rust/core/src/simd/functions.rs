//! Vector `exp2` and `tanh`, and the epilogues that turn dot products into kernel values.

use std::f64::consts::LOG2_E;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{Real, Sink, lines, lines_mut};

/// A function of a dot product `p = x·z`. For the first two, `e = p + h(x) + h(z)` with `h(x) = -|x|²/2`, which is
/// minus half the squared distance. For the others, `h` is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epilogue {
    /// `2^e`
    Exp2,
    /// `1 / sqrt(1 - e)`
    InverseRoot,
    /// `p`
    Identity,
    /// `(p + offset)^degree`
    Power { offset: f64, degree: u32 },
    /// `tanh(p + offset)`
    Tanh { offset: f64 },
}

/// Rows of kernel values in the making; row `r` starts at `out[r * stride]`.
pub struct KernelRows<'a, T, H> {
    pub epilogue: Epilogue,
    pub row_h: H,
    pub column_h: &'a [T],
    /// Starting from `h` saves an addition, but a long sum is more accurate if it starts from zero.
    pub h_last: bool,
    pub out: &'a mut [T],
    pub stride: usize,
}

/// The commonest epilogue is fused with the tile. The others follow in `finish`, which keeps the tile's code small.
impl<T: Real, H: Fn(usize) -> T> Sink<T> for KernelRows<'_, T, H> {
    #[inline(always)]
    fn start<S: Simd, const PANELS: usize>(&self, simd: S, row: usize, panel: usize) -> [T::Vector<S>; PANELS] {
        if self.h_last { [T::splat(simd, T::ZERO); PANELS] } else { self.h(simd, row, panel) }
    }

    #[inline(always)]
    fn take<S: Simd, const PANELS: usize>(
        &mut self,
        simd: S,
        row: usize,
        panel: usize,
        products: [T::Vector<S>; PANELS],
    ) {
        let values = self.values(simd, row, panel, products);
        let out = &mut self.out[row * self.stride + panel * T::LANES..][..PANELS * T::LANES];
        for (value, line) in values.into_iter().zip(lines_mut(out)) {
            T::store(value, line);
        }
    }
}

/// Adds each row's `Exp2` values, weighted by column, into that row's one line of `out`. They are never stored.
pub struct WeightedRows<'a, T, H> {
    pub rows: KernelRows<'a, T, H>,
    pub weights: &'a [T],
}

impl<T: Real, H: Fn(usize) -> T> Sink<T> for WeightedRows<'_, T, H> {
    #[inline(always)]
    fn start<S: Simd, const PANELS: usize>(&self, simd: S, row: usize, panel: usize) -> [T::Vector<S>; PANELS] {
        self.rows.start(simd, row, panel)
    }

    #[inline(always)]
    fn take<S: Simd, const PANELS: usize>(
        &mut self,
        simd: S,
        row: usize,
        panel: usize,
        products: [T::Vector<S>; PANELS],
    ) {
        let values = self.rows.values(simd, row, panel, products);
        let line = &mut lines_mut(self.rows.out)[row];
        let mut sum = T::load(simd, line);
        for (value, weights) in values.into_iter().zip(&lines(self.weights)[panel..panel + PANELS]) {
            sum = value.mul_add(T::load(simd, weights), sum);
        }
        T::store(sum, line);
    }
}

impl<T: Real, H: Fn(usize) -> T> KernelRows<'_, T, H> {
    #[inline(always)]
    fn values<S: Simd, const PANELS: usize>(
        &self,
        simd: S,
        row: usize,
        panel: usize,
        mut values: [T::Vector<S>; PANELS],
    ) -> [T::Vector<S>; PANELS] {
        if self.h_last {
            for (value, h) in values.iter_mut().zip(self.h::<S, PANELS>(simd, row, panel)) {
                *value += h;
            }
        }
        if matches!(self.epilogue, Epilogue::Exp2) { exp2::<S, T, PANELS>(simd, values) } else { values }
    }

    #[inline(always)]
    fn h<S: Simd, const PANELS: usize>(&self, simd: S, row: usize, panel: usize) -> [T::Vector<S>; PANELS] {
        let mut sums = [T::splat(simd, (self.row_h)(row)); PANELS];
        for (sum, h) in sums.iter_mut().zip(&lines(self.column_h)[panel..panel + PANELS]) {
            *sum += T::load(simd, h);
        }
        sums
    }

    /// Takes a row whose products were written to `out` without the tile.
    #[inline(always)]
    pub fn take_written<S: Simd>(&mut self, simd: S, row: usize) {
        for panel in 0..self.column_h.len() / T::LANES {
            let products = T::load(simd, &lines(&self.out[row * self.stride..])[panel]);
            let [start] = self.start(simd, row, panel);
            self.take(simd, row, panel, [start + products]);
        }
    }

    #[inline(always)]
    pub fn finish<S: Simd>(&mut self, simd: S, rows: usize) {
        let one = T::splat(simd, T::of(1.0));
        for row in 0..rows {
            let values = lines_mut(&mut self.out[row * self.stride..][..self.column_h.len()]);
            match self.epilogue {
                Epilogue::Identity | Epilogue::Exp2 => return,
                Epilogue::InverseRoot => {
                    for line in values {
                        T::store(one / (one - T::load(simd, line)).max(one).sqrt(), line);
                    }
                }
                Epilogue::Power { offset, degree } => {
                    for line in values {
                        T::store(power::<S, T>(simd, T::load(simd, line) + T::of(offset), degree), line);
                    }
                }
                Epilogue::Tanh { offset } => {
                    for line in values {
                        T::store(tanh::<S, T>(simd, T::load(simd, line) + T::of(offset)), line);
                    }
                }
            }
        }
    }
}

impl Epilogue {
    /// The same function of one `e` or `p`, from the standard library.
    pub fn scalar(self, argument: f64) -> f64 {
        match self {
            Self::Exp2 => argument.exp2(),
            Self::InverseRoot => (1.0 - argument).sqrt().recip(),
            Self::Identity => argument,
            Self::Power { offset, degree } => (argument + offset).powi(degree.min(i32::MAX as u32) as i32),
            Self::Tanh { offset } => (argument + offset).tanh(),
        }
    }
}

/// Rounding can leave an exponent above zero. Points are held in `f32` only if it cannot leave it far above.
#[inline(always)]
fn not_positive<S: Simd, T: Real>(simd: S, x: T::Vector<S>) -> T::Vector<S> {
    if T::IS_DOUBLE { x.min(T::splat(simd, T::ZERO)) } else { x }
}

/// Gives `(n, r, q)` with `2^x = 2^n (1 + r q)`. Several vectors go through each stage together, to hide its latency.
#[inline(always)]
fn exp2_parts<S: Simd, T: Real, const N: usize>(simd: S, x: [T::Vector<S>; N]) -> [[T::Vector<S>; N]; 3] {
    let (mut wholes, mut remainders, mut series) = (x, x, [T::splat(simd, T::EXP2_SERIES[0]); N]);
    for at in 0..N {
        let x = not_positive::<S, T>(simd, x[at]).max(T::splat(simd, T::EXP2_FLOOR));
        wholes[at] = x.round_ties_even();
        remainders[at] = x - wholes[at];
    }
    for &coefficient in &T::EXP2_SERIES[1..] {
        for at in 0..N {
            series[at] = series[at].mul_add(remainders[at], T::splat(simd, coefficient));
        }
    }
    [wholes, remainders, series]
}

/// `2^x`, for `x <= 0`.
#[inline(always)]
fn exp2<S: Simd, T: Real, const N: usize>(simd: S, x: [T::Vector<S>; N]) -> [T::Vector<S>; N] {
    let [mut powers, remainders, series] = exp2_parts::<S, T, N>(simd, x);
    for at in 0..N {
        powers[at] = T::scaled(simd, series[at].mul_add(remainders[at], T::splat(simd, T::of(1.0))), powers[at]);
    }
    powers
}

/// Replaces each vector `$x` of a slice of any length by `$value`.
macro_rules! in_place {
    ($simd:ident, $values:ident, $x:ident => $value:expr) => {
        let (whole, rest) = $values.split_at_mut($values.len() / T::LANES * T::LANES);
        let mut last = [T::ZERO; 16];
        last[..rest.len()].copy_from_slice(rest);
        for line in lines_mut(whole).iter_mut().chain(lines_mut(&mut last[..T::LANES])) {
            let $x = T::load($simd, line);
            T::store($value, line);
        }
        rest.copy_from_slice(&last[..rest.len()]);
    };
}

/// `e^x` in place, for `x <= 0`. Those below `floor` are raised to it.
#[inline(always)]
pub fn exponentiate<S: Simd, T: Real>(simd: S, values: &mut [T], floor: f64) {
    in_place!(simd, values, x => exp2::<S, T, 1>(simd, [x.max(T::splat(simd, T::of(floor))) * T::of(LOG2_E)])[0]);
}

#[inline(always)]
pub fn tanh_in_place<S: Simd, T: Real>(simd: S, values: &mut [T]) {
    in_place!(simd, values, x => tanh::<S, T>(simd, x));
}

/// Makes the highest score zero.
#[inline(always)]
pub fn lower_to_zero<T: Real>(scores: &mut [T]) {
    let highest = scores.iter().fold(scores[0], |highest, &score| if score > highest { score } else { highest });
    scores.iter_mut().for_each(|score| *score -= highest);
}

/// By way of `exp(-2|x|) - 1`, formed without cancellation near zero.
#[inline(always)]
fn tanh<S: Simd, T: Real>(simd: S, x: T::Vector<S>) -> T::Vector<S> {
    let [[whole], [remainder], [series]] = exp2_parts::<S, T, 1>(simd, [x.abs() * T::of(-2.0 * LOG2_E)]);
    let scale = T::power_of_two(whole);
    let below_one = scale.mul_add(remainder * series, scale - T::of(1.0));
    (below_one / (below_one + T::of(2.0))).copysign(x)
}

#[inline(always)]
fn power<S: Simd, T: Real>(simd: S, base: T::Vector<S>, degree: u32) -> T::Vector<S> {
    match degree {
        0 => T::splat(simd, T::of(1.0)),
        2 => base * base,
        3 => base * base * base,
        _ => {
            let mut result = base;
            for bit in (0..degree.ilog2()).rev() {
                result *= result;
                if degree >> bit & 1 == 1 {
                    result *= base;
                }
            }
            result
        }
    }
}

/// `base^power`, as if the base were off by up to 5e-5 of itself and the result by 1e-5. A result outside the normal
/// range is brought just inside it.
#[inline(always)]
pub(super) fn rough_power<S: Simd>(simd: S, base: f64x8<S>, power: f64) -> f64x8<S> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const WHOLE: f64 = (1_u64 << FRACTION_BITS) as f64;
    let bits = base.to_bits();
    let exponent = f64x8::from_bits((bits >> FRACTION_BITS) | WHOLE.to_bits()) - (WHOLE + 1023.0);
    let mantissa = f64x8::from_bits(bits & ((1 << FRACTION_BITS) - 1) | 1.0_f64.to_bits());
    // Taylor's series for the logarithm about 1.5.
    let (x, mut series) = (f64x8::splat(simd, 1.0) - mantissa * (1.0 / 1.5), f64x8::splat(simd, 0.0));
    for order in (1..=7).rev() {
        series = series.mul_add(x, f64x8::splat(simd, -LOG2_E / f64::from(order)));
    }
    let logarithm = (series.mul_add(x, exponent + 1.5_f64.log2()) * power).max(-1022.0).min(1022.0);
    let whole = logarithm.round_ties_even();
    let mut series = f64x8::splat(simd, 0.0);
    for &coefficient in f64::EXP2_SERIES[6..].iter().chain(&[1.0]) {
        series = series.mul_add(logarithm - whole, f64x8::splat(simd, coefficient));
    }
    base.simd_lt(f64::MIN_POSITIVE).select(f64x8::splat(simd, 0.0), series * f64::power_of_two(whole))
}
