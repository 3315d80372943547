//! The negative log-likelihood of a logistic model, and its derivatives.
//!
//! With as many rows of coefficients as classes, each class has its own score. With one fewer, the first scores zero.

use std::ops::Range;

use super::design::{BLOCK, Block, Design, blocks, stride_for};
use crate::Result;
use crate::error::require;
use crate::memory::{Buffer, Slab, reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, Strided, add_multiple, add_outer_products, exponentiate, lower_to_zero, vectorized};

#[derive(Clone, Copy)]
pub struct Likelihood<'a> {
    pub design: &'a Design<'a>,
    pub weights: &'a [f64],
    pub classes: usize,
    /// The rows of coefficients.
    pub count: usize,
}

impl Likelihood<'_> {
    /// Gives the loss and its gradient, and writes each row's probabilities.
    pub fn evaluate(
        &self,
        context: &ExecutionContext,
        labels: &[u32],
        coefficients: &[f64],
        probabilities: &mut [f64],
    ) -> Result<(f64, Vec<f64>)> {
        let Self { design, weights, classes, count } = *self;
        self.check(probabilities)?;
        let known = labels.iter().fold(0, |highest, &label| label.max(highest)) < classes as u32;
        require(labels.len() == weights.len() && known, "the labels do not match the table")?;
        let padded = design.padded(coefficients, count)?;
        let coefficients = padded.as_deref().unwrap_or(coefficients);
        let (work, size, pitch) = (design.work(4 * count + 16), self.sums_size(), count.next_multiple_of(8));
        let parts = design.parts(work, size);
        let outputs = probabilities.chunks_mut(parts[0].len() * classes);
        let parts = context.map(work, parts.into_iter().zip(outputs), |(part, probabilities)| {
            let (mut loss, mut sums, mut block) = (0.0, Slab::for_sums(size)?, design.block(0)?);
            let (mut scores, mut slopes) = (Buffer::zeros(BLOCK * classes)?, Buffer::zeros(BLOCK * pitch)?);
            for (rows, probabilities) in blocks(part).zip(probabilities.chunks_mut(BLOCK * classes)) {
                context.check_cancelled()?;
                vectorized!(simd => {
                    let (labels, weights) = (&labels[rows.clone()], &weights[rows.clone()]);
                    let live = rows.clone().enumerate().filter(|&(at, _)| weights[at] != 0.0);
                    scores.fill(0.0);
                    if design.is_read_in_place(count) {
                        live.clone().for_each(|(at, row)| scores[2 * at + 1] = design.score(row, coefficients));
                    } else {
                        self.unpack(simd, rows, &mut block);
                        block.scores(simd, coefficients, count, &mut scores[classes - count..], classes);
                    }
                    // A constant lets the loops over two classes unroll.
                    loss += match (classes, count) {
                        (2, 1) => judge(simd, (2, 1), labels, weights, &mut scores, probabilities, &mut slopes),
                        shape => judge(simd, shape, labels, weights, &mut scores, probabilities, &mut slopes),
                    };
                    if design.is_read_in_place(count) {
                        live.for_each(|(at, row)| design.add_row(row, slopes[at * pitch], &mut sums));
                    } else {
                        block.add_products(simd, Strided { values: &slopes, stride: pitch }, count, &mut sums);
                    }
                });
            }
            Ok((loss, sums))
        })?;
        let (losses, sums): (Vec<f64>, Vec<_>) = parts.into_iter().unzip();
        Ok((losses.iter().sum(), self.unpadded(&total(sums))?))
    }

    /// The Hessian, whose side is the number of coefficients.
    ///
    /// A row's curvature is the sum over pairs of classes of `pₐ pᵦ (eₐ - eᵦ)(eₐ - eᵦ)ᵀ`, in which nothing cancels.
    pub fn hessian(&self, context: &ExecutionContext, probabilities: &[f64]) -> Result<Vec<f64>> {
        let Self { design, weights, classes, count } = *self;
        self.check(probabilities)?;
        let (width, stride) = (design.width(), stride_for(design.width()));
        let pairs: Vec<(usize, usize)> = (0..classes).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
        let (square, work) =
            (width.next_multiple_of(8) * stride, design.work(pairs.len() * design.matrix.row_length()));
        let parts = context.map(work, design.parts(work, pairs.len() * square).into_iter(), |part| {
            let (mut sums, mut block) = (Slab::for_sums(pairs.len() * square)?, design.block(0)?);
            let (mut factors, mut scaled) = ([0.0; BLOCK], Buffer::zeros(block.values.len())?);
            for rows in blocks(part) {
                context.check_cancelled()?;
                vectorized!(simd => {
                    self.unpack(simd, rows.clone(), &mut block);
                    for (&(a, b), sums) in pairs.iter().zip(sums.chunks_mut(square.max(1))) {
                        for (factor, row) in factors.iter_mut().zip(rows.clone()) {
                            let product = probabilities[row * classes + a] * probabilities[row * classes + b];
                            *factor = if product > NEGLIGIBLE { weights[row] * product } else { 0.0 };
                        }
                        add_weighted_squares(simd, &block, &factors, &mut scaled, sums);
                    }
                });
            }
            Ok(sums)
        })?;
        let (sums, side, silent) = (total(parts), count * width, classes - count);
        let mut hessian = zeros(side * side)?;
        // See `Slab::for_sums`.
        hessian.fill(std::hint::black_box(0.0));
        for (&(a, b), sums) in pairs.iter().zip(sums.chunks_exact(square.max(1))) {
            let blocks = [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)];
            for (down, across, sign) in blocks.into_iter().filter(|block| block.0.min(block.1) >= silent) {
                for i in 0..width {
                    let row = &mut hessian[((down - silent) * width + i) * side + (across - silent) * width..][..width];
                    row.iter_mut().enumerate().for_each(|(j, sum)| *sum += sign * sums[i.min(j) * stride + i.max(j)]);
                }
            }
        }
        Ok(hessian)
    }

    /// For each coefficient, the Hessian's entry with its own class's intercept, and its entry on the diagonal.
    pub fn curvatures(&self, context: &ExecutionContext, probabilities: &[f64]) -> Result<[Vec<f64>; 2]> {
        let Self { design, weights, classes, count } = *self;
        self.check(probabilities)?;
        let (work, size, pitch) = (design.work(4 * count), self.sums_size(), count.next_multiple_of(8));
        let parts = context.map(work, design.parts(work, 2 * size).into_iter(), |part| {
            let (mut sums, mut block) = (Slab::for_sums(2 * size)?, design.block(0)?);
            let mut factors = Buffer::zeros(BLOCK * pitch)?;
            for rows in blocks(part) {
                context.check_cancelled()?;
                for (factors, row) in factors.chunks_mut(pitch).zip(rows.clone()) {
                    let own = &probabilities[(row + 1) * classes - count..][..count];
                    factors.iter_mut().zip(own).for_each(|(factor, p)| *factor = weights[row] * p * (1.0 - p));
                }
                vectorized!(simd => {
                    self.unpack(simd, rows, &mut block);
                    let factors = Strided { values: &factors, stride: pitch };
                    block.add_products(simd, factors, count, &mut sums[..size]);
                    block.values.iter_mut().for_each(|value| *value *= *value);
                    block.entries.iter_mut().for_each(|entry| entry.1 *= entry.1);
                    block.add_products(simd, factors, count, &mut sums[size..]);
                });
            }
            Ok(sums)
        })?;
        let sums = total(parts);
        Ok([self.unpadded(&sums)?, self.unpadded(&sums[size..])?])
    }

    fn check(&self, probabilities: &[f64]) -> Result<()> {
        let (rows, Self { classes, count, .. }) = (self.design.rows(), *self);
        let shaped = classes > 1 && (count == classes || count + 1 == classes);
        let agrees = rows > 0 && self.weights.len() == rows && probabilities.len() == rows * classes;
        require(shaped && agrees, "the weights or the probabilities do not match the table")
    }

    #[inline(always)]
    fn unpack<S: Simd>(&self, simd: S, rows: Range<usize>, block: &mut Block) {
        self.design.unpack(simd, rows.clone(), block);
        block.clear_weightless(&self.weights[rows]);
    }

    /// The size of the `out` of `Block::add_products`.
    fn sums_size(&self) -> usize {
        self.count.next_multiple_of(if self.design.matrix.is_sparse() { 1 } else { 8 })
            * stride_for(self.design.width())
    }

    fn unpadded(&self, sums: &[f64]) -> Result<Vec<f64>> {
        let width = self.design.width();
        let mut values = Vec::new();
        reserve(&mut values, self.count * width)?;
        sums.chunks(stride_for(width)).take(self.count).for_each(|row| values.extend_from_slice(&row[..width]));
        Ok(values)
    }
}

/// Smaller probabilities count as zero, which keeps sums clear of subnormal numbers.
const NEGLIGIBLE: f64 = 1e-100;

fn total(parts: Vec<Slab<f64>>) -> Slab<f64> {
    let add = |mut total: Slab<f64>, part: Slab<f64>| {
        add_multiple(&mut total, 1.0, &part);
        total
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}

/// Turns a block's scores into probabilities and the slopes of the loss, and gives the loss.
#[inline(always)]
fn judge<S: Simd>(
    simd: S,
    (classes, count): (usize, usize),
    labels: &[u32],
    weights: &[f64],
    scores: &mut [f64],
    probabilities: &mut [f64],
    slopes: &mut [f64],
) -> f64 {
    let mut loss = 0.0;
    for ((scores, &label), weight) in scores.chunks_exact_mut(classes).zip(labels).zip(weights) {
        lower_to_zero(scores);
        loss -= weight * scores[label as usize];
    }
    exponentiate(simd, scores, NEGLIGIBLE.ln());
    // Rows of one weight share a logarithm: that of the product of their totals, which is held less one.
    let (mut excess, mut run_weight) = (0.0_f64, 0.0);
    let rows = scores.chunks_exact_mut(classes).zip(probabilities.chunks_exact_mut(classes));
    for (((odds, probabilities), slopes), (&label, weight)) in
        rows.zip(slopes.chunks_exact_mut(count.next_multiple_of(8))).zip(labels.iter().zip(weights))
    {
        // The other classes are summed apart, so that a row that is nearly certain keeps the digits of its doubt.
        let is_own = |class: usize| class == label as usize;
        let others =
            odds.iter().enumerate().fold(0.0, |sum, (class, &odds)| sum + if is_own(class) { 0.0 } else { odds });
        let own = odds[label as usize];
        if *weight != run_weight || excess > 1e200 {
            (loss, excess, run_weight) = (loss + run_weight * excess.ln_1p(), 0.0, *weight);
        }
        excess += ((own - 1.0) + others) * (1.0 + excess);
        let share = (own + others).recip();
        probabilities.iter_mut().zip(&*odds).for_each(|(probability, odds)| *probability = odds * share);
        for (class, slope) in (classes - count..classes).zip(slopes) {
            *slope = weight * share * if is_own(class) { -others } else { odds[class] };
        }
    }
    loss + run_weight * excess.ln_1p()
}

/// Adds the upper triangle of `Σ factors[r] row(r) row(r)ᵀ`.
#[inline(always)]
fn add_weighted_squares<S: Simd>(simd: S, block: &Block, factors: &[f64], scaled: &mut [f64], out: &mut [f64]) {
    if block.is_sparse() {
        for (row, factor) in factors[..block.rows].iter().enumerate() {
            let entries = block.nonzeros(row);
            for (at, &(i, a)) in entries.iter().enumerate() {
                let out = &mut out[i * block.stride..];
                entries[at..].iter().for_each(|&(j, b)| out[j] += factor * a * b);
            }
        }
        return;
    }
    let rows = block.dense().values.chunks_exact(block.stride).zip(scaled.chunks_exact_mut(block.stride));
    for ((row, scaled), factor) in rows.zip(factors) {
        for (line, out) in row.as_chunks::<8>().0.iter().zip(scaled.as_chunks_mut::<8>().0) {
            *out = line.map(|value| factor * value);
        }
    }
    let scaled = Strided { values: scaled, stride: block.stride };
    add_outer_products(simd, (scaled, block.width), (block.dense(), block.width), true, out);
}
