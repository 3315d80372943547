//! Rows made ready for the tile kernel: centred, scaled and rounded to the working precision.

use super::Frame;
use crate::Result;
use crate::matrix::{Matrix, Row};
use crate::memory::{reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{Real, Simd, add_multiple, dot, for_each_difference, vectorized};

/// Points are prepared, and stored, this many at a time.
const PART: usize = 256;

pub struct Points<'a, T> {
    pub(super) frame: &'a Frame,
    matrix: &'a Matrix<'a>,
    rows: Vec<u32>,
    parts: Vec<Part<T>>,
    squared_norms: Vec<f64>,
    sparse: bool,
}

/// Either `values`, or `entries` and their `ends`.
#[derive(Default)]
struct Part<T> {
    values: Vec<T>,
    entries: Vec<(u32, T)>,
    ends: Vec<usize>,
}

impl<'a, T: Real> Points<'a, T> {
    /// Point `i` is row `rows[i]` of the matrix.
    pub fn new(context: &ExecutionContext, frame: &'a Frame, matrix: &'a Matrix<'a>, rows: Vec<u32>) -> Result<Self> {
        let sparse = frame.has_sparse_rows() || (matrix.is_sparse() && frame.suits_any_sparse_rows());
        let mut squared_norms = zeros(rows.len())?;
        let work = 16 * rows.len() * matrix.row_length();
        let parts = context.map(work, rows.chunks(PART).zip(squared_norms.chunks_mut(PART)), |(rows, norms)| {
            if sparse {
                vectorized!(simd => Part::sparse(simd, frame, matrix, rows, norms))
            } else {
                vectorized!(simd => Part::dense(simd, frame, matrix, rows, norms))
            }
        })?;
        Ok(Self { frame, matrix, rows, parts, squared_norms, sparse })
    }

    pub fn squared_norms(&self) -> &[f64] {
        &self.squared_norms
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.sparse
    }

    /// The `h` of `Epilogue`.
    #[inline(always)]
    pub(super) fn h(&self, point: u32) -> T {
        if self.frame.family.is_of_distances() { T::of(-0.5 * self.squared_norms[point as usize]) } else { T::ZERO }
    }

    pub(super) fn row_number(&self, point: u32) -> u32 {
        self.rows[point as usize]
    }

    pub(super) fn original(&self, point: u32) -> Row<'_> {
        self.matrix.row(self.row_number(point) as usize)
    }

    pub fn matrix(&self) -> &'a Matrix<'a> {
        self.matrix
    }

    #[inline(always)]
    pub(super) fn values(&self, point: u32) -> &[T] {
        &self.values_onward(point)[..self.frame.dimensions]
    }

    /// The point's values, and at least a line more.
    #[inline(always)]
    pub(super) fn values_onward(&self, point: u32) -> &[T] {
        &self.parts[point as usize / PART].values[point as usize % PART * self.frame.dimensions..]
    }

    #[inline(always)]
    pub(super) fn entries(&self, point: u32) -> &[(u32, T)] {
        let (part, at) = (&self.parts[point as usize / PART], point as usize % PART);
        &part.entries[part.ends[at]..part.ends[at + 1]]
    }

    /// `vector += factor point`
    #[inline(always)]
    pub fn add_to(&self, point: u32, factor: T, vector: &mut [T]) {
        if self.sparse {
            self.entries(point).iter().for_each(|&(k, value)| vector[k as usize] += factor * value);
        } else {
            add_multiple(vector, factor, self.values(point));
        }
    }

    /// Zeroes a vector that is a sum of these points, in time that does not depend on its length.
    pub fn clear(&self, points: impl Iterator<Item = u32>, vector: &mut [T]) {
        if self.sparse {
            points.flat_map(|point| self.entries(point)).for_each(|&(k, _)| vector[k as usize] = T::ZERO);
        } else {
            vector.fill(T::ZERO);
        }
    }

    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, point: u32, vector: &[T]) -> T {
        if self.sparse {
            self.entries(point).iter().fold(T::ZERO, |sum, &(k, value)| sum + value * vector[k as usize])
        } else {
            dot(simd, self.values(point), vector)
        }
    }

    /// Adds each point's product with `vector` to its place in `out`.
    pub fn add_dots(&self, context: &ExecutionContext, points: &[u32], vector: &[T], out: &mut [f64]) -> Result<()> {
        const TASK: usize = 1024;
        let work = 8 * points.len() * self.frame.cost();
        context.for_each(work, points.chunks(TASK).zip(out.chunks_mut(TASK)), |(points, out)| {
            vectorized!(simd => for (&point, out) in points.iter().zip(out) {
                *out += self.dot(simd, point, vector).wide();
            });
            Ok(())
        })
    }

    pub fn dimensions(&self) -> usize {
        self.frame.dimensions
    }
}

impl<T: Real> Part<T> {
    #[inline(always)]
    fn dense<S: Simd>(simd: S, frame: &Frame, matrix: &Matrix, rows: &[u32], norms: &mut [f64]) -> Result<Self> {
        let scale = frame.factor.sqrt();
        let mut values = zeros::<T>(rows.len() * frame.dimensions + T::LANES)?;
        let mut exact = zeros::<f64>(frame.dimensions)?;
        for ((&row, point), norm) in rows.iter().zip(values.chunks_exact_mut(frame.dimensions)).zip(norms) {
            if let (Row::Dense(row), Row::Dense(centre)) = (matrix.row(row as usize), frame.centre()) {
                for ((exact, value), centre) in exact.iter_mut().zip(row).zip(centre) {
                    *exact = (value - centre) * scale;
                }
            } else {
                exact.fill(0.0);
                matrix.row(row as usize).differences(frame.centre(), |k, difference| exact[k] = difference * scale);
            }
            // The norm is that of the rounded point, so that rounding only moves the point.
            for (rounded, exact) in point.iter_mut().zip(&mut exact) {
                *rounded = T::of(*exact);
                *exact = rounded.wide();
            }
            *norm = dot(simd, &exact, &exact);
        }
        Ok(Self { values, ..Self::default() })
    }

    #[inline(always)]
    fn sparse<S: Simd>(simd: S, frame: &Frame, matrix: &Matrix, rows: &[u32], norms: &mut [f64]) -> Result<Self> {
        let scale = frame.factor.sqrt();
        let (mut entries, mut ends) = (Vec::new(), Vec::with_capacity(rows.len() + 1));
        reserve(&mut entries, rows.len() * matrix.row_length().min(2 + frame.nonzeros as usize * 5 / 4))?;
        ends.push(0);
        for (&row, norm) in rows.iter().zip(norms) {
            let (row, mut squares) = (matrix.row(row as usize), 0.0);
            reserve(&mut entries, row.stored() + frame.centre().stored())?;
            let mut keep = |k: usize, difference: f64| {
                let value = T::of(difference * scale);
                entries.push((k as u32, value));
                squares += value.wide() * value.wide();
            };
            match (row, frame.centre()) {
                (Row::Dense(row), Row::Dense(centre)) => for_each_difference(simd, row, centre, keep),
                (row, centre) => row.differences(centre, |k, difference| {
                    if difference != 0.0 {
                        keep(k, difference)
                    }
                }),
            }
            *norm = squares;
            ends.push(entries.len());
        }
        Ok(Self { entries, ends, ..Self::default() })
    }
}
