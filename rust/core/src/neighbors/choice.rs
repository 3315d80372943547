//! Which algorithm will be the faster.
//!
//! What a tree can prune depends on how the rows lie, far more than on how many columns they have. So in doubt a tree
//! is grown, and the points that a few queries measure in it are counted. No clock is read, so the choice repeats.
//! The constants come from timing both algorithms on generated and real tables, with a query for every four rows.

use super::Metric;
use super::cloud::Cloud;
use super::found::Found;
use super::inquiry::{Question, Slot};
use super::tree::{Path, Tree};
use super::twins::Twins;
use crate::Result;
use crate::matrix::Matrix;
use crate::parallel::ExecutionContext;

const PROBES: usize = 24;
/// With fewer rows, trying a tree costs more than a wrong guess.
const WORTH_A_TRIAL: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Auto,
    Tree,
    Brute,
}

/// Whether a tree would beat the screen, which is so fast that only a sample can be spared for the trial.
pub(super) fn tree_beats_screen(metric: &Metric, matrix: &Matrix, rows: &[u32]) -> Result<bool> {
    let columns = matrix.columns();
    if !(5..=24).contains(&columns) || rows.len() < WORTH_A_TRIAL {
        return Ok(columns <= 5);
    }
    let (context, sample) = (ExecutionContext::default(), (rows.len() / 16).clamp(256, 4096));
    let numbers = (0..sample).map(|at| rows[at * rows.len() / sample]).collect();
    let cloud = Cloud::new(&context, numbers, columns, |row| matrix.row(row).values())?;
    let effort = mean_effort(&context, metric, &Tree::new(&context, &metric.terms, cloud)?)?;
    Ok(effort * ((columns + 4) as f64) < 210.0 * (rows.len() as f64).powf(0.3))
}

pub(super) fn tree_may_beat_scan(rows: usize, columns: usize) -> bool {
    rows >= WORTH_A_TRIAL || columns <= 5
}

/// A scan measures a point in about a third of the time that a tree takes.
pub(super) fn tree_beats_scan(context: &ExecutionContext, metric: &Metric, tree: &Tree) -> Result<bool> {
    let rows = tree.cloud.numbers.len();
    Ok(rows < WORTH_A_TRIAL || mean_effort(context, metric, tree)? < 0.35 * rows as f64)
}

/// The mean number of points that a query measures.
fn mean_effort(context: &ExecutionContext, metric: &Metric, tree: &Tree) -> Result<f64> {
    let (twins, rows) = (Twins::default(), tree.cloud.numbers.len());
    let efforts = context.map(PROBES * tree.work(), 0..PROBES, |probe| {
        let query: Vec<f64> = tree.cloud.point((2 * probe + 1) * rows / (2 * PROBES)).collect();
        let mut found = Found::new(metric, &twins);
        // Five neighbours, and the probe itself.
        let slot = Slot::Nearest(&mut [0.0; 6], &mut [0; 6]);
        found.begin(&Question { number: 0, excluded: None, offset: 0.0, slot })?;
        Ok(tree.visit(&query, &mut found, &mut Path::default()))
    })?;
    Ok(efforts.iter().sum::<usize>() as f64 / PROBES as f64)
}
