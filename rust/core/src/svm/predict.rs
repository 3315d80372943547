//! Decision values and classes for new rows.
//!
//! Each support vector is evaluated once for a row, whatever the number of machines that use it. Decision values are
//! computed in `f64`. Classes are first tried in `f32`, and a row is redone if rounding could have changed its class.

use std::ops::Range;
use std::sync::OnceLock;

use super::Scheme;
use super::votes::{class_scores, winner};
use crate::error::require;
use crate::kernel::{Columns, Family, Frame, Kernel, Lookup, Points};
use crate::matrix::Matrix;
use crate::memory::{Buffer, Headroom};
use crate::parallel::ExecutionContext;
use crate::simd::{Real, padded, row_dots, vectorized};
use crate::{Error, Result};

/// An upper bound on the indices and the error bound of a support vector.
const BYTES_PER_VECTOR: usize = 48;
/// Rows that share a block of kernel values: whole tiles for both the products and the sums.
const GROUP: usize = 12;
/// The most support vectors in a block.
const STRIP: usize = 512;

/// The arrays that define a model's machines, laid out as in `Model`.
pub struct Machines {
    pub scheme: Scheme,
    pub coefficients: Vec<f64>,
    /// The number of support vectors in each class, for one against one; otherwise just their number.
    pub counts: Vec<usize>,
    pub intercepts: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readout {
    /// One value for each machine.
    Decisions,
    /// One value for each class, from the votes of one against one.
    ClassScores,
}

pub struct Predictor {
    machines: Machines,
    basis: Basis,
    /// For each padded column, its support vector or, with a supplied kernel, its column there.
    vectors: Vec<u32>,
    /// The padded columns of each of `counts`.
    segments: Vec<Range<usize>>,
    single: OnceLock<Packed<f32>>,
    double: OnceLock<Packed<f64>>,
}

enum Basis {
    Vectors(Frame, Matrix<'static>),
    /// The number of columns that a supplied kernel has.
    Supplied(usize),
}

/// A model made ready for the tile, in one precision.
struct Packed<T> {
    columns: Option<Columns<T>>,
    coefficients: Buffer<T>,
    /// For each machine, the sum of its coefficients' magnitudes, each weighted by its vector's size.
    exposures: Vec<f64>,
    mean_norm: f64,
    /// Whether classes are worth trying in this precision.
    decisive: bool,
}

fn strips(segment: &Range<usize>, strip: usize) -> impl Iterator<Item = Range<usize>> {
    segment.clone().step_by(strip).map(move |start| start..segment.end.min(start + strip))
}

impl Predictor {
    /// With no coefficients, `vectors` holds each machine's own weight vector.
    pub fn new(machines: Machines, kernel: &Kernel, vectors: &Matrix) -> Result<Self> {
        require(vectors.columns() > 0, "the model's support vectors have no columns")?;
        vectors.check_finite("the model", 0..vectors.rows())?;
        let _headroom = Headroom::reserve(BYTES_PER_VECTOR * vectors.rows() + Frame::estimate_bytes(vectors))?;
        let all: Vec<u32> = (0..vectors.rows() as u32).collect();
        Self::with_basis(
            machines,
            Basis::Vectors(Frame::new(kernel, vectors, &all, false), vectors.try_to_owned()?),
            &all,
        )
    }

    /// For rows that are kernel values against `width` training rows, of which `support` are the support vectors.
    pub fn supplied(machines: Machines, support: &[u32], width: usize) -> Result<Self> {
        require(support.iter().all(|&column| (column as usize) < width), "the model's support is out of range")?;
        Self::with_basis(machines, Basis::Supplied(width), support)
    }

    fn with_basis(machines: Machines, basis: Basis, support: &[u32]) -> Result<Self> {
        let Machines { scheme, coefficients, counts, intercepts } = &machines;
        let expanded = coefficients.len() == scheme.coefficient_rows() * support.len()
            && counts.len() == if let Scheme::OneVsOne(classes) = scheme { *classes } else { 1 };
        let collapsed = coefficients.is_empty() && *counts == [scheme.machines()];
        let whole = counts.iter().try_fold(0_usize, |sum, &count| sum.checked_add(count)) == Some(support.len());
        require(
            (expanded || collapsed) && whole && intercepts.len() == scheme.machines(),
            "the model's arrays do not agree in size",
        )?;
        let (mut vectors, mut segments, mut rest) = (Vec::new(), Vec::new(), support);
        for &count in counts {
            let start = vectors.len();
            vectors.extend(rest.split_off(..count).unwrap_or_default());
            vectors.resize(padded(vectors.len()), vectors.last().copied().unwrap_or(0));
            segments.push(start..vectors.len());
        }
        Ok(Self { machines, basis, vectors, segments, single: OnceLock::new(), double: OnceLock::new() })
    }

    pub fn outputs(&self, readout: Readout) -> usize {
        match (readout, self.machines.scheme) {
            (Readout::ClassScores, Scheme::OneVsOne(classes)) => classes,
            (_, scheme) => scheme.machines(),
        }
    }

    /// The rough number of multiply-adds that these rows take.
    pub fn work(&self, rows: usize) -> usize {
        let cost = if let Basis::Vectors(frame, _) = &self.basis { frame.cost() } else { 32 };
        rows.saturating_mul((self.vectors.len() + 32) * (cost + self.machines.scheme.coefficient_rows()))
    }

    /// Writes `outputs(readout)` values for each row.
    pub fn decisions(
        &self,
        context: &ExecutionContext,
        rows: &Matrix,
        readout: Readout,
        out: &mut [f64],
    ) -> Result<()> {
        let (machines, outputs) = (self.machines.scheme.machines(), self.outputs(readout));
        let votes = readout == Readout::ClassScores && matches!(self.machines.scheme, Scheme::OneVsOne(_));
        self.in_batches(context, rows, out, outputs, |batch, out| {
            let decisions = self.exact(rows, batch)?;
            if votes {
                decisions.chunks(machines).zip(out.chunks_mut(outputs)).for_each(|(row, out)| class_scores(row, out));
            } else {
                out.copy_from_slice(&decisions);
            }
            Ok(())
        })
    }

    pub fn classes(&self, context: &ExecutionContext, rows: &Matrix, out: &mut [i64]) -> Result<()> {
        let (scheme, machines) = (self.machines.scheme, self.machines.scheme.machines());
        let single = self.packed(&self.single)?;
        self.in_batches(context, rows, out, 1, |mut batch, out| {
            let (first, mut tally) = (batch[0], Vec::new());
            if single.decisive {
                let (decisions, noises) = self.evaluate(single, rows, batch.clone())?;
                batch.retain(|&row| {
                    let at = (row - first) as usize;
                    let (class, sure) = winner(
                        scheme,
                        &decisions[at * machines..][..machines],
                        noises[at],
                        &single.exposures,
                        &mut tally,
                    );
                    out[at] = class.into();
                    !sure
                });
            }
            if !batch.is_empty() {
                for (decisions, row) in self.exact(rows, batch.clone())?.chunks(machines).zip(batch) {
                    out[(row - first) as usize] =
                        winner(scheme, decisions, 0.0, &single.exposures, &mut tally).0.into();
                }
            }
            Ok(())
        })
    }

    fn in_batches<O: Send>(
        &self,
        context: &ExecutionContext,
        rows: &Matrix,
        out: &mut [O],
        outputs: usize,
        task: impl Fn(Vec<u32>, &mut [O]) -> Result<()> + Sync,
    ) -> Result<()> {
        let columns = match &self.basis {
            Basis::Vectors(_, vectors) => vectors.columns(),
            Basis::Supplied(width) => *width,
        };
        require(
            rows.columns() == columns && out.len() == rows.rows() * outputs,
            "X does not have the model's columns",
        )?;
        let batch =
            ((1 << 30) / self.work(GROUP)).min(rows.rows().div_ceil(2 * GROUP * context.thread_count())).clamp(1, 8)
                * GROUP;
        context.for_each(self.work(rows.rows()), out.chunks_mut(batch * outputs).enumerate(), |(index, out)| {
            let span = index * batch..index * batch + out.len() / outputs;
            rows.check_finite("X", span.clone())?;
            task(span.map(|row| row as u32).collect(), out)
        })
    }

    fn exact(&self, rows: &Matrix, batch: Vec<u32>) -> Result<Vec<f64>> {
        let (decisions, _) = self.evaluate(self.packed(&self.double)?, rows, batch)?;
        if decisions.iter().all(|decision| decision.is_finite()) { Ok(decisions) } else { Err(Error::Overflow) }
    }

    /// Every machine's decision for each row of the batch, and each row's rounding error for a unit of exposure.
    fn evaluate<T: Real>(&self, packed: &Packed<T>, rows: &Matrix, batch: Vec<u32>) -> Result<(Vec<f64>, Vec<f64>)> {
        let count = batch.len();
        let Basis::Vectors(frame, vectors) = &self.basis else {
            let mut exact = vec![0.0; GROUP * STRIP];
            let decisions = self.sum_blocks(packed, count, STRIP, |group, span, values| {
                rows.read(&batch[group.clone()], &self.vectors[span.clone()], &mut exact, span.len())?;
                values.iter_mut().zip(&exact).for_each(|(value, &exact)| *value = T::of(exact));
                Ok(())
            })?;
            return Ok((decisions, Vec::new()));
        };
        let columns = packed.columns.as_ref().expect("vectors are packed with the rest");
        let points = Points::<T>::new(&ExecutionContext::default(), frame, rows, batch)?;
        let numbers: Vec<u32> = (0..count as u32).collect();
        // Wide vectors come in short strips, which stay in the cache for the whole batch.
        let strip = if frame.cost() > 200 { columns.strip() } else { columns.strip().max(STRIP / 16 * T::LANES) };
        let is_one_sum = self.machines.intercepts.len() == 1 && !packed.coefficients.is_empty();
        let decisions = if is_one_sum && frame.can_sum() {
            let mut decisions = self.machines.intercepts.repeat(count);
            let spans = self.segments.iter().flat_map(|segment| strips(segment, strip));
            columns.add_sums(vectors, &points, &numbers, spans, &packed.coefficients, &mut decisions)?;
            decisions
        } else {
            self.sum_blocks(packed, count, strip, |group, span, values| {
                columns.block(vectors, &points, &numbers[group], span.clone(), values, span.len());
                Ok(())
            })?
        };
        let noise = |&norm: &f64| {
            if norm < 1e7 { T::ROUNDING * frame.magnitude(norm, packed.mean_norm).noise } else { f64::INFINITY }
        };
        Ok((decisions, points.squared_norms().iter().map(noise).collect()))
    }

    /// Weighs the kernel values that `block(rows, columns, out)` writes, and adds them up by machine.
    fn sum_blocks<T: Real>(
        &self,
        packed: &Packed<T>,
        count: usize,
        strip: usize,
        mut block: impl FnMut(Range<usize>, Range<usize>, &mut [T]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let Machines { scheme, intercepts, coefficients, .. } = &self.machines;
        let (machines, width) = (intercepts.len(), self.vectors.len());
        let _headroom = Headroom::reserve(size_of_val(&intercepts[..]) * count)?;
        let mut decisions = intercepts.repeat(count);
        let mut values = Buffer::<T>::zeros(GROUP.min(count) * strip.min(width))?;
        let mut owners = Vec::new();
        for (class, segment) in self.segments.iter().enumerate() {
            owners.clear();
            owners.extend((0..scheme.coefficient_rows()).map(|row| scheme.machine(row, class)));
            for span in strips(segment, strip) {
                for (first, decisions) in (0..).step_by(GROUP).zip(decisions.chunks_mut(GROUP * machines)) {
                    let rows = GROUP.min(count - first);
                    block(first..first + rows, span.clone(), &mut values)?;
                    let kernel_row = |row: usize| &values[row * span.len()..][..span.len()];
                    if coefficients.is_empty() {
                        for (row, decisions) in decisions.chunks_mut(machines).enumerate() {
                            decisions[span.start..]
                                .iter_mut()
                                .zip(kernel_row(row))
                                .for_each(|(sum, value)| *sum += value.wide());
                        }
                        continue;
                    }
                    let weights = |row: usize| &packed.coefficients[row * width..][span.clone()];
                    vectorized!(simd => row_dots(simd, (rows, kernel_row), (owners.len(), weights), |row, owner, sum| {
                        decisions[row * machines + owners[owner]] += sum.wide();
                    }));
                }
            }
        }
        Ok(decisions)
    }

    /// Two threads may both pack; that wastes a little time, and nobody waits on a lock.
    fn packed<'a, T: Real>(&self, slot: &'a OnceLock<Packed<T>>) -> Result<&'a Packed<T>> {
        if let Some(packed) = slot.get() {
            return Ok(packed);
        }
        let Machines { scheme, counts, coefficients: table, .. } = &self.machines;
        let (width, support) = (self.vectors.len(), counts.iter().sum::<usize>());
        let _headroom = Headroom::reserve(BYTES_PER_VECTOR * width)?;
        let coefficients = Buffer::zeros(if table.is_empty() { 0 } else { scheme.coefficient_rows() * width })?;
        let exposures = vec![0.0; scheme.machines()];
        let mut packed = Packed { columns: None, coefficients, exposures, mean_norm: 0.0, decisive: false };
        let mut magnitudes = Vec::new();
        if let Basis::Vectors(frame, vectors) = &self.basis {
            let context = ExecutionContext::default();
            let points = Points::<T>::new(&context, frame, vectors, (0..support as u32).collect())?;
            let norms = points.squared_norms();
            magnitudes = frame.magnitudes(norms);
            packed.mean_norm = norms.iter().sum::<f64>() / support as f64;
            packed.decisive = frame.family() != Family::Linear && frame.suits_single(norms, &magnitudes);
            packed.columns = Some(Columns::new(&context, &points, &self.vectors)?);
        }
        for (row, values) in table.chunks(support.max(1)).enumerate() {
            let mut values = values.iter().enumerate();
            for (class, (segment, &count)) in self.segments.iter().zip(counts).enumerate() {
                for (column, (vector, &value)) in segment.clone().zip(values.by_ref().take(count)) {
                    packed.coefficients[row * width + column] = T::of(value);
                    packed.exposures[scheme.machine(row, class)] +=
                        value.abs() * magnitudes.get(vector).map_or(0.0, |m| m.size);
                }
            }
        }
        let noise = T::ROUNDING * magnitudes.iter().map(|magnitude| magnitude.noise).sum::<f64>() / support as f64;
        let mean_exposure = packed.exposures.iter().sum::<f64>() / packed.exposures.len() as f64;
        packed.decisive &= noise * mean_exposure < 0.3 && mean_exposure > 1e-10;
        Ok(slot.get_or_init(|| packed))
    }
}
