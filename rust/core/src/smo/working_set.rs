//! Choosing the variables for a round: the free ones of the last round, and the worst violators.

use super::active::Active;
use super::state::{Extremes, State, nonzeros};
use crate::simd::{Real, bucket_minima, collect_below, padded, vectorized};

/// The sign that makes the best candidate the lowest, for rising and for falling.
const SIGNS: [f64; 2] = [1.0, -1.0];

pub(super) struct WorkingSet {
    /// Oldest first.
    pub variables: Vec<u32>,
    is_member: Vec<bool>,
    /// For each group and direction, the best key in each of some interleaved buckets of active rows.
    minima: Vec<[Vec<f64>; 2]>,
    candidates: Vec<(f64, u32)>,
}

impl WorkingSet {
    pub fn new(state: &State) -> Self {
        let (is_member, minima) =
            (vec![false; state.variables.len()], vec![Default::default(); state.problem.groups()]);
        // After a warm start, the free variables are the first to have to move.
        let variables =
            nonzeros(&state.variables).iter().filter(|term| state.is_free(term.0)).map(|term| term.0 as u32).collect();
        Self { variables, is_member, minima, candidates: Vec::new() }
    }

    /// Finds each group's extremes, and prepares for `add_violators(fresh)`.
    pub fn scan<T: Real>(&mut self, active: &Active<T>, fresh: usize) -> Vec<Extremes> {
        let buckets = padded(fresh);
        let groups = self.minima.iter_mut().zip(&active.offsets).map(|(minima, offsets)| {
            let [lowest, highest] = [0, 1].map(|side| {
                let minima = &mut minima[side];
                minima.resize(buckets, 0.0);
                vectorized!(simd => {
                    bucket_minima(simd, SIGNS[side], &active.outputs, &offsets[side], minima);
                });
                SIGNS[side] * minima.iter().fold(f64::INFINITY, |best, &key| if key < best { key } else { best })
            });
            Extremes { lowest, highest }
        });
        groups.collect()
    }

    /// Keeps the free variables, up to the `most` newest.
    pub fn keep_free(&mut self, state: &State, most: usize) {
        self.variables.iter().for_each(|&v| self.is_member[v as usize] = false);
        self.variables.retain(|&v| state.is_free(v as usize));
        self.variables.drain(..self.variables.len().saturating_sub(most));
        self.variables.iter().for_each(|&v| self.is_member[v as usize] = true);
    }

    pub fn add_all<T: Real>(&mut self, state: &State, active: &Active<T>) {
        active.rows().iter().flat_map(|&row| state.problem.variables_of(row as usize)).for_each(|v| self.add(v));
    }

    /// Adds up to `fresh` variables, evenly from each group and direction.
    ///
    /// The very worst violators lie close together, so that moving one cures the rest. While rows are mostly bound for
    /// their far bound, `spread` takes a sample of all the clear violators instead, and many more get there each round.
    pub fn add_violators<T: Real>(
        &mut self,
        state: &State,
        active: &Active<T>,
        groups: &[Extremes],
        fresh: usize,
        spread: bool,
    ) {
        let quota = fresh / (2 * groups.len());
        let levels: Vec<f64> =
            (0..groups.len()).map(|group| self.level(state, active, group).unwrap_or(groups[group].middle())).collect();
        let mut candidates = std::mem::take(&mut self.candidates);
        for (group, side) in (0..groups.len()).flat_map(|group| [(group, 0), (group, 1)]) {
            let (sign, offsets) = (SIGNS[side], &active.offsets[group][side]);
            // At least `quota` rows are as good as the bucket of that rank, and seldom many more.
            let worst = self.minima[group][side].select_nth_unstable_by(quota - 1, f64::total_cmp).1.min(f64::MAX);
            let clear = sign * levels[group] + 0.1 * (worst - sign * levels[group]);
            let spread = spread && clear > worst;
            candidates.clear();
            vectorized!(simd => collect_below(simd, sign, &active.outputs, offsets, if spread { clear } else { worst }, &mut candidates));
            narrow(&mut candidates, quota, spread.then_some(state.iterations as usize));
            for &(_, place) in &candidates {
                let can_move = |v| if side == 0 { state.can_rise(v) } else { state.can_fall(v) };
                let is_candidate = |&v: &usize| {
                    state.problem.group(v) == group
                        && can_move(v)
                        && sign * state.problem.linear[v] == offsets[place as usize]
                };
                if let Some(v) = state.problem.variables_of(active.rows()[place as usize] as usize).find(is_candidate) {
                    self.add(v);
                }
            }
        }
        self.candidates = candidates;
    }

    /// The mean gradient of a group's members.
    fn level<T: Real>(&self, state: &State, active: &Active<T>, group: usize) -> Option<f64> {
        let members = self.variables.iter().map(|&v| v as usize).filter(|&v| state.problem.group(v) == group);
        let (count, sum) = members.fold((0.0, 0.0), |(count, sum), v| (count + 1.0, sum + active.gradient(state, v)));
        (count > 0.0).then(|| sum / count)
    }

    fn add(&mut self, variable: usize) {
        if !std::mem::replace(&mut self.is_member[variable], true) {
            self.variables.push(variable as u32);
        }
    }
}

/// Keeps `quota` candidates: the best or, given a phase, an even sample that includes the very best.
fn narrow(candidates: &mut Vec<(f64, u32)>, quota: usize, phase: Option<usize>) {
    let count = candidates.len();
    if count <= quota {
        return;
    }
    if let Some(phase) = phase {
        let best = candidates.iter().fold(candidates[0], |best, &other| if other.0 < best.0 { other } else { best });
        (0..quota).for_each(|at| candidates[at] = candidates[(at * count + phase % count) / quota]);
        candidates[0] = best;
    } else if candidates.iter().any(|other| other.0 != candidates[0].0) {
        candidates.select_nth_unstable_by(quota - 1, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    }
    candidates.truncate(quota);
}
