//! The distinct training rows.
//!
//! Identical rows with the same target act as one row with their summed weight, so they are solved as one. The
//! samples are ordered by class and then by hash. That order is as good as random, and does not depend on the order
//! of the rows.

use std::ops::Range;

use super::Targets;
use crate::Result;
use crate::matrix::{Matrix, mix};
use crate::memory::{reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

pub(super) struct Samples {
    /// Each sample's first row.
    pub rows: Vec<u32>,
    pub weights: Vec<f64>,
    members: Vec<u32>,
    /// Where each sample starts in `members`, and where the last ends.
    starts: Vec<u32>,
}

impl Samples {
    /// Leaves out rows of zero weight. Without a matrix, as for a supplied kernel, every row is distinct.
    pub fn new(
        context: &ExecutionContext,
        matrix: Option<&Matrix>,
        targets: &Targets,
        weights: &[f64],
    ) -> Result<Self> {
        const TASK: usize = 1024;
        // The key's halves are a hash and the row number.
        let mut keys = zeros::<u64>(weights.len())?;
        let work = 16 * weights.len() * matrix.map_or(1, Matrix::row_length);
        context.for_each(work, keys.chunks_mut(TASK).enumerate(), |(index, keys)| {
            let rows = index * TASK..index * TASK + keys.len();
            matrix.map_or(Ok(()), |matrix| matrix.check_finite("X", rows.clone()))?;
            vectorized!(_ => for (row, key) in rows.zip(keys) {
                let hash = matrix.map_or(row as u64, |matrix| matrix.row(row).fingerprint() ^ mix(targets.bits(row)));
                *key = mix(hash) << 32 | row as u64;
            });
            Ok(())
        })?;
        let mut classes = vec![Vec::new(); targets.classes()];
        for (row, key) in keys.into_iter().enumerate().filter(|(row, _)| weights[*row] > 0.0) {
            reserve(&mut classes[targets.class(row)], 1)?;
            classes[targets.class(row)].push(key);
        }
        context.for_each(400 * weights.len(), classes.iter_mut(), |keys| {
            keys.sort_unstable();
            Ok(())
        })?;
        let mut samples = Self { rows: Vec::new(), weights: Vec::new(), members: Vec::new(), starts: Vec::new() };
        reserve(&mut samples.members, weights.len())?;
        let same = |a: usize, b: usize| {
            targets.bits(a) == targets.bits(b) && matrix.is_some_and(|matrix| matrix.row(a).same_as(matrix.row(b)))
        };
        for keys in classes.iter().flat_map(|keys| keys.chunk_by(|a, b| a >> 32 == b >> 32)) {
            // A collision of hashes at worst leaves identical rows unmerged.
            for (at, row) in keys.iter().map(|&key| key as u32).enumerate() {
                let last = samples.rows.len().wrapping_sub(1);
                if at > 0 && same(samples.rows[last] as usize, row as usize) {
                    samples.weights[last] += weights[row as usize];
                } else {
                    samples.rows.push(row);
                    samples.weights.push(weights[row as usize]);
                    samples.starts.push(samples.members.len() as u32);
                }
                samples.members.push(row);
            }
        }
        samples.starts.push(samples.members.len() as u32);
        Ok(samples)
    }

    /// The rows that a sample stands for, in order.
    pub fn members(&self, sample: u32) -> &[u32] {
        &self.members[self.starts[sample as usize] as usize..self.starts[sample as usize + 1] as usize]
    }

    pub fn of_class(&self, targets: &Targets, class: usize) -> Range<u32> {
        let start = |class| self.rows.partition_point(|&row| targets.class(row as usize) < class) as u32;
        start(class)..start(class + 1)
    }
}
