//! Each kind of machine as a problem for `smo`, following Chang and Lin (2011), "LIBSVM: a library for support vector
//! machines". With `w` a row's weight and `y` its sign or target:
//!
//! | Machine     | Variables                 | `p`                   | Totals                   |
//! |-------------|---------------------------|-----------------------|--------------------------|
//! | C-SVC       | between 0 and `y C w`     | `-y`                  | 0                        |
//! | nu-SVC      | between 0 and `y w`       | 0                     | `±nu Σw / 2`, by sign    |
//! | one-class   | between 0 and `w`         | 0                     | `nu Σw`                  |
//! | epsilon-SVR | two, between 0 and `±C w` | `±epsilon - y`        | 0                        |
//! | nu-SVR      | two, between 0 and `±C w` | `-y`                  | `±C nu Σw / 2`, by sign  |

use crate::Result;
use crate::error::require;
use crate::kernel::Source;
use crate::memory::Headroom;
use crate::parallel::ExecutionContext;
use crate::smo::{Known, Problem, Settings, Solution, Stop, solve};

/// An upper bound on the vectors of the problem and the solver, which has up to two variables for a case.
const SOLVER_BYTES_PER_CASE: usize = 384;

/// A hard margin narrower than the kernel's size over this cannot be told from none in `f64`.
const NARROWEST_MARGIN: f64 = 1e6;

#[derive(Clone, Copy, Debug)]
pub enum Formulation {
    /// An infinite `c` asks for a hard margin.
    Svc {
        c: f64,
    },
    NuSvc {
        nu: f64,
    },
    OneClass {
        nu: f64,
    },
    Svr {
        c: f64,
        epsilon: f64,
    },
    NuSvr {
        c: f64,
        nu: f64,
    },
}

/// One row of a problem.
#[derive(Clone, Copy)]
pub(super) struct Case {
    pub sample: u32,
    /// The sign of its class, or the value to predict.
    pub target: f64,
    pub weight: f64,
}

/// What there is to know about one solved machine.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub intercept: f64,
    /// The value of the dual, as a quantity to maximise.
    pub objective: f64,
    /// The largest violation of the optimality conditions, in the unit of the tolerance.
    pub gap: f64,
    /// The width of the margin or the tube; for one class, the boundary's distance from the origin.
    pub margin: f64,
    pub iterations: u64,
    pub stop: Stop,
}

/// A sample's part in a machine. It has a coefficient or a slack, or both.
pub(super) struct Term {
    pub sample: u32,
    pub coefficient: f64,
    /// The largest coefficient that the sample may have.
    pub bound: f64,
    pub slack: f64,
}

impl Formulation {
    /// Infinite if the bounds do not depend on it.
    pub(super) fn c(self) -> f64 {
        match self {
            Self::Svc { c } | Self::Svr { c, .. } | Self::NuSvr { c, .. } => c,
            Self::NuSvc { .. } | Self::OneClass { .. } => f64::INFINITY,
        }
    }

    /// Trains one machine, from a start as for `problem` and any outputs that are known near it.
    pub(super) fn solve(
        self,
        context: &ExecutionContext,
        source: &Source,
        cases: &[Case],
        (start, known): (Vec<f64>, Option<Known>),
        settings: &Settings,
    ) -> Result<(Summary, Vec<Term>, Known)> {
        let _headroom = Headroom::reserve(SOLVER_BYTES_PER_CASE * cases.len())?;
        let size = || cases.iter().map(|case| source.magnitudes()[case.sample as usize].size).fold(0.0, f64::max);
        let problem = Problem { known, ..self.problem(cases, size, start)? };
        let solution = solve(context, source, &problem, settings)?;
        let (summary, terms) = self.read(cases, &problem, &solution);
        Ok((summary, terms, solution.known))
    }

    /// `size` bounds the square root of the kernel's values. `start` has a coefficient for each case, or is empty.
    fn problem(self, cases: &[Case], size: impl Fn() -> f64, start: Vec<f64>) -> Result<Problem> {
        let rows = cases.iter().map(|case| case.sample).collect();
        let mut problem = Problem { rows, start, totals: vec![0.0], unit: 1.0, ..Problem::default() };
        let weight: f64 = cases.iter().map(|case| case.weight).sum();
        match self {
            Self::Svc { c } if c.is_infinite() => {
                // The optimum is -1 / (2 margin²) and the coefficients sum to twice as much, so the cap never binds.
                let limit = 0.5 * (NARROWEST_MARGIN / size().max(1e-100)).powi(2);
                problem.extend(
                    cases
                        .iter()
                        .map(|case| (-case.target, if case.weight > 0.0 { case.target * 4.0 * limit } else { 0.0 })),
                );
                problem.objective_floor = Some(-limit);
            }
            Self::Svc { c } => problem.extend(cases.iter().map(|case| (-case.target, case.target * c * case.weight))),
            Self::NuSvc { nu } => {
                let positive: f64 = cases.iter().filter(|case| case.target > 0.0).map(|case| case.weight).sum();
                require(nu * weight <= 2.0 * positive.min(weight - positive) * (1.0 + 1e-9), "nu is infeasible")?;
                problem.extend(cases.iter().map(|case| (0.0, case.target * case.weight)));
                problem.totals = vec![0.5 * nu * weight, -0.5 * nu * weight];
                problem.unit_is_margin = true;
                // Fitted coefficients have been divided by the margin.
                let scale = nu * weight / problem.start.iter().map(|value| value.abs()).sum::<f64>();
                problem.start.iter_mut().for_each(|value| *value *= scale);
            }
            Self::OneClass { nu } => {
                problem.extend(cases.iter().map(|case| (0.0, case.weight)));
                problem.totals = vec![nu * weight];
                problem.unit_is_margin = true;
            }
            Self::Svr { c, .. } | Self::NuSvr { c, .. } => {
                let (median, spread) = median_and_spread(cases);
                let epsilon = if let Self::Svr { epsilon, .. } = self { epsilon } else { 0.0 };
                for sign in [1.0, -1.0] {
                    problem.extend(
                        cases.iter().map(|case| (sign * epsilon - (case.target - median), sign * c * case.weight)),
                    );
                }
                problem.start.extend_from_within(..);
                // An absolute tolerance would accept anything for targets in small units.
                problem.unit = if spread > 0.0 { spread.min(1.0) } else { 1.0 };
                if let Self::NuSvr { nu, .. } = self {
                    problem.totals = vec![0.5 * c * nu * weight, -0.5 * c * nu * weight];
                }
            }
        }
        let finite = [&problem.linear, &problem.lower, &problem.upper, &problem.totals]
            .into_iter()
            .all(|values| values.iter().fold(true, |all, value| all & value.is_finite()));
        require(finite, "C times the weights, or the range of y, overflows; use smaller values")?;
        Ok(problem)
    }

    fn read(self, cases: &[Case], problem: &Problem, solution: &Solution) -> (Summary, Vec<Term>) {
        let levels = &solution.levels;
        let level = levels.iter().sum::<f64>() / levels.len() as f64;
        let half_width = 0.5 * (levels[0] - levels[levels.len() - 1]);
        let norm = solution.squared_norm.max(0.0).sqrt();
        let (mut scale, mut offset, mut stop) = (1.0, 0.0, solution.stop);
        let margin = match self {
            Self::Svc { .. } => 2.0 / norm,
            Self::NuSvc { .. } if half_width > solution.gap => {
                scale = half_width.recip();
                2.0 * half_width / norm
            }
            Self::NuSvc { .. } => {
                stop = if stop == Stop::IterationLimit { stop } else { Stop::Unbounded };
                0.0
            }
            Self::OneClass { .. } => level / norm,
            Self::Svr { epsilon, .. } => 2.0 * epsilon,
            Self::NuSvr { .. } => -2.0 * half_width,
        };
        if matches!(self, Self::Svr { .. } | Self::NuSvr { .. }) {
            offset = median_and_spread(cases).0;
        }
        let summary = Summary {
            intercept: offset - level * scale,
            objective: -solution.objective * scale * scale,
            gap: solution.gap * scale / problem.unit,
            margin,
            iterations: solution.iterations,
            stop,
        };
        let Known { coefficients, outputs, .. } = &solution.known;
        // At an optimum, a row whose variables are zero has no slack either.
        let is_idle = |row: usize| {
            stop != Stop::IterationLimit && problem.variables_of(row).all(|v| solution.variables[v] == 0.0)
        };
        let terms = (0..cases.len()).filter(|&row| !is_idle(row)).filter_map(|row| {
            let (case, coefficient) = (cases[row], coefficients[row]);
            let bound_of = |v: usize| problem.upper[v] + problem.lower[v];
            // At an optimum, what a variable short of its bound lacks is only the solver's tolerance.
            let can_fall_short = |&v: &usize| solution.variables[v] == bound_of(v) || stop == Stop::IterationLimit;
            let shortfall =
                |v: usize| bound_of(v).signum() * (levels[problem.group(v)] - (outputs[row] + problem.linear[v]));
            let slack = problem.variables_of(row).filter(can_fall_short).map(shortfall).fold(0.0, f64::max) * scale;
            (coefficient != 0.0 || slack > 0.0).then(|| {
                let bound = bound_of(row).copysign(coefficient) * scale;
                Term { sample: case.sample, coefficient: coefficient * scale, bound, slack }
            })
        });
        (summary, terms.collect())
    }
}

/// The targets are centred on a median, where a wild one cannot cost the others their digits.
fn median_and_spread(cases: &[Case]) -> (f64, f64) {
    let mut targets: Vec<f64> = cases.iter().map(|case| case.target).collect();
    let median = *targets.select_nth_unstable_by(cases.len() / 2, f64::total_cmp).1;
    let weight: f64 = cases.iter().map(|case| case.weight).sum();
    (median, cases.iter().map(|case| case.weight / weight * (case.target - median).powi(2)).sum::<f64>().sqrt())
}
