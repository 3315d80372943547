//! The weighted sums of squares and products of a design's columns and its targets, in twice the precision.

use super::design::{Design, blocks, stride_for};
use super::twofold::Twofold;
use crate::Result;
use crate::memory::{Buffer, Slab};
use crate::parallel::ExecutionContext;
use crate::simd::{add_exact_squares, vectorized};

/// An upper triangle, by rows. Each entry is the sum of its high and low parts.
pub(super) struct Squares {
    pub highs: Slab<f64>,
    pub lows: Slab<f64>,
    pub stride: usize,
}

impl Squares {
    fn zeros(width: usize) -> Result<Self> {
        let stride = stride_for(width);
        let size = width.next_multiple_of(8).saturating_mul(stride);
        Ok(Self { highs: Slab::for_sums(size)?, lows: Slab::for_sums(size)?, stride })
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> Twofold {
        Twofold::new(self.highs[row * self.stride + column], self.lows[row * self.stride + column])
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: Twofold) {
        (self.highs[row * self.stride + column], self.lows[row * self.stride + column]) = (value.high, value.low);
    }

    /// Each row is multiplied by the root of its weight. That rounds the data, which harms less than rounding products.
    pub fn of(context: &ExecutionContext, design: &Design, targets: &Design, weights: &[f64]) -> Result<Self> {
        let (columns, width) = (design.width(), design.width() + targets.width());
        let work = design.work(2 * design.matrix.row_length());
        let mut parts = context.map(work, design.parts(work, 2 * width * width).into_iter(), |part| {
            let (mut squares, mut block) = (Self::zeros(width)?, design.block(targets.width())?);
            let (mut peaks, mut entries) = (Buffer::<f64>::zeros(block.stride)?, Vec::new());
            for rows in blocks(part) {
                context.check_cancelled()?;
                vectorized!(simd => {
                    design.unpack(simd, rows.clone(), &mut block);
                    peaks.fill(0.0);
                    if block.is_sparse() {
                        for (at, row) in rows.enumerate().filter(|row| weights[row.1] > 0.0) {
                            targets.write(simd, row, &mut peaks);
                            let all = block.nonzeros(at).iter().copied().chain((columns..width).zip(peaks.iter().copied()));
                            let root = weights[row].sqrt();
                            entries.clear();
                            entries.extend(all.map(|(column, value)| (column, root * value)));
                            squares.add_sparse(&entries);
                        }
                    } else {
                        for (row, values) in rows.zip(block.values.chunks_exact_mut(block.stride)) {
                            targets.write(simd, row, &mut values[columns..]);
                            if weights[row] != 1.0 {
                                let root = weights[row].sqrt();
                                values.iter_mut().for_each(|value| *value = if root > 0.0 { root * *value } else { 0.0 });
                            }
                        }
                        for values in block.dense().values.chunks_exact(block.stride) {
                            for (peak, value) in peaks.iter_mut().zip(values) {
                                *peak = if value.abs() > *peak { value.abs() } else { *peak };
                            }
                        }
                        add_exact_squares(simd, (block.dense(), width), &peaks, &mut squares.highs, &mut squares.lows);
                    }
                });
            }
            Ok(squares)
        })?;
        let mut total = parts.pop().map_or_else(|| Self::zeros(width), Ok)?;
        for part in parts {
            let terms = part.highs.iter().zip(part.lows.iter());
            for ((high, low), (&a, &b)) in total.highs.iter_mut().zip(total.lows.iter_mut()).zip(terms) {
                Twofold::new(a, b).add_to(high, low);
            }
        }
        Ok(total)
    }

    #[inline(always)]
    fn add_sparse(&mut self, entries: &[(usize, f64)]) {
        for (at, &(row, a)) in entries.iter().enumerate() {
            let (highs, lows) = (&mut self.highs[row * self.stride..], &mut self.lows[row * self.stride..]);
            for &(column, b) in &entries[at..] {
                Twofold::product(a, b).add_to(&mut highs[column], &mut lows[column]);
            }
        }
    }
}
