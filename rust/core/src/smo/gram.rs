//! The two things that the solver asks of the kernel matrix: a small square of it, and products with a few rows.
//!
//! Cached and computed values are the same, and are summed in the same order, so the cache changes only the time.

use super::cache::Cache;
use crate::Result;
use crate::kernel::{Block, Columns, Points, Rows, WORTH_KEEPING, fill_square};
use crate::memory::{Buffer, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{Real, TILE_ROWS, add_weighted_rows, padded, vectorized};

/// Terms summed in the working precision before they are added to the `f64` outputs.
const CHUNK: usize = 4 * TILE_ROWS;
/// The most multiply-adds between two checks for an interruption.
const SLICE: usize = 1 << 28;

pub(super) struct Gram<'a, T> {
    pub context: &'a ExecutionContext<'a>,
    rows: &'a dyn Rows<T>,
    /// Each of the problem's rows as `rows` numbers it.
    numbers: &'a [u32],
    cache: Option<Cache<'a, T>>,
    /// For a linear kernel, room for a weight vector. It is all zeros between calls.
    direction: Vec<T>,
}

/// The rows whose outputs are to be updated, packed on first use.
pub(super) struct Targets<'a, T> {
    pub rows: Vec<u32>,
    block: Option<Box<dyn Block<T> + 'a>>,
    /// Whether many more updates will follow, so that the cache may start afresh on these rows.
    lasting: bool,
}

impl<T> Targets<'_, T> {
    pub fn lasting(rows: Vec<u32>) -> Self {
        Self { rows, block: None, lasting: true }
    }

    pub fn passing(rows: Vec<u32>) -> Self {
        Self { rows, block: None, lasting: false }
    }
}

impl<'a, T: Real> Gram<'a, T> {
    pub fn new(
        context: &'a ExecutionContext<'a>,
        rows: &'a dyn Rows<T>,
        numbers: &'a [u32],
        cache_bytes: usize,
    ) -> Self {
        let worthwhile = rows.cost() >= WORTH_KEEPING && rows.linear().is_none() && cache_bytes > 0;
        let cache = worthwhile.then(|| Cache::new(numbers.len(), cache_bytes));
        Self { context, rows, numbers, cache, direction: Vec::new() }
    }

    pub fn cost(&self) -> usize {
        self.rows.cost()
    }

    fn numbered(&self, rows: impl IntoIterator<Item = u32>) -> Vec<u32> {
        rows.into_iter().map(|row| self.numbers[row as usize]).collect()
    }

    fn against(&self, rows: &[u32]) -> Result<Box<dyn Block<T> + 'a>> {
        self.rows.against(self.context, &self.numbered(rows.iter().copied()))
    }

    fn compute_square(&self, rows: &[u32], out: &mut [T]) -> Result<()> {
        fill_square(self.context, &*self.against(rows)?, self.cost(), &self.numbered(rows.iter().copied()), out)
    }

    /// Writes the kernel matrix of `rows`, a whole number of lines of them, with themselves.
    pub fn square(&self, rows: &[u32], out: &mut [T]) -> Result<()> {
        let size = rows.len();
        let Some((cache, columns)) = self.cache.as_ref().and_then(|cache| Some((cache, cache.columns_of(rows)?)))
        else {
            return self.compute_square(rows, out);
        };
        let (held, missing): (Vec<usize>, Vec<usize>) = (0..size).partition(|&at| cache.row(rows[at]).is_some());
        self.context.for_each(
            128 * held.len() * size,
            rows.chunks(16).zip(out.chunks_mut(16 * size)),
            |(rows, out)| {
                for (values, out) in rows.iter().map(|&row| cache.row(row)).zip(out.chunks_exact_mut(size)) {
                    let Some(values) = values else { continue };
                    out.iter_mut().zip(&columns).for_each(|(value, &column)| *value = values[column as usize]);
                }
                Ok(())
            },
        )?;
        if missing.is_empty() {
            return Ok(());
        }
        let stride = padded(missing.len());
        let mut corner = Buffer::zeros(stride * stride)?;
        let padded_rows: Vec<u32> = (0..stride).map(|at| rows[missing[at.min(missing.len() - 1)]]).collect();
        self.compute_square(&padded_rows, &mut corner)?;
        for (&at, values) in missing.iter().zip(corner.chunks_exact(stride)) {
            missing.iter().zip(values).for_each(|(&other, &value)| out[at * size + other] = value);
            held.iter().for_each(|&other| out[at * size + other] = out[other * size + at]);
        }
        Ok(())
    }

    /// `out[t] += Σ weight K(row, targets[t])` over the terms. `out` is padded to whole lines.
    pub fn add_products(&mut self, terms: &[(u32, f64)], targets: &mut Targets<'a, T>, out: &mut [f64]) -> Result<()> {
        if terms.is_empty() {
            return Ok(());
        }
        if let Some(points) = self.rows.linear() {
            return self.add_linear(points, terms, &targets.rows, out);
        }
        let weights: Vec<T> = terms.iter().map(|term| T::of(term.1)).collect();
        let rows: Vec<u32> = terms.iter().map(|term| term.0).collect();
        if let Some(points) = self.rows.summable(targets.rows.len()) {
            return self.add_summed(points, &self.numbered(rows), &weights, &targets.rows, out);
        }
        // Reading a whole line takes no longer than picking two or three values out of it.
        if let Some((values, width)) = self.rows.stored().filter(|stored| 8 * out.len() > stored.1) {
            let held: Vec<&[T]> =
                self.numbered(rows).iter().map(|&row| &values[row as usize * width..][..width]).collect();
            return add_whole_rows(
                self.context,
                &held,
                &weights,
                width,
                &self.numbered(targets.rows.iter().copied()),
                out,
            );
        }
        if self.add_cached(&rows, &weights, targets, out)? {
            return Ok(());
        }
        let block = match &targets.block {
            Some(block) => block,
            None => targets.block.insert(self.against(&targets.rows)?),
        };
        self.add_computed(&**block, &self.numbered(rows), &weights, out)
    }

    /// Packs the terms, which are usually few, and takes the targets past them as they lie.
    fn add_summed(
        &self,
        points: &Points<T>,
        rows: &[u32],
        weights: &[T],
        targets: &[u32],
        out: &mut [f64],
    ) -> Result<()> {
        const TASK: usize = 16 * TILE_ROWS;
        let (columns, span) = (Columns::new(self.context, points, rows)?, CHUNK * T::LANES);
        let (width, mut padded_weights) = (columns.width(), Buffer::zeros(columns.width())?);
        padded_weights[..weights.len()].copy_from_slice(weights);
        let task = TASK * (span / width).clamp(1, 4);
        let work = width * targets.len() * self.cost();
        self.context.for_each(work, targets.chunks(task).zip(out.chunks_mut(task)), |(targets, out)| {
            let spans = (0..width).step_by(span).map(|start| start..width.min(start + span));
            columns.add_sums(
                points.matrix(),
                points,
                &self.numbered(targets.iter().copied()),
                spans,
                &padded_weights,
                out,
            )
        })
    }

    fn add_computed(&self, block: &dyn Block<T>, rows: &[u32], weights: &[T], out: &mut [f64]) -> Result<()> {
        let width = out.len();
        let strip = block.strip().min(padded(width.div_ceil(self.context.thread_count())));
        let task = (width / (8 * self.context.thread_count() * strip)).clamp(1, 8) * strip;
        let slice = (SLICE / (task * self.cost())).max(1).next_multiple_of(CHUNK);
        for (rows, weights) in rows.chunks(slice).zip(weights.chunks(slice)) {
            self.context.for_each(
                rows.len() * width * self.cost(),
                out.chunks_mut(task).enumerate(),
                |(index, out)| {
                    let mut values = Buffer::zeros(CHUNK * strip)?;
                    for (start, out) in (index * task..).step_by(strip).zip(out.chunks_mut(strip)) {
                        for (rows, weights) in rows.chunks(CHUNK).zip(weights.chunks(CHUNK)) {
                            block.write(rows, start..start + out.len(), &mut values, strip)?;
                            let lines: [&[T]; CHUNK] = std::array::from_fn(|at| &values[at * strip..]);
                            vectorized!(simd => add_weighted_rows(simd, &lines, weights, out));
                        }
                    }
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// Adds the products from cached rows, if that is the cheaper way.
    fn add_cached(&mut self, rows: &[u32], weights: &[T], targets: &Targets<T>, out: &mut [f64]) -> Result<bool> {
        let Some(cache) = &self.cache else { return Ok(false) };
        let mut columns = cache.columns_of(&targets.rows).filter(|_| cache.has_room_for(rows));
        if columns.is_none() && targets.lasting && cache.capacity(out.len()) >= 4 * rows.len() {
            let block = self.against(&targets.rows)?;
            self.cache.as_mut().expect("checked above").restart(&targets.rows, block);
            columns = Some((0..targets.rows.len() as u32).collect());
        }
        let (Some(columns), Some(cache)) = (columns, &mut self.cache) else { return Ok(false) };
        let missing = cache.missing(rows);
        if !targets.lasting && missing.len() * cache.width() > rows.len() * out.len() {
            return Ok(false);
        }
        cache.compute(self.context, self.rows.cost(), &missing, self.numbers)?;
        let held: Vec<&[T]> = rows.iter().filter_map(|&row| cache.row(row)).collect();
        add_whole_rows(self.context, &held, weights, cache.width(), &columns, out)?;
        Ok(true)
    }

    /// Forms the terms' weight vector once, in place of a kernel row for each.
    fn add_linear(&mut self, points: &Points<T>, terms: &[(u32, f64)], targets: &[u32], out: &mut [f64]) -> Result<()> {
        if self.direction.is_empty() {
            self.direction = zeros(points.dimensions())?;
        }
        let (numbers, direction) = (self.numbers, &mut self.direction);
        vectorized!(_ => for &(row, weight) in terms {
            points.add_to(numbers[row as usize], T::of(weight), direction);
        });
        let targets: Vec<u32> = targets.iter().map(|&row| numbers[row as usize]).collect();
        points.add_dots(self.context, &targets, direction, out)?;
        points.clear(terms.iter().map(|term| numbers[term.0 as usize]), direction);
        Ok(())
    }
}

/// `out[t] += Σ weights[r] rows[r][columns[t]]`
pub(super) fn add_whole_rows<T: Real>(
    context: &ExecutionContext,
    rows: &[&[T]],
    weights: &[T],
    width: usize,
    columns: &[u32],
    out: &mut [f64],
) -> Result<()> {
    const TASK: usize = 4096;
    let mut sums = zeros::<f64>(width)?;
    columns.iter().zip(&*out).for_each(|(&column, &sum)| sums[column as usize] = sum);
    context.for_each(8 * rows.len() * width, sums.chunks_mut(TASK).enumerate(), |(index, sums)| {
        for (rows, weights) in rows.chunks(CHUNK).zip(weights.chunks(CHUNK)) {
            let lines: [&[T]; CHUNK] = std::array::from_fn(|at| &rows[at.min(rows.len() - 1)][index * TASK..]);
            vectorized!(simd => add_weighted_rows(simd, &lines, weights, sums));
        }
        Ok(())
    })?;
    columns.iter().zip(out).for_each(|(&column, sum)| *sum = sums[column as usize]);
    Ok(())
}
