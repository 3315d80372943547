//! What a tree predicts, and the leaf that some rows make.

use super::nodes::Tree;
use super::scan::{Criterion, x_log_x};
use super::tally::{Sample, Sums};

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// Each row's class, and the number of classes.
    Classes(&'a [u32], usize),
    Values(&'a [f64]),
}

impl Targets<'_> {
    /// The number of values in a node.
    pub(super) fn count_outputs(self) -> usize {
        if let Targets::Classes(_, class_count) = self { class_count } else { 1 }
    }

    /// The number of sums by which a split is judged.
    pub(super) fn slots(self, criterion: Criterion) -> usize {
        match self {
            Targets::Classes(_, classes) if classes > 2 || criterion != Criterion::Gini => classes,
            _ => 1,
        }
    }

    /// Fills `slots`, and gives their total and the `span` of `Node`.
    pub(super) fn add_leaf(
        self,
        criterion: Criterion,
        tree: &mut Tree,
        samples: &mut [Sample],
        slots: &mut Vec<Sums>,
    ) -> (Sums, f64) {
        let (mut total, mut first_class) = (Sums::default(), 0.0);
        slots.clear();
        slots.resize(self.slots(criterion), total);
        let classes = match self {
            Targets::Values(values) => {
                // Sums about one of the node's own targets keep their digits, whatever the offset.
                let (centre, mut low, mut high) = (values[samples[0].row as usize], 0.0, 0.0);
                for sample in samples.iter_mut() {
                    let value = values[sample.row as usize] - centre;
                    sample.value = sample.weight * value;
                    (low, high) = (if value < low { value } else { low }, if value > high { value } else { high });
                    total += sample.sums();
                }
                let mean = total.value / total.weight;
                let squares =
                    samples.iter().map(|sample| (sample.value - sample.weight * mean).powi(2) / sample.weight);
                tree.push_leaf(squares.sum::<f64>() / total.weight, total.count, total.weight);
                tree.values.push(centre + mean);
                slots[0] = total;
                return (total, high - low);
            }
            Targets::Classes(_, classes) => classes,
        };
        let start = tree.values.len();
        if let [slot] = &mut slots[..] {
            for sample in samples.iter() {
                total += sample.sums();
                first_class += sample.weight - sample.value;
            }
            *slot = total;
            tree.values.extend(&[first_class, total.value][..classes]);
        } else {
            samples.iter().for_each(|sample| slots[sample.slot as usize] += sample.sums());
            slots.iter().for_each(|&slot| total += slot);
            tree.values.extend(slots.iter().map(|slot| slot.weight));
        }
        let shares = &mut tree.values[start..];
        let (is_pure, whole) = (shares.iter().filter(|&&weight| weight > 0.0).count() < 2, shares.iter().sum::<f64>());
        shares.iter_mut().for_each(|share| *share /= whole);
        let impurity = match criterion {
            Criterion::Gini => shares.iter().map(|share| share * (1.0 - share)).sum(),
            _ => 0.0 - shares.iter().copied().map(x_log_x).sum::<f64>(),
        };
        tree.push_leaf(impurity, total.count, total.weight);
        (total, f64::from(!is_pure))
    }
}
