//! Measuring every point of a run by direct subtraction: a tree's leaf, or the whole cloud.

use std::ops::Range;

use super::Metric;
use super::cloud::Cloud;
use super::found::Found;
use super::inquiry::{Inquiry, Question};
use crate::Result;
use crate::matrix::Row;
use crate::simd::{STEP, Simd, vectorized};

impl Cloud {
    #[inline(always)]
    pub fn scan<S: Simd>(&self, simd: S, query: &[f64], run: Range<usize>, found: &mut Found) {
        let (metric, values, mut sums) = (found.metric, &self.values[..], [0.0; STEP]);
        for first in run.clone().step_by(STEP) {
            let present = u32::MAX >> (first + STEP).saturating_sub(run.end);
            let columns = (&values[first..], self.stride);
            let mut hits = present & metric.terms.sums_within(simd, query, columns, found.limit(), &mut sums);
            if hits == 0 {
                continue;
            }
            while hits != 0 {
                let at = hits.trailing_zeros() as usize;
                hits &= hits - 1;
                let distance = metric.of_sum(sums[at]).unwrap_or_else(|| self.measure(metric, query, first + at));
                found.offer(simd, distance, self.numbers[first + at]);
            }
            found.tighten();
        }
    }

    #[inline(never)]
    fn measure(&self, metric: &Metric, query: &[f64], position: usize) -> f64 {
        // Most calls are for a point that is the query itself.
        if self.point(position).eq(query.iter().copied()) && query.iter().any(|&value| value != 0.0) {
            return 0.0;
        }
        metric.between(Row::Dense(query), Row::Dense(&self.point(position).collect::<Vec<_>>()))
    }

    /// The rough number of multiply-adds for one query.
    pub fn work(&self) -> usize {
        20_000 + 6 * self.values.len()
    }

    /// Brute force. A party of queries shares each run of points while that is in the cache.
    pub fn search(&self, inquiry: &Inquiry, questions: &mut [Question]) -> Result<()> {
        let (queries, count) = (inquiry.dense()?, self.numbers.len());
        let run = (3072 / self.dimensions).max(1).next_multiple_of(STEP);
        inquiry.share(questions, None, (32, self.work()), |party| {
            let mut founds = inquiry.begin_all(party)?;
            // Rows are often sorted, and then each run taken in turn would be nearer than the last.
            let (runs, bits) = (count.div_ceil(run), count.div_ceil(run).next_power_of_two().ilog2());
            let scattered = (0..1_usize << bits).map(|index| index.reverse_bits().rotate_left(bits));
            for (index, first) in scattered.filter(|&at| at < runs).map(|at| at * run).enumerate() {
                if index % 16 == 15 {
                    inquiry.context.check_cancelled()?;
                }
                vectorized!(simd => for (question, found) in party.iter().zip(&mut founds) {
                    let query = &queries[question.number as usize * self.dimensions..][..self.dimensions];
                    self.scan(simd, query, first..count.min(first + run), found);
                });
            }
            party.iter_mut().zip(&mut founds).try_for_each(|(question, found)| found.deliver(question))
        })
    }
}
