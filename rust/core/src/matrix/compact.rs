//! Removing the empty columns of a wide sparse matrix, so that per-column arrays follow the stored values.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Matrix, Pattern};
use crate::memory::{collect, zeros};
use crate::{Error, Result};

/// Per-column arrays of up to this total size are cheaper than compaction.
const MIN_BYTES_FOR_COMPACTION: usize = 1 << 22;
/// A value and its column index.
const BYTES_PER_STORED_VALUE: usize = 12;

/// The original index of each column of a compacted matrix.
pub struct ColumnMap(Option<Vec<i32>>);

impl ColumnMap {
    #[inline]
    pub fn get_original(&self, column: u32) -> u32 {
        self.0.as_ref().map_or(column, |originals| originals[column as usize] as u32)
    }
}

impl Matrix<'_> {
    /// A view without the empty columns, if `bytes_per_column` for every column would exceed the size of the matrix.
    /// Otherwise a view with all the columns. The columns keep their order, and at least one remains.
    pub fn compact_columns(&self, bytes_per_column: usize) -> Result<(Matrix<'_>, ColumnMap)> {
        let mut view = Matrix { rows: self.rows, columns: self.columns, values: (*self.values).into(), pattern: None };
        let Some(Pattern { offsets, indices }) = &self.pattern else { return Ok((view, ColumnMap(None))) };
        let mut indices = Cow::Borrowed(&indices[..self.stored()]);
        let mut originals = None;
        if self.columns * bytes_per_column > MIN_BYTES_FOR_COMPACTION.max(BYTES_PER_STORED_VALUE * self.stored()) {
            let (distinct, ranks) = rank_indices(&indices)?;
            view.columns = distinct.len();
            indices = ranks.into();
            originals = Some(distinct);
        }
        view.pattern = Some(Pattern { offsets: (**offsets).into(), indices });
        Ok((view, ColumnMap(originals)))
    }
}

/// The sorted distinct indices, and the rank of each index among them.
fn rank_indices(indices: &[i32]) -> Result<(Vec<i32>, Vec<i32>)> {
    if indices.is_empty() {
        return Ok((vec![0], Vec::new()));
    }
    // Numbering the indices by first occurrence takes one lookup each, and leaves only the distinct ones to sort.
    let mut ids = FxHashMap::<i32, i32>::default();
    let mut ranks = zeros::<i32>(indices.len())?;
    for (id, &index) in ranks.iter_mut().zip(indices) {
        let next_id = ids.len() as i32;
        ids.try_reserve(1).map_err(|_| Error::OutOfMemory(2 * ids.len() * size_of::<(i32, i32)>()))?;
        *id = *ids.entry(index).or_insert(next_id);
    }
    let mut distinct = collect(ids.into_iter())?;
    distinct.sort_unstable_by_key(|&(index, _)| index);
    let mut rank_by_id = zeros::<i32>(distinct.len())?;
    for (rank, &(_, id)) in distinct.iter().enumerate() {
        rank_by_id[id as usize] = rank as i32;
    }
    ranks.iter_mut().for_each(|id| *id = rank_by_id[*id as usize]);
    Ok((collect(distinct.iter().map(|&(index, _)| index))?, ranks))
}

/// Writes the position of each index in the sorted `columns`, or -1 if it is absent.
pub fn locate_columns(columns: &[isize], indices: &[i32], positions: &mut [i32]) -> Result<()> {
    // A directory of buckets by the leading bits shortens each search, if there are enough searches to repay it.
    let bucket_count = if indices.len() > columns.len() / 16 { (4 * columns.len()).next_power_of_two() } else { 1 };
    let largest = columns.last().map_or(0, |&column| column as u32);
    let shift = (u32::BITS - largest.leading_zeros()).saturating_sub(bucket_count.ilog2());
    let get_bucket = |column: u32| (u64::from(column.min(largest)) >> shift) as usize;
    let mut starts = zeros::<u32>(bucket_count + 1)?;
    if bucket_count > 1 {
        columns.iter().for_each(|&column| starts[get_bucket(column as u32) + 1] += 1);
        (1..=bucket_count).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
    }
    starts[bucket_count] = columns.len() as u32;
    for (position, &index) in positions.iter_mut().zip(indices) {
        let bucket = get_bucket(index as u32);
        let start = starts[bucket] as usize;
        let offset = columns[start..starts[bucket + 1] as usize].binary_search(&(index as isize));
        *position = offset.map_or(-1, |offset| (start + offset) as i32);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Matrix, locate_columns};

    #[test]
    fn located_positions_equal_a_linear_search() {
        let many: Vec<isize> = (1..400).map(|root| root * root).collect();
        for columns in [&[][..], &[0], &[3, 4, i32::MAX as isize], &many] {
            for indices in [vec![4, 5, i32::MAX], (0..3000).collect()] {
                let mut positions = vec![0; indices.len()];
                locate_columns(columns, &indices, &mut positions).unwrap();
                let search = |&index: &i32| columns.iter().position(|&column| column == index as isize);
                assert!(indices.iter().map(search).eq(positions.iter().map(|&position| position.try_into().ok())));
            }
        }
    }

    #[test]
    fn compaction_keeps_every_value_and_its_original_column() {
        let indices = [70_000, 2_000_000_000, 5, 70_000, 900_000];
        let matrix = Matrix::sparse(&[0, 2, 2, 5], &indices, &[1.0, 2.0, 3.0, 4.0, 5.0], i32::MAX as usize).unwrap();
        let (compact, column_map) = matrix.compact_columns(8).unwrap();
        assert_eq!(compact.sparse_parts().unwrap().1, [1, 3, 0, 1, 2]);
        assert_eq!(compact.columns(), 4);
        for row in 0..3 {
            let restore = |(column, value)| (column_map.get_original(column as u32) as usize, value);
            assert!(compact.row(row).nonzeros().map(restore).eq(matrix.row(row).nonzeros()));
        }
    }

    #[test]
    fn a_narrow_matrix_keeps_its_empty_columns() {
        let matrix = Matrix::sparse(&[0, 1], &[3], &[1.0], 1000).unwrap();
        assert_eq!(matrix.compact_columns(8).unwrap().0.columns(), 1000);
    }

    #[test]
    fn a_matrix_without_values_keeps_one_column() {
        let matrix = Matrix::sparse(&[0, 0], &[], &[], 1 << 30).unwrap();
        assert_eq!(matrix.compact_columns(8).unwrap().0.columns(), 1);
    }
}
