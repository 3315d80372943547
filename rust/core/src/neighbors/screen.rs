//! Euclidean brute force on the tile kernel.
//!
//! The tile compares a lower bound from the `Lens` with each query's current k-th distance, and the rows that survive
//! are measured by direct subtraction. Rows and queries are both arranged by place. Near blocks of rows then come
//! first, which makes the bar high early, and a query passes over any block whose box is out of its reach.

use super::Metric;
use super::cloud::Cloud;
use super::found::Found;
use super::inquiry::{Inquiry, Question};
use super::lens::Lens;
use crate::Result;
use crate::matrix::{Matrix, Row};
use crate::memory::{Buffer, Slab, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{
    BLOCK, BOXED, Corners, PARTY, Panels, Power, Real, Sieve, Simd, Terms, dense_products, lane_leaders, lines, padded,
    sum_of_squares, vectorized,
};

/// Rows projected by one task.
const TASK: usize = 8 * PARTY;

pub(super) struct Screen {
    lens: Lens,
    columns: usize,
    /// The rows themselves, padded with zeros to whole lines, and their numbers.
    rows: Slab<f64>,
    numbers: Vec<u32>,
    /// The columns' spans and weights, padded likewise, unless all are plain.
    factors: Option<[Vec<f64>; 2]>,
    /// The rest is in order of place. This gives each point's place in `rows`.
    order: Vec<u32>,
    panels: Panels<f32>,
    offsets: Buffer<f32>,
    boxes: Vec<Corners>,
}

struct Images {
    values: Slab<f32>,
    norms: Vec<f32>,
    stride: usize,
}

impl Images {
    fn zeros(lens: &Lens, count: usize) -> Result<Self> {
        Ok(Self { values: Slab::zeros(count * lens.stride())?, norms: zeros(count)?, stride: lens.stride() })
    }

    fn tasks(&mut self) -> impl Iterator<Item = (&mut [f32], &mut [f32])> + Send {
        self.values.chunks_mut(TASK * self.stride).zip(self.norms.chunks_mut(TASK))
    }

    #[inline(always)]
    fn get(&self, number: usize) -> &[f32] {
        &self.values[number * self.stride..][..self.stride]
    }

    /// An order in which each run of `granule` is compact in the coordinates that have boxes.
    fn order(&self, context: &ExecutionContext, lens: &Lens, granule: usize) -> Result<Vec<u32>> {
        let numbers = (0..self.norms.len() as u32).collect();
        if self.norms.len() <= granule {
            return Ok(numbers);
        }
        let plain = Terms { power: Power::Two, columns: Vec::new(), averaged: false };
        Cloud::new(context, numbers, lens.dimensions.min(BOXED), |at| self.get(at))?
            .into_order(context, &plain, granule)
    }
}

impl Screen {
    pub fn suits(metric: &Metric, columns: usize) -> bool {
        metric.is_numeric() && metric.terms.power == Power::Two && columns <= Lens::WIDEST
    }

    /// The matrix must be dense.
    pub fn new(context: &ExecutionContext, metric: &Metric, matrix: &Matrix, numbers: Vec<u32>) -> Result<Self> {
        let (lens, columns, count) = (Lens::new(metric, matrix, &numbers)?, matrix.columns(), numbers.len());
        let width = columns.next_multiple_of(f64::LANES);
        let (mut rows, mut images) = (Slab::zeros(count * width)?, Images::zeros(&lens, count)?);
        let tasks = numbers.chunks(TASK).zip(rows.chunks_mut(TASK * width)).zip(images.tasks());
        context.for_each(64 * count * columns, tasks, |((numbers, rows), (images, norms))| {
            let rows = std::cell::RefCell::new(rows);
            vectorized!(simd => lens.project(simd, |at| {
                let row = matrix.row(numbers[at] as usize).values();
                rows.borrow_mut()[at * width..][..columns].copy_from_slice(row);
                row
            }, images, norms))
        })?;
        let order = images.order(context, &lens, BLOCK)?;
        let mut panels = Panels::zeros(count, lens.dimensions)?;
        let (mut offsets, mut boxes) = (Buffer::zeros(padded(count))?, vec![Corners::EMPTY; count.div_ceil(BLOCK)]);
        let tasks = order.chunks(BLOCK).zip(panels.runs_mut(BLOCK)).zip(offsets.chunks_mut(BLOCK).zip(&mut boxes));
        context.for_each(32 * images.values.len(), tasks, |((order, run), (offsets, corners))| {
            vectorized!(simd => {
                Panels::pack_dense(simd, lens.dimensions, order.len(), |at| images.get(order[at] as usize), run);
                for (&point, offset) in order.iter().zip(offsets) {
                    *offset = lens.offset(images.norms[point as usize]);
                    corners.include(simd, &lines(images.get(point as usize))[0]);
                }
            });
            Ok(())
        })?;
        let terms = || (0..width).map(|k| metric.terms.column(k));
        let factors = (!metric.terms.columns.is_empty())
            .then(|| [terms().map(|term| term.span).collect(), terms().map(|term| term.weight).collect()]);
        Ok(Self { lens, columns, rows, numbers, factors, order, panels, offsets, boxes })
    }

    fn width(&self) -> usize {
        self.columns.next_multiple_of(f64::LANES)
    }

    pub fn rows(&self) -> impl Iterator<Item = (u32, &[f64])> {
        self.numbers.iter().copied().zip(self.rows.chunks_exact(self.width()).map(|row| &row[..self.columns]))
    }

    /// The rough number of multiply-adds for one query.
    pub fn work(&self) -> usize {
        20_000 + self.numbers.len() * self.lens.dimensions
    }

    pub fn search(&self, inquiry: &Inquiry, questions: &mut [Question]) -> Result<()> {
        let (context, queries) = (inquiry.context, inquiry.dense()?);
        let query = |number: usize| &queries[number * self.columns..][..self.columns];
        let mut images = Images::zeros(&self.lens, questions.len())?;
        context.for_each(64 * queries.len(), images.tasks().enumerate(), |(index, (images, norms))| {
            vectorized!(simd => self.lens.project(simd, |at| query(index * TASK + at), images, norms))
        })?;
        let order = images.order(context, &self.lens, PARTY)?;
        inquiry.share(questions, Some(&order), (PARTY, self.work()), |questions| {
            let mut party = Party {
                founds: inquiry.begin_all(questions)?,
                rows: inquiry.gather(&queries, questions, self.width())?,
                images: questions.iter().map(|question| images.get(question.number as usize)).collect(),
                norms: questions.iter().map(|question| images.norms[question.number as usize]).collect(),
                thresholds: [0.0; PARTY],
                box_limits: [-1.0; PARTY],
                sums: [0.0; BLOCK],
            };
            vectorized!(simd => self.sweep(simd, context, &mut party))?;
            questions.iter_mut().zip(&mut party.founds).try_for_each(|(question, found)| found.deliver(question))
        })
    }

    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, context: &ExecutionContext, party: &mut Party) -> Result<()> {
        let (mut own_box, mut across) = (Corners::EMPTY, [[0.0; PARTY]; BOXED]);
        for member in 0..party.images.len() {
            own_box.include(simd, &lines(party.images[member])[0]);
            across.iter_mut().zip(party.images[member]).for_each(|(across, &coordinate)| across[member] = coordinate);
            party.raise_bars(&self.lens, member);
        }
        let across = &across[..self.lens.dimensions.min(BOXED)];
        // The halves of a key are the block's distance from the party, and its number.
        let (mut keys, mut gaps) = (vec![0; self.boxes.len()], vec![0.0; self.boxes.len()]);
        for (block, (corners, (key, gap))) in self.boxes.iter().zip(keys.iter_mut().zip(&mut gaps)).enumerate() {
            let between_middles;
            (*gap, between_middles) = corners.separation(simd, &own_box);
            *key = u64::from(between_middles.to_bits()) << 32 | block as u64;
        }
        let (mut hits, mut values) = ([0; PARTY], [[0.0; BLOCK]; PARTY]);
        let (mut members, mut thresholds, mut effort) = ([0; PARTY], [0.0; PARTY], 0);
        let mut lot = 16;
        while !keys.is_empty() {
            // The nearest blocks often put most others out of everyone's reach, so they are sorted a lot at a time.
            if lot < keys.len() {
                keys.select_nth_unstable(lot);
            }
            lot = lot.min(keys.len());
            keys[..lot].sort_unstable();
            for block in keys.drain(..lot).map(|key| key as u32 as usize) {
                let mut count = 0;
                for member in bits(self.boxes[block].reached_by(simd, across, &party.box_limits).into()) {
                    (members[count], thresholds[count]) = (member, party.thresholds[member]);
                    count += 1;
                }
                let (first, end) = (block * BLOCK, self.offsets.len().min((block + 1) * BLOCK));
                let offsets = &self.offsets[first..end];
                let mut sieve =
                    Sieve { offsets, thresholds: &thresholds, rows_hit: 0, hits: &mut hits, values: &mut values };
                let run = first / f32::LANES..end / f32::LANES;
                dense_products(simd, count, |at| party.images[members[at]], &self.panels, run, &mut sieve);
                for at in bits(sieve.rows_hit.into()) {
                    let present = u128::MAX >> (first + BLOCK).saturating_sub(self.order.len());
                    self.measure(simd, party, members[at], first, std::mem::take(&mut hits[at]) & present, &values[at]);
                }
                effort += count * self.columns;
                if effort > 1 << 18 {
                    context.check_cancelled()?;
                    effort = 0;
                }
            }
            let reach = party.box_limits.iter().copied().fold(0.0, f32::max);
            keys.retain(|&key| gaps[key as u32 as usize] <= reach);
            lot *= 8;
        }
        Ok(())
    }

    /// Measures the points of the block at `first` that survived for one member of the party.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        simd: S,
        party: &mut Party,
        member: usize,
        first: usize,
        hits: u128,
        values: &[f32; BLOCK],
    ) {
        let (width, found, rows) = (self.width(), &mut party.founds[member], &self.rows[..]);
        let (query, metric) = (&party.rows[member * width..][..width], found.metric);
        let factors = self.factors.as_ref().map(|[spans, weights]| [&spans[..], &weights[..]]);
        let (mut waiting, sums) = (hits, &mut party.sums);
        // Of many, the most promising go first, and may rule the others out.
        let mut round =
            if hits.count_ones() > 8 { lane_leaders(simd, values, hits, f32::NEG_INFINITY).1 } else { hits };
        while round != 0 {
            let row = |at: usize| &rows[self.order[first + at] as usize * width..][..width];
            let mut near = 0;
            for at in bits(round) {
                sums[at] = sum_of_squares(simd, query, row(at), factors);
                near |= u128::from(sums[at] <= found.limit()) << at;
            }
            for at in bits(near) {
                let distance =
                    metric.of_sum(sums[at]).unwrap_or_else(|| metric.between(Row::Dense(query), Row::Dense(row(at))));
                found.offer(simd, distance, self.numbers[self.order[first + at] as usize]);
            }
            found.tighten();
            if waiting == round {
                break;
            }
            (waiting, round) =
                lane_leaders(simd, values, waiting & !round, self.lens.threshold(party.norms[member], found.limit()));
        }
        party.raise_bars(&self.lens, member);
    }
}

/// Queries that lie near each other, and meet each block together.
struct Party<'a> {
    founds: Vec<Found<'a>>,
    rows: Buffer<f64>,
    images: Vec<&'a [f32]>,
    norms: Vec<f32>,
    thresholds: [f32; PARTY],
    box_limits: [f32; PARTY],
    sums: [f64; BLOCK],
}

impl Party<'_> {
    #[inline(always)]
    fn raise_bars(&mut self, lens: &Lens, member: usize) {
        let (norm, limit) = (self.norms[member], self.founds[member].limit());
        (self.thresholds[member], self.box_limits[member]) = (lens.threshold(norm, limit), lens.box_limit(norm, limit));
    }
}

/// The places of the set bits, from the lowest.
#[inline(always)]
fn bits(mut mask: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}
