//! Identical rows. Only the first of each set is searched for, which keeps the time near linear however many there are.

use crate::Result;
use crate::matrix::{Matrix, mix};
use crate::memory::{reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

/// For each row, the next that is identical to it, or zero. Empty if repeats are too few to be worth merging.
#[derive(Default)]
pub(super) struct Twins(Vec<u32>);

impl Twins {
    /// Also gives the first row of each set, in order.
    pub fn find(context: &ExecutionContext, matrix: &Matrix) -> Result<(Self, Vec<u32>)> {
        const TASK: usize = 1024;
        let (rows, mut firsts) = (matrix.rows(), Vec::new());
        reserve(&mut firsts, rows)?;
        if !are_common(matrix) {
            firsts.extend(0..rows as u32);
            return Ok((Self::default(), firsts));
        }
        let mut hashes = zeros::<u32>(rows)?;
        context.for_each(16 * matrix.stored(), hashes.chunks_mut(TASK).enumerate(), |(index, hashes)| {
            vectorized!(_ => for (row, hash) in (index * TASK..).zip(hashes) {
                *hash = (mix(matrix.row(row).fingerprint()) >> 32) as u32;
            });
            Ok(())
        })?;
        // Open addressing. Going backwards, each slot holds one more than the earliest row so far of its set.
        let mut slots = zeros::<u32>(rows + rows / 2 + 1)?;
        let (mut next, mut repeats) = (zeros::<u32>(rows)?, zeros::<u8>(rows)?);
        for row in (0..rows).rev() {
            if row % (1 << 14) == 0 {
                context.check_cancelled()?;
            }
            let mut at = ((u64::from(hashes[row]) * slots.len() as u64) >> 32) as usize;
            while let Some(later) = (slots[at] as usize).checked_sub(1) {
                if hashes[later] == hashes[row] && matrix.row(later).same_as(matrix.row(row)) {
                    (next[row], repeats[later]) = (later as u32, 1);
                    break;
                }
                at = if at + 1 == slots.len() { 0 } else { at + 1 };
            }
            slots[at] = row as u32 + 1;
        }
        firsts.extend((0..rows as u32).filter(|&row| repeats[row as usize] == 0));
        firsts.shrink_to_fit();
        Ok((Self(next), firsts))
    }

    /// A row, and its later twins.
    pub fn set_of(&self, first: u32) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |&row| self.after(row)).map(|row| row as usize)
    }

    #[inline(always)]
    pub fn after(&self, row: u32) -> Option<u32> {
        self.0.get(row as usize).copied().filter(|&twin| twin != 0)
    }
}

/// If the average row has `m` twins, a sample of `2 sqrt(rows)` holds about `2 m` identical pairs.
fn are_common(matrix: &Matrix) -> bool {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut rows: Vec<usize> = (0..2 * matrix.rows().isqrt()).map(|_| rng.usize(..matrix.rows())).collect();
    rows.sort_unstable();
    rows.dedup();
    let mut hashes: Vec<u64> = vectorized!(_ => rows.iter().map(|&row| matrix.row(row).fingerprint()).collect());
    hashes.sort_unstable();
    hashes.chunk_by(u64::eq).map(|set| set.len() * (set.len() - 1) / 2).sum::<usize>() > 4
}
