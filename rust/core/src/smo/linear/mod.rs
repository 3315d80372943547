//! Fast ways to get near the optimum when the kernel is linear. The rounds take over from wherever they end, so they
//! decide only how long a fit takes.

mod coordinate;
mod smoothed;

use super::state::State;
use crate::Result;
use crate::kernel::Points;
use crate::parallel::ExecutionContext;

/// With fewer variables than this in play, rounds are faster.
const FEW: usize = 1000;
/// The most columns for which a Hessian is cheap.
const NARROW: usize = 400;

pub(super) fn approach(context: &ExecutionContext, points: &Points<f64>, state: &mut State) -> Result<()> {
    let (problem, rows) = (state.problem, state.outputs.len());
    if rows <= FEW || problem.objective_floor.is_some() {
        return Ok(());
    }
    if points.dimensions() > NARROW.min(rows / 8) {
        coordinate::descend(context, points, state)?;
    } else if problem.groups() == 1 && problem.start.is_empty() && !problem.unit_is_margin {
        smoothed::descend(context, points, state)?;
    }
    state.variables = problem.feasible_near(&state.variables);
    Ok(())
}
