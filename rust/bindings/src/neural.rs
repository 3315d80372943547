//! A network's passes. Its parameters stay in Python's arrays.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use synoro_core::neural::{self, Batch, Epoch, Method, Output, State, Transfer};

use crate::arrays::{Table, slice, written};
use crate::job::{Job, raise};

type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// `(sizes, transfers, whether it classifies)`
#[derive(FromPyObject)]
pub struct Shape(Vec<usize>, Vec<String>, bool);

impl Shape {
    fn network(self) -> PyResult<neural::Network> {
        let transfer = |name: &String| match name.as_str() {
            "identity" => Ok(Transfer::Identity),
            "logistic" => Ok(Transfer::Logistic),
            "tanh" => Ok(Transfer::Tanh),
            "relu" => Ok(Transfer::Relu),
            "step" => Ok(Transfer::Step),
            "stochastic" => Ok(Transfer::Stochastic),
            other => Err(PyValueError::new_err(format!("unknown activation {other:?}"))),
        };
        let (transfers, output) = (self.1.iter().map(transfer), if self.2 { Output::Classes } else { Output::Values });
        neural::Network::new(self.0, transfers.collect::<PyResult<_>>()?, output).map_err(raise)
    }
}

/// `(table, targets, weights)`
#[derive(FromPyObject)]
pub struct Examples<'py>(Table<'py>, Vector<'py>, Vector<'py>);

impl Examples<'_> {
    fn with<R>(&self, task: impl FnOnce(Batch) -> PyResult<R>) -> PyResult<R> {
        task(Batch { matrix: &self.0.matrix()?, targets: slice(&self.1)?, weights: slice(&self.2)? })
    }
}

#[derive(FromPyObject)]
pub struct Descent {
    solver: String,
    momentum: f32,
    nesterov: bool,
    beta_1: f32,
    beta_2: f32,
    epsilon: f32,
    steps: u64,
    rate: f64,
    alpha: f64,
    batch_size: usize,
    shuffle: bool,
    seed: u64,
}

#[pyfunction]
pub fn network_outputs<'py>(
    shape: Shape,
    parameters: Vector,
    rows: Table,
    threads: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (network, parameters, rows) = (shape.network()?, slice(&parameters)?, rows.matrix()?);
    let work = network.work(&rows).saturating_mul(4 * rows.rows());
    written(threads.py(), (rows.rows(), network.outputs()), |out| {
        Job::flat().run(&threads, work, |context| network.predict(context, parameters, &rows, out))
    })
}

#[pyfunction]
pub fn network_loss<'py>(
    shape: Shape,
    parameters: Vector,
    examples: Examples,
    threads: Bound<'py, PyAny>,
) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
    let (network, parameters) = (shape.network()?, slice(&parameters)?);
    let (loss, gradient) = examples.with(|batch| {
        let work = network.work(batch.matrix).saturating_mul(8 * batch.weights.len());
        Job::flat().run(&threads, work, |context| network.loss(context, parameters, batch))
    })?;
    Ok((loss, PyArray1::from_vec(threads.py(), gradient)))
}

/// `state` holds the three parts of `State`, end to end, and is updated.
#[pyfunction]
pub fn network_epoch(
    shape: Shape,
    mut state: PyReadwriteArray1<f32>,
    examples: Examples,
    rows: PyReadonlyArray1<u32>,
    descent: Descent,
    threads: Bound<PyAny>,
) -> PyResult<f64> {
    let Descent { momentum, nesterov, beta_1, beta_2, epsilon, steps, rate, alpha, batch_size, shuffle, seed, .. } =
        descent;
    let method = match descent.solver.as_str() {
        "adam" => Method::Adam { beta_1, beta_2, epsilon, steps },
        _ => Method::Momentum { momentum, nesterov },
    };
    let (network, rows, state) = (shape.network()?, slice(&rows)?, state.as_slice_mut()?);
    let (parameters, moments) = state.split_at_mut(state.len() / 3);
    let (firsts, seconds) = moments.split_at_mut(parameters.len());
    let (epoch, state) =
        (Epoch { method, rate, alpha, batch_size, shuffle, seed }, State { parameters, firsts, seconds });
    examples.with(|batch| {
        let work = network.work(batch.matrix).saturating_mul(3 * rows.len());
        Job::default().run(&threads, work, |context| epoch.run(context, &network, state, batch, rows))
    })
}
