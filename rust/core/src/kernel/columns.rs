//! Points packed as the columns of a kernel block.

use std::ops::Range;

use super::Points;
use super::frame::far_norm;
use crate::Result;
use crate::matrix::Matrix;
use crate::memory::Buffer;
use crate::parallel::ExecutionContext;
use crate::postings::Postings;
use crate::simd::{
    Epilogue, KernelRows, Panels, Real, TILE_ROWS, WeightedRows, dense_products, padded, row_dots, sparse_products,
    vectorized,
};

/// Points packed by one task.
const RUN: usize = 512;
/// Rows whose `h` is gathered at a time.
const BATCH: usize = 8 * TILE_ROWS;

/// Up to this many coordinates, a product may start from `h`.
const NARROW: usize = 32;

fn is_far<T: Real>(h: T) -> bool {
    h < T::of(-0.5 * far_norm::<T>())
}

pub struct Columns<T> {
    packed: Packed<T>,
    h: Buffer<T>,
    /// Each column's row in the table that it came from.
    rows: Vec<u32>,
}

enum Packed<T> {
    Panels(Panels<T>),
    Postings(Postings<T>),
}

impl<T: Real> Columns<T> {
    pub fn new(context: &ExecutionContext, points: &Points<T>, chosen: &[u32]) -> Result<Self> {
        // The padding repeats the last point, whose exponents would overflow without its `h`.
        let mut h = Buffer::filled(padded(chosen.len()), chosen.last().map_or(T::ZERO, |&point| points.h(point)))?;
        h.iter_mut().zip(chosen).for_each(|(h, &point)| *h = points.h(point));
        let rows = chosen.iter().map(|&point| points.row_number(point)).collect();
        if points.frame.has_sparse_columns() {
            let entries = chosen.iter().map(|&point| points.entries(point).iter().copied());
            return Ok(Self { packed: Packed::Postings(Postings::new(entries, points.dimensions())?), h, rows });
        }
        let dimensions = points.dimensions();
        let mut panels = Panels::zeros(chosen.len(), dimensions)?;
        context.for_each(16 * chosen.len() * dimensions, chosen.chunks(RUN).zip(panels.runs_mut(RUN)), |(chosen, run)| {
            if points.is_sparse() {
                Panels::pack_sparse(dimensions, chosen.iter().map(|&point| points.entries(point)), run);
            } else {
                vectorized!(simd => Panels::pack_dense(simd, dimensions, chosen.len(), |at| points.values_onward(chosen[at]), run));
            }
            Ok(())
        })?;
        Ok(Self { packed: Packed::Panels(panels), h, rows })
    }

    /// The number of columns, padded to whole lines. The padding holds finite values of no meaning.
    pub fn width(&self) -> usize {
        self.h.len()
    }

    /// How many columns to ask for at a time.
    pub fn strip(&self) -> usize {
        match self.packed {
            Packed::Panels(_) => 8 * T::LANES,
            Packed::Postings(_) => 8192,
        }
    }

    /// Writes the kernel values of `rows` with a span of whole lines of columns; row `r` starts at `out[r * stride]`.
    ///
    /// `origin` is the table that the columns came from. Each value depends only on its two points.
    pub fn block(
        &self,
        origin: &Matrix,
        points: &Points<T>,
        rows: &[u32],
        span: Range<usize>,
        out: &mut [T],
        stride: usize,
    ) {
        let run = span.start / T::LANES..span.end / T::LANES;
        let (epilogue, column_h) = (points.frame.epilogue, &self.h[span.clone()]);
        let mut far = false;
        for (rows, out) in rows.chunks(BATCH).zip(out.chunks_mut(BATCH * stride)) {
            let mut row_h = [T::ZERO; BATCH];
            for (h, &row) in row_h.iter_mut().zip(rows) {
                *h = points.h(row);
                far |= is_far(*h);
            }
            let (run, row_h) = (run.clone(), |at: usize| row_h[at]);
            let mut sink = KernelRows { epilogue, row_h, column_h, h_last: points.dimensions() > NARROW, out, stride };
            match &self.packed {
                Packed::Panels(panels) if points.is_sparse() => vectorized!(simd => {
                    sparse_products(simd, rows.len(), |at| points.entries(rows[at]), panels, run, &mut sink);
                }),
                Packed::Panels(panels) => vectorized!(simd => {
                    dense_products(simd, rows.len(), |at| points.values(rows[at]), panels, run, &mut sink);
                }),
                Packed::Postings(postings) => vectorized!(simd => for (at, &row) in rows.iter().enumerate() {
                    postings.products(points.entries(row), span.start, &mut sink.out[at * stride..][..span.len()]);
                    sink.take_written(simd, at);
                }),
            }
            vectorized!(simd => sink.finish(simd, rows.len()));
        }
        if far {
            for (at, &row) in rows.iter().enumerate().filter(|(_, row)| is_far(points.h(**row))) {
                self.redo_cancelled(origin, points, row, span.start, &mut out[at * stride..][..span.len()]);
            }
        }
    }

    /// `sums[r] += Σ weights[c] K(rows[r], c)`, a span at a time, if the frame `can_sum`. The bits are those that
    /// `block` and then `row_dots` would give.
    pub fn add_sums(
        &self,
        origin: &Matrix,
        points: &Points<T>,
        rows: &[u32],
        spans: impl Iterator<Item = Range<usize>>,
        weights: &[T],
        sums: &mut [f64],
    ) -> Result<()> {
        let Packed::Panels(panels) = &self.packed else { unreachable!("see can_sum") };
        // Whole tiles, since a short one would hand its last row over again.
        let count = rows.len();
        let tiled = if count % TILE_ROWS > 2 { count.next_multiple_of(TILE_ROWS) } else { count };
        let numbers = (0..tiled).map(|at| rows[at.min(count - 1)]);
        let row_h: Vec<T> = numbers.clone().map(|row| points.h(row)).collect();
        let values: Vec<&[T]> =
            if points.is_sparse() { Vec::new() } else { numbers.map(|row| points.values(row)).collect() };
        let far: Vec<usize> = (0..count).filter(|&at| is_far(row_h[at])).collect();
        let (mut partial, ones) = (Buffer::<T>::zeros(tiled * T::LANES)?, [T::of(1.0); 16]);
        let (row_h, h_last) = (|at: usize| row_h[at], points.dimensions() > NARROW);
        for span in spans {
            partial.fill(T::ZERO);
            let (run, column_h) = (span.start / T::LANES..span.end / T::LANES, &self.h[span.clone()]);
            let weights = &weights[span.clone()];
            vectorized!(simd => {
                let (epilogue, out) = (Epilogue::Exp2, &mut *partial);
                let kernel_rows = KernelRows { epilogue, row_h, column_h, h_last, out, stride: T::LANES };
                let mut sink = WeightedRows { rows: kernel_rows, weights };
                if points.is_sparse() {
                    sparse_products(simd, count, |at| points.entries(rows[at]), panels, run, &mut sink);
                } else if h_last {
                    dense_products(simd, tiled, |at| values[at], panels, run, &mut sink);
                } else {
                    // A copy of its own, in which `h_last` is known, makes a short tile a tenth faster.
                    sink.rows.h_last = false;
                    dense_products(simd, tiled, |at| values[at], panels, run, &mut sink);
                }
            });
            for &at in &far {
                let mut values = Buffer::zeros(span.len())?;
                self.block(origin, points, &rows[at..=at], span.clone(), &mut values, span.len());
                let line = &mut partial[at * T::LANES..][..T::LANES];
                line.fill(T::ZERO);
                vectorized!(simd => row_dots(simd, (1, |_| &*values), (1, |_| weights), |_, _, sum| line[0] = sum));
            }
            let line = |at: usize| &partial[at * T::LANES..][..T::LANES];
            vectorized!(simd => row_dots(simd, (count, line), (1, |_| &ones[..T::LANES]), |at, _, sum| sums[at] += sum.wide()));
        }
        Ok(())
    }

    /// Recomputes by subtraction the values of pairs that are near each other and far from the centre. The choice is
    /// the same whichever of the two is the row, so the kernel matrix stays symmetric to the bit.
    #[cold]
    fn redo_cancelled(&self, origin: &Matrix, points: &Points<T>, row: u32, first: usize, values: &mut [T]) {
        let (frame, norm) = (points.frame, -2.0 * points.h(row).wide());
        let trusted_below = frame.trusted_below::<T>(norm);
        if values.iter().fold(true, |all, &value| all & (value.wide() < trusted_below)) {
            return;
        }
        for ((value, &column), h) in values.iter_mut().zip(self.rows.iter().skip(first)).zip(&self.h[first..]) {
            let is_trusted = |limit: f64| value.wide() < limit;
            if !is_trusted(trusted_below) && !is_trusted(frame.trusted_below::<T>(norm.min(-2.0 * h.wide()))) {
                let distance = points.original(row).squared_distance(origin.row(column as usize));
                *value = T::of(frame.epilogue.scalar(-0.5 * frame.factor * distance));
            }
        }
    }
}
