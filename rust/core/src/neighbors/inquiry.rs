//! Batches of queries, and where their answers go.

use std::borrow::Cow;
use std::ops::Range;

use super::found::Found;
use super::twins::Twins;
use super::{Metric, Neighbor};
use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::Buffer;
use crate::parallel::ExecutionContext;

pub(super) const NO_ROOM: &str = "the answers do not have room for the queries";
pub(super) const OVERFLOW: &str = "the distances overflow; scale the columns";

/// The rows whose neighbors are searched for.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub matrix: &'a Matrix<'a>,
    /// Each query's coordinate on one more axis, where every indexed row is at zero. Empty if all are zero.
    pub offsets: &'a [f64],
    /// Whether the queries are the indexed rows themselves, of which none is then its own neighbor.
    pub excludes_self: bool,
}

impl<'a> Queries<'a> {
    pub fn new(matrix: &'a Matrix<'a>) -> Self {
        Self { matrix, offsets: &[], excludes_self: false }
    }

    #[inline]
    pub(super) fn get_offset(&self, row_index: usize) -> f64 {
        self.offsets.get(row_index).copied().unwrap_or(0.0)
    }
}

/// Room for the answers to some queries, nearest first.
pub enum Answers<'a> {
    /// `k` distances and row numbers for each query.
    Nearest { k: usize, distances: &'a mut [f64], rows: &'a mut [i64] },
    /// For each query, the rows at no more than its radius.
    Within { radii: &'a [f64], neighbors: &'a mut [Vec<Neighbor>] },
    /// Only how many those are.
    Counts { radii: &'a [f64], counts: &'a mut [i64] },
}

/// Room for one query's answer.
pub(super) enum Slot<'a> {
    Nearest(&'a mut [f64], &'a mut [i64]),
    Within(f64, &'a mut Vec<Neighbor>),
    Count(f64, &'a mut i64),
}

pub(super) struct Question<'a> {
    /// The query's place in its batch.
    pub number: u32,
    pub excluded: Option<u32>,
    pub offset: f64,
    pub slot: Slot<'a>,
}

impl<'a> Answers<'a> {
    /// A slot for each query, if each has this many rows to choose from.
    pub(super) fn slots(self, queries: usize, candidates: usize) -> Result<Box<dyn Iterator<Item = Slot<'a>> + 'a>> {
        let check_radii = |radii: &[f64], room: usize| {
            require(radii.iter().all(|&radius| radius >= 0.0), "a radius must be at least 0")?;
            require(radii.len() == queries && room == queries, NO_ROOM)
        };
        match self {
            Self::Nearest { k, distances, rows } => {
                require((1..=candidates).contains(&k), "k must be from 1 to the number of rows to choose from")?;
                require(Some(rows.len()) == queries.checked_mul(k) && distances.len() == rows.len(), NO_ROOM)?;
                let pairs = distances.chunks_exact_mut(k).zip(rows.chunks_exact_mut(k));
                Ok(Box::new(pairs.map(|(distances, rows)| Slot::Nearest(distances, rows))))
            }
            Self::Within { radii, neighbors } => {
                check_radii(radii, neighbors.len())?;
                Ok(Box::new(radii.iter().zip(neighbors).map(|(&radius, neighbors)| Slot::Within(radius, neighbors))))
            }
            Self::Counts { radii, counts } => {
                check_radii(radii, counts.len())?;
                Ok(Box::new(radii.iter().zip(counts).map(|(&radius, count)| Slot::Count(radius, count))))
            }
        }
    }
}

/// What every query of a batch shares.
pub(super) struct Inquiry<'a> {
    pub context: &'a ExecutionContext<'a>,
    pub metric: &'a Metric,
    pub twins: &'a Twins,
    pub queries: Queries<'a>,
    pub span: Range<usize>,
}

impl<'a> Inquiry<'a> {
    pub fn questions<'s>(&self, slots: impl Iterator<Item = Slot<'s>>) -> Vec<Question<'s>> {
        let mut questions = Vec::with_capacity(self.span.len());
        questions.extend(self.span.clone().zip(slots).map(|(row, slot)| Question {
            number: (row - self.span.start) as u32,
            excluded: self.queries.excludes_self.then_some(row as u32),
            offset: self.queries.get_offset(row),
            slot,
        }));
        questions
    }

    pub fn dense(&self) -> Result<Cow<'a, [f64]>> {
        self.queries.matrix.dense_rows(self.span.clone())
    }

    pub fn found(&self) -> Found<'a> {
        Found::new(self.metric, self.twins)
    }

    pub fn begin_all(&self, party: &[&mut Question]) -> Result<Vec<Found<'a>>> {
        let mut founds: Vec<Found> = party.iter().map(|_| self.found()).collect();
        founds.iter_mut().zip(party).try_for_each(|(found, question)| found.begin(question))?;
        Ok(founds)
    }

    /// A party's rows of `dense`, `width` apart. Fetching them together lets the cache misses overlap.
    pub fn gather(&self, dense: &[f64], party: &[&mut Question], width: usize) -> Result<Buffer<f64>> {
        let (mut rows, columns) = (Buffer::zeros(party.len() * width)?, self.queries.matrix.columns());
        for (question, row) in party.iter().zip(rows.chunks_exact_mut(width)) {
            row[..columns].copy_from_slice(&dense[question.number as usize * columns..][..columns]);
        }
        Ok(rows)
    }

    /// Shares out the questions in parties of at most `most`, in the given order of their numbers if there is one.
    pub fn share<'s>(
        &self,
        questions: &mut [Question<'s>],
        order: Option<&[u32]>,
        (most, work_each): (usize, usize),
        task: impl Fn(&mut [&mut Question<'s>]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut ordered: Vec<&mut Question> = match order {
            Some(order) => {
                let mut waiting: Vec<_> = questions.iter_mut().map(Some).collect();
                order.iter().filter_map(|&number| waiting[number as usize].take()).collect()
            }
            None => questions.iter_mut().collect(),
        };
        let party = ordered.len().div_ceil(self.context.thread_count()).clamp(1, most);
        self.context.for_each(work_each.saturating_mul(ordered.len()), ordered.chunks_mut(party), task)
    }
}
