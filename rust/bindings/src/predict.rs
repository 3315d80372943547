//! A fitted SVM, packed for prediction. Python rebuilds it from the model's arrays whenever it needs to.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use synoro_core::memory::{Headroom, copy};
use synoro_core::svm::{self, Machines, Readout, Scheme};

use crate::arrays::{Table, slice, written};
use crate::job::{Job, raise};
use crate::kernel::KernelSpec;

#[pyclass(frozen, module = "synoro._core")]
pub struct Predictor(svm::Predictor);

/// `(classes, one_vs_rest, coefficients, counts, intercepts)`
#[derive(FromPyObject)]
pub struct MachineArrays<'py>(u16, bool, PyReadonlyArray2<'py, f64>, Vec<usize>, Vec<f64>);

impl MachineArrays<'_> {
    fn machines(self) -> PyResult<Machines> {
        let scheme = Scheme::new(self.0.into(), self.1);
        Ok(Machines { scheme, coefficients: copy(slice(&self.2)?).map_err(raise)?, counts: self.3, intercepts: self.4 })
    }
}

#[pymethods]
impl Predictor {
    #[new]
    fn new(machines: MachineArrays, kernel: KernelSpec, vectors: Table) -> PyResult<Self> {
        Headroom::invalidate_probe();
        svm::Predictor::new(machines.machines()?, &kernel.kernel()?, &vectors.matrix()?).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn supplied(machines: MachineArrays, support: PyReadonlyArray1<u32>, width: usize) -> PyResult<Self> {
        svm::Predictor::supplied(machines.machines()?, slice(&support)?, width).map(Self).map_err(raise)
    }

    fn decisions<'py>(
        &self,
        rows: Table,
        by_class: bool,
        threads: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (rows, readout) = (rows.matrix()?, if by_class { Readout::ClassScores } else { Readout::Decisions });
        written(threads.py(), (rows.rows(), self.0.outputs(readout)), |out| {
            Job::flat()
                .run(&threads, self.0.work(rows.rows()), |context| self.0.decisions(context, &rows, readout, out))
        })
    }

    fn classes<'py>(&self, rows: Table, threads: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let rows = rows.matrix()?;
        written(threads.py(), rows.rows(), |out| {
            Job::flat().run(&threads, self.0.work(rows.rows()), |context| self.0.classes(context, &rows, out))
        })
    }
}

/// Each row's class, and its scores end to end.
type Tally<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
pub fn tally<'py>(classes: u16, one_vs_rest: bool, decisions: PyReadonlyArray2<'py, f64>) -> PyResult<Tally<'py>> {
    let (winners, scores) = svm::tally(Scheme::new(classes.into(), one_vs_rest), slice(&decisions)?).map_err(raise)?;
    Ok((PyArray1::from_vec(decisions.py(), winners), PyArray1::from_vec(decisions.py(), scores)))
}
