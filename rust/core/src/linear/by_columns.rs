//! Scores for a table that lies by columns, as a data frame does.

use super::design::{BLOCK, Design};
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::zeros;
use crate::parallel::ExecutionContext;
use crate::{Error, Result};

/// Values that are turned into rows at a time. They stay in the cache until they are scored.
const RUN: usize = 1 << 15;

/// The rough number of multiply-adds in `count` scores for each row.
pub fn work_by_columns(columns: &[&[f64]], count: usize) -> usize {
    columns.iter().map(|column| column.len()).sum::<usize>().saturating_mul(count + 24)
}

/// `Design::scores`, bit for bit, for the table that has these columns.
pub fn scores_by_columns(
    context: &ExecutionContext,
    columns: &[&[f64]],
    (shifts, scales, intercept): (&[f64], &[f64], bool),
    (coefficients, count, classes): (&[f64], usize, Option<usize>),
    out: &mut [f64],
) -> Result<()> {
    let (width, pitch) = (columns.len(), classes.unwrap_or(count));
    let agrees = width > 0 && pitch > 0 && columns.iter().all(|column| column.len() * pitch == out.len());
    require(agrees, "the scores do not match the table")?;
    let task = (RUN / width).max(1).next_multiple_of(BLOCK);
    context.for_each(work_by_columns(columns, count), out.chunks_mut(task * pitch).enumerate(), |(index, out)| {
        let (first, height) = (index * task, out.len() / pitch);
        let mut rows = zeros::<f64>(height * width)?;
        // Eight columns at a time fill whole cache lines of the rows.
        for start in (0..width).step_by(8) {
            let line: [&[f64]; 8] = std::array::from_fn(|at| &columns[(start + at).min(width - 1)][first..][..height]);
            for (at, row) in rows.chunks_exact_mut(width).enumerate() {
                row[start..].iter_mut().zip(&line).for_each(|(value, column)| *value = column[at]);
            }
        }
        let matrix = Matrix::dense(&rows, height, width)?;
        let design = Design::new(&matrix, shifts, scales, intercept)?;
        design.scores(&ExecutionContext::default(), coefficients, count, classes, out).map_err(|error| match error {
            Error::NotFinite { name, row, column, value } => Error::NotFinite { name, row: first + row, column, value },
            other => other,
        })
    })
}
