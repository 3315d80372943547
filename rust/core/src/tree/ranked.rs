//! A table as the ranks of its values within their columns. A gap ranks above every value.

use std::hint::select_unpredictable;

use crate::Result;
use crate::error::require;
use crate::matrix::{ColumnMap, Matrix, Row};
use crate::memory::{Headroom, collect, filled, push, reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

/// A column in which one value fills this share of the rows lists only its exceptions.
const COMMON: f64 = 0.85;
const SAMPLE: usize = 128;
const GAP: u64 = u64::MAX;
/// A `Column` with its two allocations, and its entries in the arrays of `Ranked::new`.
const BYTES_PER_COLUMN: usize = 256;

pub struct Ranked {
    pub(super) rows: usize,
    /// The empty columns of a wide sparse matrix are left out, and every column index but a finished tree's follows.
    pub(super) columns: Vec<Column>,
    pub(super) column_map: ColumnMap,
    /// The number of columns, empty ones included.
    pub(super) original_column_count: usize,
    /// The columns that hold every row's rank.
    pub(super) full: Vec<u32>,
    /// The other columns' exceptions again, by row, as `(column, rank)`.
    exceptions: Vec<(u32, u32)>,
    starts: Vec<usize>,
}

pub(super) struct Column {
    /// The distinct values, in order. Those of a nominal column are codes.
    pub values: Vec<f64>,
    /// The number of codes, or zero for a numeric column.
    pub levels: usize,
    pub cells: Cells,
    pub has_gaps: bool,
}

pub(super) enum Cells {
    Bytes(Vec<u8>),
    Shorts(Vec<u16>),
    Words(Vec<u32>),
    /// The common rank, and `(row, rank)` for the rows that differ.
    Listed(u32, Vec<(u32, u32)>),
}

/// An integer in the same order as the values.
#[inline(always)]
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { GAP } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

fn value(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

impl Ranked {
    /// `levels` gives each nominal column's number of codes, and zero for the others. Trailing zeros may be omitted.
    pub fn new(context: &ExecutionContext, original: &Matrix, levels: &[u32]) -> Result<Self> {
        let (rows, work) = (original.rows(), 256 * original.stored());
        require(levels.len() <= original.columns() && rows > 0, "X must have rows, and every categorical column")?;
        if original.is_sparse() {
            // The error must name the original column.
            original.check_bounded("X", 0..rows)?;
        }
        let (compact, column_map) = original.compact_columns(BYTES_PER_COLUMN)?;
        let matrix = &compact;
        let _headroom = Headroom::reserve(BYTES_PER_COLUMN * matrix.columns())?;
        let commons = commons(matrix);
        // Each part has a list for every column, so it must have more values than that.
        let length = rows.div_ceil(context.thread_count().min(matrix.stored() / matrix.columns().max(1)).max(1));
        let parts = context.map(work, (0..rows).step_by(length), |first| {
            exceptions(context, matrix, &commons, first..rows.min(first + length))
        })?;
        let columns = context.map(work, commons.iter().enumerate(), |(at, &common)| {
            let mut pairs = Vec::new();
            if common.is_some() {
                reserve(&mut pairs, parts.iter().map(|part| part[at].len()).sum())?;
                parts.iter().for_each(|part| pairs.extend_from_slice(&part[at]));
            } else {
                reserve(&mut pairs, rows)?;
                pairs.extend((0..rows).map(|row| (key(matrix.row(row).get(at)), row as u32)));
            }
            let levels = levels.get(column_map.get_original(at as u32) as usize).copied().unwrap_or(0);
            Column::new(pairs, common.map(key), rows, levels as usize)
        })?;
        drop(parts);
        let lists = || {
            columns.iter().zip(0..).filter_map(|(column, at)| match &column.cells {
                Cells::Listed(_, list) => Some((at, list)),
                _ => None,
            })
        };
        let mut starts = zeros::<usize>(rows + 2)?;
        lists().flat_map(|(_, list)| list).for_each(|&(row, _)| starts[row as usize + 2] += 1);
        (2..rows + 2).for_each(|row| starts[row] += starts[row - 1]);
        let mut exceptions = filled(starts[rows + 1], (0, 0))?;
        for (at, list) in lists() {
            for &(row, rank) in list {
                exceptions[starts[row as usize + 1]] = (at, rank);
                starts[row as usize + 1] += 1;
            }
        }
        let full = (0..columns.len() as u32).filter(|&at| !matches!(columns[at as usize].cells, Cells::Listed(..)));
        Ok(Self {
            rows,
            full: full.collect(),
            columns,
            column_map,
            original_column_count: original.columns(),
            exceptions,
            starts,
        })
    }

    /// The mean number of ranks held for a row.
    pub fn row_length(&self) -> usize {
        self.full.len() + self.exceptions.len().div_ceil(self.rows)
    }

    pub fn gappy(&self) -> impl Iterator<Item = usize> {
        let indices = (0..self.columns.len()).filter(|&index| self.columns[index].has_gaps);
        indices.map(|index| self.column_map.get_original(index as u32) as usize)
    }

    #[inline(always)]
    pub(super) fn exceptions(&self, row: u32) -> &[(u32, u32)] {
        &self.exceptions[self.starts[row as usize]..self.starts[row as usize + 1]]
    }

    /// Visits the rank of each of these rows.
    #[inline(always)]
    pub(super) fn visit<R>(
        &self,
        column: u32,
        rows: &[R],
        row_of: impl Fn(&R) -> u32,
        mut visit: impl FnMut(usize, &R, u32),
    ) {
        macro_rules! each {
            ($ranks:ident) => {{
                let ranks = &$ranks[..];
                each!(row => u64::from(ranks[row as usize]) as u32)
            }};
            ($row:ident => $rank:expr) => {{
                // Ranks are read several ahead, since a load may have to wait for the address of each store before it.
                let (runs, rest) = rows.as_chunks::<8>();
                for (run, first) in runs.iter().zip((0..).step_by(8)) {
                    let mut ranks = [0; 8];
                    for (rank, own) in ranks.iter_mut().zip(run) {
                        let $row = row_of(own);
                        *rank = $rank;
                    }
                    for (at, (own, rank)) in run.iter().zip(ranks).enumerate() {
                        visit(first + at, own, rank);
                    }
                }
                for (own, at) in rest.iter().zip(8 * runs.len()..) {
                    let $row = row_of(own);
                    visit(at, own, $rank);
                }
            }};
        }
        match &self.columns[column as usize].cells {
            Cells::Bytes(ranks) => each!(ranks),
            Cells::Shorts(ranks) => each!(ranks),
            Cells::Words(ranks) => each!(ranks),
            Cells::Listed(common, _) => each!(row => {
                let own = |rank, entry: &(u32, u32)| select_unpredictable(entry.0 == column, entry.1, rank);
                self.exceptions(row).iter().fold(*common, own)
            }),
        }
    }
}

/// For each column, a value that a sample suggests is common.
fn commons(matrix: &Matrix) -> Vec<Option<f64>> {
    if matrix.is_sparse() {
        return vec![Some(0.0); matrix.columns()];
    }
    let count = SAMPLE.min(matrix.rows());
    let sample: Vec<Row> = (0..count).map(|at| matrix.row(at * matrix.rows() / count)).collect();
    let is_common = |at: usize, median: f64| {
        sample.iter().filter(|row| row.get(at) == median).count() as f64 >= COMMON * count as f64
    };
    matrix
        .medians(&sample)
        .1
        .into_iter()
        .enumerate()
        .map(|(at, median)| is_common(at, median).then_some(median))
        .collect()
}

/// For each column that has a common value, `(key, row)` for the rows that differ. It refuses infinity.
fn exceptions(
    context: &ExecutionContext,
    matrix: &Matrix,
    commons: &[Option<f64>],
    rows: std::ops::Range<usize>,
) -> Result<Vec<Vec<(u64, u32)>>> {
    let mut lists = filled(commons.len(), Vec::new())?;
    let plain: Vec<f64> = collect(commons.iter().map(|common| common.unwrap_or(0.0)))?;
    let watched: Vec<u64> = commons
        .chunks(64)
        .map(|run| run.iter().rev().fold(0, |mask, common| mask << 1 | u64::from(common.is_some())))
        .collect();
    for first in rows.clone().step_by(256) {
        context.check_cancelled()?;
        let block = first..rows.end.min(first + 256);
        vectorized!(_ => matrix.check_bounded("X", block.clone()))?;
        vectorized!(_ => {
            for row in block {
                let Row::Dense(values) = matrix.row(row) else {
                    for (column, value) in matrix.row(row).nonzeros() {
                        push(&mut lists[column], (key(value), row as u32))?;
                    }
                    continue;
                };
                for (run, &watched) in watched.iter().enumerate().filter(|run| *run.1 != 0) {
                    let pairs = values[64 * run..].iter().zip(&plain[64 * run..]).take(64).enumerate();
                    let mut differing = watched & pairs.fold(0, |mask, (at, (a, b))| mask | u64::from(a != b) << at);
                    while differing != 0 {
                        let at = 64 * run + differing.trailing_zeros() as usize;
                        push(&mut lists[at], (key(values[at]), row as u32))?;
                        differing &= differing - 1;
                    }
                }
            }
            Result::Ok(())
        })?;
    }
    Ok(lists)
}

impl Column {
    /// The rows that `pairs` leaves out have the `common` key.
    fn new(mut pairs: Vec<(u64, u32)>, common: Option<u64>, rows: usize, levels: usize) -> Result<Self> {
        pairs.sort_unstable_by_key(|pair| pair.0);
        let mut keys = Vec::new();
        for run in pairs.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0 != GAP) {
            push(&mut keys, run[0].0)?;
        }
        let common = common.filter(|_| pairs.len() < rows);
        let common_rank = common.map_or(0, |common| keys.partition_point(|&key| key < common));
        if let Some(common) = common {
            reserve(&mut keys, 1)?;
            keys.insert(common_rank, common);
        }
        let values = collect(keys.iter().map(|&key| value(key)))?;
        let are_codes = || values.iter().all(|&code| code >= 0.0 && code < levels as f64 && code.fract() == 0.0);
        require(levels == 0 || are_codes(), "a nominal column holds a value that is not one of its codes")?;
        let mut rank = 0;
        let ranks = pairs.iter().map(|&(key, row)| {
            while rank < keys.len() && keys[rank] < key {
                rank += 1;
            }
            (row, rank as u32)
        });
        let common = common_rank as u32;
        let cells = match values.len() {
            _ if (rows - pairs.len()) as f64 >= COMMON * rows as f64 => Cells::Listed(common, collect(ranks)?),
            ..256 => Cells::Bytes(spread(rows, common, ranks, |rank| rank as u8)?),
            256..65536 => Cells::Shorts(spread(rows, common, ranks, |rank| rank as u16)?),
            _ => Cells::Words(spread(rows, common, ranks, |rank| rank)?),
        };
        Ok(Self { values, levels, cells, has_gaps: pairs.last().is_some_and(|pair| pair.0 == GAP) })
    }

    pub fn gap(&self) -> u32 {
        self.values.len() as u32
    }
}

fn spread<T: Copy>(
    rows: usize,
    common: u32,
    ranks: impl Iterator<Item = (u32, u32)>,
    narrow: impl Fn(u32) -> T,
) -> Result<Vec<T>> {
    let mut cells = filled(rows, narrow(common))?;
    ranks.for_each(|(row, rank)| cells[row as usize] = narrow(rank));
    Ok(cells)
}
