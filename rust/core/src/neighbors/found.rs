//! The best rows so far for one query: the one rule that ranks them.

use super::Metric;
use super::inquiry::{OVERFLOW, Question, Slot};
use super::metric::TINY;
use super::twins::Twins;
use crate::error::require;
use crate::memory::{Buffer, reserve};
use crate::simd::{Simd, insert_sorted};
use crate::{Error, Result};

/// Up to this many neighbours are kept in order as they come. More are gathered, and thinned out now and then.
const KEPT_SORTED: usize = 96;

/// A distance and a row number, ordered in that way. The bits of floats that are not negative sort as they do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Neighbor(u128);

impl Neighbor {
    #[inline(always)]
    fn new(distance: f64, row: u32) -> Self {
        Self(u128::from(distance.to_bits()) << 64 | u128::from(row))
    }

    #[inline(always)]
    pub fn distance(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    pub fn row(self) -> u32 {
        self.0 as u32
    }
}

pub(super) struct Found<'a> {
    pub metric: &'a Metric,
    twins: &'a Twins,
    wanted: usize,
    excluded: Option<u32>,
    /// The query's offset, and what it adds to each sum of terms.
    offset: f64,
    offset_term: f64,
    /// Alternate lines of distances' bits and of row numbers, if few are wanted.
    sorted: Buffer<i64>,
    gathered: Vec<Neighbor>,
    /// The number so far, if that is all that is asked.
    count: Option<i64>,
    /// Only what comes before this is of interest.
    bar: Neighbor,
    limit: f64,
    failure: Option<Error>,
}

impl<'a> Found<'a> {
    pub fn new(metric: &'a Metric, twins: &'a Twins) -> Self {
        let (sorted, gathered) = Default::default();
        Self {
            metric,
            twins,
            wanted: 0,
            excluded: None,
            offset: 0.0,
            offset_term: 0.0,
            sorted,
            gathered,
            count: None,
            bar: Neighbor(0),
            limit: 0.0,
            failure: None,
        }
    }

    #[inline]
    pub fn begin(&mut self, question: &Question) -> Result<()> {
        let radius;
        (self.wanted, radius) = match &question.slot {
            Slot::Nearest(distances, _) => (distances.len(), f64::INFINITY),
            Slot::Within(radius, _) | Slot::Count(radius, _) => (usize::MAX, radius.abs()),
        };
        (self.excluded, self.bar) = (question.excluded, Neighbor::new(radius, u32::MAX));
        self.offset = question.offset;
        self.offset_term = self.metric.compute_offset_term(question.offset);
        self.set_limit(radius);
        self.gathered.clear();
        self.count = matches!(question.slot, Slot::Count(..)).then_some(0);
        let length = if self.wanted <= KEPT_SORTED { 2 * self.wanted.next_multiple_of(8) } else { 0 };
        if self.sorted.len() != length {
            self.sorted = Buffer::zeros(length)?;
        }
        self.sorted.fill(f64::INFINITY.to_bits() as i64);
        Ok(())
    }

    /// The largest sum of terms that could be of interest, as of the last `tighten`.
    #[inline(always)]
    pub fn limit(&self) -> f64 {
        self.limit
    }

    /// Takes the rows offered so far into account in `limit`.
    #[inline(always)]
    pub fn tighten(&mut self) {
        self.set_limit(self.bar().distance());
    }

    #[inline(always)]
    fn set_limit(&mut self, distance: f64) {
        self.limit = self.metric.limit(distance);
        if self.offset > 0.0 {
            self.limit = (self.limit - self.offset_term).max(TINY);
        }
    }

    #[inline(always)]
    fn bar(&self) -> Neighbor {
        if self.wanted <= KEPT_SORTED { self.ranked(self.wanted - 1) } else { self.bar }
    }

    #[inline(always)]
    fn ranked(&self, rank: usize) -> Neighbor {
        let at = rank / 8 * 16 + rank % 8;
        Neighbor::new(f64::from_bits(self.sorted[at] as u64), self.sorted[at + 8] as u32)
    }

    /// Considers a row and its twins. `distance` does not include the query's offset.
    #[inline(always)]
    pub fn offer<S: Simd>(&mut self, simd: S, mut distance: f64, mut row: u32) {
        if self.offset > 0.0 {
            distance = self.metric.add_offset(distance, self.offset);
        }
        loop {
            if Some(row) == self.excluded {
            } else if self.wanted <= KEPT_SORTED {
                let pairs = self.sorted.as_chunks_mut().0.as_chunks_mut().0;
                insert_sorted(simd, pairs, distance.to_bits() as i64, row.into());
            } else if Neighbor::new(distance, row) < self.bar {
                match &mut self.count {
                    Some(count) => *count += 1,
                    None => self.gather(Neighbor::new(distance, row)),
                }
            }
            match self.twins.after(row) {
                Some(twin) if Neighbor::new(distance, twin) < self.bar() => row = twin,
                _ => return,
            }
        }
    }

    fn gather(&mut self, neighbor: Neighbor) {
        if let Err(error) = reserve(&mut self.gathered, 1) {
            self.failure = Some(error);
            return;
        }
        self.gathered.push(neighbor);
        if self.gathered.len() >= self.wanted.saturating_add(self.wanted / 2) {
            self.bar = *self.gathered.select_nth_unstable(self.wanted - 1).1;
            self.gathered.truncate(self.wanted);
        }
    }

    #[inline]
    pub fn deliver(&mut self, question: &mut Question) -> Result<()> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        self.gathered.sort_unstable();
        match &mut question.slot {
            Slot::Nearest(distances, rows) => {
                let missing = Neighbor::new(f64::INFINITY, 0);
                for (rank, (distance, row)) in distances.iter_mut().zip(rows.iter_mut()).enumerate() {
                    let gathered = || *self.gathered.get(rank).unwrap_or(&missing);
                    let neighbor = if self.wanted <= KEPT_SORTED { self.ranked(rank) } else { gathered() };
                    (*distance, *row) = (neighbor.distance(), neighbor.row().into());
                }
                require(distances[self.wanted - 1].is_finite(), OVERFLOW)
            }
            Slot::Count(_, count) => {
                **count = self.count.unwrap_or(0);
                Ok(())
            }
            Slot::Within(_, neighbors) => {
                reserve(neighbors, self.gathered.len())?;
                neighbors.extend_from_slice(&self.gathered);
                Ok(())
            }
        }
    }
}
