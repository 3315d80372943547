//! Allocation that reports failure where `Vec` would abort the process.

mod headroom;

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

pub use self::headroom::Headroom;
use self::headroom::record_allocation;
use crate::{Error, Result};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

pub fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let values = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory(bytes))?;
    record_allocation(bytes)?;
    Ok(values)
}

#[inline]
pub fn reserve<T>(values: &mut Vec<T>, extra: usize) -> Result<()> {
    let old_capacity = values.capacity();
    if extra <= old_capacity - values.len() {
        return Ok(());
    }
    values
        .try_reserve(extra)
        .map_err(|_| Error::OutOfMemory(extra.max(old_capacity).saturating_mul(size_of::<T>())))?;
    record_allocation((values.capacity() - old_capacity) * size_of::<T>())
}

#[inline]
pub fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    reserve(values, 1)?;
    values.push(value);
    Ok(())
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, items.len())?;
    values.extend(items);
    Ok(values)
}

pub fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    collect(values.iter().copied())
}

pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(value, len))
}

/// Zeroed memory straight from the system, for what is large and written once. It asks for huge pages: faulting in
/// small ones takes longer than computing a cheap kernel.
pub fn pages(bytes: usize) -> Result<MmapMut> {
    let bytes = if bytes < HUGE_PAGE { bytes } else { bytes.next_multiple_of(HUGE_PAGE) };
    let pages = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
    record_allocation(bytes)?;
    // This is only advice, which a system without huge pages turns down.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

/// Numbers that start on a cache line, so that no vector load straddles two.
pub struct Buffer<T> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Pod> Buffer<T> {
    pub fn zeros(len: usize) -> Result<Self> {
        let slack = CACHE_LINE / size_of::<T>();
        let mut storage = zeros::<T>(len.saturating_add(slack))?;
        let start = storage.as_ptr().align_offset(CACHE_LINE).min(slack);
        storage.truncate(start + len);
        Ok(Self { storage, start })
    }

    pub fn filled(len: usize, value: T) -> Result<Self> {
        let mut buffer = Self::zeros(len)?;
        buffer.fill(value);
        Ok(buffer)
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { storage: Vec::new(), start: 0 }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}

/// Zeroed numbers that start on a cache line and, if there are many, lie in huge pages.
pub enum Slab<T> {
    Small(Buffer<T>),
    Large(MmapMut, usize),
}

impl<T: Pod> Slab<T> {
    /// Zeros that will be read before they are written. Writing them now spares each page a second fault, which stalls
    /// every thread.
    pub fn for_sums(len: usize) -> Result<Self> {
        let mut slab = Self::zeros(len)?;
        slab.iter_mut().step_by(4096 / size_of::<T>()).for_each(|value| *value = std::hint::black_box(T::zeroed()));
        Ok(slab)
    }

    pub fn zeros(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        Ok(if bytes < HUGE_PAGE / 2 {
            Self::Small(Buffer::zeros(len)?)
        } else {
            Self::Large(pages(bytes.max(HUGE_PAGE))?, bytes)
        })
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self::Small(Buffer::default())
    }
}

impl<T: Pod> Deref for Slab<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Small(buffer) => buffer,
            Self::Large(pages, bytes) => bytemuck::cast_slice(&pages[..*bytes]),
        }
    }
}

impl<T: Pod> DerefMut for Slab<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Small(buffer) => buffer,
            Self::Large(pages, bytes) => bytemuck::cast_slice_mut(&mut pages[..*bytes]),
        }
    }
}

/// The most scratch space that a thread keeps between jobs.
const MOST_SPARE: usize = 4 * HUGE_PAGE;

thread_local! {
    /// Clearing new pages takes a tenth of a short fit, and every thread waits for it.
    static SPARE: Cell<Slab<u64>> = Cell::default();
}

/// Room for numbers that are written before they are read.
pub struct Scratch(Slab<u64>);

impl Scratch {
    /// Room for `len` numbers, holding anything.
    pub fn resized<T: Pod>(&mut self, len: usize) -> Result<&mut [T]> {
        let words = len.saturating_mul(size_of::<T>()).div_ceil(size_of::<u64>());
        if self.0.len() < words {
            self.0 = Slab::zeros(words.saturating_add(words / 2))?;
        }
        Ok(&mut bytemuck::cast_slice_mut(&mut self.0)[..len])
    }

    #[inline(always)]
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self(SPARE.take())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if size_of_val(&*self.0) <= MOST_SPARE {
            SPARE.set(std::mem::take(&mut self.0));
        }
    }
}
