//! Kernel rows that cost more to compute than to read.

use memmap2::MmapMut;

use crate::Result;
use crate::kernel::{Block, fill};
use crate::memory::pages;
use crate::parallel::ExecutionContext;
use crate::simd::Real;

const ABSENT: u32 = u32::MAX;
/// Memory is claimed this much at a time, and touched only as it is filled.
const SHELF_BYTES: usize = 256 << 20;

/// Rows of the kernel matrix over one set of columns. When it is full it starts afresh on the rows then active, so it
/// holds more rows as the problem shrinks, and in the end the whole of what is left.
pub(super) struct Cache<'a, T> {
    bytes: usize,
    block: Option<Box<dyn Block<T> + 'a>>,
    /// For each of the problem's rows, its column.
    columns: Vec<u32>,
    /// For each of the problem's rows, its place in the order of arrival.
    places: Vec<u32>,
    shelves: Vec<MmapMut>,
    width: usize,
    rows_per_shelf: usize,
    held: usize,
}

impl<'a, T: Real> Cache<'a, T> {
    pub fn new(rows: usize, bytes: usize) -> Self {
        Self {
            bytes,
            block: None,
            columns: vec![ABSENT; rows],
            places: vec![ABSENT; rows],
            shelves: Vec::new(),
            width: 0,
            rows_per_shelf: 1,
            held: 0,
        }
    }

    pub fn restart(&mut self, rows: &[u32], block: Box<dyn Block<T> + 'a>) {
        let width = block.width();
        let rows_per_shelf =
            (SHELF_BYTES.min(self.bytes) / (size_of::<T>() * width.max(1))).clamp(1, self.places.len());
        *self = Self { block: Some(block), width, rows_per_shelf, ..Self::new(self.columns.len(), self.bytes) };
        rows.iter().zip(0..).for_each(|(&row, column)| self.columns[row as usize] = column);
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows of this width fit.
    pub fn capacity(&self, width: usize) -> usize {
        self.bytes / (size_of::<T>() * width.max(1))
    }

    pub fn has_room_for(&self, rows: &[u32]) -> bool {
        self.held + self.missing(rows).len() <= self.capacity(self.width())
    }

    /// The column of each of `rows`, if all have one.
    pub fn columns_of(&self, rows: &[u32]) -> Option<Vec<u32>> {
        let columns: Vec<u32> = rows.iter().map(|&row| self.columns[row as usize]).collect();
        (!columns.contains(&ABSENT)).then_some(columns)
    }

    pub fn row(&self, row: u32) -> Option<&[T]> {
        let (place, width, per_shelf) = (self.places[row as usize] as usize, self.width, self.rows_per_shelf);
        let shelf = self.shelves.get(place / per_shelf)?;
        Some(&bytemuck::cast_slice(shelf)[place % per_shelf * width..][..width])
    }

    pub fn missing(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().copied().filter(|&row| self.places[row as usize] == ABSENT).collect()
    }

    /// Computes and keeps `rows`, which the block knows by their entries in `numbers`.
    pub fn compute(
        &mut self,
        context: &ExecutionContext,
        cost: usize,
        mut rows: &[u32],
        numbers: &[u32],
    ) -> Result<()> {
        let (width, per_shelf) = (self.width, self.rows_per_shelf);
        while let Some(block) = self.block.as_deref().filter(|_| !rows.is_empty()) {
            let (shelf, first) = (self.held / per_shelf, self.held % per_shelf);
            if first == 0 {
                self.shelves.push(pages(per_shelf * width * size_of::<T>())?);
            }
            let (now, later) = rows.split_at(rows.len().min(per_shelf - first));
            let values = &mut bytemuck::cast_slice_mut(&mut self.shelves[shelf])[first * width..][..now.len() * width];
            fill(context, block, cost, &now.iter().map(|&row| numbers[row as usize]).collect::<Vec<_>>(), values)?;
            now.iter().zip(self.held as u32..).for_each(|(&row, place)| self.places[row as usize] = place);
            self.held += now.len();
            rows = later;
        }
        Ok(())
    }
}
