//! The best split of a node: in one column, and among the columns.

use super::ranked::{Cells, Column, Ranked};
use super::scan::{Criterion, Cut, Least, Scanner, x_log_x};
use super::sort::{Pair, pair, rank};
use super::tally::{Item, Node, Sums, Tally};
use super::window::{Bins, FEWEST_ROWS, Window};
use crate::Result;
use crate::matrix::mix;
use crate::memory::push;
use crate::simd::vectorized;

/// The columns that are surveyed together.
const ABREAST: usize = 4;
/// With more classes than this, levels are put in order only by the shares of the heaviest.
const MOST_ORDERS: usize = 8;
/// Up to this many levels, every division is tried for three or more classes.
const FEW_LEVELS: usize = 6;

pub(super) struct Split {
    pub column: u32,
    pub gain: f64,
    pub left_weight: f64,
    pub rule: Rule,
}

impl Split {
    fn new(column: u32, cut: Cut, rule: Rule) -> Self {
        Self { column, gain: cut.gain, left_weight: cut.left_weight, rule }
    }
}

pub(super) enum Rule {
    /// The highest rank on the left and the lowest on the right, and the side of the gaps if the node has any.
    Below(u32, u32, Option<bool>),
    /// Each rank in the node, and whether it goes left.
    Among(Vec<(u32, bool)>),
}

/// Where a column has the rows of a node that were not gathered.
#[derive(Clone, Copy)]
enum Rest {
    At(u32),
    Outside([Sums; 2]),
}

/// The scratch space of one thread.
pub(super) struct Searcher {
    tally: Tally,
    scanner: Scanner,
    /// Several columns are surveyed before any is looked at closely, so that the best may rule the others out.
    bins: Vec<Bins>,
    pairs: Vec<Pair>,
    turned: Vec<Item>,
    /// For each column that lists its exceptions, those in the node. All are empty between searches.
    lists: Vec<Vec<Pair>>,
    /// For each row of the node, its place there. Other entries are stale.
    places: Vec<u32>,
    /// For each column. All are false between searches.
    is_drawn: Vec<bool>,
}

impl Searcher {
    pub fn new(criterion: Criterion) -> Self {
        let scanner = Scanner::new(criterion);
        Self {
            tally: Tally::default(),
            scanner,
            bins: vec![],
            pairs: vec![],
            turned: vec![],
            lists: vec![],
            places: vec![],
            is_drawn: vec![],
        }
    }

    /// Adds the best split of each of these columns, but perhaps not one that is sure to lose to those in `found`.
    pub fn search(&mut self, table: &Ranked, node: &Node, least: Least, columns: &[u32], found: &mut Vec<Split>) {
        let (mut are_placed, mut floor, mut judged) = (false, 0.0_f64, 0);
        let surveyed =
            if node.samples.len() < FEWEST_ROWS || node.slots.len() > 1 { 0 } else { columns.len().min(ABREAST) };
        self.bins.resize_with(surveyed.max(self.bins.len()), Bins::default);
        vectorized!(_ => for (turn, &at) in columns.iter().enumerate() {
            if turn % ABREAST == 0 {
                for (bins, &column) in self.bins[..surveyed].iter_mut().zip(&columns[turn..]) {
                    floor = floor.max(bins.survey(table, column, node, least));
                }
            }
            let (column, mut rest) = (&table.columns[at as usize], Rest::At(0));
            match &column.cells {
                Cells::Listed(rank, list) if list.len() < 4 * node.samples.len() => {
                    if !std::mem::replace(&mut are_placed, true) {
                        self.places.resize(table.rows, 0);
                        node.samples.iter().zip(0..).for_each(|(sample, place)| self.places[sample.row as usize] = place);
                    }
                    let own = |&(row, rank): &(u32, u32)| {
                        let place = self.places[row as usize] as usize;
                        node.samples.get(place).is_some_and(|sample| sample.row == row).then_some(pair(rank, place))
                    };
                    self.pairs.clear();
                    self.pairs.extend(list.iter().filter_map(own));
                    rest = Rest::At(*rank);
                }
                _ => {
                    let window = if let Some(bins) = self.bins[..surveyed].get_mut(turn % ABREAST) {
                        let best = found[judged..].iter().fold(0.0, |best, split| split.gain.max(best));
                        (floor, judged) = (floor.max(best / self.scanner.factor(node)), found.len());
                        bins.window(table, at, node, floor, &mut self.pairs)
                    } else {
                        Window::Unknown
                    };
                    match window {
                        Window::Closed => continue,
                        Window::Open(outside) => rest = Rest::Outside(outside),
                        Window::Unknown => {
                            self.pairs.resize(node.samples.len(), 0);
                            let pairs = &mut self.pairs[..];
                            table.visit(at, node.samples, |sample| sample.row, |place, _, rank| pairs[place] = pair(rank, place));
                        }
                    }
                }
            }
            self.consider(at, column, node, least, rest, found);
        });
    }

    /// As `search`, by whichever is shorter: these columns' lists of exceptions, or those of the node's rows.
    pub fn search_drawn(
        &mut self,
        table: &Ranked,
        node: &Node,
        least: Least,
        columns: &[u32],
        found: &mut Vec<Split>,
    ) -> Result<()> {
        let listed = |&at: &u32| match &table.columns[at as usize].cells {
            Cells::Listed(_, list) => Some(list.len()),
            _ => None,
        };
        let by_rows = node.samples.len() * (table.row_length() - table.full.len() + 8);
        if table.full.len() == table.columns.len() || by_rows > 2 * columns.iter().filter_map(listed).sum::<usize>() {
            self.search(table, node, least, columns, found);
            return Ok(());
        }
        let mut is_drawn = std::mem::take(&mut self.is_drawn);
        is_drawn.resize(table.columns.len(), false);
        columns.iter().for_each(|&at| is_drawn[at as usize] = true);
        self.search_listed(table, node, least, |at| is_drawn[at as usize], found)?;
        columns.iter().for_each(|&at| is_drawn[at as usize] = false);
        self.is_drawn = is_drawn;
        let full: Vec<u32> = columns.iter().copied().filter(|at| listed(at).is_none()).collect();
        self.search(table, node, least, &full, found);
        Ok(())
    }

    /// As `search`, for the wanted columns that list their exceptions, from one pass over the node's rows.
    pub fn search_listed(
        &mut self,
        table: &Ranked,
        node: &Node,
        least: Least,
        is_wanted: impl Fn(u32) -> bool,
        found: &mut Vec<Split>,
    ) -> Result<()> {
        if table.full.len() == table.columns.len() {
            return Ok(());
        }
        let mut touched = Vec::with_capacity(64);
        self.lists.resize(table.columns.len(), Vec::new());
        for (place, sample) in node.samples.iter().enumerate() {
            for &(at, rank) in table.exceptions(sample.row).iter().filter(|entry| is_wanted(entry.0)) {
                let list = &mut self.lists[at as usize];
                if list.is_empty() {
                    touched.push(at);
                }
                push(list, pair(rank, place))?;
            }
        }
        vectorized!(_ => for at in touched {
            let (column, list) = (&table.columns[at as usize], &mut self.lists[at as usize]);
            let Cells::Listed(common, _) = column.cells else { unreachable!("only those have exceptions") };
            // The sort may swap its input for its spare, which is as long as the longest list.
            self.pairs.clear();
            self.pairs.append(list);
            self.consider(at, column, node, least, Rest::At(common), found);
        });
        Ok(())
    }

    /// Adds the best split of the column in `pairs`, and of the rows that those leave out.
    #[inline(always)]
    fn consider(&mut self, at: u32, column: &Column, node: &Node, least: Least, rest: Rest, found: &mut Vec<Split>) {
        let ends =
            self.pairs.iter().fold((u32::MAX, 0), |(low, high), &pair| (low.min(rank(pair)), high.max(rank(pair))));
        let is_whole = self.pairs.len() == node.samples.len();
        if self.pairs.is_empty() || (is_whole && ends.0 == ends.1) {
            return;
        }
        self.tally.items.clear();
        // The rows on each side of a window count as one. A cut beside them cannot be the best.
        let outside = |side: usize, rank| match rest {
            Rest::Outside(sums) if sums[side].count > 0 => Some(Item { rank, slot: 0, sums: sums[side] }),
            _ => None,
        };
        self.tally.items.extend(outside(0, 0));
        self.tally.add(node, &mut self.pairs, ends);
        self.tally.items.extend(outside(1, column.gap().saturating_sub(1)));
        if let (Rest::At(common), false) = (rest, is_whole) {
            self.tally.add_rest(node, common);
        }
        found.extend(self.best(at, column, node, least));
    }

    #[inline(always)]
    fn best(&mut self, at: u32, column: &Column, node: &Node, least: Least) -> Option<Split> {
        if column.levels > 0 {
            return self.best_levels(at, node, least);
        }
        let items = &self.tally.items;
        let gaps = items.iter().rev().take_while(|item| item.rank == column.gap()).count();
        let mut best = self.scanner.best(node, items, least).map(|cut| (cut, &items[..], (gaps > 0).then_some(false)));
        if gaps > 0 {
            self.turned.clone_from(items);
            self.turned.rotate_right(gaps);
            let other = self.scanner.best(node, &self.turned, least).filter(|cut| cut.at > gaps);
            if let Some(cut) = other.filter(|cut| best.is_none_or(|best| cut.gain > best.0.gain)) {
                best = Some((cut, &self.turned, Some(true)));
            }
        }
        let (cut, items, gaps_left) = best?;
        Some(Split::new(at, cut, Rule::Below(items[cut.at - 1].rank, items[cut.at].rank, gaps_left)))
    }

    /// For a quantity or two classes, the best division cuts the levels in order of their means (Fisher, 1958).
    fn best_levels(&mut self, column: u32, node: &Node, least: Least) -> Option<Split> {
        let mut levels: Vec<(f64, &[Item])> =
            self.tally.items.chunk_by(|a, b| a.rank == b.rank).map(|own| (0.0, own)).collect();
        let mut slots: Vec<usize> = (0..node.slots.len()).filter(|&slot| node.slots[slot].count > 0).collect();
        slots.sort_by(|&a, &b| node.slots[b].weight.total_cmp(&node.slots[a].weight));
        let tries_all = slots.len() > 2 && levels.len() <= FEW_LEVELS;
        let orders = match slots.len() {
            _ if tries_all => (1 << (levels.len() - 1)) - 1,
            ..3 => 1,
            classes => classes.min(MOST_ORDERS),
        };
        let mut best: Option<Split> = None;
        for order in 0..orders {
            let slot = slots.get(order).copied();
            levels.sort_unstable_by_key(|level| level.1[0].rank);
            for (at, (key, own)) in levels.iter_mut().enumerate() {
                let part = |item: &Item| match node.slots.len() {
                    1 => item.sums.value,
                    _ => item.sums.weight * f64::from(Some(item.slot as usize) == slot),
                };
                *key = match tries_all {
                    true => ((order + 1) >> at & 1) as f64,
                    false => own.iter().map(part).sum::<f64>() / own.iter().map(|item| item.sums.weight).sum::<f64>(),
                };
            }
            levels.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.turned.clear();
            levels.iter().for_each(|level| self.turned.extend_from_slice(level.1));
            let cut = self.scanner.best(node, &self.turned, least);
            if let Some(cut) = cut.filter(|cut| best.as_ref().is_none_or(|best| cut.gain > best.gain)) {
                let first_right = levels.iter().position(|level| level.1[0].rank == self.turned[cut.at].rank)?;
                let sides = levels.iter().enumerate().map(|(at, level)| (level.1[0].rank, at < first_right));
                best = Some(Split::new(column, cut, Rule::Among(sides.collect())));
            }
        }
        best
    }
}

/// A number by which the node ranks a column at random.
pub(super) fn luck(table: &Ranked, node: &Node, column: u32) -> u64 {
    mix(mix(node.seed ^ u64::from(table.column_map.get_original(column))))
}

/// The best of the columns' splits. Luck decides between those that are equal but for rounding.
pub(super) fn choose(table: &Ranked, found: &mut Vec<Split>, node: &Node, criterion: Criterion) -> Option<Split> {
    let mean = found.iter().map(|split| split.gain).sum::<f64>() / found.len() as f64;
    let merit = |split: &Split| match criterion {
        // Only a gain that is at least the mean counts, or a lopsided cut would win by its low entropy.
        Criterion::GainRatio if split.gain < mean * (1.0 - 1e-9) => 0.0,
        Criterion::GainRatio => {
            let (whole, left) = (node.total.weight, split.left_weight);
            split.gain / (x_log_x(whole) - x_log_x(left) - x_log_x(whole - left)).max(f64::MIN_POSITIVE)
        }
        _ => split.gain,
    };
    let enough = found.iter().map(merit).fold(0.0, f64::max) * (1.0 - 1e-9);
    let best = (0..found.len())
        .filter(|&at| merit(&found[at]) >= enough)
        .min_by_key(|&at| luck(table, node, found[at].column));
    best.map(|at| found.swap_remove(at))
}
