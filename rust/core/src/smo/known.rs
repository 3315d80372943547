//! Outputs carried from one solve to the next, so that a warm start pays only for the coefficients that it changes.

use super::gram::{Gram, Targets};
use super::state::State;
use crate::Result;
use crate::kernel::Source;
use crate::parallel::ExecutionContext;
use crate::simd::padded;

/// Past this multiple of the rounding that fresh outputs would have, squared, they are computed afresh.
const MOST_WEAR: f64 = 40.0;

/// `Kβ` for some coefficients `β`, both by row. It holds only for the same rows and kernel.
#[derive(Clone)]
pub struct Known {
    pub coefficients: Vec<f64>,
    pub outputs: Vec<f64>,
    /// As `State::travel`, over all the steps in `f32` that these outputs have taken.
    pub(super) travel: f64,
}

impl Known {
    pub fn scaled(mut self, factor: f64) -> Self {
        self.coefficients.iter_mut().chain(&mut self.outputs).for_each(|value| *value *= factor);
        self.travel *= factor * factor;
        self
    }

    /// Recomputes the outputs in `f64`, for a solution that many others will start from.
    pub fn make_exact(&mut self, context: &ExecutionContext, source: &Source, rows: &[u32]) -> Result<()> {
        let (points, numbers) =
            (source.double(context, rows.iter().copied())?, (0..rows.len() as u32).collect::<Vec<_>>());
        let terms: Vec<_> = (0..).zip(self.coefficients.iter().copied()).filter(|term| term.1 != 0.0).collect();
        let mut outputs = vec![0.0; padded(rows.len())];
        Gram::new(context, &*points, &numbers, 0).add_products(
            &terms,
            &mut Targets::passing(numbers.clone()),
            &mut outputs,
        )?;
        outputs.truncate(rows.len());
        (self.outputs, self.travel) = (outputs, 0.0);
        Ok(())
    }

    /// Brings the outputs to the state's coefficients, if that beats computing them afresh. Gives whether it did.
    pub(super) fn resume(&self, gram: &mut Gram<f32>, state: &mut State) -> Result<bool> {
        let step = |(row, &known): (u32, &f64)| {
            let step = state.coefficient(row as usize) - known;
            (step.abs() > 1e-14 * known.abs()).then_some((row, step))
        };
        let steps: Vec<(u32, f64)> = (0..).zip(&self.coefficients).filter_map(step).collect();
        if steps.len() >= state.support().len() || self.travel > MOST_WEAR * state.shortest_travel() {
            return Ok(false);
        }
        let (rows, mut outputs) = (self.outputs.len(), self.outputs.clone());
        outputs.resize(padded(rows), 0.0);
        gram.add_products(&steps, &mut Targets::lasting((0..rows as u32).collect()), &mut outputs)?;
        state.outputs.copy_from_slice(&outputs[..rows]);
        state.travel = self.travel;
        state.note_steps(&steps);
        Ok(true)
    }
}
