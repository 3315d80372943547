//! An inverted index, for products with very sparse points.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::filled;
use crate::simd::Real;
use crate::{Error, Result};

/// For each coordinate, the points that use it, in order. Its size does not depend on the number of dimensions.
pub struct Postings<T> {
    lists: FxHashMap<u32, Range<usize>>,
    entries: Vec<(u32, T)>,
    points: usize,
}

impl<T: Real> Postings<T> {
    /// Each point is its `(coordinate, value)`s.
    pub fn new(
        points: impl ExactSizeIterator<Item = impl Iterator<Item = (u32, T)>> + Clone,
        dimensions: usize,
    ) -> Result<Self> {
        let mut lists = FxHashMap::<u32, Range<usize>>::default();
        let out_of_memory = |count: usize| Error::OutOfMemory(count * size_of::<(u32, Range<usize>)>());
        let capacity = (8 * points.len()).min(dimensions).min(1 << 20);
        lists.try_reserve(capacity).map_err(|_| out_of_memory(capacity))?;
        for (coordinate, _) in points.clone().flatten() {
            lists.try_reserve(1).map_err(|_| out_of_memory(2 * lists.len()))?;
            lists.entry(coordinate).or_default().end += 1;
        }
        let mut total = 0;
        for list in lists.values_mut() {
            (*list, total) = (total..total, total + list.end);
        }
        let mut entries = filled(total, (0, T::ZERO))?;
        for (position, point) in points.clone().enumerate() {
            for (k, value) in point {
                let list = lists.entry(k).or_default();
                entries[list.end] = (position as u32, value);
                list.end += 1;
            }
        }
        Ok(Self { lists, entries, points: points.len() })
    }

    /// The `(point, value)`s of one coordinate.
    #[inline]
    pub fn list(&self, coordinate: u32) -> &[(u32, T)] {
        self.lists.get(&coordinate).map_or(&[], |list| &self.entries[list.clone()])
    }

    /// Writes the products of `row` with the points from `first` on.
    pub fn products(&self, row: &[(u32, T)], first: usize, out: &mut [T]) {
        out.fill(T::ZERO);
        let whole = first == 0 && out.len() >= self.points;
        for &(k, coordinate) in row {
            let mut list = self.list(k);
            if !whole {
                list = &list[list.partition_point(|entry| (entry.0 as usize) < first)..];
                list = &list[..list.partition_point(|entry| (entry.0 as usize) < first + out.len())];
            }
            list.iter().for_each(|&(position, value)| out[position as usize - first] += coordinate * value);
        }
    }
}
