//! Brute force for sparse rows, in time that follows the columns that they share with a query.
//!
//! The sum of terms for two rows is the sum that each has against zeros, corrected in each column that both use. That
//! cancels, so it only screens the rows, and the survivors are measured directly.

use super::Metric;
use super::inquiry::{Inquiry, Question};
use crate::Result;
use crate::matrix::{Matrix, Row};
use crate::memory::zeros;
use crate::postings::Postings;
use crate::simd::{Power, Terms, next_not_above, vectorized};

/// What is kept of a sum against zeros, which leaves room for the cancellation.
const TRUSTED: f64 = 1.0 - 1e-9;

pub(super) struct Inverted {
    pub matrix: Matrix<'static>,
    numbers: Vec<u32>,
    postings: Postings<f64>,
    own_sums: Vec<f64>,
}

impl Inverted {
    pub fn new(metric: &Metric, matrix: &Matrix, numbers: Vec<u32>) -> Result<Self> {
        let rows = || numbers.iter().map(|&number| matrix.row(number as usize));
        let entries = rows().map(|row| row.nonzeros().map(|(k, value)| (k as u32, value)));
        let postings = Postings::new(entries, matrix.columns())?;
        let own_sums = rows().map(|row| own_sum(&metric.terms, row)).collect();
        Ok(Self { matrix: matrix.try_to_owned()?, numbers, postings, own_sums })
    }

    /// The rough number of multiply-adds for one query.
    pub fn work(&self) -> usize {
        50_000 + 8 * self.matrix.stored()
    }

    pub fn search(&self, inquiry: &Inquiry, questions: &mut [Question]) -> Result<()> {
        let (metric, terms) = (inquiry.metric, &inquiry.metric.terms);
        inquiry.share(questions, None, (32, self.work()), |party| {
            let (mut found, mut sums) = (inquiry.found(), zeros::<f64>(self.numbers.len())?);
            for question in party {
                inquiry.context.check_cancelled()?;
                let query = inquiry.queries.matrix.row(inquiry.span.start + question.number as usize);
                self.bound_sums(terms, query, &mut sums);
                let own = if terms.power == Power::Largest { 0.0 } else { own_sum(terms, query) };
                found.begin(question)?;
                let mut from = 0;
                vectorized!(simd => while let Some(point) = next_not_above(simd, &sums, from, found.limit() - own) {
                    let number = self.numbers[point];
                    found.offer(simd, metric.between(query, self.matrix.row(number as usize)), number);
                    found.tighten();
                    from = point + 1;
                });
                found.deliver(question)?;
            }
            Ok(())
        })
    }

    /// Writes a lower bound on each row's sum, less the query's own.
    fn bound_sums(&self, terms: &Terms, query: Row, sums: &mut [f64]) {
        sums.copy_from_slice(&self.own_sums);
        for (k, coordinate) in query.nonzeros() {
            let (list, column) = (self.postings.list(k as u32).iter(), terms.column(k));
            match terms.power {
                Power::Two => {
                    let factor = -2.0 * (coordinate / column.span) * (column.weight / column.span);
                    list.for_each(|&(point, value)| sums[point as usize] += factor * value);
                }
                // A row's largest term stands, unless the query shares its column.
                Power::Largest => list
                    .filter(|&&(point, value)| terms.term(k, value) >= self.own_sums[point as usize])
                    .for_each(|&(point, _)| sums[point as usize] = 0.0),
                _ => {
                    let alone = terms.term(k, coordinate);
                    list.for_each(|&(point, value)| {
                        sums[point as usize] += terms.term(k, coordinate - value) - alone - terms.term(k, value);
                    });
                }
            }
        }
    }
}

/// NaN if it overflows, which passes every screen.
fn own_sum(terms: &Terms, row: Row) -> f64 {
    let sum = terms.sum(row, Row::Sparse(&[], &[]), 1.0);
    if sum.is_finite() { TRUSTED * sum } else { f64::NAN }
}
