//! The tile kernel: dot products of a few rows with a few panels, held in registers.
//!
//! Every product is one chain of multiply-adds in coordinate order, so its value does not depend on the tile's
//! shape, on its neighbours, or on which of its two points is the row.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Panels, Real};

pub const TILE_ROWS: usize = 6;

/// Whether a line is a single register. There are then 32 of them, and room for a tile four panels wide.
#[inline(always)]
fn line_is_register<S: Simd>() -> bool {
    S::f32s::LEN == 16
}

#[inline(always)]
fn tile<S: Simd, T: Real, const ROWS: usize, const PANELS: usize>(
    simd: S,
    mut rows: [(usize, &[T]); ROWS],
    mut panels: [&[T::Line]; PANELS],
    panel: usize,
    sink: &mut impl Sink<T>,
) {
    // Slices of one length need no bounds checks in the loop.
    let dimensions = panels[0].len();
    for (_, row) in &mut rows {
        *row = &row[..dimensions];
    }
    for panel in &mut panels {
        *panel = &panel[..dimensions];
    }
    let mut sums = [[T::splat(simd, T::ZERO); PANELS]; ROWS];
    for (sums, (number, _)) in sums.iter_mut().zip(rows) {
        *sums = sink.start(simd, number, panel);
    }
    for k in 0..dimensions {
        let mut columns = [T::splat(simd, T::ZERO); PANELS];
        for (column, panel) in columns.iter_mut().zip(panels) {
            *column = T::load(simd, &panel[k]);
        }
        for (sums, (_, row)) in sums.iter_mut().zip(rows) {
            let coordinate = T::splat(simd, row[k]);
            for (sum, column) in sums.iter_mut().zip(columns) {
                *sum = coordinate.mul_add(column, *sum);
            }
        }
    }
    // Unrolled by hand: a loop that the compiler left rolled would put the whole tile in memory.
    macro_rules! hand_over {
        ($($row:literal)*) => {$(
            if let (Some((number, _)), Some(sums)) = (rows.get($row), sums.get($row)) {
                sink.take(simd, *number, panel, *sums);
            }
        )*};
    }
    const { assert!(ROWS <= 6) };
    hand_over!(0 1 2 3 4 5);
}

#[inline(always)]
fn adjacent<T: Real, const PANELS: usize>(panels: &Panels<T>, first: usize) -> [&[T::Line]; PANELS] {
    let mut run = [panels.panel(first); PANELS];
    for (offset, panel) in run.iter_mut().enumerate() {
        *panel = panels.panel(first + offset);
    }
    run
}

/// Where products go, and what is done to them on the way, while they are still in registers.
pub trait Sink<T: Real> {
    /// What to add one row's products to, for adjacent panels of which the first is `panel` panels into the run.
    fn start<S: Simd, const PANELS: usize>(&self, simd: S, row: usize, panel: usize) -> [T::Vector<S>; PANELS];
    fn take<S: Simd, const PANELS: usize>(
        &mut self,
        simd: S,
        row: usize,
        panel: usize,
        products: [T::Vector<S>; PANELS],
    );
}

/// Hands `sink` the products of `count` rows with a run of panels. A row may be handed over more than once.
#[inline(always)]
pub fn dense_products<'a, S: Simd, T: Real>(
    simd: S,
    count: usize,
    row: impl Fn(usize) -> &'a [T],
    panels: &Panels<T>,
    run: Range<usize>,
    sink: &mut impl Sink<T>,
) {
    let mut first = 0;
    while first + 2 < count {
        // A short last tile repeats its last row.
        let mut rows = [(0, &[] as &[T]); TILE_ROWS];
        for (offset, slot) in rows.iter_mut().enumerate() {
            let number = (first + offset).min(count - 1);
            *slot = (number, row(number));
        }
        dense_rows::<S, T, TILE_ROWS>(simd, rows, panels, run.clone(), sink);
        first += TILE_ROWS;
    }
    for last in first..count {
        dense_rows::<S, T, 1>(simd, [(last, row(last))], panels, run.clone(), sink);
    }
}

#[inline(always)]
fn dense_rows<S: Simd, T: Real, const ROWS: usize>(
    simd: S,
    rows: [(usize, &[T]); ROWS],
    panels: &Panels<T>,
    run: Range<usize>,
    sink: &mut impl Sink<T>,
) {
    let mut at = 0;
    while line_is_register::<S>() && at + 4 <= run.len() {
        tile::<S, T, ROWS, 4>(simd, rows, adjacent(panels, run.start + at), at, sink);
        at += 4;
    }
    for at in at..run.len() {
        tile::<S, T, ROWS, 1>(simd, rows, adjacent(panels, run.start + at), at, sink);
    }
}

/// As `dense_products`, for rows given by their nonzeros. Skipping zeros changes no bit of the result.
#[inline(always)]
pub fn sparse_products<'a, S: Simd, T: Real>(
    simd: S,
    count: usize,
    row: impl Fn(usize) -> &'a [(u32, T)] + Copy,
    panels: &Panels<T>,
    run: Range<usize>,
    sink: &mut impl Sink<T>,
) {
    let mut at = 0;
    while line_is_register::<S>() && at + 8 <= run.len() {
        sparse_strip::<S, T, 8>(simd, count, row, adjacent(panels, run.start + at), at, sink);
        at += 8;
    }
    while at + 4 <= run.len() {
        sparse_strip::<S, T, 4>(simd, count, row, adjacent(panels, run.start + at), at, sink);
        at += 4;
    }
    for at in at..run.len() {
        sparse_strip::<S, T, 1>(simd, count, row, adjacent(panels, run.start + at), at, sink);
    }
}

#[inline(always)]
fn sparse_strip<'a, S: Simd, T: Real, const PANELS: usize>(
    simd: S,
    count: usize,
    row: impl Fn(usize) -> &'a [(u32, T)],
    panels: [&[T::Line]; PANELS],
    panel: usize,
    sink: &mut impl Sink<T>,
) {
    for index in 0..count {
        let mut sums: [_; PANELS] = sink.start(simd, index, panel);
        for &(k, coordinate) in row(index) {
            let coordinate = T::splat(simd, coordinate);
            for (sum, panel) in sums.iter_mut().zip(panels) {
                *sum = coordinate.mul_add(T::load(simd, &panel[k as usize]), *sum);
            }
        }
        sink.take(simd, index, panel, sums);
    }
}
