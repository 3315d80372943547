//! Correcting outputs that were accumulated from `f32` kernel values.

use super::gram::{Gram, Targets};
use super::state::{Extremes, State, nonzeros};
use crate::Result;
use crate::kernel::Source;
use crate::parallel::ExecutionContext;
use crate::simd::{Real, add_multiple, dot, padded, vectorized};

/// Rows recomputed to measure how pessimistic the estimate of the error is.
const PROBES: usize = 32;
/// The share of the target gap that an error may reach and be left alone.
const HARMLESS: f64 = 0.3;

/// Computes every output afresh.
pub(super) fn recompute<T: Real>(gram: &mut Gram<T>, state: &mut State) -> Result<()> {
    let (support, rows) = (state.support(), state.outputs.len());
    let mut outputs = vec![0.0; padded(rows)];
    gram.add_products(&support, &mut Targets::lasting((0..rows as u32).collect()), &mut outputs)?;
    state.outputs.copy_from_slice(&outputs[..rows]);
    state.travel = state.shortest_travel();
    Ok(())
}

pub(super) struct Refiner {
    /// For each row, an estimate of the error left in its output.
    doubts: Vec<f64>,
    /// The coefficients at the last refinement.
    anchor: Vec<f64>,
}

impl Refiner {
    /// `anchor` is coefficients at which the outputs were exact.
    pub fn new(anchor: Vec<f64>) -> Self {
        Self { doubts: vec![0.0; anchor.len()], anchor }
    }

    /// Recomputes in `f64` each output whose error could matter: support vectors, and rows near enough to violate.
    /// Gives the extremes that result.
    pub fn refine(&mut self, context: &ExecutionContext, source: &Source, state: &mut State) -> Result<Vec<Extremes>> {
        // The error of a kernel value is the same each time, so many small steps add up like their sum.
        let mut moves = std::mem::replace(&mut self.anchor, state.coefficients());
        add_multiple(&mut moves, -1.0, &self.anchor);
        let displacement =
            nonzeros(&moves).iter().map(|&(row, step)| (step * state.magnitudes[row].size).powi(2)).sum();
        let drift = std::mem::take(&mut state.travel).max(displacement).sqrt();
        state.earlier_travel += drift * drift;
        for (doubt, magnitude) in self.doubts.iter_mut().zip(&state.magnitudes) {
            *doubt += f32::ROUNDING * magnitude.noise * drift;
        }
        let mut groups = state.extremes();
        let mut suspects = self.suspects(state, &groups);
        // Probing prepares the support vectors an extra time, which takes as long as correcting some hundred rows.
        if suspects.len() > 9 * PROBES {
            let probes: Vec<u32> = (0..PROBES).map(|at| suspects[at * suspects.len() / PROBES]).collect();
            let worst = self.correct(context, source, state, &probes)?;
            self.doubts.iter_mut().for_each(|doubt| *doubt *= 1.5 * worst);
            groups = state.extremes();
            suspects = self.suspects(state, &groups);
        }
        // Corrections move the extremes, which can bring more rows into question.
        while !suspects.is_empty() {
            self.correct(context, source, state, &suspects)?;
            groups = state.extremes();
            suspects = self.suspects(state, &groups);
        }
        Ok(groups)
    }

    fn suspects(&self, state: &State, groups: &[Extremes]) -> Vec<u32> {
        let harmless = HARMLESS * state.target(groups);
        // Far from the threshold, a support vector's output still enters the objective and its own slack.
        let norm = vectorized!(simd => dot(simd, &state.variables, &state.variables)).sqrt();
        let harmless_in_support = (5.0 * harmless).min(1.5e-5 * state.objective().abs() / norm);
        // The anchor is the present coefficients.
        let doubted_in_support =
            |(&doubt, &coefficient): (&f64, &f64)| (doubt > harmless_in_support) & (coefficient != 0.0);
        let mut is_suspect: Vec<bool> = self.doubts.iter().zip(&self.anchor).map(doubted_in_support).collect();
        vectorized!(_ => for (group, extremes) in groups.iter().enumerate() {
            for first in state.layers() {
                let rows = state.outputs.iter().zip(&self.doubts).zip(&mut is_suspect);
                for (variable, ((output, &doubt), is_suspect)) in state.layer(first).zip(rows) {
                    let gradient = output + variable.linear;
                    let could_violate = (variable.can_rise & (gradient - 8.0 * doubt < extremes.highest))
                        | (variable.can_fall & (gradient + 8.0 * doubt > extremes.lowest));
                    *is_suspect |= could_violate & (doubt > harmless) & (variable.group == group);
                }
            }
        });
        (0..).zip(is_suspect).filter(|row| row.1).map(|row| row.0).collect()
    }

    /// Makes the outputs of `rows` exact, and gives the largest ratio of an error found to its estimate.
    fn correct(&mut self, context: &ExecutionContext, source: &Source, state: &mut State, rows: &[u32]) -> Result<f64> {
        let support = state.support();
        let involved = support.iter().map(|term| term.0).chain(rows.iter().copied());
        let exact_rows = source.double(context, involved.map(|row| state.problem.rows[row as usize]))?;
        let numbers: Vec<u32> = (0..(support.len() + rows.len()) as u32).collect();
        let terms: Vec<(u32, f64)> = support.iter().zip(0..).map(|(term, number)| (number, term.1)).collect();
        let mut exact = vec![0.0; padded(rows.len())];
        let mut targets = Targets::passing(numbers[support.len()..].to_vec());
        Gram::new(context, &*exact_rows, &numbers, 0).add_products(&terms, &mut targets, &mut exact)?;
        let mut worst = 0.0_f64;
        for (&row, exact) in rows.iter().zip(exact) {
            let error = std::mem::replace(&mut state.outputs[row as usize], exact) - exact;
            worst = worst.max(error.abs() / std::mem::take(&mut self.doubts[row as usize]));
        }
        Ok(worst)
    }
}
