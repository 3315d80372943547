//! The size and make-up of the next working set.

use super::state::State;
use crate::kernel::WORTH_KEEPING;
use crate::simd::padded;

/// The most variables in a working set. Its square then takes 32 MB in `f64`.
const LARGEST: usize = 2048;
/// Up to this many rows, one working set holds the whole problem.
const SMALL: usize = 256;
const FEWEST_FRESH: usize = 128;

pub(super) struct Plan {
    /// Violators brought in each round.
    pub fresh: usize,
    /// Free variables carried over.
    pub most_kept: usize,
    /// See `WorkingSet::add_violators`.
    pub spread: bool,
    /// The first rounds wander far, which costs less on a sample of the rows: one in this many.
    pub sample_stride: Option<usize>,
    /// How much larger than usual a working set may be, if it then holds every active row.
    stretch: f64,
    variables_per_row: usize,
    most_fresh: usize,
}

impl Plan {
    pub fn new(state: &State, cost: usize) -> Self {
        let (rows, variables) = (state.outputs.len(), state.variables.len());
        // Where kernel values are dear, it pays to be sparing with rows that may not move.
        let (breadth, stretch) = if cost < WORTH_KEEPING { (4.5, 1.8) } else { (1.2, 1.0) };
        let fresh = padded(if rows <= SMALL { variables } else { ((rows as f64).sqrt() * breadth) as usize }).min(768);
        let from_nothing = state.settings.shrinking && state.variables.iter().all(|&value| value == 0.0);
        Self {
            fresh,
            most_kept: fresh,
            spread: false,
            sample_stride: (rows > 8 * SMALL && cost < WORTH_KEEPING && from_nothing).then_some(8),
            stretch,
            variables_per_row: variables / rows,
            most_fresh: fresh,
        }
    }

    pub fn takes_all(&self, active_rows: usize, kept: usize) -> bool {
        active_rows * self.variables_per_row <= LARGEST.min(((self.fresh + kept) as f64 * self.stretch) as usize)
    }

    /// Adapts to a round on `size` variables that took `iterations` to make `steps`.
    pub fn learn(&mut self, state: &State, steps: &[(u32, f64)], iterations: u64, size: usize, active_rows: usize) {
        let is_bound = |v: usize| state.variables[v] != 0.0 && !state.is_free(v);
        let bound = steps.iter().filter(|step| state.problem.variables_of(step.0 as usize).any(is_bound)).count();
        self.spread = 7 * bound > steps.len();
        // Where few of the violators move, most of their square is computed for nothing.
        if 10 * steps.len() < size && steps.len() * active_rows < 2 * size * size {
            self.fresh = padded(self.fresh / 2).max(FEWEST_FRESH).min(self.most_fresh);
        } else if 3 * steps.len() > size {
            self.fresh = (2 * self.fresh).min(self.most_fresh);
        }
        // Many iterations for each row that moved mean that the free variables are coupled, and should meet in one set.
        if 2 * iterations > 3 * steps.len() as u64 && size > self.most_kept {
            self.most_kept = (self.most_kept * 3 / 2).min(LARGEST - self.most_fresh);
        }
    }
}
