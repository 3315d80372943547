//! Ruling out most of a column's cuts without sorting, where a node has one slot.
//!
//! A cut's gain goes as `D² / (left weight × right weight)`, where `D` sums the weighted deviations on its left. Within
//! a bin of ranks, `D` can stray no further than the bin's deviations of one sign. The cuts between bins give a gain
//! that is sure to be reached, so only the bins whose bound reaches it need a closer look. The search stays exact.

use super::ranked::{Cells, Ranked};
use super::scan::Least;
use super::sort::{Pair, pair};
use super::tally::{Node, Sample, Sums};
use crate::simd::{collect_within, vectorized};

const MOST_BINS: usize = 2048;
const PROBES: usize = 12;
/// The rows that a node needs for this to pay.
pub(super) const FEWEST_ROWS: usize = 64;

pub(super) enum Window {
    /// The column does not suit the method.
    Unknown,
    Closed,
    /// The sums of the rows below the window, and of those above.
    Open([Sums; 2]),
}

/// A bin that straddled two cache lines would stall the next row that falls in it.
#[repr(align(64))]
struct Aligned([[f64; 4]; MOST_BINS]);

pub(super) struct Bins {
    /// Weight, value, count, and the sum of the deviations' magnitudes.
    sums: Box<Aligned>,
    /// Each of those sums over the bins before each bin.
    before: Box<[[f64; MOST_BINS + 1]; 4]>,
    /// Each row's bin.
    places: Vec<u16>,
    inside: Vec<u32>,
    /// The bins in use; none if the column does not suit.
    count: usize,
}

impl Default for Bins {
    fn default() -> Self {
        let (sums, before) = (Box::new(Aligned([[0.0; 4]; MOST_BINS])), Box::new([[0.0; MOST_BINS + 1]; 4]));
        Self { sums, before, places: Vec::new(), inside: Vec::new(), count: 0 }
    }
}

impl Bins {
    /// Bins a column, if it suits the method. Gives a gain that is sure, in the units of the formula above.
    #[inline(always)]
    pub fn survey(&mut self, table: &Ranked, column: u32, node: &Node, least: Least) -> f64 {
        let own = &table.columns[column as usize];
        let is_plain = own.levels == 0 && !own.has_gaps && own.gap() >= 32 && !matches!(own.cells, Cells::Listed(..));
        self.count = 0;
        if !is_plain {
            return 0.0;
        }
        self.count = self.fill(table, column, node);
        self.best_between_bins(node, least)
    }

    /// Puts in `pairs` the rows of the column last surveyed among which a cut could reach `floor`.
    #[inline(always)]
    pub fn window(&mut self, table: &Ranked, column: u32, node: &Node, floor: f64, pairs: &mut Vec<Pair>) -> Window {
        let (samples, count) = (node.samples, self.count);
        if count == 0 {
            return Window::Unknown;
        }
        let Some((first, last)) = self.open(node, floor * (1.0 - 1e-6)) else { return Window::Closed };
        self.inside.clear();
        vectorized!(simd => collect_within(simd, &self.places[..samples.len()], first..=last, &mut self.inside));
        pairs.resize(self.inside.len(), 0);
        let (pairs, inside) = (&mut pairs[..], &self.inside[..]);
        table.visit(
            column,
            inside,
            |&place| samples[place as usize].row,
            move |at, &place, rank| pairs[at] = pair(rank, place as usize),
        );
        let [weights, values, counts, _] = &*self.before;
        let sums = |at: usize| Sums { weight: weights[at], value: values[at], count: counts[at] as u32 };
        Window::Open([sums(first.into()), sums(count) - sums(usize::from(last) + 1)])
    }

    /// Gives the number of bins. They span the ranks of a few rows, and the two at the ends take what lies beyond.
    #[inline(always)]
    fn fill(&mut self, table: &Ranked, column: u32, node: &Node) -> usize {
        let (samples, mut lowest, mut highest) = (node.samples, u32::MAX, 0);
        let probes: [u32; PROBES] = std::array::from_fn(|at| samples[at * samples.len() / PROBES].row);
        table.visit(
            column,
            &probes,
            |&row| row,
            |_, _, rank| (lowest, highest) = (lowest.min(rank), highest.max(rank)),
        );
        let margin = highest - lowest;
        let (lowest, highest) =
            (lowest.saturating_sub(margin), table.columns[column as usize].gap().min(highest.saturating_add(margin)));
        let wanted = samples.len().min(256 + samples.len() / 8).min(MOST_BINS).ilog2();
        let shift = (u32::BITS - (highest - lowest).leading_zeros()).saturating_sub(wanted);
        let (last, mean) = ((highest - lowest) >> shift, node.total.value / node.total.weight);
        self.sums.0[..=last as usize].fill([0.0; 4]);
        self.places.resize(samples.len(), 0);
        let (sums, places) = (&mut self.sums.0, &mut self.places[..samples.len()]);
        table.visit(
            column,
            samples,
            |sample| sample.row,
            #[inline(always)]
            move |at, &Sample { weight, value, .. }, rank| {
                let bin = (rank.saturating_sub(lowest) >> shift).min(last) as u16;
                let (sums, terms) =
                    (&mut sums[usize::from(bin) % MOST_BINS], [weight, value, 1.0, (value - mean * weight).abs()]);
                *sums = std::array::from_fn(|at| sums[at] + terms[at]);
                places[at] = bin;
            },
        );
        last as usize + 1
    }

    /// Also fills `before`.
    #[inline(always)]
    fn best_between_bins(&mut self, node: &Node, least: Least) -> f64 {
        let (total, count) = (node.total, self.count.min(MOST_BINS));
        let ([weights, values, counts, magnitudes], mut running) = (&mut *self.before, [0.0; 4]);
        for (at, bin) in self.sums.0[..count].iter().enumerate() {
            running = std::array::from_fn(|at| running[at] + bin[at]);
            [weights[at + 1], values[at + 1], counts[at + 1], magnitudes[at + 1]] = running;
        }
        let (mean, lightest, fewest) = (total.value / total.weight, least.lightest(total), f64::from(least.count));
        let (deviation, right) = (|at: usize| values[at] - mean * weights[at], |at: usize| total.weight - weights[at]);
        let sure = (1..count).fold(0, |sure, at| {
            let is_allowed = (weights[at] >= 2.0 * lightest)
                & (right(at) >= 2.0 * lightest)
                & (counts[at] >= fewest)
                & (f64::from(total.count) - counts[at] >= fewest);
            let gain = deviation(at).powi(2) / (weights[at] * right(at));
            sure.max(if is_allowed { gain.to_bits() } else { 0 })
        });
        f64::from_bits(sure)
    }

    /// The first and the last bin in which a cut may gain as much as is `sure`.
    #[inline(always)]
    fn open(&self, node: &Node, sure: f64) -> Option<(u16, u16)> {
        let (total, count, [weights, values, counts, magnitudes]) =
            (node.total, self.count.min(MOST_BINS), &*self.before);
        let mean = total.value / total.weight;
        let (deviation, right) = (|at: usize| values[at] - mean * weights[at], |at: usize| total.weight - weights[at]);
        // Masked maxima, unlike a conditional minimum, compile to vector code.
        let (mut from_end, mut past_last) = (0_u64, 0_u64);
        for at in 0..count {
            let (middle, stray) =
                ((deviation(at) + deviation(at + 1)) / 2.0, (magnitudes[at + 1] - magnitudes[at]) / 2.0);
            let reach = middle.abs() + stray + 1e-12 * node.span * total.weight;
            let ends = [weights[at] * right(at), weights[at + 1] * right(at + 1)];
            let within = reach * reach >= sure * if ends[0] < ends[1] { ends[0] } else { ends[1] };
            // Near an end that bound is useless, but `D` is at most a side's weight times the largest deviation.
            let heavier = if weights[at] > right(at + 1) { weights[at] } else { right(at + 1) };
            let is_open = within & (reach * node.span >= sure * heavier) & (counts[at + 1] > counts[at]);
            let mask = u64::from(is_open).wrapping_neg();
            (from_end, past_last) = (from_end.max((count - at) as u64 & mask), past_last.max((at + 1) as u64 & mask));
        }
        (past_last > 0).then(|| ((count as u64 - from_end) as u16, past_last as u16 - 1))
    }
}
