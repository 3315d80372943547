//! Points held column by column, and rearranged so that near ones lie together.

use std::ops::Range;

use crate::Result;
use crate::memory::Slab;
use crate::parallel::ExecutionContext;
use crate::simd::{STEP, Terms, sampled_moments, vectorized};

/// Fewer points than this are rearranged by one thread.
pub(super) const WORTH_A_TASK: usize = 1 << 12;

pub(super) struct Cloud {
    /// Each column runs on for at least `STEP` values of no meaning.
    pub values: Slab<f64>,
    pub stride: usize,
    pub dimensions: usize,
    /// The number that each point came with.
    pub numbers: Vec<u32>,
}

/// A run of a cloud's points.
pub(super) struct Part<'a> {
    columns: Vec<&'a mut [f64]>,
    numbers: &'a mut [u32],
    /// Where the run starts in the cloud.
    pub offset: usize,
}

impl Cloud {
    /// The first `dimensions` values of `row(number)` for each number.
    pub fn new<'a, T: Copy + Into<f64> + 'a>(
        context: &ExecutionContext,
        numbers: Vec<u32>,
        dimensions: usize,
        row: impl Fn(usize) -> &'a [T] + Sync,
    ) -> Result<Self> {
        // An odd number of lines between columns spreads them over the cache.
        let stride = 8 * ((numbers.len() + STEP).div_ceil(8) | 1);
        let mut cloud = Self { values: Slab::zeros(stride.saturating_mul(dimensions))?, stride, dimensions, numbers };
        let (count, task) = (cloud.numbers.len(), ((1 << 18) / dimensions.min(8)).min(cloud.numbers.len() / 8 + 256));
        let mut rest = cloud.whole();
        let parts = (0..count).step_by(task).map(|first| rest.split_off(task.min(count - first)));
        context.for_each(32 * count * dimensions, parts, |mut part| {
            for (first, numbers) in (0..).step_by(8).zip(part.numbers.chunks(8)) {
                let rows: [&[T]; 8] = std::array::from_fn(|at| row(numbers[at.min(numbers.len() - 1)] as usize));
                for (k, column) in part.columns.iter_mut().enumerate() {
                    let values = &mut column[first..first + numbers.len()];
                    values.iter_mut().zip(rows).for_each(|(value, row)| *value = row[k].into());
                }
            }
            Ok(())
        })?;
        Ok(cloud)
    }

    pub fn whole(&mut self) -> Part<'_> {
        let columns = self.values.chunks_exact_mut(self.stride).map(|column| &mut column[..self.numbers.len()]);
        Part { columns: columns.collect(), numbers: &mut self.numbers, offset: 0 }
    }

    pub fn point(&self, position: usize) -> impl Iterator<Item = f64> {
        self.values[position..].iter().step_by(self.stride).copied()
    }

    /// The numbers, ordered so that each run of `granule` points is compact.
    pub fn into_order(mut self, context: &ExecutionContext, terms: &Terms, granule: usize) -> Result<Vec<u32>> {
        self.whole().arrange(context, terms, granule)?;
        Ok(self.numbers)
    }
}

impl<'a> Part<'a> {
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The rough number of multiply-adds that rearranging it takes.
    pub fn work(&self) -> usize {
        100 * self.len() * self.columns.len()
    }

    /// Takes the first `count` points away.
    pub fn split_off(&mut self, count: usize) -> Self {
        let columns = self.columns.iter_mut().map(|column| column.split_off_mut(..count).unwrap_or_default()).collect();
        self.offset += count;
        Self { columns, numbers: self.numbers.split_off_mut(..count).unwrap_or_default(), offset: self.offset - count }
    }

    /// Splits a range at the mean of the column that adds most to distances. Gives where the second side starts,
    /// which is the middle if nothing tells the points apart.
    pub fn split(&mut self, range: Range<usize>, terms: &Terms) -> usize {
        let (column, mean) = self.widest(range.clone(), terms);
        let below = vectorized!(_ => self.columns[column][range.clone()].iter().filter(|&&value| value < mean).count());
        if below == 0 || below == range.len() {
            return range.start + range.len() / 2;
        }
        self.exchange(range.clone(), range.start + below, column, mean);
        range.start + below
    }

    fn arrange(mut self, context: &ExecutionContext, terms: &Terms, granule: usize) -> Result<()> {
        if self.len() <= WORTH_A_TASK.max(granule) {
            self.arrange_range(0..self.len(), terms, granule);
            return Ok(());
        }
        let (work, cut) = (self.work(), self.split_on_granule(0..self.len(), terms, granule));
        context.for_each(work, [self.split_off(cut), self].into_iter(), |part| part.arrange(context, terms, granule))
    }

    fn arrange_range(&mut self, range: Range<usize>, terms: &Terms, granule: usize) {
        if range.len() > granule {
            let cut = self.split_on_granule(range.clone(), terms, granule);
            self.arrange_range(range.start..cut, terms, granule);
            self.arrange_range(cut..range.end, terms, granule);
        }
    }

    /// As `split`, but with whole granules on the first side, and never far from even.
    fn split_on_granule(&mut self, range: Range<usize>, terms: &Terms, granule: usize) -> usize {
        let (column, mean) = self.widest(range.clone(), terms);
        let values = &self.columns[column][range.clone()];
        let below = vectorized!(_ => values.iter().filter(|&&value| value < mean).count());
        let granules = range.len().div_ceil(granule);
        let least = granules.div_ceil(8);
        let rank = ((below + granule / 2) / granule).clamp(least, granules - least) * granule;
        // The threshold lies among the few values between the mean and that rank.
        let mut side: Vec<f64> = vec![0.0; values.len() + 1];
        let mut count = 0;
        for &value in values {
            side[count] = value;
            count += usize::from((value < mean) == (rank < below));
        }
        let place = if rank < below { rank } else { rank - below };
        let threshold = *side[..count].select_nth_unstable_by(place, f64::total_cmp).1;
        self.exchange(range.clone(), range.start + rank, column, threshold);
        range.start + rank
    }

    /// The column that varies most, as the terms see it, and its mean.
    fn widest(&self, range: Range<usize>, terms: &Terms) -> (usize, f64) {
        let mut widest = (0, 0.0, -1.0);
        vectorized!(simd => for (k, column) in self.columns.iter().enumerate() {
            let (mean, variance) = sampled_moments(simd, &column[range.clone()]);
            let spread = match terms.columns.get(k) {
                None => variance,
                Some(term) if term.nominal => term.weight * terms.power.of(variance.sqrt().min(0.5)),
                Some(_) => terms.term(k, variance.sqrt()),
            };
            if spread > widest.2 {
                widest = (k, mean, spread);
            }
        });
        (widest.0, widest.1)
    }

    /// Swaps points before `cut` that are not below the threshold with points after it that are.
    fn exchange(&mut self, range: Range<usize>, cut: usize, column: usize, threshold: f64) {
        let (mut left, mut right) = (Strays::new(range.start..cut), Strays::new(cut..range.end));
        loop {
            left.refill(self.columns[column], |value| (value < threshold) ^ true);
            right.refill(self.columns[column], |value| value < threshold);
            let count = left.waiting.len().min(right.waiting.len());
            if count == 0 {
                return;
            }
            let pairs = left.take(count).iter().zip(right.take(count));
            for column in &mut self.columns {
                pairs.clone().for_each(|(&a, &b)| column.swap(a as usize, b as usize));
            }
            pairs.for_each(|(&a, &b)| self.numbers.swap(a as usize, b as usize));
        }
    }
}

/// The places of points on the wrong side of a cut, found a block at a time and without branching.
struct Strays {
    unseen: Range<usize>,
    places: [u32; 128],
    waiting: Range<usize>,
}

impl Strays {
    fn new(unseen: Range<usize>) -> Self {
        Self { unseen, places: [0; 128], waiting: 0..0 }
    }

    #[inline(always)]
    fn refill(&mut self, values: &[f64], is_stray: impl Fn(f64) -> bool) {
        while self.waiting.is_empty() && !self.unseen.is_empty() {
            let block = self.unseen.start..self.unseen.end.min(self.unseen.start + self.places.len());
            let mut count = 0;
            for (place, &value) in block.clone().zip(&values[block.clone()]) {
                self.places[count % 128] = place as u32;
                count += usize::from(is_stray(value));
            }
            (self.unseen.start, self.waiting) = (block.end, 0..count);
        }
    }

    fn take(&mut self, count: usize) -> &[u32] {
        self.waiting.start += count;
        &self.places[self.waiting.start - count..self.waiting.start]
    }
}
