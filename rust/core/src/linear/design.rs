//! A table seen as the rows of a regression: a one for the intercept, then `(x - shift) scale` for each column.

use std::ops::Range;

use crate::Result;
use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::memory::{Buffer, reserve};
use crate::parallel::ExecutionContext;
use crate::simd::{
    Simd, Strided, add_outer_products, exponentiate, lower_to_zero, row_dots, shift_and_scale, vectorized,
};

/// Rows that are unpacked at a time.
pub(super) const BLOCK: usize = 96;
/// The most numbers in all the partial sums of one pass.
const MOST_PARTIAL: usize = 1 << 24;

pub struct Design<'a> {
    pub(super) matrix: &'a Matrix<'a>,
    pub(super) shifts: &'a [f64],
    pub(super) scales: &'a [f64],
    /// One with an intercept, and otherwise zero.
    pub(super) first: usize,
    /// For a sparse table, the shifts that are not zero.
    centre: (Vec<i32>, Vec<f64>),
}

/// Some rows of a design.
pub(super) struct Block {
    pub rows: usize,
    pub width: usize,
    /// That of `values`, and of any coefficients or sums that go with the block.
    pub stride: usize,
    /// If dense, the rows padded with zeros.
    pub values: Buffer<f64>,
    /// If sparse, the nonzeros and the place where each row's start.
    pub entries: Vec<(usize, f64)>,
    pub starts: Vec<usize>,
}

/// An odd number of whole lines, so that the rows of a block do not compete for the same cache sets.
pub(super) fn stride_for(width: usize) -> usize {
    8 * (width.div_ceil(8) | 1)
}

impl<'a> Design<'a> {
    pub fn new(matrix: &'a Matrix<'a>, shifts: &'a [f64], scales: &'a [f64], intercept: bool) -> Result<Self> {
        let agrees = shifts.len() == matrix.columns() && scales.len() == matrix.columns();
        require(agrees, "X does not have the model's columns")?;
        let is_shifted = || shifts.iter().fold(false, |any, &shift| any | (shift != 0.0));
        let listed = if matrix.is_sparse() && is_shifted() { shifts } else { &[] };
        let centre = Row::Dense(listed).nonzeros().map(|(column, shift)| (column as i32, shift)).unzip();
        Ok(Self { matrix, shifts, scales, first: intercept.into(), centre })
    }

    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    pub fn width(&self) -> usize {
        self.first + self.matrix.columns()
    }

    /// The rough number of multiply-adds in a pass that takes this many for each stored value.
    pub fn work(&self, per_value: usize) -> usize {
        let slowness = if self.matrix.is_sparse() { 4 } else { 1 };
        (slowness * self.rows() * (self.matrix.row_length() + 8)).saturating_mul(per_value + 16)
    }

    /// `out[r][k]` is row `r` times the `k`th of `count` coefficients, which are laid end to end. Given a number of
    /// `classes`, it is their probabilities; a first class without coefficients scores zero.
    pub fn scores(
        &self,
        context: &ExecutionContext,
        coefficients: &[f64],
        count: usize,
        classes: Option<usize>,
        out: &mut [f64],
    ) -> Result<()> {
        let pitch = classes.unwrap_or(count);
        let agrees = count > 0 && (count..=count + 1).contains(&pitch) && out.len() == self.rows() * pitch;
        require(agrees, "the scores do not match the table")?;
        let padded = self.padded(coefficients, count)?;
        let coefficients = padded.as_deref().unwrap_or(coefficients);
        let task = BLOCK * ((1 << 14) / (self.matrix.row_length() * count)).clamp(1, 64);
        context.for_each(self.work(count), out.chunks_mut(task * pitch).enumerate(), |(index, out)| {
            let (mut block, span) = (self.block(0)?, index * task..index * task + out.len() / pitch);
            out.fill(0.0);
            let is_finite = vectorized!(simd => {
                for (rows, out) in blocks(span.clone()).zip(out.chunks_mut(BLOCK * pitch)) {
                    if self.is_read_in_place(count) {
                        rows.zip(out.chunks_mut(pitch)).for_each(|(row, out)| out[pitch - 1] = self.score(row, coefficients));
                        continue;
                    }
                    self.unpack(simd, rows, &mut block);
                    block.scores(simd, coefficients, count, &mut out[pitch - count..], pitch);
                }
                out.iter().fold(true, |all, score| all & score.is_finite())
            });
            if !is_finite {
                self.matrix.check_finite("X", span)?;
                return require(false, "X holds values so far beyond the training rows' that a prediction overflows");
            }
            // A constant lets the loops over two classes unroll.
            vectorized!(simd => match classes {
                Some(2) => to_probabilities(simd, out, 2),
                Some(classes) => to_probabilities(simd, out, classes),
                None => {}
            });
            Ok(())
        })
    }

    /// Sparse rows with no shifts are not worth unpacking for a single score. `score` and `add_row` read those.
    pub(super) fn is_read_in_place(&self, count: usize) -> bool {
        count == 1 && self.matrix.is_sparse() && self.centre.0.is_empty()
    }

    #[inline(always)]
    pub(super) fn score(&self, row: usize, coefficients: &[f64]) -> f64 {
        let (intercept, slopes) = coefficients.split_at(self.first);
        let terms = self.scaled(row).map(|(column, value)| value * slopes[column]);
        terms.fold(intercept.first().copied().unwrap_or(0.0), |sum, term| sum + term)
    }

    #[inline(always)]
    pub(super) fn add_row(&self, row: usize, factor: f64, sums: &mut [f64]) {
        let (intercept, slopes) = sums.split_at_mut(self.first);
        intercept.iter_mut().for_each(|sum| *sum += factor);
        self.scaled(row).for_each(|(column, value)| slopes[column] += factor * value);
    }

    #[inline(always)]
    fn scaled(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (Row::Sparse(columns, values), scales) = (self.matrix.row(row), self.scales) else {
            unreachable!("the table is sparse")
        };
        columns.iter().zip(values).map(move |(&column, value)| (column as usize, value * scales[column as usize]))
    }

    /// Coefficients at the stride of a dense block. A sparse one takes them as they are.
    pub(super) fn padded(&self, coefficients: &[f64], count: usize) -> Result<Option<Buffer<f64>>> {
        let (width, stride) = (self.width(), stride_for(self.width()));
        require(coefficients.len() == count * width, "the coefficients do not match the table")?;
        if self.matrix.is_sparse() {
            return Ok(None);
        }
        let mut padded = Buffer::zeros(count * stride)?;
        let rows = padded.chunks_mut(stride).zip(coefficients.chunks(width.max(1)));
        rows.for_each(|(padded, row)| padded[..width].copy_from_slice(row));
        Ok(Some(padded))
    }

    /// An empty block, with room for `extra` more columns.
    pub(super) fn block(&self, extra: usize) -> Result<Block> {
        let (width, stride) = (self.width() + extra, stride_for(self.width() + extra));
        let values = Buffer::zeros(if self.matrix.is_sparse() { 0 } else { BLOCK.min(self.rows()) * stride })?;
        let mut entries = Vec::new();
        if self.matrix.is_sparse() {
            reserve(&mut entries, BLOCK.min(self.rows()) * 2 * (1 + self.matrix.row_length() + self.centre.0.len()))?;
        }
        Ok(Block { rows: 0, width, stride, values, entries, starts: Vec::new() })
    }

    #[inline(always)]
    pub(super) fn unpack<S: Simd>(&self, simd: S, rows: Range<usize>, block: &mut Block) {
        block.rows = rows.len();
        if !self.matrix.is_sparse() {
            for (row, out) in rows.zip(block.values.chunks_exact_mut(block.stride)) {
                out[0] = self.first as f64;
                self.write(simd, row, &mut out[self.first..]);
            }
            return;
        }
        block.entries.clear();
        block.starts.clear();
        block.starts.push(0);
        for row in rows.map(|row| self.matrix.row(row)) {
            block.entries.extend((self.first == 1).then_some((0, 1.0)));
            let entry = |column: usize, value: f64| (self.first + column, value * self.scales[column]);
            if let (Row::Sparse(columns, values), true) = (row, self.centre.0.is_empty()) {
                block.entries.extend(columns.iter().zip(values).map(|(&column, &value)| entry(column as usize, value)));
            } else {
                let centre = Row::Sparse(&self.centre.0, &self.centre.1);
                row.differences(centre, |column, value| block.entries.push(entry(column, value)));
            }
            block.starts.push(block.entries.len());
        }
    }

    /// Writes a dense row's columns, without the intercept.
    #[inline(always)]
    pub(super) fn write<S: Simd>(&self, simd: S, row: usize, out: &mut [f64]) {
        shift_and_scale(simd, self.matrix.row(row).values(), self.shifts, self.scales, out);
    }

    /// Runs of rows whose sums, of `size` numbers, are formed apart. They do not depend on the number of threads.
    pub(super) fn parts(&self, work: usize, size: usize) -> Vec<Range<usize>> {
        let count = (work / (256 * size).max(1 << 21)).min(MOST_PARTIAL / size.max(1)).clamp(1, 64);
        let length = self.rows().div_ceil(1 << count.ilog2()).max(1).next_multiple_of(BLOCK);
        (0..self.rows()).step_by(length).map(|start| start..self.rows().min(start + length)).collect()
    }
}

#[inline(always)]
fn to_probabilities<S: Simd>(simd: S, scores: &mut [f64], classes: usize) {
    scores.chunks_exact_mut(classes).for_each(lower_to_zero);
    exponentiate(simd, scores, f64::MIN);
    for odds in scores.chunks_exact_mut(classes) {
        let share = odds.iter().sum::<f64>().recip();
        odds.iter_mut().for_each(|odds| *odds *= share);
    }
}

pub(super) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |start| start..rows.end.min(start + BLOCK))
}

impl Block {
    pub fn is_sparse(&self) -> bool {
        !self.starts.is_empty()
    }

    #[inline(always)]
    pub fn dense(&self) -> Strided<'_> {
        Strided { values: &self.values[..self.rows * self.stride], stride: self.stride }
    }

    #[inline(always)]
    pub fn nonzeros(&self, row: usize) -> &[(usize, f64)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// `out[r * pitch + k]` is row `r` times the `k`th of `count` coefficients, as `Design::padded` lays them out.
    #[inline(always)]
    pub fn scores<S: Simd>(&self, simd: S, coefficients: &[f64], count: usize, out: &mut [f64], pitch: usize) {
        if self.is_sparse() {
            for k in 0..count {
                let coefficients = &coefficients[k * self.width..][..self.width];
                for row in 0..self.rows {
                    let terms = self.nonzeros(row).iter().map(|&(column, value)| value * coefficients[column]);
                    out[row * pitch + k] = terms.fold(0.0, |sum, term| sum + term);
                }
            }
            return;
        }
        let length = self.width.next_multiple_of(8);
        let rows = (self.rows, |row: usize| &self.values[row * self.stride..][..length]);
        let columns = (count, |k: usize| &coefficients[k * self.stride..][..length]);
        row_dots(simd, rows, columns, |row, k, score| out[row * pitch + k] = score);
    }

    /// `out[k] += Σ factors[r][k] row(r)` for `k < count`. For a dense block, `out` has whole lines of rows.
    #[inline(always)]
    pub fn add_products<S: Simd>(&self, simd: S, factors: Strided, count: usize, out: &mut [f64]) {
        if !self.is_sparse() {
            return add_outer_products(simd, (factors, count), (self.dense(), self.width), false, out);
        }
        for (k, out) in out.chunks_mut(self.stride).take(count).enumerate() {
            for (row, factors) in factors.values.chunks(factors.stride).take(self.rows).enumerate() {
                self.nonzeros(row).iter().for_each(|&(column, value)| out[column] += factors[k] * value);
            }
        }
    }

    /// Zeroes the rows without weight. They had no say in the scales, so they may have overflowed.
    #[inline(always)]
    pub fn clear_weightless(&mut self, weights: &[f64]) {
        for (row, _) in weights.iter().enumerate().filter(|weight| *weight.1 == 0.0) {
            if self.is_sparse() {
                self.entries[self.starts[row]..self.starts[row + 1]].iter_mut().for_each(|entry| entry.1 = 0.0);
            } else {
                self.values[row * self.stride..][..self.stride].fill(0.0);
            }
        }
    }
}
