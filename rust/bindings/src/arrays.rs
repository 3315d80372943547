//! Borrowing NumPy arrays as checked slices.

use numpy::ndarray::{ArrayView, Axis, Dimension, IntoDimension};
use numpy::{
    Element, PyArray, PyArrayMethods, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
    ToPyArray,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use synoro_core::matrix::Matrix;

use crate::job::raise;

/// A C-ordered `float64` array, or the `(indptr, indices, data, columns)` of a CSR matrix.
#[derive(FromPyObject)]
pub enum Table<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Sparse(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, f64>, usize),
}

impl Table<'_> {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        match self {
            Self::Dense(values) => Matrix::dense(slice(values)?, values.shape()[0], values.shape()[1]),
            Self::Sparse(offsets, indices, values, columns) => {
                Matrix::sparse(slice(offsets)?, slice(indices)?, slice(values)?, *columns)
            }
        }
        .map_err(raise)
    }
}

/// `as_slice` refuses a misaligned array, but would accept Fortran order.
pub fn slice<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    if array.is_empty() {
        return Ok(&[]);
    }
    let values = array.as_slice().ok().filter(|_| array.is_c_contiguous());
    values.ok_or_else(|| PyValueError::new_err("the array must be aligned and in C order"))
}

/// The columns of an array, each of which must lie in one piece.
pub fn columns<'a>(array: &'a PyReadonlyArray2<f64>) -> PyResult<Vec<&'a [f64]>> {
    let view = (array.is_aligned() && !array.is_empty()).then(|| array.as_array());
    view.and_then(|view| (0..view.ncols()).map(|at| view.index_axis_move(Axis(1), at).to_slice()).collect())
        .ok_or_else(|| PyValueError::new_err("the array must be aligned and lie by columns"))
}

/// A new array, filled by `write`. `numpy.empty` allocates a large one, so that a failure is a `MemoryError`.
pub fn written<'py, T: Element + Default + Copy, D: Dimension>(
    py: Python<'py>,
    shape: impl IntoDimension<Dim = D>,
    write: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let shape = shape.into_dimension();
    if let Some(len @ 1..=16) = shape.size_checked() {
        // For a single row, the call through Python would take as long as the arithmetic.
        let values = &mut [T::default(); 16][..len];
        write(values)?;
        return Ok(ArrayView::from_shape(shape, &*values).expect("the length is the shape's").to_pyarray(py));
    }
    let array =
        EMPTY.import(py, "numpy", "empty")?.call1((shape.slice(), T::get_dtype(py)))?.cast_into::<PyArray<T, D>>()?;
    write(array.try_readwrite()?.as_slice_mut()?)?;
    Ok(array)
}
