//! The neighbour index, and neighbours from supplied distances.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use synoro_core::matrix::Matrix;
use synoro_core::memory::reserve;
use synoro_core::neighbors::{self, Algorithm, Answers, Form, Index, Metric, Neighbor, Queries};
use synoro_core::simd::Term;

use crate::arrays::{Table, slice, written};
use crate::job::{Job, raise};

type Nearest<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<i64>>);
/// Where each query's neighbours start and the last's end, their distances, and their rows.
type Within<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>);

/// See `Queries::offsets`.
type Offsets<'py> = Option<PyReadonlyArray1<'py, f64>>;

/// `(form, p, terms, takes_gaps)`
#[derive(FromPyObject)]
pub struct MetricSpec<'py>(String, f64, Option<TermArrays<'py>>, bool);

/// Each column's `(span, weight, is nominal, has free gaps)`.
type TermArrays<'py> =
    (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, bool>, PyReadonlyArray1<'py, bool>);

impl MetricSpec<'_> {
    fn metric(&self) -> PyResult<Metric> {
        let distance = match self.0.as_str() {
            "minkowski" => Form::Minkowski(self.1),
            "sqeuclidean" => Form::SquaredEuclidean,
            "cosine" => Form::Cosine,
            "mean" => Form::Mean,
            other => return Err(PyValueError::new_err(format!("unknown distance {other:?}"))),
        };
        let mut terms = Vec::new();
        if let Some((spans, weights, nominal, free_gaps)) = &self.2 {
            let columns = slice(spans)?.iter().zip(slice(weights)?).zip(slice(nominal)?.iter().zip(slice(free_gaps)?));
            reserve(&mut terms, columns.len()).map_err(raise)?;
            terms.extend(columns.map(|((&span, &weight), (&nominal, &free_gaps))| Term {
                span,
                weight,
                nominal,
                free_gaps,
                has_gaps: false,
            }));
        }
        Metric::new(distance, terms, self.3).map_err(raise)
    }
}

/// Without an index, each query is a row of distances.
#[pyclass(frozen, module = "synoro._core")]
pub struct Searcher(Option<Index>);

#[pymethods]
impl Searcher {
    #[new]
    fn new(table: Table, metric: MetricSpec, algorithm: &str, threads: Bound<PyAny>) -> PyResult<Self> {
        let (matrix, metric) = (table.matrix()?, metric.metric()?);
        let algorithm = match algorithm {
            "kd_tree" => Algorithm::Tree,
            "brute" => Algorithm::Brute,
            _ => Algorithm::Auto,
        };
        let work = 256 * matrix.stored();
        Ok(Self(Some(Job::default().run(&threads, work, |context| Index::new(context, &matrix, metric, algorithm))?)))
    }

    #[staticmethod]
    fn of_distances() -> Self {
        Self(None)
    }

    #[getter]
    fn algorithm(&self) -> &str {
        if self.0.as_ref().is_some_and(|index| index.algorithm() == Algorithm::Tree) { "kd_tree" } else { "brute" }
    }

    /// A copy of the indexed table, in the form that `Table` takes.
    fn table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let index = self.0.as_ref().ok_or_else(|| PyValueError::new_err("there is no table"))?;
        match index.sparse_table().and_then(Matrix::sparse_parts) {
            Some((offsets, columns, values)) => {
                (offsets.to_pyarray(py), columns.to_pyarray(py), values.to_pyarray(py), index.shape().1)
                    .into_bound_py_any(py)
            }
            None => {
                Ok(written(py, index.shape(), |out| py.detach(|| index.write_table(out)).map_err(raise))?.into_any())
            }
        }
    }

    fn nearest<'py>(
        &self,
        queries: Table,
        offsets: Offsets,
        own: bool,
        k: usize,
        threads: Bound<'py, PyAny>,
    ) -> PyResult<Nearest<'py>> {
        let (py, queries, mut rows) = (threads.py(), queries.matrix()?, None);
        let distances = written(py, (queries.rows(), k), |distances| {
            let search = |rows: &mut [i64]| {
                self.search(&queries, &offsets, own, Answers::Nearest { k, distances, rows }, &threads)
            };
            written(py, (queries.rows(), k), search).map(|array| rows = Some(array))
        })?;
        Ok((distances, rows.expect("both arrays were written")))
    }

    fn within<'py>(
        &self,
        queries: Table,
        offsets: Offsets,
        own: bool,
        radii: PyReadonlyArray1<f64>,
        threads: Bound<'py, PyAny>,
    ) -> PyResult<Within<'py>> {
        let (py, queries) = (threads.py(), queries.matrix()?);
        let mut lists = Vec::<Vec<Neighbor>>::new();
        reserve(&mut lists, queries.rows()).map_err(raise)?;
        lists.resize(queries.rows(), Vec::new());
        self.search(
            &queries,
            &offsets,
            own,
            Answers::Within { radii: slice(&radii)?, neighbors: &mut lists },
            &threads,
        )?;
        let total = lists.iter().map(Vec::len).sum();
        let ends = lists.iter().scan(0, |end, list| {
            *end += list.len() as i64;
            Some(*end)
        });
        let distances = collected(py, total, lists.iter().flatten().map(|neighbor| neighbor.distance()))?;
        let rows = collected(py, total, lists.iter().flatten().map(|neighbor| neighbor.row().into()))?;
        Ok((collected(py, lists.len() + 1, std::iter::once(0).chain(ends))?, distances, rows))
    }

    fn count<'py>(
        &self,
        queries: Table,
        offsets: Offsets,
        radii: PyReadonlyArray1<f64>,
        threads: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (queries, radii) = (queries.matrix()?, slice(&radii)?);
        written(threads.py(), queries.rows(), |counts| {
            self.search(&queries, &offsets, false, Answers::Counts { radii, counts }, &threads)
        })
    }
}

impl Searcher {
    fn search(
        &self,
        queries: &Matrix,
        offsets: &Offsets,
        own: bool,
        answers: Answers,
        threads: &Bound<PyAny>,
    ) -> PyResult<()> {
        let offsets = offsets.as_ref().map(slice).transpose()?.unwrap_or_default();
        let work = self.0.as_ref().map_or(8 * queries.stored(), |index| index.work(queries.rows()));
        Job::default().run(threads, if queries.rows() > 1 { work } else { 0 }, |context| match &self.0 {
            Some(index) => index.search(context, Queries { matrix: queries, offsets, excludes_self: own }, answers),
            None => neighbors::select(context, queries, own, answers),
        })
    }
}

fn collected<T: numpy::Element + Default + Copy>(
    py: Python<'_>,
    len: usize,
    values: impl Iterator<Item = T>,
) -> PyResult<Bound<'_, PyArray1<T>>> {
    written(py, len, |out| {
        out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
        Ok(())
    })
}

/// Whether any stored value is NaN. For one row, this is several times faster than NumPy.
#[pyfunction]
pub fn contains_nan(table: Table) -> PyResult<bool> {
    Ok(table.matrix()?.contains_nan())
}

/// The table's stored values, with each row brought to length 1 after its columns are multiplied by any factors.
#[pyfunction]
pub fn unit_rows<'py>(
    table: Table,
    factors: PyReadonlyArray1<f64>,
    threads: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (matrix, factors) = (table.matrix()?, slice(&factors)?);
    written(threads.py(), matrix.stored(), |out| {
        Job::default().run(&threads, 64 * out.len(), |context| neighbors::unit_rows(context, &matrix, factors, out))
    })
}
