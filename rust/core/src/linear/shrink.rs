//! Coordinate descent on a quadratic with an L1 penalty, given its Hessian or the columns that make it.

use crate::Result;
use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::memory::{collect, copy, filled, zeros};
use crate::parallel::ExecutionContext;
use crate::simd::{add_multiple, dot, vectorized};

const FLATTEST: f64 = 1e-12;
const MOST_SWEEPS: usize = 300;
/// Sweeps end when one gains less than this share of what all have gained.
const SPENT: f64 = 3e-3;
/// Each step overshoots by half, which takes several times fewer sweeps where columns are correlated.
const RELAXATION: f64 = 1.5;

#[inline(always)]
fn best_value(value: f64, slope: f64, curvature: f64, penalty: f64) -> f64 {
    let pull = curvature * value - slope;
    (pull.abs() - penalty).max(0.0).copysign(pull) / curvature
}

/// Lowers `gᵀ(x - x₀) + (x - x₀)ᵀ H (x - x₀) / 2 + Σ penalty |x|`. `point` and `gradient` start at `x₀`, and move.
pub fn coordinate_sweeps(
    hessian: &[f64],
    penalties: &[f64],
    sweeps: usize,
    point: &mut [f64],
    gradient: &mut [f64],
) -> Result<()> {
    let size = point.len();
    require(hessian.len() == size * size && penalties.len() == size && gradient.len() == size, "the sizes differ")?;
    vectorized!(_ => for _ in 0..sweeps {
        for (at, row) in hessian.chunks(size.max(1)).enumerate().filter(|(at, row)| row[*at] > 0.0) {
            let value = best_value(point[at], gradient[at], row[at], penalties[at]);
            if value != point[at] {
                add_multiple(gradient, value - point[at], row);
                point[at] = value;
            }
        }
    });
    Ok(())
}

/// The quadratic model of a penalised logistic loss about `start`. Its Hessian is never formed (Yuan, Ho and Lin, 2012).
pub struct ColumnModel<'a> {
    /// The working columns, one to a row.
    pub columns: &'a Matrix<'a>,
    pub weights: &'a [f64],
    /// For each class that has coefficients, every row's probability.
    pub probabilities: &'a [f64],
    /// These two have an entry for each column, and the others one for each class and column.
    pub ridge: &'a [f64],
    pub lasso: &'a [f64],
    pub start: &'a [f64],
    pub gradient: &'a [f64],
}

impl ColumnModel<'_> {
    pub fn minimum(&self, context: &ExecutionContext) -> Result<Vec<f64>> {
        let Self { columns, weights, probabilities, ridge, lasso, start, gradient } = *self;
        let (width, rows, size) = (columns.rows(), weights.len(), start.len());
        let shaped =
            columns.columns() == rows && ridge.len() == width && lasso.len() == width && gradient.len() == size;
        require(shaped && probabilities.len() * width == size * rows, "the sizes differ")?;
        // For each class, the change in each row's score; for each row, the mean change under its probabilities.
        let (mut changes, mut means) = (zeros::<f64>(probabilities.len())?, zeros::<f64>(rows)?);
        let (mut point, mut curvatures, mut terms) = (copy(start)?, filled(size, f64::NAN)?, zeros::<f64>(rows)?);
        let (mut order, mut random): (Vec<usize>, _) = (collect(0..size)?, fastrand::Rng::with_seed(0));
        let (mut total, mut visited, weights_mean) = (0.0, 0, weights.iter().sum::<f64>() / rows as f64);
        for _ in 0..MOST_SWEEPS {
            let mut gain = 0.0;
            random.shuffle(&mut order);
            for &at in &order {
                let (j, span) = (at % width, at / width * rows..(at / width + 1) * rows);
                let (column, shares, changes) = (columns.row(j), &probabilities[span.clone()], &mut changes[span]);
                visited += column.stored() + 8;
                if visited > 1 << 20 {
                    visited = 0;
                    context.check_cancelled()?;
                }
                vectorized!(simd => {
                    let (weights, means) = (&weights[..rows], &mut means[..rows]);
                    if curvatures[at].is_nan() {
                        let terms = column.nonzeros().map(|(i, z)| z * z * weights[i] * shares[i] * (1.0 - shares[i]));
                        curvatures[at] = terms.sum::<f64>() + ridge[j] + FLATTEST * weights_mean;
                    }
                    let term = |i: usize| weights[i] * shares[i] * (changes[i] - means[i]);
                    let bend = match column {
                        Row::Sparse(places, values) => places.iter().zip(values).map(|(&i, z)| z * term(i as usize)).sum(),
                        Row::Dense(values) => {
                            terms[..rows].iter_mut().enumerate().for_each(|(i, out)| *out = term(i));
                            dot(simd, values, &terms)
                        }
                    };
                    let slope = gradient[at] + bend + ridge[j] * (point[at] - start[at]);
                    let value = best_value(point[at], slope, curvatures[at] / RELAXATION, lasso[j]);
                    let step = value - std::mem::replace(&mut point[at], value);
                    gain += curvatures[at] * step * step;
                    match column {
                        _ if step == 0.0 => {}
                        Row::Sparse(places, values) => for (&i, z) in places.iter().zip(values) {
                            changes[i as usize] += step * z;
                            means[i as usize] += step * z * shares[i as usize];
                        },
                        Row::Dense(values) => {
                            add_multiple(changes, step, values);
                            means.iter_mut().zip(values.iter().zip(shares)).for_each(|(mean, (z, p))| *mean += step * z * p);
                        }
                    }
                });
            }
            total += gain;
            match (gain <= SPENT * total, order.len() == size) {
                (true, true) => break,
                (true, false) => order = collect(0..size)?,
                (false, _) => order.retain(|&at| point[at] != 0.0),
            }
        }
        Ok(point)
    }
}
