//! Sequential minimal optimisation on the working set's own square of the kernel matrix.

use std::ops::Range;

use super::active::Active;
use super::gram::{Gram, add_whole_rows};
use super::newton::FreeSet;
use super::problem::stepped;
use super::state::{Extremes, State};
use crate::Result;
use crate::memory::{Buffer, Scratch};
use crate::parallel::ExecutionContext;
use crate::simd::{BARRED, MAX_SCAN, Real, Simd, best_partner, padded, step_and_find_lowest, vectorized};

const PADDING: u32 = u32::MAX;

/// Each group fills whole lines. The gradient is held relative to its group's middle and in units of the gap, so that
/// it keeps its digits in `f32`.
#[derive(Default)]
pub(super) struct Subproblem<T> {
    variables: Vec<u32>,
    groups: Vec<Range<usize>>,
    values: Vec<f64>,
    bounds: Vec<(f64, f64)>,
    square: Scratch,
    diagonal: Buffer<T>,
    gradient: Buffer<T>,
    /// Zero where the variable can rise, or fall, and `BARRED` elsewhere.
    barriers: [Buffer<T>; 2],
    unit: f64,
}

/// What a run of steps achieved.
struct Run {
    steps: u64,
    gain: f64,
    /// Whether it ended because the gap was closed.
    closed: bool,
}

impl<T: Real> Subproblem<T> {
    pub fn load(
        &mut self,
        gram: &Gram<T>,
        state: &State,
        active: &Active<T>,
        chosen: &[u32],
        groups: &[Extremes],
    ) -> Result<()> {
        let problem = state.problem;
        self.variables.clear();
        self.groups.clear();
        for group in 0..groups.len() {
            let start = self.variables.len();
            self.variables.extend(chosen.iter().filter(|&&v| problem.group(v as usize) == group));
            self.variables[start..].sort_unstable();
            self.variables.resize(padded(self.variables.len()), PADDING);
            self.groups.push(start..self.variables.len());
        }
        self.groups.retain(|group| !group.is_empty());
        let size = self.variables.len();
        assert!(size <= MAX_SCAN);
        let row_of = |&v: &u32| problem.row_of(if v == PADDING { chosen[0] } else { v } as usize) as u32;
        gram.square(&self.variables.iter().map(row_of).collect::<Vec<_>>(), self.square.resized(size * size)?)?;
        let [rise, fall] = &mut self.barriers;
        for buffer in [&mut self.diagonal, &mut self.gradient, rise, fall] {
            *buffer = Buffer::zeros(size)?;
        }
        self.unit = super::state::gap(groups);
        self.values.clear();
        self.bounds.clear();
        for at in 0..size {
            let v = self.variables[at] as usize;
            let (value, bounds) = if v == PADDING as usize {
                (0.0, (0.0, 0.0))
            } else {
                let gradient = (active.gradient(state, v) - groups[problem.group(v)].middle()) / self.unit;
                self.gradient[at] = T::of(gradient.clamp(-1e12, 1e12));
                (state.variables[v], (problem.lower[v], problem.upper[v]))
            };
            self.diagonal[at] = self.square()[at * size + at];
            self.values.push(value);
            self.bounds.push(bounds);
            self.set(at, value);
        }
        Ok(())
    }

    /// Takes steps until the gap is at most `goal`, or for a round's worth of time. Gives the fall in the objective.
    pub fn solve(&mut self, context: &ExecutionContext, state: &mut State, goal: f64) -> Result<f64> {
        let size = self.variables.len() as u64;
        let limit = state.settings.max_iterations.unwrap_or(u64::MAX).min(state.iterations + 200 * size);
        let (mut gain, mut since_newton, mut patience) = (0.0, 0, 1);
        let mut reached = self.unit;
        while state.iterations < limit {
            let most = (limit - state.iterations).min(2 * size);
            // Tags blur the gradient in proportion to its size, so it is centred again as the gap closes.
            let stage = goal.max(reached / 32.0);
            let run = vectorized!(simd => self.take_steps(simd, stage / self.unit, most));
            state.iterations += run.steps;
            since_newton += run.steps;
            gain += run.gain;
            if run.closed && stage <= goal {
                break;
            } else if run.closed {
                reached = stage;
            } else {
                context.check_cancelled()?;
                let free = self.free();
                // Pairwise steps get as long as a Newton step would take. They slow once the square outgrows the cache.
                let cycles_per_step = 120 + size / 3 + size.saturating_sub(400) * 3 / 4;
                if since_newton * cycles_per_step > patience * FreeSet::cost(free.len()) {
                    let newton_gain = self.take_newton_step(context, &free)?;
                    patience = if newton_gain > 0.0 { 1 } else { 2 * patience };
                    (gain, since_newton) = (gain + newton_gain, 0);
                }
            }
            self.centre();
        }
        Ok(gain)
    }

    /// Writes the variables back, and gives each row's change.
    pub fn store(&self, state: &mut State, active: &mut Active<T>) -> Vec<(u32, f64)> {
        let mut steps = Vec::with_capacity(self.variables.len());
        for (&v, &value) in self.variables.iter().zip(&self.values).filter(|(v, _)| **v != PADDING) {
            let step = value - std::mem::replace(&mut state.variables[v as usize], value);
            if step != 0.0 {
                let row = state.problem.row_of(v as usize);
                active.update_offsets(state, row);
                steps.push((row as u32, step));
            }
        }
        steps
    }

    /// Brings the outputs up to date from the square, if that has every active row. Gives whether it did.
    pub fn spread_steps(
        &self,
        context: &ExecutionContext,
        state: &State,
        active: &mut Active<T>,
        steps: &[(u32, f64)],
    ) -> Result<bool> {
        let size = self.variables.len();
        if active.rows().len() > size {
            return Ok(false);
        }
        let mut columns = vec![PADDING; active.rows().len()];
        for (&v, at) in self.variables.iter().zip(0..).filter(|(v, _)| **v != PADDING) {
            columns[active.place(state.problem.row_of(v as usize))] = at;
        }
        if columns.contains(&PADDING) {
            return Ok(false);
        }
        let line = |row: u32| &self.square()[columns[active.place(row as usize)] as usize * size..][..size];
        let (lines, weights): (Vec<&[T]>, Vec<T>) = steps.iter().map(|&(row, step)| (line(row), T::of(step))).unzip();
        add_whole_rows(context, &lines, &weights, size, &columns, &mut active.outputs)?;
        Ok(true)
    }

    #[inline(always)]
    fn square(&self) -> &[T] {
        self.square.values()
    }

    #[inline(always)]
    fn set(&mut self, at: usize, value: f64) {
        let (lower, upper) = self.bounds[at];
        self.values[at] = value;
        self.barriers[0][at] = T::of(if value < upper { 0.0 } else { BARRED });
        self.barriers[1][at] = T::of(if value > lower { 0.0 } else { BARRED });
    }

    #[inline(always)]
    fn take_steps<S: Simd>(&mut self, simd: S, goal: f64, most: u64) -> Run {
        let size = self.variables.len();
        let mut run = Run { steps: 0, gain: 0.0, closed: false };
        // The gradient is updated for each step in the same pass that starts the search for the next.
        let (mut i, mut j, mut pending) = (0, 0, T::ZERO);
        loop {
            let (mut best, mut gap) = (None::<(T, usize, usize, T)>, T::ZERO);
            for group in &self.groups {
                let part = |row: usize| &self.square.values::<T>()[row * size..][group.clone()];
                let (gradient, diagonal) = (&mut self.gradient[group.clone()], &self.diagonal[group.clone()]);
                let [rise, fall] = [&self.barriers[0][group.clone()], &self.barriers[1][group.clone()]];
                let rising = step_and_find_lowest(simd, gradient, pending, [part(i), part(j)], rise);
                if rise[rising] == T::ZERO {
                    let flattest = T::of(T::ROUNDING * 4.0 * diagonal[rising].wide().abs() + T::FLATTEST);
                    let partner =
                        best_partner(simd, rising, gradient, [part(group.start + rising), diagonal], fall, flattest);
                    if partner.gap > gap {
                        gap = partner.gap;
                    }
                    if best.is_none_or(|(gain, ..)| partner.gain > gain) {
                        best = Some((partner.gain, group.start + rising, group.start + partner.index, flattest));
                    }
                }
            }
            let Some((_, rising, falling, flattest)) = best.filter(|_| gap.wide() > goal) else {
                return Run { closed: true, ..run };
            };
            if run.steps == most {
                return run;
            }
            (i, j) = (rising, falling);
            let slope = (self.gradient[j] - self.gradient[i]).wide() * self.unit;
            let curvature =
                self.diagonal[i].wide() + self.diagonal[j].wide() - 2.0 * self.square()[i * size + j].wide();
            let room = least(self.bounds[i].1 - self.values[i], self.values[j] - self.bounds[j].0);
            let step = least(slope / -least(-curvature, -flattest.wide()), room);
            if step.is_nan() || step <= 0.0 {
                return Run { closed: true, ..run };
            }
            self.shift(i, step);
            self.shift(j, -step);
            pending = T::of(step / self.unit);
            run.gain += step * (slope - 0.5 * step * curvature);
            run.steps += 1;
        }
    }

    #[inline(always)]
    fn shift(&mut self, at: usize, step: f64) {
        let (lower, upper) = self.bounds[at];
        self.set(at, stepped(self.values[at], step, lower, upper));
    }

    fn free(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&at| self.barriers[0][at] + self.barriers[1][at] == T::ZERO).collect()
    }

    fn centre(&mut self) {
        for group in &self.groups {
            let rising = group.clone().filter(|&at| self.barriers[0][at] == T::ZERO);
            if let Some(lowest) = rising.map(|at| self.gradient[at]).reduce(|a, b| if b < a { b } else { a }) {
                self.gradient[group.clone()].iter_mut().for_each(|gradient| *gradient -= lowest);
            }
        }
    }

    fn take_newton_step(&mut self, context: &ExecutionContext, free: &[usize]) -> Result<f64> {
        let size = self.variables.len();
        let set = FreeSet {
            gradient: free.iter().map(|&at| self.gradient[at].wide() * self.unit).collect(),
            room: free
                .iter()
                .map(|&at| (self.bounds[at].0 - self.values[at], self.bounds[at].1 - self.values[at]))
                .collect(),
            second_group: free.partition_point(|&at| at < self.groups[0].end),
        };
        let kernel = |a: usize, b: usize| self.square()[free[b] * size + free[a]].wide();
        let Some(steps) = set.minimise(context, kernel, T::ROUNDING)? else { return Ok(0.0) };
        let mut change = vec![0.0; size];
        vectorized!(_ => for (&at, &step) in free.iter().zip(&steps) {
            change.iter_mut().zip(&self.square()[at * size..]).for_each(|(change, value)| *change += step * value.wide());
        });
        let gain: f64 = (0..free.len()).map(|a| -steps[a] * (set.gradient[a] + 0.5 * change[free[a]])).sum();
        if gain.is_nan() || gain <= 0.0 {
            return Ok(0.0);
        }
        free.iter().zip(steps).for_each(|(&at, step)| self.shift(at, step));
        self.gradient.iter_mut().zip(change).for_each(|(gradient, change)| *gradient += T::of(change / self.unit));
        Ok(gain)
    }
}

/// One instruction, where `f64::min` spends three on NaN.
#[inline(always)]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
