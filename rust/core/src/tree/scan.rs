//! The best place to cut a sequence of items.

use super::tally::{Item, Node, Sums};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    Gini,
    Entropy,
    /// As in C4.5: each column's cut is chosen by its gain, and the column by that gain over the cut's own entropy.
    GainRatio,
    SquaredError,
}

/// What a child must have.
#[derive(Clone, Copy)]
pub(super) struct Least {
    pub count: u32,
    pub weight: f64,
}

/// A cut before the item `at`, and the fall in weight times impurity.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub at: usize,
    pub left_weight: f64,
    pub gain: f64,
}

pub(super) fn x_log_x(x: f64) -> f64 {
    if x > 0.0 { x * x.log2() } else { 0.0 }
}

/// Cuts that are scored together. A cut's place among them takes the last eight bits of its score.
const RUN: usize = 256;

pub(super) struct Scanner {
    pub criterion: Criterion,
    /// For each slot, its weight on the left, and its terms in the entropy on each side.
    slots: Vec<[f64; 3]>,
    /// For each cut of a run, the weight on its left, or NaN if it is not allowed, and the criterion's two sums.
    run: Box<[[f64; RUN]; 3]>,
}

impl Scanner {
    pub fn new(criterion: Criterion) -> Self {
        Self { criterion, slots: Vec::new(), run: Box::new([[0.0; RUN]; 3]) }
    }

    /// What turns `(Σ weight deviation)² / (left weight × right weight)` into a gain, where there is one slot.
    #[inline(always)]
    pub fn factor(&self, node: &Node) -> f64 {
        // The Gini impurity of two classes is twice the variance of a flag.
        node.total.weight * if self.criterion == Criterion::Gini { 2.0 } else { 1.0 }
    }

    #[inline(always)]
    pub fn best(&mut self, node: &Node, items: &[Item], least: Least) -> Option<Cut> {
        let (total, slots, factor) = (node.total, node.slots, self.factor(node));
        let walk = Walk { total, items, least, run: &mut self.run };
        if let [_] = slots {
            let score = |left: f64, right: f64, value: f64, _| {
                (value * total.weight - total.value * left).powi(2) / (left * right)
            };
            let cut = walk.best(|_, left| [left.value, 0.0], score)?;
            return Some(Cut { gain: factor * cut.gain / total.weight.powi(2), ..cut });
        }
        self.slots.clear();
        if self.criterion == Criterion::Gini {
            self.slots.resize(slots.len(), [0.0; 3]);
            let squares: f64 = slots.iter().map(|slot| slot.weight.powi(2)).sum();
            let (mut on_left, mut on_right, lefts) = (0.0, squares, &mut self.slots[..]);
            let shift = |item: &Item, _| {
                let ([left, ..], weight) = (&mut lefts[item.slot as usize], item.sums.weight);
                on_left += weight * (2.0 * *left + weight);
                on_right -= weight * (2.0 * (slots[item.slot as usize].weight - *left) - weight);
                *left += weight;
                [on_left, on_right]
            };
            let cut = walk.best(shift, |left, right, on_left, on_right| {
                let on_right = if on_right < right * right { on_right } else { right * right };
                (on_left * right + on_right.abs() * left) / (left * right)
            })?;
            return Some(Cut { gain: (cut.gain - squares / total.weight).max(0.0), ..cut });
        }
        self.slots.extend(slots.iter().map(|slot| [0.0, 0.0, x_log_x(slot.weight)]));
        let mut rise = x_log_x(total.weight);
        let shift = |item: &Item, all_left: Sums| {
            let [left, left_term, right_term] = &mut self.slots[item.slot as usize];
            *left += item.sums.weight;
            rise -= *left_term + *right_term;
            (*left_term, *right_term) = (x_log_x(*left), x_log_x(slots[item.slot as usize].weight - *left));
            rise += *left_term + *right_term;
            [(rise - x_log_x(all_left.weight) - x_log_x(total.weight - all_left.weight)).max(0.0), 0.0]
        };
        walk.best(shift, |_, _, gain, _| gain)
    }
}

impl Least {
    /// A side that is lighter than the rounding in the total cannot be judged.
    #[inline(always)]
    pub fn lightest(self, total: Sums) -> f64 {
        self.weight.max(1e-13 * total.weight)
    }
}

struct Walk<'a> {
    total: Sums,
    items: &'a [Item],
    least: Least,
    run: &'a mut [[f64; RUN]; 3],
}

impl Walk<'_> {
    /// Moves each item to the left in turn, with `shift`. The sums that it gives are scored a vector at a time, with
    /// the weights on each side. A score must not be negative.
    #[inline(always)]
    fn best(
        self,
        mut shift: impl FnMut(&Item, Sums) -> [f64; 2],
        score: impl Fn(f64, f64, f64, f64) -> f64,
    ) -> Option<Cut> {
        let Self { total, items, least, run: [weights, firsts, seconds] } = self;
        let (lightest, spare) = (least.lightest(total), total.count.checked_sub(2 * least.count)?);
        let (mut left, mut best, mut at, mut left_weight) = (Sums::default(), -1, 0, 0.0);
        for start in (0..items.len() - 1).step_by(RUN) {
            let count = RUN.min(items.len() - 1 - start);
            let (own, next) = (&items[start..][..count], &items[start + 1..][..count]);
            for at in 0..count {
                left += own[at].sums;
                [firsts[at], seconds[at]] = shift(&own[at], left);
                let is_allowed = (own[at].rank != next[at].rank) & (left.count.wrapping_sub(least.count) <= spare);
                weights[at] = f64::from_bits(left.weight.to_bits() | u64::from(is_allowed).wrapping_sub(1));
            }
            // The bits of such floats are in their order. Of cuts that are equal but for rounding, the first wins.
            let mut keys = [-1_i64; 8];
            for line in 0..count.div_ceil(8) {
                for (lane, key) in keys.iter_mut().enumerate() {
                    let at = (8 * line + lane) % RUN;
                    let (left, right) = (weights[at], total.weight - weights[at]);
                    let bits = score(left, right, firsts[at], seconds[at]).to_bits() as i64 | (RUN - 1) as i64;
                    let is_allowed = (at < count) & (left >= lightest) & (right >= lightest);
                    *key = (*key).max(if is_allowed { bits - at as i64 } else { -1 });
                }
            }
            let key = keys.into_iter().fold(-1, i64::max);
            if key >> 8 > best {
                let own = RUN - 1 - key as usize % RUN;
                (best, at, left_weight) = (key >> 8, start + own + 1, weights[own]);
            }
        }
        (best >= 0).then(|| Cut { at, left_weight, gain: f64::from_bits((best as u64) << 8) })
    }
}
