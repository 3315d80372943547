//! Growing a tree, depth first. A node's seed comes from its parent's, so who grows it changes nothing.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Mutex;

use super::bootstrap::{Bootstrap, balancing};
use super::divide::Divider;
use super::nodes::{LEAF, Tree};
use super::ranked::Ranked;
use super::scan::{Criterion, Least};
use super::search::{Searcher, Split, choose, luck};
use super::tally::{Node, Sample, Sums};
use super::targets::Targets;
use crate::Result;
use crate::error::require;
use crate::matrix::mix;
use crate::memory::{Headroom, copy, reserve};
use crate::parallel::{ExecutionContext, lock};

const MOST_SPARE_SAMPLES: usize = 1 << 18;
/// Upper bounds on the buffers of a `Scratch`, with their spare capacity.
const SCRATCH_BYTES_PER_ROW: usize = 128;
const SCRATCH_BYTES_PER_COLUMN: usize = 128;

thread_local! {
    /// Left by the last tree. Faulting in fresh pages would take longer than growing a stump.
    static SPARE_SAMPLES: Cell<Vec<Sample>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub criterion: Criterion,
    pub max_depth: usize,
    pub min_samples_split: usize,
    pub min_samples_leaf: u32,
    /// A share of the whole weight, as is the next.
    pub min_weight_leaf: f64,
    pub min_gain: f64,
    pub max_features: usize,
    pub max_leaves: Option<usize>,
    pub ccp_alpha: f64,
}

pub struct Grower<'a> {
    table: &'a Ranked,
    targets: Targets<'a>,
    settings: Settings,
    /// Scratch space that no thread is using.
    idle: Mutex<Vec<Scratch>>,
}

struct Scratch {
    searcher: Searcher,
    divider: Divider,
    found: Vec<Split>,
    slots: Vec<Sums>,
    /// All the columns. A draw shuffles the first few, and puts them back.
    deck: Vec<u32>,
    swaps: Vec<usize>,
}

/// What holds for a whole tree.
#[derive(Clone, Copy)]
struct Growth<'a> {
    context: &'a ExecutionContext<'a>,
    least: Least,
    min_gain: f64,
    /// Two children are grown side by side if both have this many rows.
    shared_from: usize,
    /// A node with this many is searched in groups of columns. That changes the order of sums, so threads have no say.
    large_from: usize,
}

struct Bud<'a> {
    samples: &'a mut [Sample],
    /// As long. The children's rows go here, and theirs go back.
    spare: &'a mut [Sample],
    depth: usize,
    seed: u64,
    /// The parent, if this is a right child.
    right_of: Option<usize>,
}

impl<'a> Grower<'a> {
    pub fn new(table: &'a Ranked, targets: Targets<'a>, settings: Settings) -> Result<Self> {
        let is_regression = settings.criterion == Criterion::SquaredError;
        let fits = match targets {
            Targets::Classes(labels, classes) => {
                !is_regression && labels.len() == table.rows && labels.iter().all(|&label| (label as usize) < classes)
            }
            Targets::Values(values) => is_regression && values.len() == table.rows,
        };
        require(fits, "the targets do not match the table or the criterion")?;
        Ok(Self { table, targets, settings, idle: Mutex::default() })
    }

    /// The rough number of multiply-adds that a tree takes.
    pub fn work(&self) -> usize {
        let columns = self.table.row_length().min(self.settings.max_features) + 2;
        (128 * self.table.rows * columns).saturating_mul(self.settings.max_depth.min(16))
    }

    /// A tree for each seed, on its own draw of the rows if there is a `bootstrap`. The weights are then multiplied by
    /// `class_weights` or, without those, by whatever balances the classes.
    pub fn forest(
        &self,
        context: &ExecutionContext,
        weights: &[f64],
        seeds: &[u64],
        bootstrap: Option<&Bootstrap>,
        class_weights: Option<&[f64]>,
    ) -> Result<Vec<Tree>> {
        require(weights.len() == self.table.rows, "X must have a row for each weight")?;
        let _headroom = Headroom::reserve(self.estimate_scratch_bytes(context.thread_count(), seeds.len()))?;
        context.update_progress(|progress| progress.problems = seeds.len());
        context.map(self.work().saturating_mul(seeds.len()), seeds.iter(), |&seed| {
            let mut weights = bootstrap.map_or_else(|| Ok(weights.into()), |draw| draw.counts(seed).map(Cow::Owned))?;
            if let Targets::Classes(labels, classes) = self.targets {
                let factors = class_weights.map_or_else(|| balancing(labels, classes, &weights), <[f64]>::to_vec);
                require(factors.len() == classes, "there must be a weight for each class")?;
                if factors.iter().any(|&factor| factor != 1.0) {
                    if let Cow::Borrowed(original) = weights {
                        weights = copy(original)?.into();
                    }
                    weights
                        .to_mut()
                        .iter_mut()
                        .zip(labels)
                        .for_each(|(weight, &label)| *weight *= factors[label as usize]);
                }
            }
            let tree = self.grow(context, &weights, seed, seeds.len());
            context.update_progress(|progress| progress.solved += 1);
            tree
        })
    }

    /// Threads that grow one tree together have disjoint rows, unless they search the columns of a large node.
    fn estimate_scratch_bytes(&self, thread_count: usize, tree_count: usize) -> usize {
        let node_count = thread_count.min(tree_count.max(2 + self.table.full.len() / 5));
        node_count * SCRATCH_BYTES_PER_ROW * self.table.rows
            + thread_count * SCRATCH_BYTES_PER_COLUMN * self.table.columns.len()
    }

    /// Rows of zero weight are left out. If the `trees` are few, each is grown on all the threads.
    fn grow(&self, context: &ExecutionContext, weights: &[f64], seed: u64, trees: usize) -> Result<Tree> {
        let mut samples = SPARE_SAMPLES.take();
        let live = weights.iter().filter(|&&weight| weight > 0.0).count();
        let (room, held) = (2 * live + 1, samples.len());
        reserve(&mut samples, room.saturating_sub(held))?;
        samples.resize(room.max(held), Sample::default());
        let (mut used, mut whole, has_slots) = (0, 0.0, self.targets.slots(self.settings.criterion) > 1);
        for (&weight, row) in weights.iter().zip(0..) {
            let class = if let Targets::Classes(labels, _) = self.targets { labels[row as usize] } else { 0 };
            samples[used] =
                Sample { row, slot: class * u32::from(has_slots), weight, value: weight * f64::from(class) };
            (used, whole) = (used + usize::from(weight > 0.0), whole + weight);
        }
        require(used > 0 && whole.is_finite(), "no row has any weight; check sample_weight and class_weight")?;
        let Settings { min_samples_leaf, min_weight_leaf, min_gain, max_leaves, ccp_alpha, .. } = self.settings;
        // A stump has no subtrees to give the other threads.
        let large_cells = if self.settings.max_depth == 1 { 1 << 17 } else { 1 << 20 };
        let growth = Growth {
            context,
            least: Least { count: min_samples_leaf, weight: min_weight_leaf * whole },
            min_gain: min_gain * whole * (1.0 - 1e-12),
            large_from: if trees == 1 {
                (used / 2).max(large_cells / self.table.row_length().max(1))
            } else {
                usize::MAX
            },
            shared_from: if trees < 2 * context.thread_count() && context.thread_count() > 1 {
                (used / 64).max(200)
            } else {
                usize::MAX
            },
        };
        let (own, spare) = samples[..2 * used].split_at_mut(used);
        let mut tree = self.subtree(growth, Bud { samples: own, spare, depth: 0, seed: mix(!seed), right_of: None })?;
        if samples.len() <= MOST_SPARE_SAMPLES {
            SPARE_SAMPLES.set(samples);
        }
        if let Some(leaves) = max_leaves {
            tree = tree.with_most_leaves(leaves)?;
        }
        if ccp_alpha > 0.0 {
            tree = tree.pruned(ccp_alpha)?;
        }
        for column in tree.columns.iter_mut().filter(|column| **column != LEAF) {
            *column = self.table.column_map.get_original(*column as u32) as i32;
        }
        Ok(tree)
    }

    fn with_scratch<R>(&self, task: impl FnOnce(&mut Scratch) -> R) -> R {
        let idle = lock(&self.idle).pop();
        let mut scratch = idle.unwrap_or_else(|| Scratch {
            searcher: Searcher::new(self.settings.criterion),
            divider: Divider::default(),
            found: Vec::new(),
            slots: Vec::new(),
            deck: (0..self.table.columns.len() as u32).collect(),
            swaps: Vec::new(),
        });
        let result = task(&mut scratch);
        lock(&self.idle).push(scratch);
        result
    }

    fn subtree(&self, growth: Growth, root: Bud) -> Result<Tree> {
        let (mut tree, mut open, mut visited) = (Tree::default(), vec![Bud { right_of: None, ..root }], 0);
        let max_depth = self.settings.max_depth.min(self.settings.max_leaves.map_or(usize::MAX, |leaves| leaves - 1));
        self.with_scratch(|scratch| {
            scratch.divider.unsettled.clear();
            while let Some(Bud { samples, spare, depth, seed, right_of }) = open.pop() {
                visited += samples.len() * self.table.row_length();
                if visited > 1 << 18 {
                    visited = 0;
                    growth.context.check_cancelled()?;
                }
                let at = tree.len();
                tree.reserve_nodes(1, self.targets.count_outputs())?;
                if let Some(parent) = right_of {
                    tree.rights[parent] = at as i32;
                }
                let (total, span) =
                    self.targets.add_leaf(self.settings.criterion, &mut tree, samples, &mut scratch.slots);
                let fewest = self.settings.min_samples_split.max(2 * growth.least.count as usize);
                if span == 0.0 || depth >= max_depth || samples.len() < fewest {
                    continue;
                }
                let slots = std::mem::take(&mut scratch.slots);
                let split = self.best_split(growth, &Node { samples, slots: &slots, total, span, seed }, scratch)?;
                scratch.slots = slots;
                let Some(split) = split.filter(|split| split.gain >= growth.min_gain) else { continue };
                let count = scratch.divider.divide(self.table, &mut tree, samples, split, total.weight, spare)?;
                let ((left, right), spares) = (spare.split_at_mut(count), samples.split_at_mut(count));
                let is_shared = left.len().min(right.len()) >= growth.shared_from && depth + 1 < max_depth;
                let bud = |samples, spare, side: u64, right_of| Bud {
                    samples,
                    spare,
                    depth: depth + 1,
                    seed: mix(seed ^ side).wrapping_add(side),
                    right_of,
                };
                let buds = [bud(left, spares.0, 0x9e37_79b9, None), bud(right, spares.1, 0x85eb_ca6b, Some(at))];
                if !is_shared {
                    open.extend(buds.into_iter().rev());
                    continue;
                }
                for part in growth.context.map(usize::MAX, buds.into_iter(), |bud| self.subtree(growth, bud))? {
                    tree.rights[at] = tree.len() as i32;
                    tree.append(part, |column| self.table.columns[column as usize].levels > 0)?;
                }
            }
            scratch.divider.settle(self.table, &mut tree);
            Ok(tree)
        })
    }

    fn best_split(&self, growth: Growth, node: &Node, scratch: &mut Scratch) -> Result<Option<Split>> {
        let (table, least, Scratch { searcher, found, deck, swaps, .. }) = (self.table, growth.least, scratch);
        found.clear();
        if self.settings.max_features < table.original_column_count {
            let mut random = fastrand::Rng::with_seed(node.seed);
            let max_features = self.settings.max_features;
            let draw_count = sample_hypergeometric(&mut random, table.original_column_count, deck.len(), max_features);
            swaps.clear();
            swaps.extend((0..draw_count).map(|at| random.u64(at as u64..deck.len() as u64) as usize));
            swaps.iter().enumerate().for_each(|(at, &other)| deck.swap(at, other));
            searcher.search_drawn(table, node, least, &deck[..swaps.len()], found)?;
            swaps.iter().enumerate().rev().for_each(|(at, &other)| deck.swap(at, other));
            if found.is_empty() {
                // Those drawn have no split, so one is drawn from the columns that do.
                let mut columns = copy(&table.full)?;
                for sample in node.samples {
                    let exceptions = table.exceptions(sample.row);
                    reserve(&mut columns, exceptions.len())?;
                    columns.extend(exceptions.iter().map(|entry| entry.0));
                }
                while let Some(&next) =
                    columns.iter().min_by_key(|&&column| luck(table, node, column)).filter(|_| found.is_empty())
                {
                    growth.context.check_cancelled()?;
                    searcher.search(table, node, least, &[next], found);
                    columns.retain(|&column| column != next);
                }
            }
        } else if node.samples.len() >= growth.large_from || node.samples.len() * table.full.len() > 1 << 22 {
            // Too few nodes are this large to keep the threads busy, and each takes too long to go uninterrupted.
            let work = if growth.shared_from == usize::MAX { 0 } else { 128 * node.samples.len() * table.row_length() };
            let groups: Vec<&[u32]> = table.full.chunks((table.full.len() / 32).max(5)).collect();
            let parts = growth.context.map(work, 0..groups.len() + 1, |task| {
                let mut found = Vec::new();
                self.with_scratch(|Scratch { searcher, .. }| match task {
                    0 => searcher.search_listed(table, node, least, |_| true, &mut found),
                    _ => {
                        searcher.search(table, node, least, groups[task - 1], &mut found);
                        Ok(())
                    }
                })?;
                Ok(found)
            })?;
            found.extend(parts.into_iter().flatten());
        } else {
            searcher.search_listed(table, node, least, |_| true, found)?;
            searcher.search(table, node, least, &table.full, found);
        }
        Ok(choose(table, found, node, self.settings.criterion))
    }
}

/// The number of marked items among `draw_count` that are drawn without replacement. It tells how many of a node's
/// `max_features` columns are not empty, in time that does not depend on the number of empty ones.
fn sample_hypergeometric(random: &mut fastrand::Rng, total: usize, marked_count: usize, draw_count: usize) -> usize {
    if marked_count == total {
        return draw_count;
    }
    // The distribution is symmetric in the two counts.
    let mut remaining = marked_count.max(draw_count);
    let mut hit_count = 0;
    for step in 0..marked_count.min(draw_count) {
        let is_hit = random.u64(..(total - step) as u64) < remaining as u64;
        remaining -= usize::from(is_hit);
        hit_count += usize::from(is_hit);
    }
    hit_count
}

#[cfg(test)]
mod tests {
    use super::sample_hypergeometric;

    #[test]
    fn hypergeometric_samples_have_the_exact_probabilities() {
        let mut random = fastrand::Rng::with_seed(0);
        for (marked_count, draw_count) in [(2, 3), (3, 2)] {
            let mut frequencies = [0.0_f64; 3];
            for _ in 0..10_000 {
                frequencies[sample_hypergeometric(&mut random, 5, marked_count, draw_count)] += 1e-4;
            }
            assert!(frequencies.iter().zip([0.1, 0.6, 0.3]).all(|(actual, expected)| (actual - expected).abs() < 0.02));
        }
    }
}
