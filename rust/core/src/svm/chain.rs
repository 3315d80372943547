//! What one fit leaves for the next on the same rows, weights and targets. It changes only the time that they take.

use super::formulation::Case;
use crate::kernel::{Held, Kernel};
use crate::smo::Known;

#[derive(Default)]
pub struct Chain {
    /// Whether enough fits will follow to repay holding the products of all the rows.
    pub(super) holds_products: bool,
    pub(super) held: Option<Held>,
    pub(super) last: Option<Link>,
}

/// The solutions of the last fit.
pub(super) struct Link {
    pub kernel: Kernel,
    pub rows: Vec<u32>,
    /// Infinite if the bounds do not depend on C.
    pub c: f64,
    /// `None` for a machine that needed no solving.
    pub machines: Vec<Option<Known>>,
}

impl Chain {
    pub fn new(holds_products: bool) -> Self {
        Self { holds_products, ..Self::default() }
    }
}

impl Link {
    /// A start for the same machine at another C. Coefficients at their bound tend to stay there, so they follow it;
    /// the free ones are nearer their new values if left alone.
    pub fn start(&self, machine: usize, cases: &[Case], c: f64) -> Option<(Vec<f64>, Known)> {
        let known = self.machines.get(machine)?.as_ref().filter(|known| known.coefficients.len() == cases.len())?;
        let ratio = if (c / self.c).is_normal() { c / self.c } else { 1.0 };
        let is_bound = |coefficient: f64, case: &Case| coefficient.abs() >= self.c * case.weight * (1.0 - 1e-12);
        let pairs = || known.coefficients.iter().copied().zip(cases);
        let bound = pairs().filter(|&(value, case)| is_bound(value, case)).count();
        let support = pairs().filter(|pair| pair.0 != 0.0).count();
        // Where few are at their bound, most of those are about to come free.
        let ratio = if 4 * bound > support { ratio } else { ratio.min(1.0) };
        let start = pairs().map(|(value, case)| if is_bound(value, case) { value * ratio } else { value }).collect();
        let mostly_bound = 2 * bound > support;
        Some((start, known.clone().scaled(if mostly_bound { ratio } else { 1.0 })))
    }
}
