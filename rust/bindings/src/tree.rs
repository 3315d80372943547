//! Growing trees, and predicting with them.

use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use synoro_core::memory::Headroom;
use synoro_core::parallel::ExecutionContext;
use synoro_core::tree::{self, Bootstrap, Criterion, Grower, Settings, Targets, Tree, TreeArrays};

use crate::arrays::{Table, slice, written};
use crate::job::{Job, raise};

type Vector<'py, T> = PyReadonlyArray1<'py, T>;

#[derive(FromPyObject)]
pub struct Growth<'py> {
    criterion: String,
    max_depth: usize,
    min_samples_split: usize,
    min_samples_leaf: u32,
    min_weight_leaf: f64,
    min_gain: f64,
    max_features: usize,
    max_leaves: Option<usize>,
    ccp_alpha: f64,
    targets: TargetArrays<'py>,
    /// A factor on each class's weights, after any draw. Without it, each draw's classes are balanced.
    class_weights: Option<Vec<f64>>,
}

#[derive(FromPyObject)]
enum TargetArrays<'py> {
    Classes(Vector<'py, u32>, usize),
    Values(Vector<'py, f64>),
}

impl Growth<'_> {
    fn grower<'a>(&'a self, table: &'a tree::Ranked) -> PyResult<Grower<'a>> {
        let criterion = match self.criterion.as_str() {
            "gini" => Criterion::Gini,
            "entropy" | "log_loss" => Criterion::Entropy,
            "gain_ratio" => Criterion::GainRatio,
            "squared_error" | "friedman_mse" => Criterion::SquaredError,
            other => return Err(PyValueError::new_err(format!("unknown criterion {other:?}"))),
        };
        let targets = match &self.targets {
            TargetArrays::Classes(labels, classes) => Targets::Classes(slice(labels)?, *classes),
            TargetArrays::Values(values) => Targets::Values(slice(values)?),
        };
        let Self { max_depth, min_samples_split, min_samples_leaf, min_weight_leaf, min_gain, .. } = *self;
        let Self { max_features, max_leaves, ccp_alpha, .. } = *self;
        let settings = Settings {
            criterion,
            max_depth,
            min_samples_split,
            min_samples_leaf,
            min_weight_leaf,
            min_gain,
            max_features,
            max_leaves,
            ccp_alpha,
        };
        Grower::new(table, targets, settings).map_err(raise)
    }
}

#[pyclass(frozen, module = "synoro._core")]
pub struct Ranked(tree::Ranked);

#[pymethods]
impl Ranked {
    #[new]
    fn new(table: Table, levels: Vector<u32>, threads: Bound<PyAny>) -> PyResult<Self> {
        let (matrix, levels) = (table.matrix()?, slice(&levels)?);
        Job::flat()
            .run(&threads, 256 * matrix.stored(), |context| tree::Ranked::new(context, &matrix, levels))
            .map(Self)
    }

    /// The columns that have gaps.
    fn gappy(&self) -> Vec<usize> {
        self.0.gappy().collect()
    }

    /// A tree for each seed, as the fields of `Tree` in order. With `draws`, the weights are the rows' chances.
    fn grow<'py>(
        &self,
        growth: Growth,
        weights: Vector<f64>,
        seeds: Vec<u64>,
        draws: Option<usize>,
        threads: Bound<'py, PyAny>,
        report: Option<Py<PyAny>>,
    ) -> PyResult<Vec<[Bound<'py, PyAny>; 9]>> {
        let (py, grower, weights) = (threads.py(), growth.grower(&self.0)?, slice(&weights)?);
        Headroom::invalidate_probe();
        let bootstrap = draws.map(|draws| Bootstrap::new(weights, draws)).transpose().map_err(raise)?;
        let class_weights = growth.class_weights.as_deref();
        let grow =
            |context: &ExecutionContext| grower.forest(context, weights, &seeds, bootstrap.as_ref(), class_weights);
        let mut job = Job::reporting(report);
        job.flat = growth.max_depth < 3;
        let trees = job.run(&threads, grower.work().saturating_mul(seeds.len()), grow)?;
        Ok(trees.into_iter().map(|tree| arrays(py, tree)).collect())
    }
}

fn arrays(py: Python, tree: Tree) -> [Bound<PyAny>; 9] {
    macro_rules! each {
        ($($field:ident)*) => { [$(PyArray1::from_vec(py, tree.$field).into_any()),*] };
    }
    each!(columns rights thresholds level_bits gaps_left values impurities counts weights)
}

/// How often `Ranked.grow` draws each row for this seed.
#[pyfunction]
pub fn bootstrap_counts<'py>(
    weights: Vector<'py, f64>,
    draws: usize,
    seed: u64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Headroom::invalidate_probe();
    let counts = Bootstrap::new(slice(&weights)?, draws).and_then(|bootstrap| bootstrap.counts(seed));
    Ok(PyArray1::from_vec(weights.py(), counts.map_err(raise)?))
}

#[derive(FromPyObject)]
pub struct Nodes<'py> {
    columns: Vector<'py, i32>,
    rights: Vector<'py, i32>,
    thresholds: Vector<'py, f64>,
    level_bits: Vector<'py, u8>,
    gaps_left: Vector<'py, bool>,
    values: PyReadonlyArray2<'py, f64>,
}

impl Nodes<'_> {
    fn arrays(&self) -> PyResult<TreeArrays<'_>> {
        Ok(TreeArrays {
            columns: slice(&self.columns)?,
            rights: slice(&self.rights)?,
            thresholds: slice(&self.thresholds)?,
            level_bits: slice(&self.level_bits)?,
            gaps_left: slice(&self.gaps_left)?,
            values: slice(&self.values)?,
        })
    }
}

#[pyclass(frozen, module = "synoro._core")]
pub struct Forest(tree::Forest);

#[pymethods]
impl Forest {
    #[new]
    fn new(trees: Vec<Nodes>, levels: Vector<u32>, column_count: usize, outputs: usize) -> PyResult<Self> {
        let trees = trees.iter().map(Nodes::arrays).collect::<PyResult<Vec<_>>>()?;
        tree::Forest::new(&trees, slice(&levels)?, column_count, outputs).map(Self).map_err(raise)
    }

    fn leaves<'py>(&self, rows: Table, threads: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let rows = rows.matrix()?;
        written(threads.py(), (rows.rows(), self.0.trees()), |out| {
            Job::flat().run(&threads, self.0.work(&rows), |context| self.0.leaves(context, &rows, out))
        })
    }

    fn means<'py>(&self, rows: Table, threads: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let rows = rows.matrix()?;
        written(threads.py(), (rows.rows(), self.0.outputs()), |out| {
            Job::flat().run(&threads, self.0.work(&rows), |context| self.0.means(context, &rows, out))
        })
    }
}
