//! Kernel values among the rows of a training set, whether computed here or supplied by the caller.

use std::ops::Range;

use super::by_class::ByClass;
use super::{Columns, Family, Frame, Held, Magnitude, Points};
use crate::matrix::{Matrix, Row};
use crate::parallel::ExecutionContext;
use crate::simd::{Epilogue, Real, TILE_ROWS, mirror_upper, padded, vectorized};
use crate::{Error, Result};

/// Kernel values that cost less than this are faster to compute again than to keep.
pub const WORTH_KEEPING: usize = 100;

/// The most rows that one task writes: whole tiles, and whole lines.
const GROUP: usize = 8 * TILE_ROWS;

/// A kernel matrix that the caller supplies.
pub trait Lookup: Sync {
    /// Writes the values of `rows` by `columns`; row `r` starts at `out[r * stride]`.
    fn read(&self, rows: &[u32], columns: &[u32], out: &mut [f64], stride: usize) -> Result<()>;
    /// The rough cost of one value, as for `Frame::cost`.
    fn cost(&self) -> usize;
}

impl Lookup for Matrix<'_> {
    fn read(&self, rows: &[u32], columns: &[u32], out: &mut [f64], stride: usize) -> Result<()> {
        for (&row, out) in rows.iter().zip(out.chunks_mut(stride)) {
            let Row::Dense(row) = self.row(row as usize) else {
                return Err(Error::Invalid("a precomputed kernel must be dense".into()));
            };
            out.iter_mut().zip(columns).for_each(|(value, &column)| *value = row[column as usize]);
        }
        Ok(())
    }

    fn cost(&self) -> usize {
        32
    }
}

/// Numbered rows, in one precision, from which blocks can be had.
pub trait Rows<T>: Sync {
    /// The kernel matrix of all rows against the chosen ones.
    fn against<'a>(&'a self, context: &ExecutionContext, chosen: &[u32]) -> Result<Box<dyn Block<T> + 'a>>;
    fn cost(&self) -> usize;
    /// The whole matrix and the distance between its rows, if it is in memory.
    fn stored(&self) -> Option<(&[T], usize)> {
        None
    }
    /// The points themselves, if the kernel is their plain dot product.
    fn linear(&self) -> Option<&Points<'_, T>> {
        None
    }
    /// The points themselves, if `Columns::add_sums` is the quicker way to take sums for this many of them.
    fn summable(&self, _count: usize) -> Option<&Points<'_, T>> {
        None
    }
}

/// Some columns of a kernel matrix. The methods are those of `Columns`.
pub trait Block<T>: Sync {
    fn width(&self) -> usize;
    fn strip(&self) -> usize;
    fn write(&self, rows: &[u32], span: Range<usize>, out: &mut [T], stride: usize) -> Result<()>;
}

/// Writes whole rows of a block, `block.width()` apart.
pub fn fill<T: Real>(
    context: &ExecutionContext,
    block: &dyn Block<T>,
    cost: usize,
    rows: &[u32],
    out: &mut [T],
) -> Result<()> {
    let group = rows.len().div_ceil(2 * context.thread_count()).next_multiple_of(TILE_ROWS).clamp(4 * TILE_ROWS, GROUP);
    fill_from(context, block, cost, rows.chunks(group).map(|rows| (rows, 0)), group, out)
}

/// As `fill`, when the rows are the block's own columns and fill whole lines. About half the values are mirrored.
pub fn fill_square<T: Real>(
    context: &ExecutionContext,
    block: &dyn Block<T>,
    cost: usize,
    rows: &[u32],
    out: &mut [T],
) -> Result<()> {
    // The cheapest values take no longer to compute than to copy.
    if cost < 30 {
        return fill(context, block, cost, rows, out);
    }
    // Counting back from the end in steps of the widest tile keeps each row's span in whole tiles.
    let first_column = |row: usize| rows.len().saturating_sub((rows.len() - row).next_multiple_of(64));
    let groups = rows.chunks(GROUP).enumerate().map(|(index, rows)| (rows, first_column(index * GROUP)));
    fill_from(context, block, cost, groups, GROUP, out)?;
    vectorized!(simd => mirror_upper(simd, out, rows.len()));
    Ok(())
}

/// Writes each group of rows from its first column on.
fn fill_from<'a, T: Real>(
    context: &ExecutionContext,
    block: &dyn Block<T>,
    cost: usize,
    groups: impl Iterator<Item = (&'a [u32], usize)> + Send,
    group: usize,
    out: &mut [T],
) -> Result<()> {
    let (width, strip) = (block.width(), block.strip());
    context.for_each(out.len() * cost, groups.zip(out.chunks_mut(group * width)), |((rows, first), out)| {
        (first..width)
            .step_by(strip)
            .try_for_each(|start| block.write(rows, start..width.min(start + strip), &mut out[start..], width))
    })
}

impl<T: Real> Rows<T> for Points<'_, T> {
    fn against<'a>(&'a self, context: &ExecutionContext, chosen: &[u32]) -> Result<Box<dyn Block<T> + 'a>> {
        Ok(Box::new((self, Columns::new(context, self, chosen)?)))
    }

    fn cost(&self) -> usize {
        self.frame.cost()
    }

    fn linear(&self) -> Option<&Points<'_, T>> {
        (self.frame.epilogue == Epilogue::Identity).then_some(self)
    }

    fn summable(&self, count: usize) -> Option<&Points<'_, T>> {
        // Sparse points are quicker to meet in dense panels, until those outgrow the cache.
        let is_better_packed = self.is_sparse() && count * self.dimensions() * size_of::<T>() < 1 << 20;
        (self.frame.can_sum() && !is_better_packed).then_some(self)
    }
}

impl<T: Real> Block<T> for (&Points<'_, T>, Columns<T>) {
    fn width(&self) -> usize {
        self.1.width()
    }

    fn strip(&self) -> usize {
        self.1.strip()
    }

    fn write(&self, rows: &[u32], span: Range<usize>, out: &mut [T], stride: usize) -> Result<()> {
        self.1.block(self.0.matrix(), self.0, rows, span, out, stride);
        Ok(())
    }
}

/// Some rows of a supplied matrix, renumbered from zero.
struct Supplied<'a> {
    lookup: &'a dyn Lookup,
    rows: Vec<u32>,
}

impl Supplied<'_> {
    fn numbers(&self, chosen: &[u32]) -> Vec<u32> {
        chosen.iter().map(|&at| self.rows[at as usize]).collect()
    }
}

impl Rows<f64> for Supplied<'_> {
    fn against<'a>(&'a self, _: &ExecutionContext, chosen: &[u32]) -> Result<Box<dyn Block<f64> + 'a>> {
        let mut columns = self.numbers(chosen);
        columns.resize(padded(chosen.len()), self.rows[0]);
        Ok(Box::new((self, columns)))
    }

    fn cost(&self) -> usize {
        self.lookup.cost()
    }
}

impl Block<f64> for (&Supplied<'_>, Vec<u32>) {
    fn width(&self) -> usize {
        self.1.len()
    }

    fn strip(&self) -> usize {
        8192
    }

    fn write(&self, rows: &[u32], span: Range<usize>, out: &mut [f64], stride: usize) -> Result<()> {
        self.0.lookup.read(&self.0.numbers(rows), &self.1[span], out, stride)
    }
}

/// The kernel matrix of a training set, shared by all the problems that are solved on it.
pub struct Source<'a> {
    origin: Origin<'a>,
    rows: &'a [u32],
    single: Option<Box<dyn Rows<f32> + 'a>>,
    double: Option<Points<'a, f64>>,
    magnitudes: Vec<Magnitude>,
}

enum Origin<'a> {
    Computed(&'a Frame, &'a Matrix<'a>),
    Supplied(&'a dyn Lookup),
}

impl<'a> Source<'a> {
    /// If the problems will be pairs of `classes`, consecutive runs of the rows, they share values worth keeping. The
    /// memory for that is taken out of `cache_bytes`. Given a place for them, the whole matrix may be held there for later fits.
    pub fn computed(
        context: &ExecutionContext,
        frame: &'a Frame,
        matrix: &'a Matrix<'a>,
        rows: &'a [u32],
        classes: &[Range<u32>],
        held: Option<&'a mut Option<Held>>,
        cache_bytes: &mut usize,
    ) -> Result<Self> {
        let origin = Origin::Computed(frame, matrix);
        // A linear kernel is applied through its weight vector, where single precision gains little.
        if frame.family != Family::Linear {
            let points = Points::<f32>::new(context, frame, matrix, rows.to_vec())?;
            let magnitudes = frame.magnitudes(points.squared_norms());
            if frame.suits_single(points.squared_norms(), &magnitudes) {
                let is_paired = classes.len() > 2;
                let held = held.map(|slot| Held::rows(slot, context, &points, rows, is_paired));
                let single: Box<dyn Rows<f32>> = if let Some(held) = held.transpose()?.flatten() {
                    Box::new(held)
                } else if is_paired && frame.cost() >= WORTH_KEEPING {
                    let shared = *cache_bytes / 3;
                    *cache_bytes -= shared;
                    Box::new(ByClass::new(context, points, classes, shared)?)
                } else {
                    Box::new(points)
                };
                return Ok(Self { origin, rows, single: Some(single), double: None, magnitudes });
            }
        }
        let points = Points::<f64>::new(context, frame, matrix, rows.to_vec())?;
        let magnitudes = frame.magnitudes(points.squared_norms());
        if magnitudes.iter().all(|magnitude| (magnitude.size * magnitude.noise) < 1e290) {
            Ok(Self { origin, rows, single: None, double: Some(points), magnitudes })
        } else {
            Err(Error::Overflow)
        }
    }

    pub fn supplied(context: &ExecutionContext, lookup: &'a dyn Lookup, rows: &'a [u32]) -> Result<Self> {
        const STEP: usize = 32;
        let (mut magnitudes, mut square) = (Vec::with_capacity(rows.len()), [0.0; STEP * STEP]);
        for rows in rows.chunks(STEP) {
            context.check_cancelled()?;
            lookup.read(rows, rows, &mut square, STEP)?;
            let sizes = (0..rows.len()).map(|at| square[at * STEP + at].abs().sqrt());
            magnitudes.extend(sizes.map(|size| Magnitude { size, noise: size }));
        }
        Ok(Self { origin: Origin::Supplied(lookup), rows, single: None, double: None, magnitudes })
    }

    pub fn magnitudes(&self) -> &[Magnitude] {
        &self.magnitudes
    }

    /// All the rows in single precision, if that is accurate enough to start with.
    pub fn single(&self) -> Option<&dyn Rows<f32>> {
        self.single.as_deref()
    }

    /// All the rows in double precision, if they are held that way.
    pub fn held_double(&self) -> Option<&dyn Rows<f64>> {
        self.double.as_ref().map(|points| points as &dyn Rows<f64>)
    }

    /// The chosen rows in double precision, renumbered from zero.
    pub fn double(
        &self,
        context: &ExecutionContext,
        chosen: impl Iterator<Item = u32>,
    ) -> Result<Box<dyn Rows<f64> + 'a>> {
        let rows = chosen.map(|at| self.rows[at as usize]).collect();
        Ok(match self.origin {
            Origin::Computed(frame, matrix) => Box::new(Points::new(context, frame, matrix, rows)?),
            Origin::Supplied(lookup) => Box::new(Supplied { lookup, rows }),
        })
    }
}
