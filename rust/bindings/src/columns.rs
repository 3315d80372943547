//! Statistics of columns. Matrices come back flat, by rows.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use synoro_core::columns::{self, Encoding, Labelled, Origins};
use synoro_core::error::require;
use synoro_core::memory::collect;

use crate::arrays::{Table, slice, written};
use crate::job::{Job, raise};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// `(lows, units, centres)`
#[derive(FromPyObject)]
pub struct OriginArrays<'py>(Vector<'py>, Vector<'py>, PyReadonlyArray2<'py, f64>);

impl OriginArrays<'_> {
    fn view(&self) -> PyResult<Origins<'_>> {
        Ok(Origins { lows: slice(&self.0)?, units: slice(&self.1)?, centres: slice(&self.2)? })
    }
}

#[pyfunction]
#[pyo3(signature = (table, weights, threads, allows_gaps = false))]
pub fn column_extents<'py>(
    table: Table,
    weights: Vector,
    threads: Bound<'py, PyAny>,
    allows_gaps: bool,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let (py, matrix, weights) = (threads.py(), table.matrix()?, slice(&weights)?);
    let (lows, highs) = Job::flat()
        .run(&threads, 16 * matrix.stored(), |context| columns::extents(context, &matrix, weights, allows_gaps))?;
    Ok((PyArray1::from_vec(py, lows), PyArray1::from_vec(py, highs)))
}

#[pyfunction]
pub fn encode<'py>(
    table: Table,
    levels: PyReadonlyArray1<i64>,
    missing_patterns: Vector,
    adjustments: Option<[Vector; 3]>,
    threads: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let adjustments = match &adjustments {
        Some([fills, shifts, spreads]) => Some([slice(fills)?, slice(shifts)?, slice(spreads)?]),
        None => None,
    };
    let matrix = table.matrix()?;
    let encoding = Encoding { levels: slice(&levels)?, missing_patterns: slice(&missing_patterns)?, adjustments };
    written(threads.py(), (matrix.rows(), encoding.missing_patterns.len()), |out| {
        Job::flat().run(&threads, 0, |context| encoding.apply(context, &matrix, out))
    })
}

#[pyfunction]
pub fn locate_columns<'py>(
    columns: PyReadonlyArray1<'py, isize>,
    indices: PyReadonlyArray1<'py, i32>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let py = columns.py();
    let columns = slice(&columns)?;
    let indices = slice(&indices)?;
    written(py, indices.len(), |out| synoro_core::matrix::locate_columns(columns, indices, out).map_err(raise))
}

/// With `origins` it gives the power sums, and without them the totals.
#[pyfunction]
pub fn class_sums<'py>(
    table: Table,
    rows: (PyReadonlyArray1<u32>, Vector, usize),
    origins: Option<OriginArrays>,
    threads: Bound<'py, PyAny>,
) -> PyResult<Floats<'py>> {
    let (labels, weights, classes) = rows;
    let rows = Labelled { matrix: &table.matrix()?, labels: slice(&labels)?, weights: slice(&weights)?, classes };
    let origins = origins.as_ref().map(OriginArrays::view).transpose()?;
    let sums = Job::flat().run(&threads, 32 * rows.matrix.stored(), |context| match origins {
        Some(origins) => rows.power_sums(context, origins),
        None => rows.totals(context),
    })?;
    Ok(PyArray1::from_vec(threads.py(), sums))
}

#[pyfunction]
pub fn add_log_densities(
    table: Table,
    columns: PyReadonlyArray1<isize>,
    origins: OriginArrays,
    deviations: PyReadonlyArray2<f64>,
    mut scores: PyReadwriteArray2<f64>,
    threads: Bound<PyAny>,
) -> PyResult<()> {
    require(scores.is_c_contiguous(), "the scores must be in C order").map_err(raise)?;
    let columns = collect(slice(&columns)?.iter().map(|&column| column as usize)).map_err(raise)?;
    let (matrix, origins, deviations) = (table.matrix()?, origins.view()?, slice(&deviations)?);
    let scores = scores.as_slice_mut()?;
    Job::flat().run(&threads, scores.len().saturating_mul(32 * columns.len()), |context| {
        columns::add_log_densities(context, &matrix, &columns, origins, deviations, scores)
    })
}
