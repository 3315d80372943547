//! Filling, scaling and one-hot coding, in one pass.

use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::parallel::ExecutionContext;

pub struct Encoding<'a> {
    /// Each nominal column's number of levels, and a negative number for the others.
    pub levels: &'a [i64],
    /// For each one-hot output column, its value for a missing or unseen category, whose code is negative.
    pub missing_patterns: &'a [f64],
    /// For each column: what fills a gap, what is then subtracted, and what that is divided by.
    pub adjustments: Option<[&'a [f64]; 3]>,
}

impl Encoding<'_> {
    pub fn apply(&self, context: &ExecutionContext, matrix: &Matrix, out: &mut [f64]) -> Result<()> {
        let (columns, width) = (matrix.columns(), self.missing_patterns.len());
        let spans = self.levels.iter().map(|&count| usize::try_from(count).unwrap_or(1));
        let agrees = self.levels.len() == columns && spans.fold(0, usize::saturating_add) == width;
        let adjusts = self.adjustments.iter().flatten().all(|each| each.len() == columns);
        require(agrees && adjusts && !matrix.is_sparse(), "the encoding does not match the table")?;
        let task = ((1 << 16) / width.max(1)).max(1);
        context.for_each(0, out.chunks_mut(task * width.max(1)).enumerate(), |(index, out)| {
            let mut adjusted = vec![0.0; columns];
            for (row, out) in (index * task..matrix.rows()).zip(out.chunks_exact_mut(width)) {
                let mut values = matrix.row(row).values();
                if let Some([fills, shifts, spreads]) = self.adjustments {
                    let terms = values.iter().zip(fills).zip(shifts.iter().zip(spreads));
                    for (own, ((&value, &fill), (shift, spread))) in adjusted.iter_mut().zip(terms) {
                        *own = (if value.is_nan() { fill } else { value } - shift) / spread;
                    }
                    values = &adjusted;
                }
                self.expand(values, out)?;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn expand(&self, values: &[f64], out: &mut [f64]) -> Result<()> {
        out.fill(0.0);
        let mut start = 0;
        for (&value, &count) in values.iter().zip(self.levels) {
            let Ok(count) = usize::try_from(count) else {
                (out[start], start) = (value, start + 1);
                continue;
            };
            let own = &mut out[start..start + count];
            if value >= 0.0 {
                require((value as usize) < count, "a nominal column holds a value that is not one of its codes")?;
                own[value as usize] = 1.0;
            } else if value < 0.0 {
                own.copy_from_slice(&self.missing_patterns[start..start + count]);
            } else {
                own.fill(f64::NAN);
            }
            start += count;
        }
        Ok(())
    }
}
