//! Distances, as a sum of terms and what is then done to the sum.

use std::ops::Range;

use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::parallel::ExecutionContext;
use crate::simd::{Power, Term, Terms};
use crate::{Error, Result};

/// A sum below this may have lost terms to underflow.
pub(super) const TINY: f64 = 1e-290;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The `p`th root of the sum of `p`th powers, or the largest term if `p` is infinite.
    Minkowski(f64),
    SquaredEuclidean,
    /// One minus the dot product, for rows from `unit_rows`.
    Cosine,
    /// The weighted mean of the terms that have no gap.
    Mean,
}

#[derive(Clone)]
pub struct Metric {
    form: Form,
    pub(super) terms: Terms,
    takes_gaps: bool,
}

impl Metric {
    /// `columns` may be empty, for plain ones.
    pub fn new(form: Form, columns: Vec<Term>, takes_gaps: bool) -> Result<Self> {
        let is_usable = |column: &Term| column.span > 0.0 && column.weight > 0.0 && column.weight.is_finite();
        require(columns.iter().all(is_usable), "the columns' spans and weights must be above zero")?;
        require(!takes_gaps || !columns.is_empty(), "a distance that takes gaps needs its columns described")?;
        let power = match form {
            Form::Minkowski(1.0) | Form::Mean => Power::One,
            Form::Minkowski(2.0) | Form::SquaredEuclidean | Form::Cosine => Power::Two,
            Form::Minkowski(f64::INFINITY) => Power::Largest,
            Form::Minkowski(power) if power > 0.0 => Power::Other(power),
            Form::Minkowski(_) => return Err(Error::Invalid("p must be above 0".into())),
        };
        Ok(Self { form, terms: Terms { power, columns, averaged: form == Form::Mean }, takes_gaps })
    }

    /// Whether every column is a quantity with no gaps, so that the terms simply add up.
    pub(super) fn is_numeric(&self) -> bool {
        !self.takes_gaps && !self.terms.averaged && self.terms.columns.iter().all(|column| !column.nominal)
    }

    /// Whether queries may have offsets.
    pub(super) fn supports_offsets(&self) -> bool {
        matches!(self.form, Form::Minkowski(_) | Form::SquaredEuclidean)
    }

    /// Refuses infinity, and NaN unless it stands for a gap.
    pub(super) fn check(&self, matrix: &Matrix, rows: Range<usize>) -> Result<()> {
        if self.takes_gaps { matrix.check_bounded("X", rows) } else { matrix.check_finite("X", rows) }
    }

    pub(super) fn note_gaps(&mut self, dense: &Matrix) {
        for row in (0..dense.rows()).take_while(|_| self.takes_gaps) {
            let columns = self.terms.columns.iter_mut().zip(dense.row(row).values());
            columns.for_each(|(column, value)| column.has_gaps |= value.is_nan());
        }
    }

    /// A sum that no point within `distance` exceeds, with room for the rounding of any route to it.
    #[inline(always)]
    pub(super) fn limit(&self, distance: f64) -> f64 {
        let sum = match (self.form, self.terms.power) {
            (Form::Minkowski(_), Power::Two) => distance * distance,
            (_, Power::Other(power)) => (distance * 1.0001).powf(power) * 1.0001,
            (Form::Cosine, _) => 2.0 * distance,
            _ => distance,
        };
        sum * (1.0 + 1e-9) + TINY
    }

    /// The term that a query's offset adds to each of its sums, or 0 if that overflows or the terms are not summed.
    #[inline]
    pub(super) fn compute_offset_term(&self, offset: f64) -> f64 {
        let term = self.terms.power.of(offset);
        if term.is_finite() && self.terms.power != Power::Largest { term } else { 0.0 }
    }

    /// The distance between two rows after they are also moved `offset` apart, along an axis of no column.
    pub(super) fn add_offset(&self, distance: f64, offset: f64) -> f64 {
        match (self.form, self.terms.power) {
            (Form::Minkowski(_), Power::Two) => distance.hypot(offset),
            (_, Power::One | Power::Two) => distance + self.terms.power.of(offset),
            (_, Power::Largest) => distance.max(offset),
            (_, Power::Other(power)) => {
                let larger = distance.max(offset);
                larger * (1.0 + (distance.min(offset) / larger).powf(power)).powf(power.recip())
            }
        }
    }

    /// The distance, if a vector sum settles it. Otherwise it takes `between`.
    #[inline(always)]
    pub(super) fn of_sum(&self, sum: f64) -> Option<f64> {
        match (self.form, self.terms.power) {
            (Form::Minkowski(_), Power::Two) => (TINY..f64::INFINITY).contains(&sum).then(|| sum.sqrt()),
            (_, Power::Other(_)) => None,
            // These are the sums of rows whose product may be zero.
            (Form::Cosine, _) if sum == 0.0 || (sum - 1.0).abs() < 1e-9 || (sum - 2.0).abs() < 1e-9 => None,
            (Form::Cosine, _) => Some((0.5 * sum).min(2.0)),
            _ => Some(sum),
        }
    }

    /// The distance between two rows. It does not cover `Form::Mean`, which its sum always settles.
    pub(super) fn between(&self, left: Row, right: Row) -> f64 {
        let sum = self.terms.sum(left, right, 1.0);
        let root =
            |sum: f64| if let Power::Other(power) = self.terms.power { sum.powf(power.recip()) } else { sum.sqrt() };
        match (self.form, self.terms.power) {
            // Rows with nothing in common must tie exactly. Otherwise differences are the more accurate.
            (Form::Cosine, _) if left.nonzeros().map(|(k, value)| value * right.get(k)).sum::<f64>() == 0.0 => 1.0,
            (Form::Cosine, _) => (0.5 * sum).min(2.0),
            (Form::Minkowski(_), Power::Two | Power::Other(_)) if (TINY..f64::INFINITY).contains(&sum) => root(sum),
            (Form::Minkowski(_), Power::Two | Power::Other(_)) => {
                let mut largest = 0.0_f64;
                left.differences(right, |k, difference| largest = largest.max(self.terms.column(k).size(difference)));
                if largest.is_normal() { largest * root(self.terms.sum(left, right, largest)) } else { largest }
            }
            _ => sum,
        }
    }
}

/// Writes the matrix's stored values, with each column multiplied by its factor (if any are given) and each row then
/// brought to length 1. A row of zeros stays so.
pub fn unit_rows(context: &ExecutionContext, matrix: &Matrix, factors: &[f64], mut out: &mut [f64]) -> Result<()> {
    const TASK: usize = 64;
    require(out.len() == matrix.stored(), "the output does not have the table's size")?;
    let tasks = (0..matrix.rows()).step_by(TASK).map(|first| {
        let rows = first..matrix.rows().min(first + TASK);
        let stored: usize = rows.clone().map(|row| matrix.row(row).stored()).sum();
        (rows, out.split_off_mut(..stored).unwrap_or_default())
    });
    context.for_each(16 * matrix.stored(), tasks, |(rows, mut out)| {
        matrix.check_finite("X", rows.clone())?;
        for row in rows.map(|row| matrix.row(row)) {
            let unit = out.split_off_mut(..row.stored()).unwrap_or_default();
            for (at, (unit, value)) in unit.iter_mut().zip(row.values()).enumerate() {
                *unit = value * factors.get(row.column(at)).unwrap_or(&1.0);
            }
            // Dividing by the largest first keeps the squares in range, and makes multiples of a row identical.
            let largest = unit.iter().fold(0.0_f64, |largest, value| largest.max(value.abs()));
            if largest > 0.0 {
                unit.iter_mut().for_each(|value| *value /= largest);
                let inverse_length = unit.iter().map(|value| value * value).sum::<f64>().sqrt().recip();
                unit.iter_mut().for_each(|value| *value *= inverse_length);
            }
        }
        Ok(())
    })
}
