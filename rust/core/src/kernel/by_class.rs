//! Work shared between the problems of one against one.
//!
//! A class's columns are packed once, and a row's values against its own class are computed once, though they are
//! needed in the class's problem with every other.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Block, Columns, Points, Rows};
use crate::Result;
use crate::memory::Buffer;
use crate::parallel::ExecutionContext;
use crate::simd::{Real, padded};

pub(super) struct ByClass<'a, T> {
    points: Points<'a, T>,
    classes: Vec<(Range<u32>, Columns<T>)>,
    /// For each row, its values against its own class.
    within: Vec<OnceLock<Box<[T]>>>,
    free_bytes: AtomicUsize,
}

impl<'a, T: Real> ByClass<'a, T> {
    /// `classes` are consecutive runs of the points.
    pub fn new(
        context: &ExecutionContext,
        points: Points<'a, T>,
        classes: &[Range<u32>],
        bytes: usize,
    ) -> Result<Self> {
        let pack = |class: &Range<u32>| {
            Ok((class.clone(), Columns::new(context, &points, &class.clone().collect::<Vec<_>>())?))
        };
        let classes = context.map(usize::MAX, classes.iter(), pack)?;
        let within = points.squared_norms().iter().map(|_| OnceLock::new()).collect();
        Ok(Self { points, classes, within, free_bytes: bytes.into() })
    }

    /// The classes that `rows` is made of, if it is made of whole ones.
    fn whole_classes(&self, mut rows: &[u32]) -> Option<Vec<usize>> {
        let mut found = Vec::new();
        while let Some(&first) = rows.first() {
            let class = self.classes.partition_point(|(range, _)| range.end <= first);
            let range = self.classes[class].0.clone();
            rows.split_off(..range.len())?.iter().copied().eq(range).then(|| found.push(class))?;
        }
        Some(found)
    }

    /// Writes the values of `rows` against a span of one class's columns.
    fn write(&self, class: usize, rows: &[u32], span: Range<usize>, out: &mut [T], stride: usize) -> Result<()> {
        let (members, columns) = &self.classes[class];
        let known = |row: u32| self.within[row as usize].get().filter(|_| members.contains(&row));
        let (mut missing, mut places) = (Vec::new(), Vec::new());
        for (place, &row) in rows.iter().enumerate() {
            match known(row) {
                Some(values) => out[place * stride..][..span.len()].copy_from_slice(&values[span.clone()]),
                None => {
                    missing.push(row);
                    places.push(place);
                }
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let first = span.start / f32::LANES * f32::LANES;
        let width = padded(span.end) - first;
        let mut computed = Buffer::zeros(missing.len() * width)?;
        for start in (0..width).step_by(columns.strip()) {
            let strip = first + start..first + width.min(start + columns.strip());
            columns.block(self.points.matrix(), &self.points, &missing, strip, &mut computed[start..], width);
        }
        for ((row, place), values) in missing.into_iter().zip(places).zip(computed.chunks(width)) {
            let values = &values[span.start - first..][..span.len()];
            out[place * stride..][..span.len()].copy_from_slice(values);
            let take_room =
                || self.free_bytes.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(size_of_val(values)));
            if members.contains(&row) && span.len() == members.len() && take_room().is_ok() {
                // Another thread may have been first, with the same values.
                let _ = self.within[row as usize].set(values.into());
            }
        }
        Ok(())
    }
}

impl<T: Real> Rows<T> for ByClass<'_, T> {
    fn against<'a>(&'a self, context: &ExecutionContext, chosen: &[u32]) -> Result<Box<dyn Block<T> + 'a>> {
        match self.whole_classes(chosen) {
            Some(classes) => Ok(Box::new(WholeClasses { shared: self, classes, width: padded(chosen.len()) })),
            None => self.points.against(context, chosen),
        }
    }

    fn cost(&self) -> usize {
        self.points.cost()
    }
}

struct WholeClasses<'a, T> {
    shared: &'a ByClass<'a, T>,
    classes: Vec<usize>,
    width: usize,
}

impl<T: Real> Block<T> for WholeClasses<'_, T> {
    fn width(&self) -> usize {
        self.width
    }

    fn strip(&self) -> usize {
        self.width
    }

    fn write(&self, rows: &[u32], span: Range<usize>, out: &mut [T], stride: usize) -> Result<()> {
        let mut first = 0;
        for &class in &self.classes {
            let end = first + self.shared.classes[class].0.len();
            let (from, to) = (span.start.max(first), span.end.min(end));
            if from < to {
                self.shared.write(class, rows, from - first..to - first, &mut out[from - span.start..], stride)?;
            }
            first = end;
        }
        Ok(())
    }
}
