//! Kernel parameters and whole kernel matrices.

use numpy::{Element, Ix2};
use pyo3::prelude::*;
use synoro_core::kernel::{self, Kernel};
use synoro_core::matrix::Matrix;
use synoro_core::memory::{collect, filled};
use synoro_core::simd::Real;

use crate::arrays::{Table, written};
use crate::job::{Job, raise};

/// `(name, gamma, coef0, degree)`, where a gamma of `None` is to be scaled to the data.
#[derive(FromPyObject)]
pub struct KernelSpec(String, Option<f64>, f64, u32);

impl KernelSpec {
    pub fn kernel(&self) -> PyResult<Kernel> {
        Ok(Kernel {
            family: self.0.parse().map_err(raise)?,
            gamma: self.1.unwrap_or(1.0),
            coef0: self.2,
            degree: self.3,
        })
    }

    pub fn scales_gamma(&self) -> bool {
        self.1.is_none()
    }
}

#[pyfunction]
pub fn scale_gamma(table: Table, is_second: bool, kernel: KernelSpec, threads: Bound<PyAny>) -> PyResult<f64> {
    let (matrix, family) = (table.matrix()?, kernel.kernel()?.family);
    Job::default().run(&threads, matrix.rows() * matrix.row_length(), |context| {
        matrix.check_finite(if is_second { "Y" } else { "X" }, 0..matrix.rows())?;
        let rows = collect(0..matrix.rows() as u32)?;
        kernel::scale_gamma(context, family, &matrix, &rows, &filled(rows.len(), 1.0)?)
    })
}

#[pyfunction]
pub fn kernel_matrix<'py>(
    left: Table,
    right: Table,
    kernel: KernelSpec,
    single: bool,
    threads: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let compute = if single { compute::<f32> } else { compute::<f64> };
    compute(&left.matrix()?, &right.matrix()?, &kernel.kernel()?, &threads)
}

fn compute<'py, T: Real + Element>(
    left: &Matrix,
    right: &Matrix,
    kernel: &Kernel,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let matrix = written::<T, Ix2>(threads.py(), (left.rows(), right.rows()), |out| {
        let work = out.len().saturating_mul(left.row_length() + 32);
        Job::default().run(threads, work, |context| kernel::kernel_matrix(context, kernel, left, right, out))
    });
    matrix.map(Bound::into_any)
}
