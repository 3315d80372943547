//! Making a leaf a split, and sharing its rows out.

use std::hint::select_unpredictable;

use super::nodes::Tree;
use super::ranked::{Cells, Ranked};
use super::search::{Rule, Split};
use super::tally::Sample;
use crate::Result;
use crate::memory::reserve;

#[derive(Default)]
pub(super) struct Divider {
    /// Each node that awaits its threshold, with the ranks on either side of that.
    pub unsettled: Vec<(usize, u32, u32)>,
    /// For each row, whether it parts from those with the column's common value. All are false between splits.
    strays: Vec<bool>,
}

impl Divider {
    /// Makes the last leaf a split, and writes its rows to `spare`, the left child's first. Gives their number.
    /// A threshold is left for `settle`.
    ///
    /// Gaps and levels that the node does not have go with the heavier child.
    pub fn divide(
        &mut self,
        table: &Ranked,
        tree: &mut Tree,
        samples: &[Sample],
        split: Split,
        weight: f64,
        spare: &mut [Sample],
    ) -> Result<usize> {
        let (column, at) = (&table.columns[split.column as usize], tree.len() - 1);
        let (gap, mut sides) = (column.gap(), Vec::new());
        let count = match &split.rule {
            &Rule::Below(highest, _, gaps_left) => {
                let gap = if gaps_left == Some(true) { gap } else { u32::MAX };
                self.partition(table, split.column, samples, spare, |rank| (rank <= highest) | (rank == gap))
            }
            Rule::Among(present) => {
                sides.resize(gap as usize + 1, None);
                present.iter().for_each(|&(rank, side)| sides[rank as usize] = Some(side));
                self.partition(table, split.column, samples, spare, |rank| sides[rank as usize] == Some(true))
            }
        };
        let is_heavier = 2.0 * split.left_weight > weight;
        tree.columns[at] = split.column as i32;
        (tree.thresholds[at], tree.gaps_left[at]) = match split.rule {
            Rule::Below(_, lowest, _) if lowest == gap => (f64::INFINITY, false),
            Rule::Below(highest, lowest, gaps_left) => {
                self.unsettled.push((at, highest, lowest));
                (0.0, gaps_left.unwrap_or(is_heavier))
            }
            Rule::Among(_) => {
                let start = tree.level_bits.len();
                reserve(&mut tree.level_bits, column.levels.div_ceil(8))?;
                tree.level_bits.resize(start + column.levels.div_ceil(8), 0);
                for (&code, side) in column.values.iter().zip(&sides) {
                    tree.level_bits[start + code as usize / 8] |=
                        u8::from(side.unwrap_or(is_heavier)) << (code as usize % 8);
                }
                (start as f64, sides[gap as usize].unwrap_or(is_heavier))
            }
        };
        Ok(count)
    }

    pub fn settle(&self, table: &Ranked, tree: &mut Tree) {
        // The values are seldom in the cache, and fetching them together overlaps the waits.
        for &(at, highest, lowest) in &self.unsettled {
            let values = &table.columns[tree.columns[at] as usize].values;
            let (low, high) = (values[highest as usize], values[lowest as usize]);
            tree.thresholds[at] = if low.midpoint(high) < high { low.midpoint(high) } else { low };
        }
    }

    /// Left rows fill `out` from its start, and right rows from its end.
    #[inline(always)]
    fn partition(
        &mut self,
        table: &Ranked,
        column: u32,
        samples: &[Sample],
        out: &mut [Sample],
        is_left: impl Fn(u32) -> bool,
    ) -> usize {
        let (mut left, mut right) = (0, samples.len());
        let mut place = |sample: &Sample, is_left: bool| {
            right -= usize::from(!is_left);
            out[select_unpredictable(is_left, left, right)] = *sample;
            left += usize::from(is_left);
        };
        match &table.columns[column as usize].cells {
            Cells::Listed(common, list) if list.len() < 4 * samples.len() => {
                let usual = is_left(*common);
                self.strays.resize(table.rows, false);
                list.iter().for_each(|&(row, rank)| self.strays[row as usize] = is_left(rank) != usual);
                samples.iter().for_each(|sample| place(sample, self.strays[sample.row as usize] != usual));
                list.iter().for_each(|&(row, _)| self.strays[row as usize] = false);
            }
            _ => table.visit(
                column,
                samples,
                |sample| sample.row,
                #[inline(always)]
                |_, sample, rank| place(sample, is_left(rank)),
            ),
        }
        left
    }
}
