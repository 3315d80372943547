//! The choice of precision around the rounds of `descent`.

use super::descent::descend;
use super::gram::Gram;
use super::linear::approach;
use super::refine::{Refiner, recompute};
use super::state::{State, gap};
use super::{Problem, Settings, Solution, Stop};
use crate::kernel::Source;
use crate::memory::zeros;
use crate::parallel::ExecutionContext;
use crate::{Error, Result};

pub fn solve(context: &ExecutionContext, source: &Source, problem: &Problem, settings: &Settings) -> Result<Solution> {
    let mut state = State {
        problem,
        settings,
        magnitudes: problem.rows.iter().map(|&row| source.magnitudes()[row as usize]).collect(),
        variables: problem.feasible_near(&problem.start),
        outputs: zeros(problem.rows.len())?,
        iterations: 0,
        travel: 0.0,
        earlier_travel: 0.0,
        blur: 0.0,
    };
    let stop = match in_single(context, source, &mut state)? {
        Some(stop) => stop,
        None => in_double(context, source, &mut state)?,
    };
    let solution = state.into_solution(stop);
    if solution.objective.is_finite() { Ok(solution) } else { Err(Error::Overflow) }
}

/// Iterative refinement: descend on `f32` kernel values, correct the outputs in `f64`, and go on from there. Later
/// steps are small, and so are their errors. Gives `None` when that does not close the gap.
fn in_single(context: &ExecutionContext, source: &Source, state: &mut State) -> Result<Option<Stop>> {
    let Some(rows) = source.single() else { return Ok(None) };
    let mut gram = Gram::new(context, rows, &state.problem.rows, state.settings.cache_bytes);
    let mut exact_at = vec![0.0; state.outputs.len()];
    match &state.problem.known {
        Some(known) if known.resume(&mut gram, state)? => {
            if known.travel == 0.0 {
                exact_at.copy_from_slice(&known.coefficients);
            }
        }
        _ => recompute(&mut gram, state)?,
    }
    let mut refiner = Refiner::new(exact_at);
    let mut previous_gap = f64::INFINITY;
    loop {
        let stop = descend(&mut gram, state)?;
        if stop == Stop::Unbounded {
            return Ok(None);
        }
        let groups = refiner.refine(context, source, state)?;
        if gap(&groups).max(state.blur) <= 1.1 * state.target(&groups) {
            return Ok(Some(Stop::Converged));
        } else if stop == Stop::IterationLimit {
            return Ok(Some(stop));
        } else if gap(&groups) >= 0.5 * previous_gap {
            return Ok(None);
        }
        previous_gap = gap(&groups);
    }
}

fn in_double(context: &ExecutionContext, source: &Source, state: &mut State) -> Result<Stop> {
    let numbers: Vec<u32> = (0..state.outputs.len() as u32).collect();
    let prepared;
    let rows = match source.held_double() {
        Some(all) if source.magnitudes().len() == numbers.len() && state.problem.rows == numbers => all,
        _ => {
            prepared = source.double(context, state.problem.rows.iter().copied())?;
            &*prepared
        }
    };
    if let Some(points) = rows.linear() {
        approach(context, points, state)?;
    }
    let mut gram = Gram::new(context, rows, &numbers, state.settings.cache_bytes);
    state.earlier_travel = 0.0;
    let mut attempts = 4;
    loop {
        attempts -= 1;
        recompute(&mut gram, state)?;
        let stop = descend(&mut gram, state)?;
        // Errors from large steps that were later undone go away when the outputs are computed afresh.
        if stop != Stop::Stalled || state.travel <= 4.0 * state.shortest_travel() || attempts == 0 {
            return Ok(stop);
        }
    }
}
