//! A node's rows in one column, summed by rank and by class, in order of rank.

use std::ops::{AddAssign, Sub};

use super::sort::{Pair, place, rank, sort};

/// A training row. `value` is its weight times its target: a quantity less a constant, or the second of two classes.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub row: u32,
    /// The class, where each class has its own sums; otherwise zero.
    pub slot: u32,
    pub weight: f64,
    pub value: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub weight: f64,
    pub value: f64,
    pub count: u32,
}

/// Rows of one rank and slot. Several items may have the same.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub rank: u32,
    pub slot: u32,
    pub sums: Sums,
}

/// A node's rows, and their sums by slot and in all.
pub(super) struct Node<'a> {
    pub samples: &'a [Sample],
    pub slots: &'a [Sums],
    pub total: Sums,
    /// At least the largest distance of a target from the mean, and zero if they are all the same.
    pub span: f64,
    pub seed: u64,
}

impl Sample {
    #[inline(always)]
    pub fn sums(&self) -> Sums {
        Sums { weight: self.weight, value: self.value, count: 1 }
    }
}

impl AddAssign for Sums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            weight: self.weight + other.weight,
            value: self.value + other.value,
            count: self.count + other.count,
        };
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { weight: self.weight - other.weight, value: self.value - other.value, count: self.count - other.count }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub items: Vec<Item>,
    spare: Vec<Pair>,
    bins: Vec<Sums>,
}

impl Tally {
    /// Whether summing the rows of each rank is quicker than sorting them.
    #[inline(always)]
    fn suits_bins(node: &Node, rows: usize, (lowest, highest): (u32, u32)) -> bool {
        2 * ((highest - lowest) as usize + 1) * node.slots.len() <= rows + 8
    }

    /// Adds the items of `pairs`, whose ranks lie within these ends.
    #[inline(always)]
    pub fn add(&mut self, node: &Node, pairs: &mut Vec<Pair>, (lowest, highest): (u32, u32)) {
        let (slots, range) = (node.slots.len(), (highest - lowest) as usize + 1);
        if Self::suits_bins(node, pairs.len(), (lowest, highest)) {
            self.bins.clear();
            self.bins.resize(range * slots, Sums::default());
            for &pair in pairs.iter() {
                let sample = &node.samples[place(pair)];
                self.bins[(rank(pair) - lowest) as usize * slots + sample.slot as usize] += sample.sums();
            }
            let mut used = self.items.len();
            self.items.resize(used + range * slots, Item { rank: 0, slot: 0, sums: Sums::default() });
            for (bins, rank) in self.bins.chunks_exact(slots).zip(lowest..) {
                for (&sums, slot) in bins.iter().zip(0..) {
                    self.items[used] = Item { rank, slot, sums };
                    used += usize::from(sums.count > 0);
                }
            }
            self.items.truncate(used);
        } else {
            sort(pairs, &mut self.spare, lowest, highest - lowest);
            self.items.extend(pairs.iter().map(|&pair| {
                let sample = &node.samples[place(pair)];
                Item { rank: rank(pair), slot: sample.slot, sums: sample.sums() }
            }));
        }
    }

    /// Adds the rows that have no item yet, at the `common` rank.
    pub fn add_rest(&mut self, node: &Node, common: u32) {
        self.bins.clear();
        self.bins.extend(node.slots);
        self.items.iter().for_each(|item| self.bins[item.slot as usize] = self.bins[item.slot as usize] - item.sums);
        let (at, listed) = (self.items.partition_point(|item| item.rank < common), self.items.len());
        for (sums, slot) in self.bins.iter().zip(0..).filter(|rest| rest.0.count > 0) {
            self.items.push(Item { rank: common, slot, sums: Sums { weight: sums.weight.max(0.0), ..*sums } });
        }
        self.items[at..].rotate_left(listed - at);
    }
}
