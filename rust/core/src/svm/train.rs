//! From a table to a model: one problem for each machine, all on one kernel source.

use std::cmp::Reverse;

use super::chain::{Chain, Link};
use super::formulation::{Case, Summary, Term};
use super::samples::Samples;
use super::scheme::Contest;
use super::{Formulation, Model, Scheme, WarmStart};
use crate::Result;
use crate::error::require;
use crate::kernel::{Family, Frame, Kernel, Lookup, Source, scale_gamma};
use crate::matrix::{ColumnMap, Matrix};
use crate::memory::{Headroom, reserve, zeros};
use crate::parallel::ExecutionContext;
use crate::smo::{Known, Settings, Stop};

type Machine = (Summary, Vec<Term>);

/// An upper bound on the vectors that all machines share: the samples, their norms and error bounds, and the model.
const SHARED_BYTES_PER_ROW: usize = 192;

#[derive(Clone, Copy)]
pub enum Data<'a> {
    /// With `scale_gamma` set, the kernel's gamma is taken from the rows.
    Rows {
        matrix: &'a Matrix<'a>,
        kernel: Kernel,
        scale_gamma: bool,
    },
    Precomputed(&'a Matrix<'a>),
    Supplied(&'a dyn Lookup),
}

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// Each label indexes `weights`, the classes' own.
    Classes {
        labels: &'a [u32],
        weights: &'a [f64],
        one_vs_rest: bool,
    },
    Values(&'a [f64]),
    None,
}

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub data: Data<'a>,
    pub targets: Targets<'a>,
    /// One for each row.
    pub weights: &'a [f64],
    pub formulation: Formulation,
    pub settings: Settings,
    pub warm_start: Option<WarmStart<'a>>,
}

impl Targets<'_> {
    pub(super) fn classes(&self) -> usize {
        if let Self::Classes { weights, .. } = self { weights.len() } else { 1 }
    }

    #[inline]
    pub(super) fn class(&self, row: usize) -> usize {
        if let Self::Classes { labels, .. } = self { labels[row] as usize } else { 0 }
    }

    /// Equal just when the targets are, given equal classes.
    #[inline]
    pub(super) fn bits(&self, row: usize) -> u64 {
        if let Self::Values(values) = self { values[row].to_bits() } else { 0 }
    }

    pub(super) fn scheme(&self) -> Scheme {
        Scheme::new(self.classes(), matches!(self, Self::Classes { one_vs_rest: true, .. }))
    }
}

pub fn train(context: &ExecutionContext, training: &Training) -> Result<Model> {
    train_in_chain(context, training, &mut Chain::default())
}

/// The chain's earlier fits must have had the same rows, weights and targets. Its start overrides the training's.
pub fn train_in_chain(context: &ExecutionContext, training: &Training, chain: &mut Chain) -> Result<Model> {
    training.check()?;
    let _headroom = training.reserve_headroom()?;
    let Training { targets, weights, .. } = training;
    let (matrix, mut kernel, scale) = match training.data {
        Data::Rows { matrix, kernel, scale_gamma } => (matrix, kernel, scale_gamma),
        Data::Precomputed(matrix) => {
            let rows = weights.len();
            require(matrix.rows() == rows && matrix.columns() == rows, "a precomputed kernel must be square")?;
            let runs = (0..rows).step_by(64).map(|start| start..rows.min(start + 64));
            context.for_each(16 * rows * rows, runs, |run| matrix.check_finite("X", run))?;
            return train(context, &Training { data: Data::Supplied(matrix), ..*training });
        }
        Data::Supplied(lookup) => {
            let samples = Samples::new(context, None, targets, weights)?;
            let source = Source::supplied(context, lookup, &samples.rows)?;
            let (machines, _) = solve_all(context, training, &samples, &source, None, training.settings.cache_bytes)?;
            return Model::assemble(&samples, targets, weights, targets.scheme(), machines);
        }
    };
    let samples = Samples::new(context, Some(matrix), targets, weights)?;
    if scale && kernel.family != Family::Linear {
        kernel.gamma = scale_gamma(context, kernel.family, matrix, &samples.rows, &samples.weights)?;
    }
    let (compact, column_map) = compact_for_kernel(matrix, &kernel)?;
    let matrix = &compact;
    // Where the coefficients sum to zero, moving the origin changes only the intercept.
    let may_shift = !matches!(training.formulation, Formulation::OneClass { .. });
    let frame = Frame::new(&kernel, matrix, &samples.rows, may_shift);
    let paired = if let Scheme::OneVsOne(classes) = targets.scheme() { classes } else { 0 };
    let classes: Vec<_> = (0..paired).map(|class| samples.of_class(targets, class)).collect();
    let mut cache_bytes = training.settings.cache_bytes;
    let held = chain.holds_products.then_some(&mut chain.held);
    let source = Source::computed(context, &frame, matrix, &samples.rows, &classes, held, &mut cache_bytes)?;
    let last = chain.last.take().filter(|last| last.kernel == kernel && last.rows == samples.rows);
    let (mut machines, known) = solve_all(context, training, &samples, &source, last.as_ref(), cache_bytes)?;
    chain.last = Some(Link { kernel, rows: samples.rows.clone(), c: training.formulation.c(), machines: known });
    let mut weight_vectors = Vec::new();
    if kernel.family == Family::Linear {
        weight_vectors = context
            .map(0, machines.iter_mut(), |machine| weight_vector(&frame, matrix, &column_map, &samples, machine))?;
    }
    let model = Model::assemble(&samples, targets, weights, targets.scheme(), machines)?;
    Ok(Model { weight_vectors, gamma: kernel.gamma, ..model })
}

/// Only a linear kernel has arrays with an element for every column: its weight vectors.
pub(super) fn compact_for_kernel<'a>(matrix: &'a Matrix, kernel: &Kernel) -> Result<(Matrix<'a>, ColumnMap)> {
    matrix.compact_columns(if kernel.family == Family::Linear { size_of::<f64>() } else { 0 })
}

/// The weights of a linear machine. Its intercept is moved from the frame's origin to the caller's.
fn weight_vector(
    frame: &Frame,
    matrix: &Matrix,
    column_map: &ColumnMap,
    samples: &Samples,
    machine: &mut Machine,
) -> Result<Vec<(u32, f64)>> {
    let mut weights = zeros::<f64>(matrix.columns())?;
    for term in &machine.1 {
        let row = matrix.row(samples.rows[term.sample as usize] as usize);
        row.differences(frame.centre(), |k, value| weights[k] += term.coefficient * value);
    }
    machine.0.intercept -= frame.centre().nonzeros().map(|(k, value)| weights[k] * value).sum::<f64>();
    let mut entries = Vec::new();
    reserve(&mut entries, weights.iter().filter(|&&weight| weight != 0.0).count())?;
    let nonzeros = (0..).zip(weights).filter(|&(_, weight)| weight != 0.0);
    entries.extend(nonzeros.map(|(column, weight)| (column_map.get_original(column), weight)));
    Ok(entries)
}

fn solve_all(
    context: &ExecutionContext,
    training: &Training,
    samples: &Samples,
    source: &Source,
    last: Option<&Link>,
    cache_bytes: usize,
) -> Result<(Vec<Machine>, Vec<Option<Known>>)> {
    let contests = training.targets.scheme().contests();
    let at_once = context.thread_count().min(contests.len());
    let settings = Settings { cache_bytes: cache_bytes / at_once, ..training.settings };
    let starts = training.warm_start.map(|start| Starts::new(start, training.weights.len()));
    context.update_progress(|progress| progress.problems = contests.len());
    // The largest go first, so that no thread is left alone with one at the end.
    let sizes: Vec<usize> =
        (0..training.targets.classes()).map(|class| samples.of_class(&training.targets, class).len()).collect();
    let mut contests: Vec<(usize, Contest)> = contests.into_iter().enumerate().collect();
    contests.sort_by_key(|(_, contest)| Reverse(contest.negative.map(|other| sizes[contest.positive] + sizes[other])));
    let mut solved = context.map(usize::MAX, contests.into_iter(), |(index, contest)| {
        let cases = training.cases(samples, contest);
        let has = |sign: f64| cases.iter().any(|case| case.target == sign);
        let machine = if matches!(training.targets, Targets::Classes { .. }) && !(has(1.0) && has(-1.0)) {
            // Against the rest, decisions are compared across machines, and real ones can be far below -1.
            let size = if contest.negative.is_some() { 1.0 } else { f64::MAX };
            (walkover(size * (f64::from(has(1.0)) - f64::from(has(-1.0)))), None)
        } else {
            let start = match last.and_then(|last| last.start(index, &cases, training.formulation.c())) {
                Some((start, known)) => (start, Some(known)),
                None => (
                    starts.as_ref().map_or_else(Vec::new, |starts| starts.of(training, samples, contest, &cases)),
                    None,
                ),
            };
            let (summary, terms, known) = training.formulation.solve(context, source, &cases, start, &settings)?;
            ((summary, terms), (summary.stop == Stop::Converged).then_some(known))
        };
        context.update_progress(|progress| progress.solved += 1);
        Ok((index, machine))
    })?;
    solved.sort_unstable_by_key(|solved| solved.0);
    Ok(solved.into_iter().map(|solved| solved.1).unzip())
}

/// The machine for a contest in which a side has no weight: a constant in favour of the other.
fn walkover(intercept: f64) -> Machine {
    (
        Summary { intercept, objective: 0.0, gap: 0.0, margin: f64::INFINITY, iterations: 0, stop: Stop::Converged },
        Vec::new(),
    )
}

impl Training<'_> {
    /// The rough number of multiply-adds that training takes.
    pub fn work(&self) -> usize {
        let cost = if let Data::Rows { matrix, .. } = self.data { matrix.row_length() + 32 } else { 32 };
        self.weights.len().saturating_pow(2).saturating_mul(cost)
    }

    pub(super) fn reserve_headroom(&self) -> Result<Headroom> {
        let machine_bytes = self.targets.scheme().machines() * 4 * size_of::<(Machine, Option<Known>)>();
        let frame_bytes = if let Data::Rows { matrix, .. } = self.data { Frame::estimate_bytes(matrix) } else { 0 };
        Headroom::reserve(SHARED_BYTES_PER_ROW * self.weights.len() + machine_bytes + frame_bytes)
    }

    pub(super) fn check(&self) -> Result<()> {
        let rows = self.weights.len();
        let usable =
            |weights: &[f64]| weights.iter().all(|&w| w >= 0.0 && w.is_finite()) && weights.iter().any(|&w| w > 0.0);
        require(usable(self.weights), "weights must be finite, not negative and not all zero")?;
        if let Data::Rows { matrix, .. } = self.data {
            require(matrix.rows() == rows && matrix.columns() > 0, "X must have columns, and a row for each weight")?;
        }
        let fits = match (self.formulation, self.targets) {
            (Formulation::Svc { .. } | Formulation::NuSvc { .. }, Targets::Classes { labels, weights, .. }) => {
                let known = labels.iter().all(|&label| (label as usize) < weights.len());
                labels.len() == rows && known && weights.len() > 1 && usable(weights)
            }
            (Formulation::Svr { .. } | Formulation::NuSvr { .. }, Targets::Values(values)) => values.len() == rows,
            (Formulation::OneClass { .. }, Targets::None) => true,
            _ => false,
        };
        require(fits, "the targets do not suit the rows or the kind of machine")?;
        let laid_out = |start: WarmStart| {
            start.coefficients.len() == start.support.len() * self.targets.scheme().coefficient_rows()
                && start.support.iter().all(|&row| (row as usize) < rows)
        };
        require(self.warm_start.is_none_or(laid_out), "the warm start does not suit the rows or the classes")
    }

    pub(super) fn cases(&self, samples: &Samples, contest: Contest) -> Vec<Case> {
        let case = |sample: u32, target: f64, weight: f64| Case {
            sample,
            target,
            weight: weight * samples.weights[sample as usize],
        };
        let all = samples.rows.iter().zip(0..);
        match self.targets {
            Targets::None => all.map(|(_, sample)| case(sample, 0.0, 1.0)).collect(),
            Targets::Values(values) => all.map(|(&row, sample)| case(sample, values[row as usize], 1.0)).collect(),
            Targets::Classes { weights, .. } => {
                let takes_part =
                    |class: usize| class == contest.positive || contest.negative.is_none_or(|other| other == class);
                let mut cases = Vec::new();
                for class in (0..weights.len()).filter(|&class| takes_part(class) && weights[class] > 0.0) {
                    let sign = if class == contest.positive { 1.0 } else { -1.0 };
                    cases.extend(
                        samples.of_class(&self.targets, class).map(|sample| case(sample, sign, weights[class])),
                    );
                }
                cases
            }
        }
    }
}

/// A warm start, indexed by row.
pub(super) struct Starts<'a> {
    start: WarmStart<'a>,
    columns: Vec<Option<u32>>,
}

impl<'a> Starts<'a> {
    pub fn new(start: WarmStart<'a>, rows: usize) -> Self {
        let mut columns = vec![None; rows];
        start.support.iter().zip(0..).for_each(|(&row, column)| columns[row as usize] = Some(column));
        Self { start, columns }
    }

    pub fn of(&self, training: &Training, samples: &Samples, contest: Contest, cases: &[Case]) -> Vec<f64> {
        let coefficient = |&row: &u32| {
            let table_row = training.targets.scheme().row(contest, training.targets.class(row as usize));
            Some(self.start.coefficients[table_row * self.start.support.len() + self.columns[row as usize]? as usize])
        };
        cases.iter().map(|case| samples.members(case.sample).iter().filter_map(coefficient).sum()).collect()
    }
}
