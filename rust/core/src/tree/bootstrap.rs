//! Drawing rows with replacement.

use crate::Result;
use crate::error::require;
use crate::memory::{Headroom, zeros};

pub struct Bootstrap {
    /// The rows that have weight and, unless they all have the same, their running total.
    rows: Vec<u32>,
    totals: Vec<f64>,
    all_rows: usize,
    draws: usize,
}

impl Bootstrap {
    /// A row's chance is in proportion to its weight.
    pub fn new(weights: &[f64], draws: usize) -> Result<Self> {
        // For `rows` and `totals`, with their spare capacity.
        let _headroom = Headroom::reserve(24 * weights.len())?;
        let rows: Vec<u32> = (0..weights.len() as u32).filter(|&row| weights[row as usize] > 0.0).collect();
        require(!rows.is_empty() && (1..1 << 32).contains(&draws), "a sample needs rows, and under 2^32 draws")?;
        let own = || rows.iter().map(|&row| weights[row as usize]);
        let running = own().scan(0.0, |total, weight| {
            *total += weight;
            Some(*total)
        });
        let totals =
            if own().all(|weight| weight == weights[rows[0] as usize]) { Vec::new() } else { running.collect() };
        Ok(Self { rows, totals, all_rows: weights.len(), draws })
    }

    /// How often each row is drawn.
    pub fn counts(&self, seed: u64) -> Result<Vec<f64>> {
        let (mut counts, mut random) = (zeros::<f64>(self.all_rows)?, fastrand::Rng::with_seed(seed));
        for _ in 0..self.draws {
            let at = if let Some((whole, totals)) = self.totals.split_last() {
                let point = random.f64() * whole;
                totals.partition_point(|&total| total <= point)
            } else {
                random.u64(..self.rows.len() as u64) as usize
            };
            counts[self.rows[at] as usize] += 1.0;
        }
        Ok(counts)
    }
}

/// For each class, the factor that gives all that are present the same weight.
pub(super) fn balancing(labels: &[u32], classes: usize, weights: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; classes];
    labels.iter().zip(weights).for_each(|(&label, weight)| totals[label as usize] += weight);
    let mean = totals.iter().sum::<f64>() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
    totals.iter().map(|&total| if total > 0.0 { mean / total } else { 0.0 }).collect()
}
