//! A fitted model as plain arrays, in terms of the caller's rows.

use super::formulation::{Summary, Term};
use super::samples::Samples;
use super::{Scheme, Targets};
use crate::Result;
use crate::memory::{Headroom, zeros};

pub struct Model {
    /// The rows that are support vectors, by class and then in order.
    pub support: Vec<u32>,
    /// The number of support vectors in each class.
    pub counts: Vec<usize>,
    /// `Scheme::coefficient_rows` rows, with a column for each support vector.
    pub coefficients: Vec<f64>,
    /// The slacks that are not zero, each with its place in a table that has a row for each of the caller's and a
    /// column for each row of coefficients.
    pub slacks: Vec<(u64, f64)>,
    pub machines: Vec<Summary>,
    /// For a linear kernel, the nonzeros of each machine's weight vector.
    pub weight_vectors: Vec<Vec<(u32, f64)>>,
    pub gamma: f64,
}

/// Coefficients to start from, laid out as in `Model`. Any values are safe: they only change the time taken.
#[derive(Clone, Copy)]
pub struct WarmStart<'a> {
    pub support: &'a [u32],
    pub coefficients: &'a [f64],
}

impl Model {
    /// Shares each sample's coefficient among the rows that it stands for, filling one before starting the next.
    pub(super) fn assemble(
        samples: &Samples,
        targets: &Targets,
        weights: &[f64],
        scheme: Scheme,
        machines: Vec<(Summary, Vec<Term>)>,
    ) -> Result<Self> {
        let terms = machines.iter().flat_map(|machine| &machine.1);
        let member_count: usize = terms.map(|term| samples.members(term.sample).len()).sum();
        // For `entries` and `slacks`, with their spare capacity.
        let _headroom = Headroom::reserve(96 * member_count)?;
        let mut entries = Vec::with_capacity(machines.iter().map(|machine| machine.1.len()).sum());
        let mut slacks = Vec::new();
        let mut columns = zeros::<u32>(weights.len())?;
        for (contest, (_, terms)) in scheme.contests().into_iter().zip(&machines) {
            for term in terms {
                let mut left = term.coefficient;
                let members = samples.members(term.sample);
                let table_row = scheme.row(contest, targets.class(members[0] as usize));
                let place = |row: u32| u64::from(row) * scheme.coefficient_rows() as u64 + table_row as u64;
                slacks.extend(members.iter().filter(|_| term.slack > 0.0).map(|&row| (place(row), term.slack)));
                for (at, &row) in members.iter().enumerate().filter(|_| term.coefficient != 0.0) {
                    let room = term.bound * (weights[row as usize] / samples.weights[term.sample as usize]);
                    let is_last = at + 1 == members.len() || left.abs() <= room.abs() + 1e-12 * term.coefficient.abs();
                    let filled = !is_last || left.abs() >= room.abs() * (1.0 - 1e-9);
                    let share = if filled { room } else { left };
                    entries.push((table_row, row, share));
                    columns[row as usize] = 1;
                    left -= share;
                    if is_last {
                        break;
                    }
                }
            }
        }
        let mut support: Vec<u32> = (0..weights.len() as u32).filter(|&row| columns[row as usize] == 1).collect();
        support.sort_by_key(|&row| targets.class(row as usize));
        let mut counts = vec![0; targets.classes()];
        for (&row, column) in support.iter().zip(0..) {
            columns[row as usize] = column;
            counts[targets.class(row as usize)] += 1;
        }
        let mut coefficients = zeros(scheme.coefficient_rows() * support.len())?;
        for (table_row, row, share) in entries {
            coefficients[table_row * support.len() + columns[row as usize] as usize] = share;
        }
        let machines = machines.into_iter().map(|machine| machine.0).collect();
        Ok(Self { support, counts, coefficients, slacks, machines, weight_vectors: Vec::new(), gamma: 0.0 })
    }
}
