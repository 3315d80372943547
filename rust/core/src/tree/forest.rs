//! Trees packed for prediction. Several rows go down a tree together, which hides the wait for each node.

use std::hint::select_unpredictable;

use super::nodes::LEAF;
use crate::Result;
use crate::error::require;
use crate::matrix::{Matrix, Row};
use crate::memory::{collect, copy, reserve};
use crate::parallel::ExecutionContext;
use crate::simd::vectorized;

const ABREAST: usize = 8;
const GAPS_LEFT: u32 = 1 << 31;
const NOMINAL: u32 = 1 << 30;
const ZERO_LEFT: u32 = 1 << 29;

/// The fields of `Tree` that prediction needs.
#[derive(Clone, Copy)]
pub struct TreeArrays<'a> {
    pub columns: &'a [i32],
    pub rights: &'a [i32],
    pub thresholds: &'a [f64],
    pub level_bits: &'a [u8],
    pub gaps_left: &'a [bool],
    pub values: &'a [f64],
}

/// A leaf is its own right child, and nothing is at most its threshold.
#[derive(Clone, Copy)]
struct Node {
    threshold: f64,
    column: u32,
    /// The index of the right child, with the flags above.
    right_and_flags: u32,
}

impl Node {
    #[inline(always)]
    fn get_right(self) -> usize {
        (self.right_and_flags % ZERO_LEFT) as usize
    }

    #[inline(always)]
    fn has_flag(self, flag: u32) -> bool {
        self.right_and_flags & flag != 0
    }
}

struct Packed {
    nodes: Vec<Node>,
    level_bits: Vec<u8>,
    values: Vec<f64>,
}

/// A sparse row, with a bit for each column that it may store. Most columns then need no search.
struct Marks<'a>(Row<'a>, [u64; 32]);

impl<'a> Marks<'a> {
    fn of(row: Row<'a>) -> Self {
        let mut bits = [0; 32];
        (0..row.stored()).map(|at| row.column(at)).for_each(|column| bits[column / 64 % 32] |= 1 << (column % 64));
        Self(row, bits)
    }

    #[inline(always)]
    fn may_have(&self, column: usize) -> bool {
        self.1[column / 64 % 32] >> (column % 64) & 1 == 1
    }
}

pub struct Forest {
    trees: Vec<Packed>,
    levels: Vec<u32>,
    column_count: usize,
    outputs: usize,
}

impl Forest {
    /// `levels` gives each nominal column's number of codes, and zero for the others. Trailing zeros may be omitted.
    pub fn new(trees: &[TreeArrays], levels: &[u32], column_count: usize, outputs: usize) -> Result<Self> {
        require(!trees.is_empty() && outputs > 0 && column_count > 0, "the model is empty")?;
        let trees = trees.iter().map(|tree| Packed::new(tree, levels, column_count, outputs)).collect::<Result<_>>()?;
        Ok(Self { trees, levels: copy(levels)?, column_count, outputs })
    }

    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The rough number of multiply-adds that these rows take.
    pub fn work(&self, rows: &Matrix) -> usize {
        let steps: usize = self.trees.iter().map(|tree| tree.nodes.len().ilog2() as usize).sum();
        rows.rows().saturating_mul(64 * steps + 8 * rows.row_length())
    }

    /// Each row's leaf in each tree.
    pub fn leaves(&self, context: &ExecutionContext, rows: &Matrix, out: &mut [i64]) -> Result<()> {
        self.visit(context, rows, out, self.trees(), |tree, leaf, out| out[tree] = leaf as i64)
    }

    /// Each row's mean over the trees of its leaves' values.
    pub fn means(&self, context: &ExecutionContext, rows: &Matrix, out: &mut [f64]) -> Result<()> {
        self.visit(context, rows, out, self.outputs, |tree, leaf, out| {
            let values = &self.trees[tree].values[leaf * out.len()..][..out.len()];
            out.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        })?;
        out.iter_mut().filter(|_| self.trees() > 1).for_each(|sum| *sum /= self.trees() as f64);
        Ok(())
    }

    fn visit<O: Send + Default + Copy>(
        &self,
        context: &ExecutionContext,
        rows: &Matrix,
        out: &mut [O],
        width: usize,
        take: impl Fn(usize, usize, &mut [O]) + Sync,
    ) -> Result<()> {
        require(
            rows.columns() == self.column_count && out.len() == rows.rows() * width,
            "X does not have the model's columns",
        )?;
        // A batch stays in the cache for all the trees, and is long enough to repay fetching each.
        let batch = rows.rows().div_ceil(2 * context.thread_count()).clamp(ABREAST, 2048).next_multiple_of(ABREAST);
        context.for_each(self.work(rows), out.chunks_mut(batch * width).enumerate(), |(index, out)| {
            let span = index * batch..index * batch + out.len() / width;
            vectorized!(_ => rows.check_bounded("X", span.clone()))?;
            out.fill(O::default());
            let dense = if rows.is_sparse() { None } else { Some(rows.dense_rows(span.clone())?) };
            let sparse_rows = if rows.is_sparse() { span.clone() } else { 0..0 };
            let marks = collect(sparse_rows.map(|row| Marks::of(rows.row(row))))?;
            for (number, tree) in self.trees.iter().enumerate() {
                if out.len() > ABREAST * width {
                    context.check_cancelled()?;
                }
                let Some(values) = &dense else {
                    let leaves = marks.iter().map(|row| tree.descend_sparse(&self.levels, row));
                    leaves.zip(out.chunks_mut(width)).for_each(|(leaf, out)| take(number, leaf, out));
                    continue;
                };
                for (first, out) in (0..).step_by(ABREAST).zip(out.chunks_mut(ABREAST * width)) {
                    let last = out.len() / width - 1;
                    let starts: [usize; ABREAST] =
                        std::array::from_fn(|lane| (first + lane.min(last)) * self.column_count);
                    let alone =
                        |lane: usize| tree.descend::<1>(&self.levels, |_, column| values[starts[lane] + column])[0];
                    let leaves = match last {
                        ..2 => std::array::from_fn(|lane| if lane > last { 0 } else { alone(lane) }),
                        _ => tree.descend(&self.levels, |lane, column| values[starts[lane] + column]),
                    };
                    out.chunks_mut(width)
                        .zip::<[usize; ABREAST]>(leaves)
                        .for_each(|(out, leaf)| take(number, leaf, out));
                }
            }
            Ok(())
        })
    }
}

impl Packed {
    fn new(tree: &TreeArrays, levels: &[u32], column_count: usize, outputs: usize) -> Result<Self> {
        const DAMAGED: &str = "the tree's arrays do not describe a tree";
        let count = tree.columns.len();
        let lengths = [tree.rights.len(), tree.thresholds.len(), tree.gaps_left.len()];
        require(count > 0 && lengths == [count; 3] && tree.values.len() == count * outputs, DAMAGED)?;
        require(count <= ZERO_LEFT as usize, "a tree may have at most 2^29 nodes")?;
        let mut nodes = Vec::new();
        reserve(&mut nodes, count)?;
        for (at, (&column, &right)) in tree.columns.iter().zip(tree.rights).enumerate() {
            if right == LEAF {
                nodes.push(Node { threshold: f64::NAN, column: 0, right_and_flags: at as u32 });
                continue;
            }
            let threshold = tree.thresholds[at];
            let codes = ((column as usize) < column_count).then(|| levels.get(column as usize).copied().unwrap_or(0));
            let has_bits = |codes: u32| {
                threshold >= 0.0 && threshold + f64::from(codes.div_ceil(8)) <= tree.level_bits.len() as f64
            };
            require(
                (at + 2..count).contains(&(right as usize)) && codes.is_some_and(|codes| codes == 0 || has_bits(codes)),
                DAMAGED,
            )?;
            let flags = (GAPS_LEFT * u32::from(tree.gaps_left[at]))
                | if codes == Some(0) { ZERO_LEFT * u32::from(0.0 <= threshold) } else { NOMINAL };
            nodes.push(Node { threshold, column: column as u32, right_and_flags: right as u32 | flags });
        }
        Ok(Self { nodes, level_bits: copy(tree.level_bits)?, values: copy(tree.values)? })
    }

    #[inline(always)]
    fn descend<const LANES: usize>(&self, levels: &[u32], value: impl Fn(usize, usize) -> f64) -> [usize; LANES] {
        let mut places = [0; LANES];
        // No path is longer than the number of splits, which spares a stump the step that finds nothing moved.
        for _ in 0..self.nodes.len() / 2 {
            let mut moved = 0;
            for (lane, at) in places.iter_mut().enumerate() {
                let next = self.child(*at, levels, |column| value(lane, column));
                moved |= next ^ std::mem::replace(at, next);
            }
            if moved == 0 {
                break;
            }
        }
        places
    }

    /// A tree on sparse rows has long runs of nodes at which a zero goes left, and a branch predicts those well.
    #[inline(always)]
    fn descend_sparse(&self, levels: &[u32], row: &Marks) -> usize {
        let mut at = 0;
        loop {
            let passes = |node: &&Node| node.has_flag(ZERO_LEFT) && !row.may_have(node.column as usize);
            at += self.nodes[at..].iter().take_while(passes).count();
            if self.nodes[at].get_right() == at {
                return at;
            }
            at = self.child(at, levels, |column| if row.may_have(column) { row.0.get(column) } else { 0.0 });
        }
    }

    #[inline(always)]
    fn child(&self, at: usize, levels: &[u32], value: impl Fn(usize) -> f64) -> usize {
        let node = self.nodes[at];
        let column = node.column as usize;
        let (value, gaps_left) = (value(column), node.has_flag(GAPS_LEFT));
        let is_left = if !node.has_flag(NOMINAL) {
            (value <= node.threshold) | (value.is_nan() & gaps_left)
        } else if value >= 0.0 && value < f64::from(levels[column]) {
            self.level_bits[node.threshold as usize + value as usize / 8] >> (value as usize % 8) & 1 == 1
        } else {
            gaps_left
        };
        select_unpredictable(is_left, at + 1, node.get_right())
    }
}
