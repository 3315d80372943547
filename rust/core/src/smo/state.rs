//! The current point, and what can be read from it.

use super::problem::group_of;
use super::{Known, Problem, Settings, Solution, Stop};
use crate::kernel::Magnitude;
use crate::simd::{add_multiple, dot, for_each_difference, vectorized};

/// The share of the tolerance that the solver aims for. The rest is left for rounding errors in the gradient.
const AIM: f64 = 0.6;

pub(super) struct State<'a> {
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    pub magnitudes: Vec<Magnitude>,
    pub variables: Vec<f64>,
    /// `Kβ`, by row.
    pub outputs: Vec<f64>,
    pub iterations: u64,
    /// The sum of the squared steps since the outputs were last trusted, each weighted by its row's size.
    pub travel: f64,
    /// The travel in `f32` before that.
    pub earlier_travel: f64,
    /// The gap that rounding in `f64` could hide.
    pub blur: f64,
}

/// In one group, the lowest gradient that can rise and the highest that can fall.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    pub lowest: f64,
    pub highest: f64,
}

impl Extremes {
    pub const NONE: Self = Self { lowest: f64::INFINITY, highest: f64::NEG_INFINITY };

    pub fn middle(self) -> f64 {
        match (self.lowest.is_finite(), self.highest.is_finite()) {
            (true, true) => 0.5 * (self.lowest + self.highest),
            (true, false) => self.lowest,
            (false, true) => self.highest,
            (false, false) => 0.0,
        }
    }
}

/// A variable, with its part of the problem.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub can_rise: bool,
    pub can_fall: bool,
    pub linear: f64,
    pub group: usize,
}

pub(super) fn gap(groups: &[Extremes]) -> f64 {
    groups.iter().map(|group| group.highest - group.lowest).fold(0.0, f64::max)
}

impl State<'_> {
    #[inline]
    pub fn can_rise(&self, variable: usize) -> bool {
        self.variables[variable] < self.problem.upper[variable]
    }

    #[inline]
    pub fn can_fall(&self, variable: usize) -> bool {
        self.variables[variable] > self.problem.lower[variable]
    }

    #[inline]
    pub fn is_free(&self, variable: usize) -> bool {
        self.can_rise(variable) && self.can_fall(variable)
    }

    #[inline]
    pub fn coefficient(&self, row: usize) -> f64 {
        self.problem.variables_of(row).map(|v| self.variables[v]).sum()
    }

    pub fn coefficients(&self) -> Vec<f64> {
        let (first, second) = self.variables.split_at(self.outputs.len());
        let mut coefficients = first.to_vec();
        add_multiple(&mut coefficients, 1.0, second);
        coefficients
    }

    /// The rows with a coefficient other than zero, and that coefficient.
    pub fn support(&self) -> Vec<(u32, f64)> {
        nonzeros(&self.coefficients()).into_iter().map(|(row, value)| (row as u32, value)).collect()
    }

    /// The first variable of each layer. A layer has one variable for each row.
    pub fn layers(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.variables.len()).step_by(self.outputs.len())
    }

    /// A layer's variables, in a form that a loop can vectorise.
    #[inline(always)]
    pub fn layer(&self, first: usize) -> impl Iterator<Item = Variable> {
        let (problem, span) = (self.problem, first..first + self.outputs.len());
        let bounds = problem.lower[span.clone()].iter().zip(&problem.upper[span.clone()]);
        let is_split = problem.groups() == 2;
        (self.variables[span.clone()].iter().zip(bounds).zip(&problem.linear[span])).map(
            move |((value, (lower, upper)), &linear)| Variable {
                can_rise: value < upper,
                can_fall: value > lower,
                linear,
                group: group_of(is_split, *lower),
            },
        )
    }

    #[inline]
    pub fn gradient(&self, variable: usize) -> f64 {
        self.outputs[self.problem.row_of(variable)] + self.problem.linear[variable]
    }

    pub fn note_steps(&mut self, steps: &[(u32, f64)]) {
        self.travel +=
            steps.iter().map(|&(row, step)| (step * self.magnitudes[row as usize].size).powi(2)).sum::<f64>();
    }

    /// What `travel` would be had every variable gone straight from zero to its value.
    pub fn shortest_travel(&self) -> f64 {
        let size = |v: usize| self.magnitudes[self.problem.row_of(v)].size;
        nonzeros(&self.variables).into_iter().map(|(v, value)| (value * size(v)).powi(2)).sum()
    }

    pub fn extremes(&self) -> Vec<Extremes> {
        let of_group = |group: usize| {
            let mut extremes = Extremes::NONE;
            for first in self.layers() {
                for (variable, output) in self.layer(first).zip(&self.outputs) {
                    let (gradient, is_member) = (output + variable.linear, variable.group == group);
                    if gradient < extremes.lowest && variable.can_rise && is_member {
                        extremes.lowest = gradient;
                    }
                    if gradient > extremes.highest && variable.can_fall && is_member {
                        extremes.highest = gradient;
                    }
                }
            }
            extremes
        };
        (0..self.problem.groups()).map(of_group).collect()
    }

    /// The gap at which to stop.
    pub fn target(&self, groups: &[Extremes]) -> f64 {
        let mut unit = self.problem.unit;
        if self.problem.unit_is_margin {
            let margin = match groups {
                [positive, negative] => 0.5 * (positive.middle() - negative.middle()),
                _ => groups[0].middle().abs(),
            };
            unit = unit.min(margin).max(0.0);
        }
        AIM * self.settings.tolerance * unit
    }

    pub fn objective(&self) -> f64 {
        let support = nonzeros(&self.variables).into_iter();
        0.5 * support.map(|(v, value)| value * (self.gradient(v) + self.problem.linear[v])).sum::<f64>()
    }

    /// The mean gradient of a group's free variables or, with none, the middle of the range that is optimal.
    ///
    /// Rounding in the total can leave a variable a hair from its bound. If only such ones are free, they would put the
    /// level at an end of that range, and which end would depend on the start.
    fn level(&self, group: usize) -> f64 {
        let Problem { lower, upper, .. } = self.problem;
        let support = nonzeros(&self.variables);
        let largest = support.iter().fold(0.0_f64, |largest, (_, value)| largest.max(value.abs()));
        let clear_of_bounds = |v: usize| {
            let hair = 1e-10 * largest.min(upper[v] - lower[v]);
            (upper[v] - self.variables[v] > hair, self.variables[v] - lower[v] > hair)
        };
        let is_member = |&v: &usize| self.problem.group(v) == group;
        let free: Vec<usize> = support.iter().map(|term| term.0).filter(|v| is_member(v) && self.is_free(*v)).collect();
        if free.iter().any(|&v| clear_of_bounds(v) == (true, true)) {
            return free.iter().map(|&v| self.gradient(v)).sum::<f64>() / free.len() as f64;
        }
        let mut range = Extremes::NONE;
        for v in (0..self.variables.len()).filter(is_member) {
            let ((rises, falls), gradient) = (clear_of_bounds(v), self.gradient(v));
            if rises && gradient < range.lowest {
                range.lowest = gradient;
            }
            if falls && gradient > range.highest {
                range.highest = gradient;
            }
        }
        range.middle()
    }

    pub fn into_solution(self, stop: Stop) -> Solution {
        let groups = self.extremes();
        let levels = (0..groups.len()).map(|group| self.level(group)).collect();
        let (objective, iterations, coefficients) = (self.objective(), self.iterations, self.coefficients());
        let squared_norm = vectorized!(simd => dot(simd, &self.outputs, &coefficients));
        Solution {
            known: Known { coefficients, outputs: self.outputs, travel: self.earlier_travel },
            variables: self.variables,
            levels,
            objective,
            squared_norm,
            gap: gap(&groups).max(self.blur),
            iterations,
            stop,
        }
    }
}

/// The values other than zero, with their places. In an easy problem they are a handful among many thousands.
pub(super) fn nonzeros(values: &[f64]) -> Vec<(usize, f64)> {
    let (zeros, mut found) = ([0.0; 64], Vec::new());
    vectorized!(simd => for (index, part) in values.chunks(zeros.len()).enumerate() {
        for_each_difference(simd, part, &zeros[..part.len()], |at, value| found.push((index * zeros.len() + at, value)));
    });
    found
}
