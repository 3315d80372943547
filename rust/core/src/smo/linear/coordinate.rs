//! For many columns: the dual coordinate descent of Hsieh et al. (2008).
//!
//! With the weight vector at hand, one variable's gradient costs one row, where a round costs every active row. An
//! augmented Lagrangian keeps the totals, which leaves the intercept unpenalised.

use super::FEW;
use crate::Result;
use crate::kernel::Points;
use crate::memory::zeros;
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;
use crate::smo::problem::stepped;
use crate::smo::state::State;

/// The most work to spend, in passes over all the variables.
const BUDGET: usize = 40;

pub(super) fn descend(context: &ExecutionContext, points: &Points<f64>, state: &mut State) -> Result<()> {
    let (problem, count) = (state.problem, state.variables.len());
    let norms = points.squared_norms();
    let stiffness = 0.05 * norms.iter().sum::<f64>() / norms.len() as f64;
    if stiffness < 1e-100 {
        return Ok(());
    }
    let mut weights = zeros::<f64>(points.dimensions())?;
    state.support().into_iter().for_each(|(row, value)| points.add_to(row, value, &mut weights));
    let (mut multipliers, mut excesses) = ([0.0; 2], [0.0; 2]);
    let mut order: Vec<u32> = (0..count as u32).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let (mut spent, mut worst_before) = (0, f64::INFINITY);
    let steps_allowed = state.settings.max_iterations.unwrap_or(u64::MAX);
    while spent < BUDGET * count && state.iterations + order.len() as u64 <= steps_allowed {
        spent += order.len();
        random.shuffle(&mut order);
        let (mut worst, mut kept) = (0.0_f64, 0);
        for start in (0..order.len()).step_by(1024) {
            context.check_cancelled()?;
            vectorized!(simd => for at in start..order.len().min(start + 1024) {
                let v = order[at] as usize;
                let (row, group, value) = (problem.row_of(v), problem.group(v), state.variables[v]);
                let pull = multipliers[group] + stiffness * excesses[group];
                let gradient = points.dot(simd, row as u32, &weights) + problem.linear[v] + pull;
                let is_held = if gradient > 0.0 { !state.can_fall(v) } else { !state.can_rise(v) };
                if !is_held {
                    let moved = stepped(value, -gradient / (norms[row] + stiffness), problem.lower[v], problem.upper[v]);
                    points.add_to(row as u32, moved - value, &mut weights);
                    excesses[group] += moved - value;
                    state.variables[v] = moved;
                    state.iterations += 1;
                    worst = worst.max(gradient.abs());
                }
                order[kept] = v as u32;
                kept += usize::from(!is_held || gradient.abs() <= 0.3 * worst_before);
            });
        }
        order.truncate(kept);
        multipliers.iter_mut().zip(excesses).for_each(|(multiplier, excess)| *multiplier += stiffness * excess);
        worst_before = worst;
        if kept <= FEW || worst <= 0.1 * state.settings.tolerance * problem.unit {
            break;
        }
    }
    Ok(())
}
