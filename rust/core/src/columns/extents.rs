//! The range of each column.

use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::{Buffer, filled, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

const BLOCK: usize = 96;

/// Each column's lowest and highest value among the rows that have weight; if it has none, the lowest is the higher.
/// Infinity is refused.
pub fn extents(
    context: &ExecutionContext,
    matrix: &Matrix,
    weights: &[f64],
    allows_gaps: bool,
) -> Result<(Vec<f64>, Vec<f64>)> {
    require(weights.len() == matrix.rows(), "X must have a row for each weight")?;
    let columns = matrix.columns();
    // Each part has arrays with an element for every column, so it must have more values than that.
    let part_count = context.thread_count().min(matrix.stored() / columns.max(1)).max(1);
    let length = matrix.rows().div_ceil(part_count).max(1);
    // Short dense rows are taken several at a time, as one row that is whole vectors.
    let abreast = if matrix.is_sparse() || columns > 256 { 1 } else { 32 };
    let parts = context.map(16 * matrix.stored(), weights.chunks(length).enumerate(), |(index, own)| {
        let mut lows = Buffer::filled(abreast * columns, f64::MAX)?;
        let mut highs = Buffer::filled(abreast * columns, f64::MIN)?;
        let mut stored = zeros::<usize>(if matrix.is_sparse() { columns } else { 0 })?;
        for (first, block) in (index * length..).step_by(BLOCK).zip(own.chunks(BLOCK)) {
            let rows = first..first + block.len();
            context.check_cancelled()?;
            vectorized!(_ => match allows_gaps {
                true => matrix.check_bounded("X", rows.clone()),
                false => matrix.check_finite("X", rows.clone()),
            })?;
            let step = if block.contains(&0.0) || matrix.is_sparse() { 1 } else { abreast };
            for row in rows.clone().step_by(step).filter(|&row| weights[row] > 0.0) {
                if matrix.is_sparse() {
                    for (column, value) in matrix.row(row).nonzeros() {
                        widen(value, &mut lows[column], &mut highs[column]);
                        stored[column] += 1;
                    }
                    continue;
                }
                let (values, ends) =
                    (matrix.dense_rows(row..rows.end.min(row + step))?, lows.iter_mut().zip(&mut *highs));
                vectorized!(_ => values.iter().zip(ends).for_each(|(&value, (low, high))| widen(value, low, high)));
            }
        }
        let live = own.iter().filter(|&&weight| weight > 0.0).count();
        for column in (0..stored.len()).filter(|&column| stored[column] < live) {
            widen(0.0, &mut lows[column], &mut highs[column]);
        }
        Ok((lows, highs))
    })?;
    let (mut lows, mut highs) = (filled(columns, f64::MAX)?, filled(columns, f64::MIN)?);
    for (low, high) in parts.iter().flat_map(|part| part.0.chunks(columns.max(1)).zip(part.1.chunks(columns.max(1)))) {
        lows.iter_mut().zip(low).for_each(|(lowest, low)| *lowest = low.min(*lowest));
        highs.iter_mut().zip(high).for_each(|(highest, high)| *highest = high.max(*highest));
    }
    Ok((lows, highs))
}

#[inline(always)]
fn widen(value: f64, low: &mut f64, high: &mut f64) {
    (*low, *high) = (if value < *low { value } else { *low }, if value > *high { value } else { *high });
}
