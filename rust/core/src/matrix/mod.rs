//! Checked views of the caller's tables, dense or sparse.

mod compact;
mod row;

use std::borrow::Cow;
use std::ops::Range;

pub use compact::{ColumnMap, locate_columns};
pub use row::{Row, mix};

use crate::error::require;
use crate::memory::{copy, zeros};
use crate::{Error, Result};

/// Row numbers are `u32` and column numbers `i32`; offsets into the values are always `usize`.
const MAX_EXTENT: usize = i32::MAX as usize;

/// A row-major or compressed-sparse-row table, borrowed or owned.
#[derive(Clone)]
pub struct Matrix<'a> {
    rows: usize,
    columns: usize,
    values: Cow<'a, [f64]>,
    pattern: Option<Pattern<'a>>,
}

#[derive(Clone)]
struct Pattern<'a> {
    offsets: Cow<'a, [i64]>,
    indices: Cow<'a, [i32]>,
}

impl<'a> Matrix<'a> {
    pub fn dense(values: impl Into<Cow<'a, [f64]>>, rows: usize, columns: usize) -> Result<Self> {
        let values = values.into();
        check_extents(rows, columns)?;
        require(rows.checked_mul(columns) == Some(values.len()), "the values do not fill the table's shape")?;
        Ok(Self { rows, columns, values, pattern: None })
    }

    pub fn sparse(offsets: &'a [i64], indices: &'a [i32], values: &'a [f64], columns: usize) -> Result<Self> {
        let rows = offsets.len().saturating_sub(1);
        check_extents(rows, columns)?;
        let spans_fit = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && indices.len() == values.len()
            && offsets[rows] as usize <= values.len();
        require(spans_fit, "the sparse matrix is damaged: its row offsets do not match its values")?;
        let ordered = are_ordered(offsets, &indices[..offsets[rows] as usize], columns);
        require(ordered, "the sparse matrix is damaged: its column indices are out of order or out of range")?;
        let pattern = Some(Pattern { offsets: offsets.into(), indices: indices.into() });
        Ok(Self { rows, columns, values: values[..offsets[rows] as usize].into(), pattern })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// The mean number of values stored for a row, at least one.
    pub fn row_length(&self) -> usize {
        (self.values.len() / self.rows.max(1)).max(1)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row<'_> {
        match &self.pattern {
            None => Row::Dense(&self.values[row * self.columns..][..self.columns]),
            Some(Pattern { offsets, indices }) => {
                let span = offsets[row] as usize..offsets[row + 1] as usize;
                Row::Sparse(&indices[span.clone()], &self.values[span])
            }
        }
    }

    pub fn contains_nan(&self) -> bool {
        // No early exit, so that the loop vectorizes.
        self.values.iter().fold(false, |any, value| any | value.is_nan())
    }

    #[inline(always)]
    pub fn check_finite(&self, name: &'static str, rows: Range<usize>) -> Result<()> {
        self.check(name, rows, f64::is_finite)
    }

    /// As `check_finite`, but NaN passes.
    #[inline(always)]
    pub fn check_bounded(&self, name: &'static str, rows: Range<usize>) -> Result<()> {
        self.check(name, rows, |value| !value.is_infinite())
    }

    #[inline(always)]
    fn check(&self, name: &'static str, rows: Range<usize>, passes: impl Fn(f64) -> bool) -> Result<()> {
        let start = |row: usize| self.pattern.as_ref().map_or(row * self.columns, |p| p.offsets[row] as usize);
        // No early exit, so that the common case vectorises.
        if self.values[start(rows.start)..start(rows.end)].iter().fold(true, |all, &value| all & passes(value)) {
            return Ok(());
        }
        for row in rows {
            if let Some((column, value)) = self.row(row).nonzeros().find(|&(_, value)| !passes(value)) {
                return Err(Error::NotFinite { name, row, column, value });
            }
        }
        Ok(())
    }

    /// Up to `count` of these rows, evenly spaced.
    pub fn spaced_rows(&self, rows: &[u32], count: usize) -> Vec<Row<'_>> {
        let count = count.min(rows.len());
        (0..count).map(|at| self.row(rows[at * rows.len() / count] as usize)).collect()
    }

    /// Each column's median over some of the rows. For a sparse table, it gives the columns that may not be zero too.
    pub fn medians(&self, sample: &[Row]) -> (Option<Vec<i32>>, Vec<f64>) {
        let median = |values: &mut [f64]| match values.len() {
            0 => 0.0,
            count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
        };
        let mut values = Vec::with_capacity(sample.len());
        if !self.is_sparse() {
            let centre = (0..self.columns()).map(|column| {
                values.clear();
                values.extend(
                    sample.iter().filter_map(|row| if let Row::Dense(row) = row { Some(row[column]) } else { None }),
                );
                median(&mut values)
            });
            return (None, centre.collect());
        }
        let mut entries: Vec<(usize, f64)> = sample.iter().flat_map(|row| row.nonzeros()).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        let centre =
            entries.chunk_by(|a, b| a.0 == b.0).filter(|column| 2 * column.len() >= sample.len()).map(|column| {
                values.clear();
                values.extend(column.iter().map(|entry| entry.1));
                values.resize(sample.len(), 0.0);
                (column[0].0 as i32, median(&mut values))
            });
        let (columns, centre) = centre.unzip();
        (Some(columns), centre)
    }

    /// Every value of some rows, zeros included.
    pub fn dense_rows(&self, rows: Range<usize>) -> Result<Cow<'_, [f64]>> {
        if !self.is_sparse() {
            return Ok(self.values[rows.start * self.columns..rows.end * self.columns].into());
        }
        let mut values = zeros(rows.len() * self.columns)?;
        for (at, row) in rows.enumerate() {
            self.row(row).nonzeros().for_each(|(column, value)| values[at * self.columns + column] = value);
        }
        Ok(values.into())
    }

    /// The arguments of `sparse`.
    pub fn sparse_parts(&self) -> Option<(&[i64], &[i32], &[f64])> {
        self.pattern.as_ref().map(|pattern| (&*pattern.offsets, &*pattern.indices, &*self.values))
    }

    pub fn try_to_owned(&self) -> Result<Matrix<'static>> {
        let pattern = match &self.pattern {
            Some(pattern) => {
                Some(Pattern { offsets: copy(&pattern.offsets)?.into(), indices: copy(&pattern.indices)?.into() })
            }
            None => None,
        };
        Ok(Matrix { rows: self.rows, columns: self.columns, values: copy(&self.values)?.into(), pattern })
    }
}

/// An index may fail to rise only where a row starts. Counting such places takes no branch for each row.
fn are_ordered(offsets: &[i64], indices: &[i32], columns: usize) -> bool {
    let (mut falls, mut is_beyond) = (0, false);
    for first in (0..indices.len()).step_by(1 << 12) {
        let run = &indices[first..indices.len().min(first + (1 << 12) + 1)];
        falls += run.iter().zip(&run[1..]).map(|(a, b)| u32::from(a >= b)).sum::<u32>() as usize;
        is_beyond |= run.iter().fold(false, |any, &index| any | (index as u32 >= columns as u32));
    }
    let starts = offsets.windows(2).filter(|span| 0 < span[0] && span[0] < span[1]).map(|span| span[0] as usize);
    !is_beyond && falls == starts.filter(|&start| indices[start - 1] >= indices[start]).count()
}

fn check_extents(rows: usize, columns: usize) -> Result<()> {
    require(rows <= MAX_EXTENT && columns <= MAX_EXTENT, "a table may have at most 2,147,483,647 rows and columns")
}

#[cfg(test)]
mod tests {
    use super::Matrix;

    #[test]
    fn a_wrong_index_is_found_wherever_it_lies() {
        let offsets = [0, 0, 3, 3, 5000, 5001, 9000, 9000];
        let sound: Vec<i32> = offsets.windows(2).flat_map(|span| 0..(span[1] - span[0]) as i32).collect();
        let values = vec![1.0; sound.len()];
        for place in [0, 2, 3, 4095, 4096, 4097, 4999, 5000, 5001, 8191, 8192, 8999] {
            for index in [-1, sound[place] - 1, sound[place], sound[place] + 1, 5999, 6000] {
                let mut indices = sound.clone();
                indices[place] = index;
                let rises = |span: &[i64]| indices[span[0] as usize..span[1] as usize].is_sorted_by(|a, b| a < b);
                let is_sound = (0..6000).contains(&index) && offsets.windows(2).all(rises);
                assert_eq!(Matrix::sparse(&offsets, &indices, &values, 6000).is_ok(), is_sound);
            }
        }
    }
}
