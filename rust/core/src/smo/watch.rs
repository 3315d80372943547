//! Noticing a solve that has to end before its gap is closed.

use super::Stop;
use super::state::State;

/// Rounds in which neither the gap nor the objective need improve.
const PATIENCE: usize = 200;

pub(super) struct Watch {
    /// The objective at the start.
    start: f64,
    /// How far the objective has fallen.
    pub gain: f64,
    best_gap: f64,
    gain_at_best: f64,
    idle_rounds: usize,
}

impl Watch {
    pub fn new(state: &State) -> Self {
        let start = if state.problem.objective_floor.is_some() { state.objective() } else { 0.0 };
        Self { start, gain: 0.0, best_gap: f64::INFINITY, gain_at_best: 0.0, idle_rounds: 0 }
    }

    /// Called once a round.
    pub fn verdict(&mut self, state: &State, gap: f64) -> Option<Stop> {
        // Close to what rounding allows, the gains that steps claim may not be real.
        let has_gained = gap > 1000.0 * state.blur && self.gain - self.gain_at_best > 1e-9 * self.gain;
        if gap < 0.9 * self.best_gap || has_gained {
            (self.best_gap, self.gain_at_best, self.idle_rounds) = (self.best_gap.min(gap), self.gain, 0);
        }
        self.idle_rounds += 1;
        // A last resort, for a supplied kernel that is not a kernel at all.
        let hopeless = 20_000_000 + 5_000 * state.outputs.len() as u64;
        if state.problem.objective_floor.is_some_and(|floor| self.start - self.gain < floor) {
            Some(Stop::Unbounded)
        } else if state.settings.max_iterations.is_some_and(|most| state.iterations >= most) {
            Some(Stop::IterationLimit)
        } else {
            (self.idle_rounds > PATIENCE || state.iterations > hopeless).then_some(Stop::Stalled)
        }
    }

    /// Rows that wake up bring a gap of their own, to be closed afresh.
    pub fn forget_gap(&mut self) {
        self.best_gap = f64::INFINITY;
    }
}
