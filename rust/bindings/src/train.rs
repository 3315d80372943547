//! Training an SVM in one call.

use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use synoro_core::error::require;
use synoro_core::kernel::Lookup;
use synoro_core::memory::Headroom;
use synoro_core::smo::{Settings, Stop};
use synoro_core::svm::{self, Data, Formulation, Model, Summary, Targets, Training, WarmStart};

use crate::arrays::{Table, slice};
use crate::job::{Job, raise};
use crate::kernel::KernelSpec;

/// The fields of `synoro.svm.request.Request`.
#[derive(FromPyObject)]
pub struct Request<'py> {
    /// The rows, a precomputed kernel, or `None` when `callback` gives the kernel.
    table: Option<Table<'py>>,
    kernel: Option<KernelSpec>,
    callback: Option<Py<PyAny>>,
    weights: PyReadonlyArray1<'py, f64>,
    /// `(labels, class weights, one against the rest)`
    classes: Option<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>, bool)>,
    values: Option<PyReadonlyArray1<'py, f64>>,
    /// `(C, nu, epsilon)`, with `None` for those that the machine lacks.
    penalties: (Option<f64>, Option<f64>, Option<f64>),
    /// `(tol, max_iter, shrinking, cache bytes)`
    settings: (f64, Option<u64>, bool, usize),
    warm_start: Option<(PyReadonlyArray1<'py, u32>, PyReadonlyArray2<'py, f64>)>,
}

#[derive(IntoPyObject)]
pub struct Fitted<'py> {
    support: Bound<'py, PyArray1<i32>>,
    counts: Bound<'py, PyArray1<i32>>,
    coefficients: Bound<'py, PyArray1<f64>>,
    /// `(places, values)`
    slacks: SparseVector<'py, u64>,
    intercepts: Bound<'py, PyArray1<f64>>,
    objectives: Bound<'py, PyArray1<f64>>,
    gaps: Bound<'py, PyArray1<f64>>,
    margins: Bound<'py, PyArray1<f64>>,
    iterations: Bound<'py, PyArray1<i64>>,
    /// `(machine, why)` for each that did not converge.
    failures: Vec<(usize, &'static str)>,
    /// `(columns, values)` for each linear machine.
    weight_vectors: Vec<SparseVector<'py, u32>>,
    gamma: f64,
}

type SparseVector<'py, I> = (Bound<'py, PyArray1<I>>, Bound<'py, PyArray1<f64>>);

fn sparse_vector<I: Element>(py: Python<'_>, entries: Vec<(I, f64)>) -> SparseVector<'_, I> {
    let (places, values): (Vec<I>, Vec<f64>) = entries.into_iter().unzip();
    (places.into_pyarray(py), values.into_pyarray(py))
}

/// What one fit leaves for the next on the same rows.
#[pyclass(module = "synoro._core")]
pub struct Chain(svm::Chain);

#[pymethods]
impl Chain {
    #[new]
    fn new(holds_products: bool) -> Self {
        Self(svm::Chain::new(holds_products))
    }
}

#[pyfunction]
pub fn train_svm<'py>(
    request: Request,
    mut chain: Option<PyRefMut<Chain>>,
    threads: Bound<'py, PyAny>,
    report: Option<Py<PyAny>>,
) -> PyResult<Fitted<'py>> {
    let (job, mut alone) = (Job::reporting(report), svm::Chain::default());
    let chain = chain.as_mut().map_or(&mut alone, |chain| &mut chain.0);
    let model = with_training(&request, &job, |training| {
        job.run(&threads, training.work(), |context| svm::train_in_chain(context, training, chain))
    })?;
    // `Fitted` copies the indices and values of the sparse arrays.
    let entry_count =
        model.support.len() + model.slacks.len() + model.weight_vectors.iter().map(Vec::len).sum::<usize>();
    let _headroom = Headroom::reserve(16 * entry_count).map_err(raise)?;
    Ok(Fitted::new(threads.py(), model))
}

/// Replaces the full model's decisions with those from leaving each row out. Gives whether every solve converged.
#[pyfunction]
pub fn leave_one_out(
    request: Request,
    mut decisions: PyReadwriteArray2<f64>,
    threads: Bound<PyAny>,
    report: Option<Py<PyAny>>,
) -> PyResult<bool> {
    let (job, decisions) = (Job::reporting(report), decisions.as_slice_mut()?);
    with_training(&request, &job, |training| {
        job.run(&threads, training.work().saturating_mul(100), |context| {
            svm::leave_one_out(context, training, decisions)
        })
    })
}

fn with_training<R>(request: &Request, job: &Job, task: impl FnOnce(&Training) -> PyResult<R>) -> PyResult<R> {
    let weights = slice(&request.weights)?;
    let matrix = request.table.as_ref().map(Table::matrix).transpose()?;
    let callback = request.callback.as_ref().map(|function| Callback { function, job });
    let data = match (&matrix, &request.kernel, &callback) {
        (Some(matrix), Some(spec), None) => {
            Data::Rows { matrix, kernel: spec.kernel()?, scale_gamma: spec.scales_gamma() }
        }
        (Some(matrix), None, None) => Data::Precomputed(matrix),
        (None, None, Some(callback)) => Data::Supplied(callback),
        _ => return Err(PyValueError::new_err("give rows and a kernel, a precomputed kernel, or a callback")),
    };
    let targets = match (&request.classes, &request.values) {
        (Some((labels, weights, one_vs_rest)), _) => {
            Targets::Classes { labels: slice(labels)?, weights: slice(weights)?, one_vs_rest: *one_vs_rest }
        }
        (None, Some(values)) => Targets::Values(slice(values)?),
        (None, None) => Targets::None,
    };
    let formulation = match request.penalties {
        (Some(c), None, None) => Formulation::Svc { c },
        (Some(c), None, Some(epsilon)) => Formulation::Svr { c, epsilon },
        (Some(c), Some(nu), None) => Formulation::NuSvr { c, nu },
        (None, Some(nu), None) if request.classes.is_some() => Formulation::NuSvc { nu },
        (None, Some(nu), None) => Formulation::OneClass { nu },
        _ => return Err(PyValueError::new_err("no machine takes these penalties")),
    };
    let (tolerance, max_iterations, shrinking, cache_bytes) = request.settings;
    let settings = Settings { tolerance, max_iterations, shrinking, cache_bytes };
    let warm_start = match &request.warm_start {
        Some((support, coefficients)) => {
            Some(WarmStart { support: slice(support)?, coefficients: slice(coefficients)? })
        }
        None => None,
    };
    task(&Training { data, targets, weights, formulation, settings, warm_start })
}

/// A Python function from row numbers and column numbers to that block of the kernel matrix.
struct Callback<'a> {
    function: &'a Py<PyAny>,
    job: &'a Job,
}

impl Lookup for Callback<'_> {
    fn read(&self, rows: &[u32], columns: &[u32], out: &mut [f64], stride: usize) -> synoro_core::Result<()> {
        let read = Python::attach(|py| {
            let block = self.function.call1(py, (PyArray1::from_slice(py, rows), PyArray1::from_slice(py, columns)))?;
            let block: PyReadonlyArray2<f64> = block.extract(py)?;
            require(block.shape() == [rows.len(), columns.len()], "the kernel returned the wrong shape")
                .map_err(raise)?;
            for (out, values) in out.chunks_mut(stride).zip(slice(&block)?.chunks(columns.len().max(1))) {
                out[..values.len()].copy_from_slice(values);
            }
            Ok(())
        });
        read.map_err(|exception| self.job.abandon(exception))
    }

    fn cost(&self) -> usize {
        1000
    }
}

impl<'py> Fitted<'py> {
    fn new(py: Python<'py>, model: Model) -> Self {
        let machines = &model.machines;
        let each = |field: fn(&Summary) -> f64| PyArray1::from_iter(py, machines.iter().map(field));
        let failure = |(index, machine): (usize, &Summary)| match machine.stop {
            Stop::Converged => None,
            Stop::IterationLimit => Some((index, "max_iter")),
            Stop::Stalled => Some((index, "stalled")),
            Stop::Unbounded => Some((index, "no margin")),
        };
        Self {
            support: PyArray1::from_iter(py, model.support.iter().map(|&row| row as i32)),
            counts: PyArray1::from_iter(py, model.counts.iter().map(|&count| count as i32)),
            intercepts: each(|machine| machine.intercept),
            objectives: each(|machine| machine.objective),
            gaps: each(|machine| machine.gap),
            margins: each(|machine| machine.margin),
            iterations: PyArray1::from_iter(py, machines.iter().map(|machine| machine.iterations as i64)),
            failures: machines.iter().enumerate().filter_map(failure).collect(),
            coefficients: model.coefficients.into_pyarray(py),
            slacks: sparse_vector(py, model.slacks),
            weight_vectors: model.weight_vectors.into_iter().map(|entries| sparse_vector(py, entries)).collect(),
            gamma: model.gamma,
        }
    }
}
