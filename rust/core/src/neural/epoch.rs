//! One pass of stochastic descent over the rows, in `f32`.

use super::network::{Batch, Layers, Network};
use crate::Result;
use crate::error::require;
use crate::memory::{copy, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{add_multiple, dot, vectorized};

/// The parameters that one task updates.
const STRETCH: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Method {
    Momentum {
        momentum: f32,
        nesterov: bool,
    },
    /// Kingma and Ba (2015), after this many `steps`.
    Adam {
        beta_1: f32,
        beta_2: f32,
        epsilon: f32,
        steps: u64,
    },
}

/// The parameters, and for each its velocity or mean gradient, and its mean squared gradient.
pub struct State<'a> {
    pub parameters: &'a mut [f32],
    pub firsts: &'a mut [f32],
    pub seconds: &'a mut [f32],
}

pub struct Epoch {
    pub method: Method,
    pub rate: f64,
    /// The L2 penalty on the weights, which a batch divides by its own weight.
    pub alpha: f64,
    pub batch_size: usize,
    pub shuffle: bool,
    pub seed: u64,
}

/// Decaying numbers would become subnormal, which is slow.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

impl Epoch {
    /// Trains on these rows, and gives the mean of the batches' losses with their penalty.
    pub fn run(
        &self,
        context: &ExecutionContext,
        network: &Network,
        state: State,
        batch: Batch,
        rows: &[u32],
    ) -> Result<f64> {
        let (State { parameters, firsts, seconds }, size) = (state, network.parameters());
        network.check(parameters.len(), batch.matrix, Some(&batch))?;
        let are_known = rows.iter().all(|&row| (row as usize) < batch.weights.len());
        require(firsts.len() == size && seconds.len() == size && self.batch_size > 0 && are_known, "the sizes differ")?;
        let (mut rows, mut random) = (copy(rows)?, fastrand::Rng::with_seed(self.seed));
        if self.shuffle {
            random.shuffle(&mut rows);
        }
        let longest = self.batch_size.min(rows.len());
        let length = network.part_length(batch.matrix, longest);
        let part = |_| Ok((zeros::<f32>(size)?, Layers::default(), random.fork()));
        let mut parts = (0..longest.div_ceil(length)).map(part).collect::<Result<Vec<_>>>()?;
        let (mut loss, mut whole) = (0.0, 0.0);
        for (rows, step) in rows.chunks(self.batch_size).zip(1..) {
            let weight: f64 = rows.iter().map(|&row| batch.weights[row as usize]).sum();
            let work = 3 * network.work(batch.matrix) * rows.len();
            let losses =
                context.map(work, rows.chunks(length).zip(&mut parts), |(rows, (gradient, layers, random))| {
                    network.add_gradient(context, parameters, batch, (rows, weight.recip()), layers, random, gradient)
                })?;
            let mut gradients: Vec<_> = parts.iter_mut().map(|part| part.0.chunks_mut(STRETCH)).collect();
            let stretches =
                parameters.chunks_mut(STRETCH).zip(firsts.chunks_mut(STRETCH).zip(seconds.chunks_mut(STRETCH)));
            let tasks = stretches
                .enumerate()
                .map(|task| (task, gradients.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
            let squares = context.map(32 * size, tasks, |((index, (parameters, (firsts, seconds))), mut gradients)| {
                let (gradient, others) = gradients.split_first_mut().expect("there is a part");
                let (start, mut squares) = (index * STRETCH, 0.0);
                vectorized!(simd => {
                    for other in others {
                        add_multiple(gradient, 1.0, other);
                        other.fill(0.0);
                    }
                    for span in network.weights() {
                        let [from, to] = [span.start, span.end].map(|end| end.saturating_sub(start).min(parameters.len()));
                        add_multiple(&mut gradient[from..to], (self.alpha / weight) as f32, &parameters[from..to]);
                        squares += f64::from(dot(simd, &parameters[from..to], &parameters[from..to]));
                    }
                    self.update(step, State { parameters, firsts, seconds }, gradient);
                    gradient.fill(0.0);
                });
                Ok(squares)
            })?;
            loss += losses.iter().sum::<f64>() + 0.5 * self.alpha * squares.iter().sum::<f64>();
            whole += weight;
        }
        Ok(loss / whole)
    }

    #[inline(always)]
    fn update(&self, step: u64, State { parameters, firsts, seconds }: State, gradient: &[f32]) {
        let each = parameters.iter_mut().zip(firsts.iter_mut().zip(seconds)).zip(gradient);
        match self.method {
            Method::Momentum { momentum, nesterov } => {
                for ((parameter, (velocity, _)), slope) in each {
                    let push = -self.rate as f32 * slope;
                    *velocity = flushed(momentum * *velocity + push);
                    *parameter = flushed(*parameter + if nesterov { momentum * *velocity + push } else { *velocity });
                }
            }
            Method::Adam { beta_1, beta_2, epsilon, steps } => {
                let unbiased = |beta: f32| 1.0 - f64::from(beta).powf((steps + step) as f64);
                let rate = (self.rate * unbiased(beta_2).sqrt() / unbiased(beta_1)) as f32;
                for ((parameter, (mean, square)), slope) in each {
                    let slope = if slope.abs() < 1e-15 { 0.0 } else { *slope };
                    *mean = flushed(beta_1 * *mean + (1.0 - beta_1) * slope);
                    *square = flushed(beta_2 * *square + (1.0 - beta_2) * slope * slope);
                    *parameter = flushed(*parameter - rate * *mean / (square.sqrt() + epsilon));
                }
            }
        }
    }
}
