//! A table made ready for queries.

use super::choice::{Algorithm, tree_beats_scan, tree_beats_screen, tree_may_beat_scan};
use super::cloud::Cloud;
use super::inquiry::{Inquiry, NO_ROOM, OVERFLOW};
use super::inverted::Inverted;
use super::screen::Screen;
use super::tree::Tree;
use super::twins::Twins;
use super::{Answers, Metric, Queries};
use crate::Result;
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::{Headroom, reserve, zeros};
use crate::parallel::ExecutionContext;

/// Queries are taken in batches of about this many values, and at most a quarter as many rows.
const BATCH: usize = 1 << 22;
/// Upper bounds on the index arrays and other small vectors that the engines make.
const BYTES_PER_ROW: usize = 48;
const BYTES_PER_STORED_COLUMN: usize = 128;
const BYTES_PER_QUERY: usize = 128;

/// It holds the only copy of the rows that it needs, in its engine's own layout.
pub struct Index {
    metric: Metric,
    twins: Twins,
    engine: Engine,
    shape: (usize, usize),
}

enum Engine {
    Tree(Tree),
    Scan(Cloud),
    Screen(Box<Screen>),
    Inverted(Inverted),
}

impl Engine {
    fn dense(
        context: &ExecutionContext,
        metric: &Metric,
        matrix: &Matrix,
        numbers: Vec<u32>,
        algorithm: Algorithm,
    ) -> Result<Self> {
        let (columns, screens) = (matrix.columns(), Screen::suits(metric, matrix.columns()));
        let grows_tree = match algorithm {
            Algorithm::Auto if screens => tree_beats_screen(metric, matrix, &numbers)?,
            Algorithm::Auto => tree_may_beat_scan(numbers.len(), columns),
            _ => algorithm == Algorithm::Tree,
        };
        if screens && !grows_tree {
            return Ok(Self::Screen(Box::new(Screen::new(context, metric, matrix, numbers)?)));
        }
        let cloud = Cloud::new(context, numbers, columns, |row| matrix.row(row).values())?;
        if !grows_tree {
            return Ok(Self::Scan(cloud));
        }
        let tree = Tree::new(context, &metric.terms, cloud)?;
        let keeps_tree = screens || algorithm == Algorithm::Tree || tree_beats_scan(context, metric, &tree)?;
        Ok(if keeps_tree { Self::Tree(tree) } else { Self::Scan(tree.cloud) })
    }
}

impl Index {
    pub fn new(context: &ExecutionContext, matrix: &Matrix, mut metric: Metric, algorithm: Algorithm) -> Result<Self> {
        let shape @ (rows, columns) = (matrix.rows(), matrix.columns());
        require(rows > 0 && columns > 0, "X must have rows and columns")?;
        require([0, columns].contains(&metric.terms.columns.len()), "the distance does not have the table's columns")?;
        check(context, &metric, matrix)?;
        let _headroom = Headroom::reserve(BYTES_PER_ROW * rows + BYTES_PER_STORED_COLUMN * matrix.row_length())?;
        // Where that costs little memory, the dense engines are the faster.
        let stays_sparse = matrix.is_sparse() && metric.is_numeric() && columns > 12 * matrix.row_length();
        let filled;
        let matrix = if stays_sparse {
            matrix
        } else {
            filled = Matrix::dense(matrix.dense_rows(0..rows)?, rows, columns)?;
            &filled
        };
        metric.note_gaps(matrix);
        let (twins, numbers) = Twins::find(context, matrix)?;
        let engine = if stays_sparse {
            Engine::Inverted(Inverted::new(&metric, matrix, numbers)?)
        } else {
            Engine::dense(context, &metric, matrix, numbers, algorithm)?
        };
        Ok(Self { metric, twins, engine, shape })
    }

    /// The rows and columns of the table.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    pub fn algorithm(&self) -> Algorithm {
        if matches!(self.engine, Engine::Tree(_)) { Algorithm::Tree } else { Algorithm::Brute }
    }

    /// The rough number of multiply-adds that these queries take.
    pub fn work(&self, queries: usize) -> usize {
        queries.saturating_mul(match &self.engine {
            Engine::Tree(tree) => tree.work(),
            Engine::Scan(cloud) => cloud.work(),
            Engine::Screen(screen) => screen.work(),
            Engine::Inverted(inverted) => inverted.work(),
        })
    }

    pub fn search(&self, context: &ExecutionContext, queries: Queries, answers: Answers) -> Result<()> {
        let Queries { matrix, offsets, excludes_self } = queries;
        require(matrix.columns() == self.shape.1, "X does not have the index's columns")?;
        if !offsets.is_empty() {
            require(self.metric.supports_offsets(), "this distance does not support query offsets")?;
            require(offsets.len() == matrix.rows(), "offsets must have one element for each query")?;
            require(offsets.iter().all(|offset| (0.0..f64::INFINITY).contains(offset)), OVERFLOW)?;
        }
        check(context, &self.metric, matrix)?;
        let may_repeat = !excludes_self && !matrix.is_sparse() && matrix.rows() > 1024;
        let (twins, firsts) = if may_repeat { Twins::find(context, matrix)? } else { Default::default() };
        let has_one_offset = |&first: &u32| twins.set_of(first).all(|row| offsets[row] == offsets[first as usize]);
        let merges_duplicates = may_repeat
            && 4 * firsts.len() < 3 * matrix.rows()
            && (offsets.is_empty() || firsts.iter().all(has_one_offset));
        match answers {
            // Identical queries are asked once.
            Answers::Nearest { k, distances, rows } if merges_duplicates => {
                require(distances.len() == rows.len() && Some(rows.len()) == k.checked_mul(matrix.rows()), NO_ROOM)?;
                let mut values = Vec::new();
                reserve(&mut values, firsts.len() * self.shape.1)?;
                firsts.iter().for_each(|&row| values.extend_from_slice(matrix.row(row as usize).values()));
                let unique_rows = Matrix::dense(values, firsts.len(), self.shape.1)?;
                let mut unique_offsets = Vec::new();
                reserve(&mut unique_offsets, firsts.len())?;
                unique_offsets.extend(firsts.iter().map(|&row| queries.get_offset(row as usize)));
                let (mut own_distances, mut own_rows) = (zeros(firsts.len() * k)?, zeros(firsts.len() * k)?);
                let answers = Answers::Nearest { k, distances: &mut own_distances, rows: &mut own_rows };
                self.search_each(context, Queries { offsets: &unique_offsets, ..Queries::new(&unique_rows) }, answers)?;
                for (&first, (own_distances, own_rows)) in
                    firsts.iter().zip(own_distances.chunks(k).zip(own_rows.chunks(k)))
                {
                    for query in twins.set_of(first) {
                        distances[query * k..][..k].copy_from_slice(own_distances);
                        rows[query * k..][..k].copy_from_slice(own_rows);
                    }
                }
                Ok(())
            }
            answers => self.search_each(context, queries, answers),
        }
    }

    fn search_each(&self, context: &ExecutionContext, queries: Queries, answers: Answers) -> Result<()> {
        let (rows, columns) = self.shape;
        let query_count = queries.matrix.rows();
        let mut slots = answers.slots(query_count, rows - usize::from(queries.excludes_self))?;
        let batch = BATCH / if self.sparse_table().is_some() { 4 } else { columns.clamp(4, BATCH) };
        for first in (0..query_count).step_by(batch) {
            let span = first..query_count.min(first + batch);
            let _headroom = Headroom::reserve(BYTES_PER_QUERY * span.len())?;
            let inquiry = Inquiry { context, metric: &self.metric, twins: &self.twins, queries, span };
            let questions = &mut inquiry.questions(&mut slots);
            match &self.engine {
                Engine::Tree(tree) => tree.search(&inquiry, questions),
                Engine::Scan(cloud) => cloud.search(&inquiry, questions),
                Engine::Screen(screen) => screen.search(&inquiry, questions),
                Engine::Inverted(inverted) => inverted.search(&inquiry, questions),
            }?;
        }
        Ok(())
    }

    /// The table, if it is held sparse.
    pub fn sparse_table(&self) -> Option<&Matrix<'static>> {
        if let Engine::Inverted(inverted) = &self.engine { Some(&inverted.matrix) } else { None }
    }

    /// Writes the table row by row, if it is held dense.
    pub fn write_table(&self, out: &mut [f64]) -> Result<()> {
        let (rows, columns) = self.shape;
        require(out.len() == rows * columns, "the output does not have the table's size")?;
        let mut write = |first: u32, values: &mut dyn Iterator<Item = f64>| {
            let span = first as usize * columns..(first as usize + 1) * columns;
            out[span.clone()].iter_mut().zip(values).for_each(|(out, value)| *out = value);
            self.twins.set_of(first).skip(1).for_each(|twin| out.copy_within(span.clone(), twin * columns));
        };
        match &self.engine {
            Engine::Tree(Tree { cloud, .. }) | Engine::Scan(cloud) => {
                cloud.numbers.iter().enumerate().for_each(|(position, &row)| write(row, &mut cloud.point(position)));
            }
            Engine::Screen(screen) => screen.rows().for_each(|(row, values)| write(row, &mut values.iter().copied())),
            Engine::Inverted(_) => require(false, "the table is held sparse")?,
        }
        Ok(())
    }
}

fn check(context: &ExecutionContext, metric: &Metric, matrix: &Matrix) -> Result<()> {
    let task = (1 << 16) / matrix.row_length() + 1;
    let spans = (0..matrix.rows()).step_by(task).map(|first| first..matrix.rows().min(first + task));
    context.for_each(8 * matrix.stored(), spans, |span| metric.check(matrix, span))
}
