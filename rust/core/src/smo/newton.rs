//! Newton's method on the free variables, for blocks so ill conditioned that pairwise steps only crawl.
//!
//! With `K + ridge = L Lᵀ`, the step is `L⁻ᵀ y`, where `y = -L⁻¹ g` less its components along `L⁻¹ a` for each
//! constraint `aᵀ step = 0`. A variable that reaches a bound adds one constraint, so one factorisation serves until a
//! full step fits. Along a direction without curvature, the ridge makes the step long enough to reach a bound.

use crate::Result;
use crate::cholesky::Factor;
use crate::parallel::ExecutionContext;
use crate::simd::{add_multiple, dot, vectorized};

pub(super) struct FreeSet {
    pub gradient: Vec<f64>,
    /// How far each variable can fall, as a negative number, and rise.
    pub room: Vec<(f64, f64)>,
    /// The first variable of the second group, or the number of variables.
    pub second_group: usize,
}

impl FreeSet {
    /// The rough cost of `minimise`, in processor cycles.
    pub fn cost(variables: usize) -> u64 {
        let count = variables as u64;
        10_000 + count * count * (20 + count / 24)
    }

    /// A step for each variable, or `None` if the kernel is not positive definite here.
    pub fn minimise(
        &self,
        context: &ExecutionContext,
        kernel: impl Fn(usize, usize) -> f64,
        rounding: f64,
    ) -> Result<Option<Vec<f64>>> {
        let count = self.gradient.len();
        if count < 2 {
            return Ok(None);
        }
        let Some(factor) = Factor::new(count, kernel, rounding)? else { return Ok(None) };
        let groups = [0..self.second_group, self.second_group..count];
        let mut aim: Vec<f64> = self.gradient.iter().map(|gradient| -gradient).collect();
        factor.solve_forward(&mut aim, 0);
        let mut constraints = Vec::new();
        for group in groups.iter().filter(|group| !group.is_empty()) {
            constrain(&factor, group.clone(), &mut constraints, &mut aim);
        }
        let (mut steps, mut moving) = (vec![0.0; count], vec![true; count]);
        while constraints.len() < count {
            context.check_cancelled()?;
            let mut direction = aim.clone();
            factor.solve_backward(&mut direction);
            // The constraints hold only to within the factor's conditioning, so they are imposed again.
            for group in &groups {
                let members = || group.clone().filter(|&a| moving[a]);
                let mean = members().map(|a| direction[a]).sum::<f64>() / members().count().max(1) as f64;
                group.clone().for_each(|a| direction[a] = if moving[a] { direction[a] - mean } else { 0.0 });
            }
            let bound = |a: usize| if direction[a] < 0.0 { self.room[a].0 } else { self.room[a].1 };
            let (mut length, mut blocked) = (1.0, None);
            for a in (0..count).filter(|&a| direction[a] != 0.0) {
                let reach = (bound(a) - steps[a]) / direction[a];
                if reach < length {
                    (length, blocked) = (reach.max(0.0), Some(a));
                }
            }
            add_multiple(&mut steps, length, &direction);
            let Some(a) = blocked else { break };
            (steps[a], moving[a]) = (bound(a), false);
            aim.iter_mut().for_each(|aim| *aim *= 1.0 - length);
            constrain(&factor, a..a + 1, &mut constraints, &mut aim);
        }
        Ok(Some(steps))
    }
}

/// Holds the sum of `members` still: extends the orthonormal `constraints`, and projects `aim`.
fn constrain(factor: &Factor, members: std::ops::Range<usize>, constraints: &mut Vec<Vec<f64>>, aim: &mut [f64]) {
    let mut normal = vec![0.0; aim.len()];
    normal[members.clone()].fill(1.0);
    factor.solve_forward(&mut normal, members.start);
    vectorized!(simd => {
        for earlier in constraints.iter() {
            let along = dot(simd, earlier, &normal);
            add_multiple(&mut normal, -along, earlier);
        }
        let scale = dot(simd, &normal, &normal).sqrt().recip();
        normal.iter_mut().for_each(|value| *value = if scale.is_finite() { *value * scale } else { 0.0 });
        let along = dot(simd, &normal, aim);
        add_multiple(aim, -along, &normal);
    });
    constraints.push(normal);
}
