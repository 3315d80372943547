//! The inner loops of the metrics.

use numpy::{PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{slice, written};

#[pyfunction]
pub fn pairs_won(py: Python, positives: PyReadonlyArray1<f64>, negatives: PyReadonlyArray1<f64>) -> PyResult<f64> {
    let (positives, negatives) = (slice(&positives)?, slice(&negatives)?);
    Ok(py.detach(|| synoro_core::ranks::pairs_won(positives, negatives)))
}

/// Three rows, of which the given number of columns are used: the scores, and the two sides' counts.
#[pyfunction]
pub fn count_distinct<'py>(
    py: Python<'py>,
    positives: PyReadonlyArray1<f64>,
    negatives: PyReadonlyArray1<f64>,
) -> PyResult<(Bound<'py, PyArray2<f64>>, usize)> {
    let (positives, negatives) = (slice(&positives)?, slice(&negatives)?);
    let (length, mut count) = (positives.len() + negatives.len(), 0);
    let steps = written(py, (3, length), |out| {
        let (scores, sides) = out.split_at_mut(length);
        let (firsts, seconds) = sides.split_at_mut(length);
        count = py.detach(|| synoro_core::ranks::count_distinct(positives, negatives, [scores, firsts, seconds]));
        Ok(())
    })?;
    Ok((steps, count))
}
