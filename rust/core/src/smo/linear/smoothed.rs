//! For few columns: Newton's method on the primal, with the corner of the loss rounded off (Chapelle, 2007).
//!
//! Given weights and an intercept, each variable follows from its gradient `g`: it leaves zero as `g` does, and reaches
//! its bound once `|g|` is `width`. At the primal minimum those variables are feasible, with a gap of about `width`.
//! The width is then narrowed. The number of steps hardly depends on `C`, the rows or the columns' units.

use crate::Result;
use crate::cholesky::Factor;
use crate::kernel::Points;
use crate::parallel::ExecutionContext;
use crate::simd::{add_multiple, vectorized};
use crate::smo::state::State;

const STEPS_PER_WIDTH: usize = 12;
const MOST_WIDTHS: usize = 12;

struct Primal<'a> {
    context: &'a ExecutionContext<'a>,
    points: &'a Points<'a, f64>,
    /// The weights, and last the intercept.
    position: Vec<f64>,
    /// For each variable, its gradient, its far bound, and its value.
    gradients: Vec<f64>,
    bounds: Vec<f64>,
    values: Vec<f64>,
    /// The sum of the values times their rows, and last the sum of the values.
    pull: Vec<f64>,
    width: f64,
}

pub(super) fn descend(context: &ExecutionContext, points: &Points<f64>, state: &mut State) -> Result<()> {
    let (problem, size) = (state.problem, points.dimensions() + 1);
    let count = problem.linear.len();
    let mut primal = Primal {
        context,
        points,
        position: vec![0.0; size],
        gradients: problem.linear.clone(),
        bounds: problem.lower.iter().zip(&problem.upper).map(|(lower, upper)| lower + upper).collect(),
        values: vec![0.0; count],
        pull: vec![0.0; size],
        width: 2.0 * (problem.linear.iter().map(|p| p * p).sum::<f64>() / count as f64).sqrt(),
    };
    for _ in 0..MOST_WIDTHS {
        if state.settings.max_iterations.is_some_and(|most| state.iterations + STEPS_PER_WIDTH as u64 > most) {
            break;
        }
        let mut free = primal.update_values();
        let mut steps = 0;
        let settled = loop {
            let Some(length) = primal.take_step(&free)? else { break false };
            let before = std::mem::replace(&mut free, primal.update_values());
            steps += 1;
            let is_last = free.len() <= 256 + 2 * size || primal.width < 1e-3 * problem.unit;
            // A full step that frees and binds nothing has found the minimum. Wider stages need only come near it.
            if free == before || (!is_last && (length - 1.0).abs() < 0.2) || steps == STEPS_PER_WIDTH {
                break is_last;
            }
        };
        if steps == 0 {
            break;
        }
        state.variables.copy_from_slice(&primal.values);
        state.iterations += steps as u64;
        if settled {
            break;
        }
        primal.width /= 4.0;
    }
    Ok(())
}

/// How far a variable is from zero towards its bound, before clamping to [0, 1].
#[inline(always)]
fn progress(gradient: f64, bound: f64, sharpness: f64) -> f64 {
    -gradient * sharpness.copysign(bound)
}

#[inline(always)]
fn clamped(progress: f64) -> f64 {
    let low = if progress > 0.0 { progress } else { 0.0 };
    if low < 1.0 { low } else { 1.0 }
}

impl Primal<'_> {
    fn row(&self, variable: usize) -> u32 {
        (variable % self.points.squared_norms().len()) as u32
    }

    /// Brings the values into line with the gradients, and gives the variables between their bounds.
    fn update_values(&mut self) -> Vec<u32> {
        let (mut free, sharpness, last) = (Vec::new(), self.width.recip(), self.pull.len() - 1);
        vectorized!(_ => for v in 0..self.values.len() {
            let value = self.bounds[v] * clamped(progress(self.gradients[v], self.bounds[v], sharpness));
            let change = value - std::mem::replace(&mut self.values[v], value);
            if (value != 0.0) & (value != self.bounds[v]) {
                free.push(v as u32);
            }
            if change != 0.0 {
                self.points.add_to(self.row(v), change, &mut self.pull);
                self.pull[last] += change;
            }
        });
        free
    }

    /// The Hessian's lower triangle, by columns, from a sample of the free variables if there are very many.
    fn hessian(&self, free: &[u32]) -> Vec<f64> {
        let size = self.position.len();
        let stride = 1 + free.len() / (1000 + 12 * size);
        let (mut hessian, mut point) = (vec![0.0; size * size], vec![0.0; size]);
        vectorized!(_ => for &v in free.iter().step_by(stride) {
            let curvature = stride as f64 * self.bounds[v as usize].abs() / self.width;
            point.fill(0.0);
            point[size - 1] = 1.0;
            self.points.add_to(self.row(v as usize), 1.0, &mut point);
            for (k, column) in hessian.chunks_exact_mut(size).enumerate().filter(|(k, _)| point[*k] != 0.0) {
                let (factor, first) = (curvature * point[k], k / 8 * 8);
                add_multiple(&mut column[first..], factor, &point[first..]);
            }
        });
        (0..size - 1).for_each(|k| hessian[k * size + k] += 1.0);
        if free.is_empty() {
            hessian[size * size - 1] = self.bounds[0].abs() / self.width;
        }
        hessian
    }

    /// Moves to the minimum along the Newton direction, and gives the multiple of it that that is.
    fn take_step(&mut self, free: &[u32]) -> Result<Option<f64>> {
        self.context.check_cancelled()?;
        let (size, hessian) = (self.position.len(), self.hessian(free));
        let Some(factor) = Factor::new(size, |a, b| hessian[b * size + a], f64::EPSILON)? else { return Ok(None) };
        let mut direction = self.pull.clone();
        direction.iter_mut().zip(&self.position[..size - 1]).for_each(|(pull, weight)| *pull -= weight);
        factor.solve_forward(&mut direction, 0);
        let first_slope = -direction.iter().map(|value| value * value).sum::<f64>();
        factor.solve_backward(&mut direction);
        let rows: Vec<u32> = (0..self.points.squared_norms().len() as u32).collect();
        let mut changes = vec![direction[size - 1]; rows.len()];
        self.points.add_dots(self.context, &rows, &direction[..size - 1], &mut changes)?;
        let length = self.search(&direction[..size - 1], &changes, first_slope);
        if !(length.is_finite() && first_slope.is_finite()) {
            return Ok(None);
        }
        add_multiple(&mut self.position, length, &direction);
        for gradients in self.gradients.chunks_mut(rows.len()) {
            add_multiple(gradients, length, &changes);
        }
        Ok(Some(length))
    }

    /// The length at which the slope, which only rises, is nearly zero. By the secant method, within a bracket.
    fn search(&self, direction: &[f64], changes: &[f64], first_slope: f64) -> f64 {
        let (mut low, mut high, mut length) = ((0.0, first_slope), None::<(f64, f64)>, 1.0);
        for attempt in 0..40 {
            let weights: f64 =
                direction.iter().zip(&self.position).map(|(step, weight)| step * (weight + length * step)).sum();
            let slope = weights - self.pull_along(changes, length);
            if slope.abs() <= 0.03 * first_slope.abs() {
                break;
            } else if slope < 0.0 {
                low = (length, slope);
            } else {
                high = Some((length, slope));
            }
            length = match high {
                None => 2.0 * length,
                Some(high) if attempt % 3 == 2 => 0.5 * (low.0 + high.0),
                Some(high) => low.0 + (high.0 - low.0) * low.1 / (low.1 - high.1),
            };
        }
        length
    }

    /// The sum of each variable's change of gradient times the value that it would have after a step of `length`.
    fn pull_along(&self, changes: &[f64], length: f64) -> f64 {
        let (mut sums, sharpness) = ([0.0; 16], self.width.recip());
        vectorized!(_ => for (gradients, bounds) in self.gradients.chunks(changes.len()).zip(self.bounds.chunks(changes.len())) {
            for ((gradients, bounds), changes) in gradients.chunks(256).zip(bounds.chunks(256)).zip(changes.chunks(256)) {
                let mut terms = [0.0; 256];
                for (term, ((gradient, &bound), change)) in terms.iter_mut().zip(gradients.iter().zip(bounds).zip(changes)) {
                    *term = change * bound * clamped(progress(gradient + length * change, bound, sharpness));
                }
                terms.chunks_exact(16).for_each(|terms| sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term));
            }
        });
        sums.iter().sum()
    }
}
