//! What the solver is given and what it returns.

use super::Known;

/// Variable `v` belongs to row `v % rows.len()`: classification has one variable for each row, regression two.
/// Each variable has zero as one of its bounds.
#[derive(Clone, Default)]
pub struct Problem {
    /// The rows' numbers in the kernel source.
    pub rows: Vec<u32>,
    pub linear: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// The sum of all the variables or, given two, of the positive ones and of the negative ones.
    pub totals: Vec<f64>,
    /// Where to start. It need not be feasible.
    pub start: Vec<f64>,
    /// Outputs for coefficients near the start.
    pub known: Option<Known>,
    /// The gradient's unit, of which `Settings::tolerance` is a share.
    pub unit: f64,
    /// Whether the margin is the unit when it is smaller. That is the level, or half the difference of two.
    pub unit_is_margin: bool,
    /// An objective below this is taken as proof that there is no minimum.
    pub objective_floor: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub tolerance: f64,
    pub max_iterations: Option<u64>,
    pub shrinking: bool,
    pub cache_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tolerance: 1e-3, max_iterations: None, shrinking: true, cache_bytes: 200 << 20 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Converged,
    IterationLimit,
    /// Rounding errors are as large as the gap, or rounds have ceased to make progress.
    Stalled,
    Unbounded,
}

pub struct Solution {
    pub variables: Vec<f64>,
    /// For each group, the gradient that its free variables share.
    pub levels: Vec<f64>,
    pub objective: f64,
    /// `βᵀKβ`
    pub squared_norm: f64,
    pub gap: f64,
    pub iterations: u64,
    pub stop: Stop,
    pub known: Known,
}

impl Problem {
    /// Adds variables, each given as its `p` and its far bound.
    pub fn extend(&mut self, variables: impl Iterator<Item = (f64, f64)> + Clone) {
        self.linear.extend(variables.clone().map(|(linear, _)| linear));
        self.lower.extend(variables.clone().map(|(_, bound)| bound.min(0.0)));
        self.upper.extend(variables.map(|(_, bound)| bound.max(0.0)));
    }

    /// The size of `p`, by the median of a sample. A wild value belongs to a variable that sits at a bound.
    pub(super) fn typical_linear(&self) -> f64 {
        let mut sizes: Vec<f64> = self.linear.iter().step_by(1 + self.linear.len() / 16).map(|p| p.abs()).collect();
        let middle = sizes.len() / 2;
        *sizes.select_nth_unstable_by(middle, f64::total_cmp).1
    }

    pub fn groups(&self) -> usize {
        self.totals.len()
    }

    #[inline]
    pub fn group(&self, variable: usize) -> usize {
        group_of(self.groups() == 2, self.lower[variable])
    }

    #[inline]
    pub fn row_of(&self, variable: usize) -> usize {
        if variable < self.rows.len() { variable } else { variable - self.rows.len() }
    }

    #[inline]
    pub fn variables_of(&self, row: usize) -> impl Iterator<Item = usize> + use<> {
        let second = row + self.rows.len();
        std::iter::once(row).chain((second < self.linear.len()).then_some(second))
    }

    /// A feasible point near `guess`. Each total is restored as gently as it can be: by all the free variables, each
    /// in proportion to its room, and only then by whole variables in turn.
    pub(super) fn feasible_near(&self, guess: &[f64]) -> Vec<f64> {
        if guess.is_empty() && self.totals == [0.0] {
            return vec![0.0; self.linear.len()];
        }
        let guess = |v: usize| guess.get(v).filter(|value| value.is_finite()).copied().unwrap_or(0.0);
        let mut point: Vec<f64> =
            (0..self.linear.len()).map(|v| guess(v).clamp(self.lower[v], self.upper[v])).collect();
        for (group, total) in self.totals.iter().enumerate() {
            let members = || (0..self.linear.len()).filter(|&v| self.group(v) == group);
            let mut missing = total - members().map(|v| point[v]).sum::<f64>();
            let negligible = f64::EPSILON * members().map(|v| point[v].abs()).sum::<f64>().max(total.abs());
            if missing.abs() <= negligible {
                continue;
            }
            let room = |v: usize, value: f64| (self.upper[v] - value).min(value - self.lower[v]);
            let share = (missing / members().map(|v| room(v, point[v])).sum::<f64>()).clamp(-1.0, 1.0);
            for (pass, v) in (0..3).flat_map(|pass| members().map(move |v| (pass, v))) {
                let step = match pass {
                    0 => share * room(v, point[v]),
                    _ if missing.abs() <= negligible => break,
                    1 if point[v] == 0.0 => 0.0,
                    _ => missing,
                };
                let moved = stepped(point[v], step, self.lower[v], self.upper[v]);
                missing -= moved - point[v];
                point[v] = moved;
            }
        }
        point
    }
}

/// The group of a variable with this lower bound, in a problem that may be split in two.
#[inline(always)]
pub(super) fn group_of(is_split: bool, lower: f64) -> usize {
    usize::from(is_split & (lower < 0.0))
}

/// `value + step`, stopping at the bound ahead. A rounding error short of it counts as there, or the variable would
/// pass for free.
#[inline(always)]
pub(super) fn stepped(value: f64, step: f64, lower: f64, upper: f64) -> f64 {
    let bound = if step > 0.0 { upper } else { lower };
    let rounding = 1e-13 * step.abs() + 32.0 * f64::EPSILON * bound.abs();
    if step != 0.0 && (bound - value).abs() <= step.abs() + rounding { bound } else { value + step }
}
