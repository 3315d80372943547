//! Work on each column of one dense row. The last vector overlaps the one before, so that there is no scalar tail.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

/// Where each vector starts, in a row of at least one.
#[inline(always)]
fn starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(8)).map(move |line| (8 * line).min(len - 8))
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64], at: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &values[at..at + 8])
}

/// `out = (values - shifts) scales`
#[inline(always)]
pub fn shift_and_scale<S: Simd>(simd: S, values: &[f64], shifts: &[f64], scales: &[f64], out: &mut [f64]) {
    let len = values.len();
    let (shifts, scales, out) = (&shifts[..len], &scales[..len], &mut out[..len]);
    if len < 8 {
        return (0..len).for_each(|at| out[at] = (values[at] - shifts[at]) * scales[at]);
    }
    for at in starts(len) {
        ((load(simd, values, at) - load(simd, shifts, at)) * load(simd, scales, at)).store_slice(&mut out[at..at + 8]);
    }
}
