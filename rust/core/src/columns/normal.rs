//! The Gaussian part of naive Bayes.

use super::sums::Origins;
use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::{collect, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

const ABREAST: usize = 16;
/// Keeps the squares finite.
const FARTHEST: f64 = 1e100;

/// Adds to each row's score for each class the log densities, less a constant, of its values in these `columns`.
/// `origins` and `deviations` describe only those. A gap adds nothing.
pub fn add_log_densities(
    context: &ExecutionContext,
    matrix: &Matrix,
    columns: &[usize],
    origins: Origins,
    deviations: &[f64],
    scores: &mut [f64],
) -> Result<()> {
    let (width, classes) = (columns.len(), scores.len() / matrix.rows().max(1));
    origins.check(width, classes)?;
    let agrees = deviations.len() == origins.centres.len() && scores.len() == classes * matrix.rows();
    let are_present = columns.iter().all(|&column| column < matrix.columns());
    require(agrees && are_present && classes * width > 0, "X does not have the model's columns")?;
    let bells: Vec<[f64; 3]> =
        collect(origins.centres.iter().zip(deviations).map(|(&mean, spread)| [mean, spread.recip(), spread.ln()]))?;
    let task = ABREAST * ((1 << 12) / bells.len()).max(1);
    let work = scores.len().saturating_mul(32 * width);
    context.for_each(work, scores.chunks_mut(task * classes).enumerate(), |(index, scores)| {
        let mut places = zeros(width * ABREAST)?;
        let places = places.as_chunks_mut::<ABREAST>().0;
        vectorized!(_ => for (first, scores) in (index * task..).step_by(ABREAST).zip(scores.chunks_mut(ABREAST * classes)) {
            for lane in 0..scores.len() / classes {
                let row = matrix.row(first + lane);
                places.iter_mut().zip(columns).for_each(|(places, &column)| places[lane] = row.get(column));
            }
            for ((places, low), unit) in places.iter_mut().zip(origins.lows).zip(origins.units) {
                places.iter_mut().for_each(|place| *place = ((*place - low) / unit).clamp(-FARTHEST, FARTHEST));
            }
            for (class, bells) in bells.chunks(width).enumerate() {
                let mut sums = [0.0; ABREAST];
                for (places, [mean, sharpness, log]) in places.iter().zip(bells) {
                    for (sum, place) in sums.iter_mut().zip(places) {
                        let distance = (place - mean) * sharpness;
                        *sum += if place.is_nan() { 0.0 } else { 0.5 * distance * distance + log };
                    }
                }
                scores.chunks_exact_mut(classes).zip(sums).for_each(|(scores, sum)| scores[class] -= sum);
            }
        });
        Ok(())
    })
}
