//! The kernel functions and their default width.

use std::f64::consts::LOG2_E;
use std::str::FromStr;

use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::memory::zeros;
use crate::parallel::ExecutionContext;
use crate::simd::{Epilogue, vectorized};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `x·z`
    Linear,
    /// `(gamma x·z + coef0)^degree`
    Polynomial,
    /// `exp(-gamma |x - z|²)`
    Rbf,
    /// `tanh(gamma x·z + coef0)`
    Sigmoid,
    /// `1 / sqrt(1 + gamma |x - z|²)`
    InverseMultiquadric,
}

impl Family {
    pub fn is_of_distances(self) -> bool {
        matches!(self, Self::Rbf | Self::InverseMultiquadric)
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "linear" => Self::Linear,
            "poly" => Self::Polynomial,
            "rbf" => Self::Rbf,
            "sigmoid" => Self::Sigmoid,
            "inverse_multiquadric" => Self::InverseMultiquadric,
            _ => return Err(Error::Invalid(format!("there is no kernel named {name:?}"))),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Kernel {
    pub family: Family,
    pub gamma: f64,
    pub coef0: f64,
    pub degree: u32,
}

impl Kernel {
    pub fn rbf(gamma: f64) -> Self {
        Self { family: Family::Rbf, gamma, coef0: 0.0, degree: 0 }
    }

    /// The kernel is `epilogue` of the products of rows that have been multiplied by the square root of the factor.
    pub(super) fn factor_and_epilogue(&self) -> (f64, Epilogue) {
        match self.family {
            Family::Linear => (1.0, Epilogue::Identity),
            Family::Polynomial => (self.gamma, Epilogue::Power { offset: self.coef0, degree: self.degree }),
            Family::Rbf => (2.0 * LOG2_E * self.gamma, Epilogue::Exp2),
            Family::Sigmoid => (self.gamma, Epilogue::Tanh { offset: self.coef0 }),
            Family::InverseMultiquadric => (2.0 * self.gamma, Epilogue::InverseRoot),
        }
    }
}

/// How many times the columns' means may inflate the variance before `scale_gamma` ignores them.
const MAX_VARIANCE_INFLATION: f64 = 10.0;

/// `gamma="scale"`: one over the number of columns times the weighted variance of all the values.
///
/// Columns with different means inflate that variance, though no distance depends on the means. Where it exceeds
/// `MAX_VARIANCE_INFLATION` times the mean variance within a column, a kernel of distances uses the latter.
pub fn scale_gamma(
    context: &ExecutionContext,
    family: Family,
    matrix: &Matrix,
    rows: &[u32],
    weights: &[f64],
) -> Result<f64> {
    require(!rows.is_empty(), "X must have rows")?;
    let columns = matrix.columns() as f64;
    let matrix = &matrix.compact_columns(2 * size_of::<f64>())?.0;
    let removed_columns = columns - matrix.columns() as f64;
    let inverse_total = weights.iter().sum::<f64>().recip();
    // Moments about a row of the data are safe from a large common offset.
    let heaviest = (0..rows.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let origin = matrix.row(rows[heaviest] as usize);
    let part = if matrix.is_sparse() { rows.len() } else { rows.len().div_ceil(16).max(256) };
    let mut parts = context.map(
        16 * rows.len() * matrix.row_length(),
        rows.chunks(part).zip(weights.chunks(part)),
        |(rows, weights)| {
            let (mut sums, mut squares) = (zeros::<f64>(matrix.columns())?, zeros::<f64>(matrix.columns())?);
            vectorized!(_ => for (&row, weight) in rows.iter().zip(weights) {
                let share = weight * inverse_total;
                let add = |sum: &mut f64, square: &mut f64, difference: f64| {
                    *sum += share * difference;
                    *square += share * difference * difference;
                };
                match (matrix.row(row as usize), origin) {
                    (Row::Dense(row), Row::Dense(origin)) => (sums.iter_mut().zip(&mut squares))
                        .zip(row.iter().zip(origin))
                        .for_each(|((sum, square), (value, origin))| add(sum, square, value - origin)),
                    (row, _) => row.differences(origin, |k, difference| add(&mut sums[k], &mut squares[k], difference)),
                }
            });
            Ok((sums, squares.iter().sum::<f64>()))
        },
    )?;
    let (mut means, mut square) = parts.remove(0);
    for (sums, part_square) in parts {
        means.iter_mut().zip(sums).for_each(|(mean, sum)| *mean += sum);
        square += part_square;
    }
    let within = ((square - means.iter().map(|mean| mean * mean).sum::<f64>()) / columns).max(0.0);
    origin.nonzeros().for_each(|(column, value)| means[column] += value);
    let grand_mean = means.iter().sum::<f64>() / columns;
    let between = means.iter().map(|mean| (mean - grand_mean).powi(2)).sum::<f64>();
    let overall = within + (between + removed_columns * grand_mean * grand_mean) / columns;
    let is_inflated = overall > MAX_VARIANCE_INFLATION * within;
    let variance = if family.is_of_distances() && is_inflated { within } else { overall };
    let is_constant = || rows.iter().all(|&row| matrix.row(row as usize).same_as(origin));
    require(square > 1e-300 || is_constant(), "the values of X are too small to square; scale the columns")?;
    let gamma = if variance == 0.0 { 1.0 } else { 1.0 / (columns * variance) };
    if square.is_finite() && gamma.is_finite() && gamma > 0.0 { Ok(gamma) } else { Err(Error::Overflow) }
}
