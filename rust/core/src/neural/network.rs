//! Forward and backward through the layers.
//!
//! The parameters are one vector: for each layer, its weights with a row for each input, and then its biases.

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};

use super::Transfer;
use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::{collect, reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{Real, Simd, add_multiple, exponentiate, lower_to_zero, vectorized};

/// The most rows that go through together.
pub(super) const RUN: usize = 256;

pub trait Number: Real + ComplexField {}
impl Number for f32 {}
impl Number for f64 {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// Half the squared error, averaged over the outputs.
    Values,
    /// The log loss. One output is the log-odds of the second of two classes.
    Classes,
}

pub struct Network {
    sizes: Vec<usize>,
    transfers: Vec<Transfer>,
    output: Output,
    /// Where each layer's parameters start, and where the last end.
    starts: Vec<usize>,
}

/// Training rows. `targets` has a row of values for each, or its class.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub matrix: &'a Matrix<'a>,
    pub targets: &'a [f64],
    pub weights: &'a [f64],
}

/// For each layer, its values for a run of rows.
#[derive(Default)]
pub(super) struct Layers<T> {
    values: Vec<Vec<T>>,
    smooth: Vec<Vec<T>>,
    errors: [Vec<T>; 2],
}

fn grid<T>(values: &[T], rows: usize, columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(&values[..rows * columns], rows, columns)
}

fn product<T: Number>(out: &mut [T], accumulate: Accum, left: MatRef<T>, right: MatRef<T>) {
    let out = MatMut::from_row_major_slice_mut(&mut out[..left.nrows() * right.ncols()], left.nrows(), right.ncols());
    matmul(out, accumulate, left, right, T::of(1.0), Par::Seq);
}

fn resized<T: Real>(values: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    reserve(values, len.saturating_sub(values.len()))?;
    values.resize(len, T::ZERO);
    Ok(values)
}

impl Network {
    /// `sizes` runs from the inputs to the outputs, and there is a transfer for each between.
    pub fn new(sizes: Vec<usize>, transfers: Vec<Transfer>, output: Output) -> Result<Self> {
        let are_sound = sizes.iter().all(|size| (1..1 << 31).contains(size));
        require(are_sound && sizes.len() == transfers.len() + 2, "the layers do not describe a network")?;
        let mut starts = vec![0_usize];
        sizes.windows(2).for_each(|pair| starts.push(starts[starts.len() - 1].saturating_add((pair[0] + 1) * pair[1])));
        Ok(Self { sizes, transfers, output, starts })
    }

    pub fn parameters(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn outputs(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// The rough number of multiply-adds that a row takes on its way forward.
    pub fn work(&self, matrix: &Matrix) -> usize {
        let first = if matrix.is_sparse() { 4 * matrix.row_length() } else { self.sizes[0] };
        (first + 16) * self.sizes[1] + self.parameters() - self.starts[1]
    }

    /// Each layer's weights, without its biases.
    pub(super) fn weights(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.starts.iter().zip(self.sizes.windows(2)).map(|(&start, pair)| start..start + pair[0] * pair[1])
    }

    pub(super) fn check(&self, parameters: usize, matrix: &Matrix, batch: Option<&Batch>) -> Result<()> {
        require(
            parameters == self.parameters() && matrix.columns() == self.sizes[0],
            "X does not have the model's columns",
        )?;
        let Some(Batch { targets, weights, .. }) = batch else { return Ok(()) };
        let are_sound = match self.output {
            Output::Values => targets.len() == weights.len() * self.outputs(),
            Output::Classes => {
                let classes = 0.0..self.outputs().max(2) as f64;
                targets.len() == weights.len() && targets.iter().all(|class| classes.contains(class))
            }
        };
        require(are_sound && weights.len() == matrix.rows(), "the targets or the weights do not match the table")
    }

    /// The output layer's values, before any probabilities are made of them.
    pub fn predict(
        &self,
        context: &ExecutionContext,
        parameters: &[f64],
        matrix: &Matrix,
        out: &mut [f64],
    ) -> Result<()> {
        self.check(parameters.len(), matrix, None)?;
        require(out.len() == matrix.rows() * self.outputs(), "the outputs do not match the table")?;
        let (work, task) = (self.work(matrix), RUN * ((1 << 16) / self.work(matrix)).clamp(1, 8));
        context.for_each(
            work.saturating_mul(matrix.rows()),
            out.chunks_mut(task * self.outputs()).enumerate(),
            |(index, out)| {
                let mut layers = Layers::default();
                for (first, out) in (index * task..).step_by(RUN).zip(out.chunks_mut(RUN * self.outputs())) {
                    let rows = first..first + out.len() / self.outputs();
                    vectorized!(_ => matrix.check_finite("X", rows.clone()))?;
                    let rows: Vec<u32> = rows.map(|row| row as u32).collect();
                    self.forward(parameters, matrix, &rows, &mut layers, None)?;
                    out.copy_from_slice(&layers.values[self.sizes.len() - 1]);
                }
                require(
                    out.iter().all(|value| value.is_finite()),
                    "X holds values so large that a prediction overflows",
                )
            },
        )
    }

    /// The weighted sum of the rows' losses, and its gradient.
    pub fn loss(&self, context: &ExecutionContext, parameters: &[f64], batch: Batch) -> Result<(f64, Vec<f64>)> {
        self.check(parameters.len(), batch.matrix, Some(&batch))?;
        let rows = collect(0..batch.matrix.rows() as u32)?;
        let (work, length) = (3 * self.work(batch.matrix) * rows.len(), self.part_length(batch.matrix, rows.len()));
        let parts = context.map(work, rows.chunks(length), |rows| {
            let (mut gradient, mut random) = (zeros(parameters.len())?, fastrand::Rng::with_seed(0));
            let loss = self.add_gradient(
                context,
                parameters,
                batch,
                (rows, 1.0),
                &mut Layers::default(),
                &mut random,
                &mut gradient,
            )?;
            Ok((loss, gradient))
        })?;
        let add = |mut total: (f64, Vec<f64>), part: (f64, Vec<f64>)| {
            add_multiple(&mut total.1, 1.0, &part.1);
            (total.0 + part.0, total.1)
        };
        Ok(parts.into_iter().reduce(add).unwrap_or_default())
    }

    /// The rows whose gradient is summed apart. It does not depend on the number of threads.
    pub(super) fn part_length(&self, matrix: &Matrix, rows: usize) -> usize {
        let parts = (self.work(matrix) * rows / (1 << 20).max(64 * self.parameters())).clamp(1, 16);
        rows.div_ceil(1 << parts.ilog2()).max(1)
    }

    /// Adds the gradient of `factor` times the weighted sum of these rows' losses, and gives that sum without the factor.
    #[expect(clippy::too_many_arguments, reason = "three are the caller's scratch space")]
    pub(super) fn add_gradient<T: Number>(
        &self,
        context: &ExecutionContext,
        parameters: &[T],
        batch: Batch,
        (rows, factor): (&[u32], f64),
        layers: &mut Layers<T>,
        random: &mut fastrand::Rng,
        gradient: &mut [T],
    ) -> Result<f64> {
        let mut loss = 0.0;
        for rows in rows.chunks(RUN) {
            context.check_cancelled()?;
            self.forward(parameters, batch.matrix, rows, layers, Some(random))?;
            let Layers { values, smooth, errors: [errors, earlier] } = layers;
            std::mem::swap(errors, &mut values[self.sizes.len() - 1]);
            loss += vectorized!(simd => self.judge(simd, batch, rows, factor, errors));
            for (layer, span) in self.weights().collect::<Vec<_>>().into_iter().enumerate().rev() {
                let (inputs, units) = (self.sizes[layer], self.sizes[layer + 1]);
                let (slopes, biases) = gradient[span.start..span.end + units].split_at_mut(span.len());
                vectorized!(_ => errors.chunks_exact(units).for_each(|row| add_multiple(biases, T::of(1.0), row)));
                let by_row = grid(errors, rows.len(), units);
                if layer == 0 && batch.matrix.is_sparse() {
                    vectorized!(_ => for (&row, errors) in rows.iter().zip(errors.chunks_exact(units)) {
                        for (column, value) in batch.matrix.row(row as usize).nonzeros() {
                            add_multiple(&mut slopes[column * units..], T::of(value), errors);
                        }
                    });
                    continue;
                }
                product(slopes, Accum::Add, grid(&values[layer], rows.len(), inputs).transpose(), by_row);
                if layer > 0 {
                    let weights = grid(&parameters[span], inputs, units).transpose();
                    product(resized(earlier, rows.len() * inputs)?, Accum::Replace, by_row, weights);
                    vectorized!(_ => self.transfers[layer - 1].pass_back(earlier, &values[layer], &smooth[layer]));
                    std::mem::swap(errors, earlier);
                }
            }
        }
        Ok(loss)
    }

    fn forward<T: Number>(
        &self,
        parameters: &[T],
        matrix: &Matrix,
        rows: &[u32],
        Layers { values, smooth, .. }: &mut Layers<T>,
        mut random: Option<&mut fastrand::Rng>,
    ) -> Result<()> {
        values.resize(self.sizes.len(), Vec::new());
        smooth.resize(self.sizes.len(), Vec::new());
        if !matrix.is_sparse() {
            let inputs = resized(&mut values[0], rows.len() * self.sizes[0])?;
            vectorized!(_ => for (&row, out) in rows.iter().zip(inputs.chunks_exact_mut(self.sizes[0])) {
                out.iter_mut().zip(matrix.row(row as usize).values()).for_each(|(out, &value)| *out = T::of(value));
            });
        }
        for (layer, span) in self.weights().enumerate() {
            let (inputs, units, (before, after)) =
                (self.sizes[layer], self.sizes[layer + 1], values.split_at_mut(layer + 1));
            let (out, biases) = (resized(&mut after[0], rows.len() * units)?, &parameters[span.end..][..units]);
            out.chunks_exact_mut(units).for_each(|out| out.copy_from_slice(biases));
            if layer == 0 && matrix.is_sparse() {
                vectorized!(_ => for (&row, out) in rows.iter().zip(out.chunks_exact_mut(units)) {
                    for (column, value) in matrix.row(row as usize).nonzeros() {
                        add_multiple(out, T::of(value), &parameters[column * units..]);
                    }
                });
            } else {
                product(
                    out,
                    Accum::Add,
                    grid(&before[layer], rows.len(), inputs),
                    grid(&parameters[span], inputs, units),
                );
            }
            if let Some(transfer) = self.transfers.get(layer) {
                vectorized!(simd => transfer.apply(simd, out, &mut smooth[layer + 1], random.as_deref_mut()));
            }
        }
        Ok(())
    }

    /// Turns the outputs into the slopes of the loss, and gives the loss.
    #[inline(always)]
    fn judge<S: Simd, T: Real>(&self, simd: S, batch: Batch, rows: &[u32], factor: f64, outputs: &mut [T]) -> f64 {
        let (width, mut loss) = (self.outputs(), 0.0);
        let rows = || rows.iter().map(|&row| (row as usize, batch.weights[row as usize]));
        if self.output == Output::Values {
            for (outputs, (row, weight)) in outputs.chunks_exact_mut(width).zip(rows()) {
                for (output, target) in outputs.iter_mut().zip(&batch.targets[row * width..]) {
                    let error = output.wide() - target;
                    loss += weight * error * error / (2 * width) as f64;
                    *output = T::of(factor * weight * error / width as f64);
                }
            }
        } else if width == 1 {
            for (output, (row, weight)) in outputs.iter_mut().zip(rows()) {
                let sign = 1.0 - 2.0 * batch.targets[row];
                let (against, odds) = (sign * output.wide(), (-output.wide().abs()).max(FAINTEST).exp());
                loss += weight * (if against < 0.0 { 0.0 } else { against } + odds.ln_1p());
                *output = T::of(factor * weight * sign * if against > 0.0 { 1.0 } else { odds } / (1.0 + odds));
            }
        } else {
            for (scores, (row, weight)) in outputs.chunks_exact_mut(width).zip(rows()) {
                lower_to_zero(scores);
                loss -= weight * scores[batch.targets[row] as usize].wide();
            }
            exponentiate(simd, outputs, FAINTEST);
            for (odds, (row, weight)) in outputs.chunks_exact_mut(width).zip(rows()) {
                let total = odds.iter().fold(T::ZERO, |total, &odds| total + odds).wide();
                loss += weight * total.ln();
                odds.iter_mut().for_each(|odds| *odds *= T::of(factor * weight / total));
                odds[batch.targets[row] as usize] -= T::of(factor * weight);
            }
        }
        loss
    }
}

/// Fainter log-odds are raised to this, which keeps the gradients clear of subnormal numbers.
const FAINTEST: f64 = -30.0;
