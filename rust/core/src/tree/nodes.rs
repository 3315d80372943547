//! A grown tree as arrays, and pruning it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Result;
use crate::memory::{Headroom, copy, reserve};

pub(super) const LEAF: i32 = -1;
const PRUNING_BYTES_PER_NODE: usize = 32;

/// Nodes in depth-first order, so that a left child follows its parent.
#[derive(Default)]
pub struct Tree {
    /// Both are `LEAF` for a leaf.
    pub columns: Vec<i32>,
    pub rights: Vec<i32>,
    /// A number goes left if it is at most this. For a nominal column it is the byte of `level_bits` at which the
    /// node's bits start: one for each code, lowest first, set for those that go left.
    pub thresholds: Vec<f64>,
    pub level_bits: Vec<u8>,
    /// Also for levels that training did not have.
    pub gaps_left: Vec<bool>,
    pub impurities: Vec<f64>,
    pub counts: Vec<u32>,
    pub weights: Vec<f64>,
    /// For each node, the classes' shares or the mean.
    pub values: Vec<f64>,
}

impl Tree {
    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub(super) fn reserve_nodes(&mut self, node_count: usize, output_count: usize) -> Result<()> {
        reserve(&mut self.columns, node_count)?;
        reserve(&mut self.rights, node_count)?;
        reserve(&mut self.thresholds, node_count)?;
        reserve(&mut self.gaps_left, node_count)?;
        reserve(&mut self.impurities, node_count)?;
        reserve(&mut self.counts, node_count)?;
        reserve(&mut self.weights, node_count)?;
        reserve(&mut self.values, node_count * output_count)
    }

    /// The caller adds its `values`.
    pub(super) fn push_leaf(&mut self, impurity: f64, count: u32, weight: f64) {
        self.columns.push(LEAF);
        self.rights.push(LEAF);
        self.thresholds.push(0.0);
        self.gaps_left.push(false);
        self.impurities.push(impurity);
        self.counts.push(count);
        self.weights.push(weight);
    }

    pub(super) fn append(&mut self, other: Tree, is_nominal: impl Fn(i32) -> bool) -> Result<()> {
        self.reserve_nodes(other.len(), other.values.len() / other.len())?;
        reserve(&mut self.level_bits, other.level_bits.len())?;
        let (nodes, bytes) = (self.len() as i32, self.level_bits.len() as f64);
        self.rights.extend(other.rights.iter().map(|&right| if right == LEAF { LEAF } else { right + nodes }));
        let moved =
            |(&threshold, &column)| if column != LEAF && is_nominal(column) { threshold + bytes } else { threshold };
        self.thresholds.extend(other.thresholds.iter().zip(&other.columns).map(moved));
        self.columns.extend(other.columns);
        self.level_bits.extend(other.level_bits);
        self.gaps_left.extend(other.gaps_left);
        self.impurities.extend(other.impurities);
        self.counts.extend(other.counts);
        self.weights.extend(other.weights);
        self.values.extend(other.values);
        Ok(())
    }

    /// The fall in impurity at a split, as a share of the whole weight.
    fn gain(&self, node: usize) -> f64 {
        let risk = |node: usize| self.weights[node] * self.impurities[node];
        (risk(node) - risk(node + 1) - risk(self.rights[node] as usize)).max(0.0) / self.weights[0]
    }

    /// The tree that growing the best leaf first would give.
    pub(super) fn with_most_leaves(&self, leaves: usize) -> Result<Self> {
        let _headroom = Headroom::reserve(PRUNING_BYTES_PER_NODE * self.len())?;
        let offer = |node: usize| (self.rights[node] != LEAF).then(|| (self.gain(node).to_bits(), Reverse(node)));
        let (mut splits, mut open) = (vec![false; self.len()], BinaryHeap::from_iter(offer(0)));
        for _ in 1..leaves {
            let Some((_, Reverse(node))) = open.pop() else { break };
            splits[node] = true;
            open.extend([node + 1, self.rights[node] as usize].into_iter().filter_map(offer));
        }
        self.keeping(&splits)
    }

    /// The smallest subtree with the least impurity plus `alpha` for each leaf.
    pub(super) fn pruned(&self, alpha: f64) -> Result<Self> {
        let _headroom = Headroom::reserve(PRUNING_BYTES_PER_NODE * self.len())?;
        let (mut splits, mut profits) = (vec![false; self.len()], vec![0.0; self.len()]);
        for node in (0..self.len()).rev().filter(|&node| self.rights[node] != LEAF) {
            // The margin prunes at an alpha that was read from the pruning path, whatever its rounding.
            let profit =
                self.gain(node) - alpha * (1.0 + 1e-9) + profits[node + 1] + profits[self.rights[node] as usize];
            (splits[node], profits[node]) = (profit > 0.0, profit.max(0.0));
        }
        self.keeping(&splits)
    }

    fn keeping(&self, splits: &[bool]) -> Result<Self> {
        let (mut kept, width) =
            (Self { level_bits: copy(&self.level_bits)?, ..Self::default() }, self.values.len() / self.len());
        let mut open = vec![(0, None::<usize>)];
        while let Some((node, parent)) = open.pop() {
            let at = kept.len();
            if let Some(parent) = parent {
                kept.rights[parent] = at as i32;
            }
            kept.reserve_nodes(1, width)?;
            kept.push_leaf(self.impurities[node], self.counts[node], self.weights[node]);
            kept.values.extend(&self.values[node * width..][..width]);
            if splits[node] {
                (kept.columns[at], kept.thresholds[at]) = (self.columns[node], self.thresholds[node]);
                kept.gaps_left[at] = self.gaps_left[node];
                open.extend([(self.rights[node] as usize, Some(at)), (node + 1, None)]);
            }
        }
        Ok(kept)
    }
}
