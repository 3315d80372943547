//! Rows transposed for the tile kernel.

use fearless_simd::prelude::*;

use super::{Real, lines, lines_mut, padded};
use crate::Result;
use crate::memory::Buffer;

/// Points in panels of `T::LANES`: line `k` of a panel holds coordinate `k` of each of its points.
pub struct Panels<T> {
    values: Buffer<T>,
    dimensions: usize,
}

impl<T: Real> Panels<T> {
    /// Room for `points` points, padded to whole lines, all at the origin.
    pub fn zeros(points: usize, dimensions: usize) -> Result<Self> {
        Ok(Self { values: Buffer::zeros(padded(points).saturating_mul(dimensions))?, dimensions })
    }

    #[inline(always)]
    pub fn panel(&self, index: usize) -> &[T::Line] {
        &lines(&self.values)[index * self.dimensions..][..self.dimensions]
    }

    /// The storage of each run of `points` points, for `pack_dense` or `pack_sparse`.
    pub fn runs_mut(&mut self, points: usize) -> std::slice::ChunksMut<'_, T> {
        self.values.chunks_mut(points * self.dimensions.max(1))
    }

    /// `point(i)` must run on past the point's end, to a whole number of lines.
    #[inline(always)]
    pub fn pack_dense<'a, S: Simd>(
        simd: S,
        dimensions: usize,
        count: usize,
        point: impl Fn(usize) -> &'a [T],
        run: &mut [T],
    ) {
        for (first, panel) in (0..count).step_by(T::LANES).zip(lines_mut(run).chunks_exact_mut(dimensions)) {
            let mut points = [&[] as &[T::Line]; 16];
            for (lane, slot) in points[..T::LANES].iter_mut().enumerate() {
                *slot = lines(point((first + lane).min(count - 1)));
            }
            for (line, out) in panel.chunks_mut(T::LANES).enumerate() {
                transpose::<S, T>(simd, &points, line, out);
            }
        }
    }

    pub fn pack_sparse<'a>(dimensions: usize, points: impl Iterator<Item = &'a [(u32, T)]>, run: &mut [T]) {
        for (index, entries) in points.enumerate() {
            let panel = &mut run[index / T::LANES * T::LANES * dimensions..];
            entries.iter().for_each(|&(k, value)| panel[k as usize * T::LANES + index % T::LANES] = value);
        }
    }
}

/// Copies the blocks above the diagonal of a square, whose side is whole lines, to those below.
#[inline(always)]
pub fn mirror_upper<S: Simd, T: Real>(simd: S, square: &mut [T], side: usize) {
    let (square, per_row) = (lines_mut(square), side / T::LANES);
    let mut block = [square[0]; 16];
    for below in 1..per_row {
        let (upper, lower) = square.split_at_mut(below * side);
        for above in 0..below {
            let mut rows = [&[] as &[T::Line]; 16];
            for (lane, row) in rows[..T::LANES].iter_mut().enumerate() {
                *row = &upper[above * side + lane * per_row..];
            }
            transpose::<S, T>(simd, &rows, below, &mut block[..T::LANES]);
            for (lane, line) in block[..T::LANES].iter().enumerate() {
                lower[lane * per_row + above] = *line;
            }
        }
    }
}

/// Transposes a square by repeated perfect shuffles.
#[inline(always)]
fn transpose<S: Simd, T: Real>(simd: S, points: &[&[T::Line]; 16], line: usize, out: &mut [T::Line]) {
    let mut square = [T::splat(simd, T::ZERO); 16];
    for lane in 0..T::LANES {
        square[lane] = T::load(simd, &points[lane][line]);
    }
    for _ in 0..T::LANES.ilog2() {
        let before = square;
        for pair in 0..T::LANES / 2 {
            (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + T::LANES / 2]);
        }
    }
    for (vector, line) in square.into_iter().zip(out) {
        T::store(vector, line);
    }
}
