//! Neighbours from distances that the caller supplies.

use super::inquiry::{Inquiry, Question};
use super::twins::Twins;
use super::{Answers, Form, Metric, Queries};
use crate::matrix::{Matrix, Row};
use crate::memory::Headroom;
use crate::parallel::ExecutionContext;
use crate::simd::{next_not_above, vectorized};
use crate::{Error, Result};

/// Each row holds a query's distance to every indexed row or, if sparse, to those that it stores. With `own`, a row
/// is not its own neighbour.
pub fn select(context: &ExecutionContext, distances: &Matrix, own: bool, answers: Answers) -> Result<()> {
    let (metric, twins) = (&Metric::new(Form::Minkowski(1.0), Vec::new(), false)?, &Twins::default());
    let wanted = if let Answers::Nearest { k, .. } = answers { k } else { 0 };
    let _headroom = Headroom::reserve(2 * size_of::<Question>() * distances.rows())?;
    let queries = Queries { excludes_self: own, ..Queries::new(distances) };
    let inquiry = Inquiry { context, metric, twins, queries, span: 0..distances.rows() };
    let slots = answers.slots(distances.rows(), distances.columns().saturating_sub(own.into()))?;
    inquiry.share(&mut inquiry.questions(slots), None, (32, 8 * distances.row_length()), |party| {
        let mut found = inquiry.found();
        for question in party {
            let number = question.number as usize;
            distances.check_finite("X", number..number + 1)?;
            let (row, mut from) = (distances.row(number), 0);
            let skipped = own && !matches!(row, Row::Sparse(columns, _) if !columns.contains(&(number as i32)));
            if row.stored() < wanted + usize::from(skipped) {
                return Err(Error::Invalid(format!(
                    "row {number} of X stores fewer than {wanted} distances to others"
                )));
            }
            if row.values().iter().fold(false, |any, &distance| any | (distance < 0.0)) {
                return Err(Error::Invalid(format!(
                    "Negative values in data: row {number} of X has a distance below 0"
                )));
            }
            found.begin(question)?;
            vectorized!(simd => while let Some(at) = next_not_above(simd, row.values(), from, found.limit()) {
                found.offer(simd, row.values()[at].abs(), row.column(at) as u32);
                found.tighten();
                from = at + 1;
            });
            found.deliver(question)?;
        }
        Ok(())
    })
}
