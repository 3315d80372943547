//! Weighted sums for each class and column. They skip gaps, and the zeros that a sparse table does not store.

use crate::Result;
use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::memory::zeros;
use crate::parallel::ExecutionContext;

pub struct Labelled<'a> {
    pub matrix: &'a Matrix<'a>,
    pub labels: &'a [u32],
    pub weights: &'a [f64],
    pub classes: usize,
}

/// A value's place is `(x - low) / unit`, and its deviation is that less its class's centre.
#[derive(Clone, Copy)]
pub struct Origins<'a> {
    pub lows: &'a [f64],
    pub units: &'a [f64],
    /// A row for each class.
    pub centres: &'a [f64],
}

impl Origins<'_> {
    pub(super) fn check(&self, columns: usize, classes: usize) -> Result<()> {
        let agree = self.lows.len() == columns && self.units.len() == columns;
        require(agree && Some(self.centres.len()) == columns.checked_mul(classes), "the origins do not match the table")
    }
}

impl Labelled<'_> {
    pub fn totals(&self, context: &ExecutionContext) -> Result<Vec<f64>> {
        self.summed(context, |value, _, _| [value])
    }

    /// Three sums for each class and column: of one, of the deviations, and of their squares.
    pub fn power_sums(&self, context: &ExecutionContext, origins: Origins) -> Result<Vec<f64>> {
        origins.check(self.matrix.columns(), self.classes)?;
        self.summed(context, |value, column, cell| {
            let deviation = (value - origins.lows[column]) / origins.units[column] - origins.centres[cell];
            [1.0, deviation, deviation * deviation]
        })
    }

    fn summed<const N: usize>(
        &self,
        context: &ExecutionContext,
        terms: impl Fn(f64, usize, usize) -> [f64; N] + Sync,
    ) -> Result<Vec<f64>> {
        let Self { matrix, labels, weights, classes } = *self;
        let are_known = labels.iter().all(|&label| (label as usize) < classes);
        require(labels.len() == matrix.rows() && weights.len() == labels.len() && are_known, "the labels do not fit")?;
        let size = N.saturating_mul(classes).saturating_mul(matrix.columns());
        // The parts do not depend on the number of threads, and nor then do the sums.
        let length = matrix.rows().div_ceil((matrix.stored() / size.saturating_mul(16).max(1 << 15)).clamp(1, 32));
        let parts = context.map(32 * matrix.stored(), (0..matrix.rows()).step_by(length.max(1)), |first| {
            let mut sums = zeros(size)?;
            let cells = sums.as_chunks_mut::<N>().0;
            for row in first..matrix.rows().min(first + length) {
                let (start, weight) = (labels[row] as usize * matrix.columns(), weights[row]);
                let mut add = |column: usize, value: f64| {
                    if !value.is_nan() {
                        let terms = terms(value, column, start + column);
                        cells[start + column].iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
                    }
                };
                match matrix.row(row) {
                    Row::Dense(values) => values.iter().enumerate().for_each(|(column, &value)| add(column, value)),
                    Row::Sparse(columns, values) => {
                        columns.iter().zip(values).for_each(|(&column, &value)| add(column as usize, value));
                    }
                }
            }
            Ok(sums)
        })?;
        let add = |mut total: Vec<f64>, part: Vec<f64>| {
            total.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
            total
        };
        parts.into_iter().reduce(add).map_or_else(|| zeros(size), Ok)
    }
}
