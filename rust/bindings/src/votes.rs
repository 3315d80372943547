//! Counting neighbours' votes.

use std::num::NonZeroUsize;

use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use synoro_core::{Error, neighbors};

use crate::arrays::{slice, written};
use crate::job::raise;

/// Each class's share of each row's vote. The neighbours may be the leading columns of a wider table.
#[pyfunction]
pub fn class_shares<'py>(
    labels: PyReadonlyArray1<'py, u32>,
    classes: NonZeroUsize,
    neighbors: PyReadonlyArray2<i64>,
    votes: Option<PyReadonlyArray2<f64>>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (rows, k) = (neighbors.shape()[0], neighbors.shape()[1]);
    if !neighbors.is_aligned() || votes.as_ref().is_some_and(|votes| votes.shape() != [rows, k]) {
        return Err(PyValueError::new_err("the neighbours must be aligned, and have the shape of the votes"));
    }
    let (py, found) = (labels.py(), neighbors.as_array());
    let (labels, votes) = (slice(&labels)?, votes.as_ref().map(slice).transpose()?);
    written(py, (rows, classes.get()), |out| {
        let count = |(row, shares): (usize, &mut [f64])| {
            let own = found
                .row(row)
                .to_slice()
                .ok_or_else(|| Error::Invalid("a row of neighbours must be contiguous".into()))?;
            neighbors::class_shares(labels, own, votes.map(|votes| &votes[row * k..][..k]), shares)
        };
        py.detach(|| out.chunks_mut(classes.get()).enumerate().try_for_each(count)).map_err(raise)
    })
}
