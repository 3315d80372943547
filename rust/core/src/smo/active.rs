//! The rows still in play, and those set aside by shrinking.

use super::gram::{Gram, Targets};
use super::state::{Extremes, State, Variable};
use crate::Result;
use crate::simd::{Real, padded, vectorized};

/// Rows are set aside only in lots of at least this share, since the rest must then be packed again.
const WORTH_SHRINKING: f64 = 0.2;

/// The active rows, with their outputs and barriers side by side for vector scans.
pub(super) struct Active<'a, T> {
    targets: Targets<'a, T>,
    pub outputs: Vec<f64>,
    /// For each group, `[rise, fall]`. `rise + output` is the row's lowest gradient that can rise, and `fall - output`
    /// is minus its highest that can fall. Infinity means that there is none.
    pub offsets: Vec<[Vec<f64>; 2]>,
    /// For each active row of the problem, its place here.
    places: Vec<u32>,
    set_aside: Vec<Lot>,
}

/// Rows set aside together. Their outputs, in `State`, are right for the coefficients of that moment.
struct Lot {
    rows: Vec<u32>,
    /// The coefficients then of the rows that stayed active, which alone can have changed since.
    snapshot: Vec<(u32, f64)>,
}

impl<'a, T: Real> Active<'a, T> {
    pub fn all(state: &State) -> Self {
        let rows = state.outputs.len();
        let mut outputs = Vec::with_capacity(padded(rows));
        outputs.extend_from_slice(&state.outputs);
        outputs.resize(padded(rows), 0.0);
        let problem = state.problem;
        let offsets_of = |group: usize| {
            let (mut rise, mut fall) = (vec![f64::INFINITY; padded(rows)], vec![f64::INFINITY; padded(rows)]);
            vectorized!(_ => for first in state.layers() {
                for (variable, offsets) in state.layer(first).zip(rise.iter_mut().zip(&mut fall)) {
                    include(variable, group, offsets);
                }
            });
            [rise, fall]
        };
        let offsets = (0..problem.groups()).map(offsets_of).collect();
        let places: Vec<u32> = (0..rows as u32).collect();
        Self { targets: Targets::lasting(places.clone()), outputs, offsets, places, set_aside: Vec::new() }
    }

    pub fn rows(&self) -> &[u32] {
        &self.targets.rows
    }

    pub fn is_whole(&self) -> bool {
        self.set_aside.is_empty()
    }

    #[inline]
    pub fn place(&self, row: usize) -> usize {
        self.places[row] as usize
    }

    #[inline]
    pub fn gradient(&self, state: &State, variable: usize) -> f64 {
        self.outputs[self.place(state.problem.row_of(variable))] + state.problem.linear[variable]
    }

    #[inline]
    pub fn update_offsets(&mut self, state: &State, row: usize) {
        let place = self.place(row);
        self.offsets.iter_mut().flatten().for_each(|offsets| offsets[place] = f64::INFINITY);
        for v in state.problem.variables_of(row) {
            let (linear, group) = (state.problem.linear[v], state.problem.group(v));
            let variable = Variable { can_rise: state.can_rise(v), can_fall: state.can_fall(v), linear, group };
            let [rise, fall] = &mut self.offsets[group];
            include(variable, group, (&mut rise[place], &mut fall[place]));
        }
    }

    pub fn add_steps(&mut self, gram: &mut Gram<'a, T>, steps: &[(u32, f64)]) -> Result<()> {
        gram.add_products(steps, &mut self.targets, &mut self.outputs)
    }

    /// Sets aside the rows whose gradients lie more than `reach` on the safe side of their group's middle.
    /// Gives whether it did.
    pub fn shrink(&mut self, state: &mut State, groups: &[Extremes], reach: f64) -> bool {
        let count = self.rows().len();
        let mut stays = vec![false; count];
        let staying = vectorized!(_ => {
            for ([rise, fall], group) in self.offsets.iter().zip(groups) {
                let (above, below) = (group.middle() + reach, reach - group.middle());
                for ((stays, output), (rise, fall)) in stays.iter_mut().zip(&self.outputs).zip(rise.iter().zip(fall)) {
                    *stays |= (rise + output <= above) | (fall - output <= below);
                }
            }
            stays.iter().map(|&stays| u32::from(stays)).sum::<u32>() as usize
        });
        if staying == 0 || ((count - staying) as f64) < WORTH_SHRINKING * count as f64 {
            return false;
        }
        self.keep(state, &stays);
        true
    }

    /// Sets aside all but every `stride`th row. Each class is a run of rows, so both ends stay too, for a rare one.
    pub fn sample(&mut self, state: &mut State, stride: usize) {
        let mut stays = vec![false; self.rows().len()];
        stays.iter_mut().step_by(stride).for_each(|stays| *stays = true);
        stays.iter_mut().take(32).for_each(|stays| *stays = true);
        stays.iter_mut().rev().take(32).for_each(|stays| *stays = true);
        self.keep(state, &stays);
    }

    fn keep(&mut self, state: &mut State, stays: &[bool]) {
        let (kept, leaving) = split_places(stays);
        let rows_at =
            |places: &[u32]| places.iter().map(|&place| self.targets.rows[place as usize]).collect::<Vec<_>>();
        let (rows, left) = (rows_at(&kept), rows_at(&leaving));
        left.iter().zip(&leaving).for_each(|(&row, &place)| state.outputs[row as usize] = self.outputs[place as usize]);
        let snapshot = rows.iter().map(|&row| (row, state.coefficient(row as usize))).collect();
        self.set_aside.push(Lot { rows: left, snapshot });
        compact(&mut self.outputs, &kept, 0.0);
        self.offsets.iter_mut().flatten().for_each(|offsets| compact(offsets, &kept, f64::INFINITY));
        rows.iter().zip(0..).for_each(|(&row, place)| self.places[row as usize] = place);
        self.targets = Targets::lasting(rows);
    }

    /// Brings every output in `state` up to date.
    pub fn finish(self, gram: &mut Gram<'a, T>, state: &mut State) -> Result<()> {
        self.rows().iter().zip(&self.outputs).for_each(|(&row, &output)| state.outputs[row as usize] = output);
        drop(self.targets);
        for Lot { rows, mut snapshot } in self.set_aside {
            snapshot.iter_mut().for_each(|(row, value)| *value = state.coefficient(*row as usize) - *value);
            snapshot.retain(|step| step.1 != 0.0);
            let mut changes = vec![0.0; padded(rows.len())];
            let mut targets = Targets::passing(rows);
            gram.add_products(&snapshot, &mut targets, &mut changes)?;
            targets.rows.iter().zip(changes).for_each(|(&row, change)| state.outputs[row as usize] += change);
        }
        Ok(())
    }
}

/// Takes a variable into account in its row's offsets for a group.
#[inline(always)]
fn include(variable: Variable, group: usize, (rise, fall): (&mut f64, &mut f64)) {
    let (linear, is_member) = (variable.linear, variable.group == group);
    *rise = if is_member & variable.can_rise & (linear < *rise) { linear } else { *rise };
    *fall = if is_member & variable.can_fall & (-linear < *fall) { -linear } else { *fall };
}

/// The places where `stays` holds, and the others. It does not branch, since they alternate at random.
fn split_places(stays: &[bool]) -> (Vec<u32>, Vec<u32>) {
    let (mut kept, mut leaving) = (vec![0; stays.len() + 1], vec![0; stays.len() + 1]);
    let mut count = 0;
    for (place, &stays) in stays.iter().enumerate() {
        (kept[count], leaving[place - count]) = (place as u32, place as u32);
        count += usize::from(stays);
    }
    kept.truncate(count);
    leaving.truncate(stays.len() - count);
    (kept, leaving)
}

fn compact(values: &mut Vec<f64>, kept: &[u32], padding: f64) {
    kept.iter().enumerate().for_each(|(to, &from)| values[to] = values[from as usize]);
    values.truncate(kept.len());
    values.resize(padded(kept.len()), padding);
}
