//! Each row's decision values from machines trained without it.
//!
//! A machine's solution stays optimal without a row whose coefficient is zero, so only its support vectors need a new
//! one. Each of those starts from the full solution, with the row's bound lowered, and converges on the other rows.

use super::formulation::Case;
use super::samples::Samples;
use super::scheme::Contest;
use super::train::{Starts, compact_for_kernel};
use super::{Data, Formulation, Training};
use crate::error::require;
use crate::kernel::{Frame, Source};
use crate::memory::copy;
use crate::parallel::ExecutionContext;
use crate::smo::{Settings, Stop};
use crate::{Error, Result};

/// `decisions` has a row for each training row and a column for each machine. It must hold the full model's values, of
/// which some are replaced. Gives whether every solve converged.
///
/// Gamma must be fixed, and every class must have two rows of some weight.
pub fn leave_one_out(context: &ExecutionContext, training: &Training, decisions: &mut [f64]) -> Result<bool> {
    training.check()?;
    let _headroom = training.reserve_headroom()?;
    let (Data::Rows { matrix, kernel, scale_gamma: false }, Formulation::Svc { .. } | Formulation::Svr { .. }) =
        (training.data, training.formulation)
    else {
        return Err(Error::Invalid("leave-one-out needs SVC or SVR, with a built-in kernel and a fixed gamma".into()));
    };
    let contests = training.targets.scheme().contests();
    require(decisions.len() == matrix.rows() * contests.len(), "the decisions do not suit the rows")?;
    let samples = Samples::new(context, Some(matrix), &training.targets, training.weights)?;
    let matrix = &compact_for_kernel(matrix, &kernel)?.0;
    let (frame, mut held) = (Frame::new(&kernel, matrix, &samples.rows, true), None);
    let mut cache_bytes = training.settings.cache_bytes / context.thread_count();
    let source = Source::computed(context, &frame, matrix, &samples.rows, &[], Some(&mut held), &mut cache_bytes)?;
    let starts = training.warm_start.map(|start| Starts::new(start, matrix.rows()));
    let refits = Refits {
        context,
        training,
        samples: &samples,
        source: &source,
        settings: Settings { cache_bytes, ..training.settings },
    };
    for (machine, &contest) in contests.iter().enumerate() {
        let Some(changed) = refits.of(contest, starts.as_ref())? else { return Ok(false) };
        changed.into_iter().for_each(|(row, value)| decisions[row as usize * contests.len() + machine] = value);
    }
    Ok(true)
}

struct Refits<'a> {
    context: &'a ExecutionContext<'a>,
    training: &'a Training<'a>,
    samples: &'a Samples,
    source: &'a Source<'a>,
    settings: Settings,
}

impl Refits<'_> {
    /// The rows whose absence changes one machine, each with its decision value then.
    fn of(&self, contest: Contest, starts: Option<&Starts>) -> Result<Option<Vec<(u32, f64)>>> {
        let Self { context, training, samples, source, settings } = self;
        let (formulation, cases) = (training.formulation, training.cases(samples, contest));
        let start = starts.map_or_else(Vec::new, |starts| starts.of(training, samples, contest, &cases));
        let (summary, _, mut full) = formulation.solve(context, source, &cases, (start, None), settings)?;
        if summary.stop != Stop::Converged {
            return Ok(None);
        }
        full.make_exact(context, source, &cases.iter().map(|case| case.sample).collect::<Vec<_>>())?;
        let room = |at: usize, weight: f64| if weight > 0.0 { formulation.c() * weight } else { 0.0 } - full.coefficients[at].abs();
        // With no free coefficient, the intercept lies midway between limits that any row may set.
        let largest = full.coefficients.iter().fold(0.0_f64, |largest, value| largest.max(value.abs()));
        let is_anchored =
            (0..cases.len()).any(|at| full.coefficients[at].abs().min(room(at, cases[at].weight)) > 1e-9 * largest);
        let mut wanted = Vec::new();
        for (at, case) in cases.iter().enumerate() {
            let members = samples.members(case.sample);
            for rows in members.chunk_by(|&a, &b| training.weights[a as usize] == training.weights[b as usize]) {
                let share = training.weights[rows[0] as usize] / samples.weights[case.sample as usize];
                let weight = if members.len() == 1 { 0.0 } else { case.weight * (1.0 - share) };
                if !is_anchored || (full.coefficients[at] != 0.0 && room(at, weight) <= 0.0) {
                    wanted.push((at, weight, rows));
                }
            }
        }
        context.update_progress(|progress| progress.problems += wanted.len());
        let values = context.map(usize::MAX, wanted.iter(), |&(at, weight, _)| {
            let mut cases: Vec<Case> = copy(&cases)?;
            cases[at].weight = weight;
            let start = (copy(&full.coefficients)?, Some(full.clone()));
            let (summary, _, without) = formulation.solve(context, source, &cases, start, settings)?;
            context.update_progress(|progress| progress.solved += 1);
            Ok((summary.stop == Stop::Converged).then_some(without.outputs[at] + summary.intercept))
        })?;
        let values: Option<Vec<f64>> = values.into_iter().collect();
        let by_row = |values: Vec<f64>| {
            wanted
                .iter()
                .zip(values)
                .flat_map(|(&(_, _, rows), value)| rows.iter().map(move |&row| (row, value)))
                .collect()
        };
        Ok(values.map(by_row))
    }
}
