//! The passes of regression. Matrices come back flat, by rows.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use synoro_core::Result;
use synoro_core::cholesky::Factor;
use synoro_core::error::require;
use synoro_core::linear::{self, ColumnModel, Design, Likelihood};
use synoro_core::memory::copy;
use synoro_core::parallel::ExecutionContext;

use crate::arrays::{Table, columns, slice, written};
use crate::job::{Job, raise};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Grid<'py> = Bound<'py, PyArray2<f64>>;
type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// `(table, shifts, scales, intercept)`
#[derive(FromPyObject)]
pub struct Rows<'py>(Table<'py>, Vector<'py>, Vector<'py>, bool);

impl Rows<'_> {
    fn with<R>(&self, task: impl FnOnce(&Design) -> PyResult<R>) -> PyResult<R> {
        task(&Design::new(&self.0.matrix()?, slice(&self.1)?, slice(&self.2)?, self.3).map_err(raise)?)
    }
}

/// `(rows, weights, classes, rows of coefficients, threads)`
#[derive(FromPyObject)]
pub struct Model<'py>(Rows<'py>, Vector<'py>, usize, usize, Bound<'py, PyAny>);

impl Model<'_> {
    fn run<R: Send>(
        &self,
        per_value: usize,
        task: impl FnOnce(&ExecutionContext, &Likelihood) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.0.with(|design| {
            let likelihood = Likelihood { design, weights: slice(&self.1)?, classes: self.2, count: self.3 };
            Job::flat().run(&self.4, design.work(per_value * self.3), |context| task(context, &likelihood))
        })
    }
}

/// Given the number of `classes`, it gives their probabilities.
#[pyfunction]
pub fn linear_scores<'py>(
    rows: Rows,
    coefficients: PyReadonlyArray2<f64>,
    threads: Bound<'py, PyAny>,
    classes: Option<usize>,
) -> PyResult<Grid<'py>> {
    let (count, coefficients) = (coefficients.shape()[0], slice(&coefficients)?);
    rows.with(|design| {
        written(threads.py(), (design.rows(), classes.unwrap_or(count)), |out| {
            Job::flat()
                .run(&threads, design.work(count), |context| design.scores(context, coefficients, count, classes, out))
        })
    })
}

/// `linear_scores` for a table that lies by columns.
#[pyfunction]
pub fn linear_scores_by_columns<'py>(
    rows: (PyReadonlyArray2<f64>, Vector, Vector, bool),
    coefficients: PyReadonlyArray2<f64>,
    threads: Bound<'py, PyAny>,
    classes: Option<usize>,
) -> PyResult<Grid<'py>> {
    let (columns, scaling) = (columns(&rows.0)?, (slice(&rows.1)?, slice(&rows.2)?, rows.3));
    let (count, coefficients) = (coefficients.shape()[0], slice(&coefficients)?);
    written(threads.py(), (rows.0.shape()[0], classes.unwrap_or(count)), |out| {
        Job::flat().run(&threads, linear::work_by_columns(&columns, count), |context| {
            linear::scores_by_columns(context, &columns, scaling, (coefficients, count, classes), out)
        })
    })
}

/// Gives `kept`, and the other fields of `Solved` in order.
#[pyfunction]
pub fn least_squares<'py>(
    rows: Rows,
    targets: Rows,
    weights: Vector,
    allowed: Vec<bool>,
    threads: Bound<'py, PyAny>,
) -> PyResult<(Vec<bool>, [Floats<'py>; 4])> {
    let weights = slice(&weights)?;
    let solved = rows.with(|design| {
        targets.with(|targets| {
            let task = |context: &ExecutionContext| linear::least_squares(context, design, targets, weights, &allowed);
            Job::default().run(&threads, design.work(design.width()), task)
        })
    })?;
    let arrays = [solved.factor, solved.coefficients, solved.remainders, solved.residuals];
    Ok((solved.kept, arrays.map(|values| PyArray1::from_vec(threads.py(), values))))
}

/// Gives the loss, the gradient and the probabilities.
#[pyfunction]
pub fn logistic_loss<'py>(
    model: Model<'py>,
    labels: PyReadonlyArray1<u32>,
    coefficients: Vector,
) -> PyResult<(f64, Floats<'py>, Grid<'py>)> {
    let (py, labels, coefficients) = (model.4.py(), slice(&labels)?, slice(&coefficients)?);
    let mut found = (0.0, Vec::new());
    let probabilities = written(py, (labels.len(), model.2), |out| {
        found = model.run(32, |context, likelihood| likelihood.evaluate(context, labels, coefficients, out))?;
        Ok(())
    })?;
    Ok((found.0, PyArray1::from_vec(py, found.1), probabilities))
}

#[pyfunction]
pub fn logistic_hessian<'py>(model: Model<'py>, probabilities: PyReadonlyArray2<f64>) -> PyResult<Floats<'py>> {
    let probabilities = slice(&probabilities)?;
    let hessian = model.run(32 * model.2, |context, likelihood| likelihood.hessian(context, probabilities))?;
    Ok(PyArray1::from_vec(model.4.py(), hessian))
}

#[pyfunction]
pub fn logistic_curvatures<'py>(model: Model<'py>, probabilities: PyReadonlyArray2<f64>) -> PyResult<[Floats<'py>; 2]> {
    let probabilities = slice(&probabilities)?;
    let sums = model.run(8, |context, likelihood| likelihood.curvatures(context, probabilities))?;
    Ok(sums.map(|values| PyArray1::from_vec(model.4.py(), values)))
}

/// LAPACK's would do, but its threads go on spinning on the cores that the next pass needs.
#[pyclass(frozen, module = "synoro._core")]
pub struct Cholesky(Factor);

#[pymethods]
impl Cholesky {
    /// `None` if the matrix is not positive definite, even with a ridge above its relative `rounding` errors.
    #[staticmethod]
    fn of(matrix: PyReadonlyArray2<f64>, rounding: f64) -> PyResult<Option<Self>> {
        let (side, values) = (matrix.shape()[0], slice(&matrix)?);
        require(values.len() == side * side, "the matrix must be square").map_err(raise)?;
        let factor = matrix.py().detach(|| Factor::new(side, |a, b| values[b * side + a], rounding));
        Ok(factor.map_err(raise)?.map(Self))
    }

    fn solve<'py>(&self, vector: Vector<'py>) -> PyResult<Floats<'py>> {
        let mut values = copy(slice(&vector)?).map_err(raise)?;
        require(values.len() == self.0.side(), "the vector does not match the matrix").map_err(raise)?;
        self.0.solve_forward(&mut values, 0);
        self.0.solve_backward(&mut values);
        Ok(PyArray1::from_vec(vector.py(), values))
    }
}

/// Gives the new point and the gradient there.
#[pyfunction]
pub fn coordinate_sweeps<'py>(
    hessian: PyReadonlyArray2<'py, f64>,
    penalties: Vector,
    sweeps: usize,
    point: Vector,
    gradient: Vector,
) -> PyResult<[Floats<'py>; 2]> {
    let (py, hessian, penalties) = (hessian.py(), slice(&hessian)?, slice(&penalties)?);
    let mut point = copy(slice(&point)?).map_err(raise)?;
    let mut gradient = copy(slice(&gradient)?).map_err(raise)?;
    py.detach(|| linear::coordinate_sweeps(hessian, penalties, sweeps, &mut point, &mut gradient)).map_err(raise)?;
    Ok([point, gradient].map(|values| PyArray1::from_vec(py, values)))
}

/// `vectors` holds the other fields of `ColumnModel`, in order.
#[pyfunction]
pub fn column_minimum<'py>(columns: Table, vectors: [Vector; 6], threads: Bound<'py, PyAny>) -> PyResult<Floats<'py>> {
    let [weights, probabilities, ridge, lasso, start, gradient] = vectors.each_ref().map(slice);
    let model = ColumnModel {
        columns: &columns.matrix()?,
        weights: weights?,
        probabilities: probabilities?,
        ridge: ridge?,
        lasso: lasso?,
        start: start?,
        gradient: gradient?,
    };
    Ok(PyArray1::from_vec(threads.py(), Job::flat().run(&threads, 0, |context| model.minimum(context))?))
}
