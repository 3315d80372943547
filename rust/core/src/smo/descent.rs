//! The rounds of the solver, in one precision.

use super::Stop;
use super::active::Active;
use super::gram::Gram;
use super::inner::Subproblem;
use super::plan::Plan;
use super::state::{State, gap};
use super::watch::Watch;
use super::working_set::WorkingSet;
use crate::simd::Real;
use crate::{Error, Result};

/// Rows this share of the gradient's unit from the threshold stay active, so that few wake up in violation.
const BAND: f64 = 0.03;

/// Takes rounds until the gap is closed or cannot be. Every output is up to date before and after.
pub(super) fn descend<T: Real>(gram: &mut Gram<T>, state: &mut State) -> Result<Stop> {
    let rows = state.outputs.len();
    // A quarter of the generous estimate is about the typical error.
    let noise = 0.25 * state.magnitudes.iter().map(|row| row.noise).sum::<f64>() / rows as f64;
    // However exact the kernel, `p` and the variables have only so many digits.
    let resolution =
        f64::ROUNDING * (32.0 * state.problem.typical_linear()).max(noise * state.shortest_travel().sqrt());
    let mut plan = Plan::new(state, gram.cost());
    let mut active = Active::all(state);
    let mut set = WorkingSet::new(state);
    let mut subproblem = Subproblem::<T>::default();
    let mut watch = Watch::new(state);
    if let Some(stride) = plan.sample_stride {
        active.sample(state, stride);
    }
    let stop = loop {
        gram.context.check_cancelled()?;
        let mut groups = set.scan(&active, plan.fresh);
        let (gap, target) = (gap(&groups), state.target(&groups));
        if !(gap.is_finite() && state.travel.is_finite()) {
            return Err(Error::Overflow);
        }
        let blur = resolution.max(T::ROUNDING * noise * state.travel.sqrt());
        let attainable = target.max(blur);
        state.blur = if T::IS_DOUBLE { blur } else { resolution };
        match watch.verdict(state, gap) {
            Some(stop) if stop == Stop::Unbounded || gap > attainable => break stop,
            _ if gap > attainable && !(plan.sample_stride.is_some() && gap < state.problem.unit) => {}
            _ if active.is_whole() => break if blur <= target { Stop::Converged } else { Stop::Stalled },
            _ => {
                active.finish(gram, state)?;
                active = Active::all(state);
                watch.forget_gap();
                plan.sample_stride = None;
                continue;
            }
        }
        let reach = 0.5 * gap + BAND * target / state.settings.tolerance;
        if state.settings.shrinking && !plan.takes_all(active.rows().len(), 0) && active.shrink(state, &groups, reach) {
            groups = set.scan(&active, plan.fresh);
        }
        set.keep_free(state, plan.most_kept);
        // There is no point in solving a part much better than the whole is known.
        let reduction = if plan.takes_all(active.rows().len(), set.variables.len()) {
            set.add_all(state, &active);
            1e-4
        } else {
            set.add_violators(state, &active, &groups, plan.fresh, plan.spread);
            0.15
        };
        let before = state.iterations;
        subproblem.load(gram, state, &active, &set.variables, &groups)?;
        watch.gain += subproblem.solve(gram.context, state, (0.9 * attainable).max(reduction * gap))?;
        let (steps, iterations) = (subproblem.store(state, &mut active), state.iterations - before);
        if steps.is_empty() {
            break Stop::Stalled;
        }
        plan.learn(state, &steps, iterations, set.variables.len(), active.rows().len());
        state.note_steps(&steps);
        if !subproblem.spread_steps(gram.context, state, &mut active, &steps)? {
            active.add_steps(gram, &steps)?;
        }
        gram.context.update_progress(|progress| {
            progress.iterations += iterations;
            progress.gap = gap;
        });
    };
    active.finish(gram, state)?;
    Ok(stop)
}
