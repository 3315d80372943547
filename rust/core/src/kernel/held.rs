//! A training set's whole matrix, kept from one fit to the next.
//!
//! Where products are dear, they are what is held; for a kernel of distances they are the squared distances. Another
//! gamma only scales them, so its kernel values cost a read and an epilogue. Where they are cheaper than that, a
//! small table's kernel values are held as they are, and serve one gamma.

use std::ops::Range;

use super::frame::far_norm;
use super::{Block, Frame, Points, Rows, WORTH_KEEPING, fill, fill_square};
use crate::Result;
use crate::memory::Slab;
use crate::parallel::ExecutionContext;
use crate::simd::{Epilogue, KernelRows, padded, vectorized};

/// The most rows whose products are held, which take 512 MB.
pub const MOST_HELD_ROWS: usize = 11_584;
const STRIP: usize = 2048;
/// Kernel values that cost less than this are faster to compute again than to read.
const WORTH_READING: usize = 24;
/// And so are the others, unless the matrix stays in the processor's cache.
const IN_CACHE: usize = 12 << 20;

pub struct Held {
    values: Slab<f32>,
    /// The frame that they were computed in. Its epilogue is `Identity` if they are products.
    frame: Frame,
    are_products: bool,
    rows: Vec<u32>,
}

impl Held {
    /// The rows of `points`, from a matrix that is already in `slot` or is put there, if holding one will pay.
    pub(super) fn rows<'a>(
        slot: &'a mut Option<Self>,
        context: &ExecutionContext,
        points: &Points<f32>,
        rows: &[u32],
        is_paired: bool,
    ) -> Result<Option<Rescaled<'a>>> {
        let (frame, side) = (points.frame, padded(rows.len()));
        // Far points would need some values redone by subtraction, which depends on gamma.
        let is_near = |&norm: &f64| !frame.family.is_of_distances() || norm < 0.9 * far_norm::<f32>();
        let are_products =
            frame.cost() >= WORTH_KEEPING && frame.factor > 0.0 && points.squared_norms().iter().all(is_near);
        let pays = if are_products {
            rows.len() <= MOST_HELD_ROWS
        } else {
            frame.cost() >= WORTH_READING && !is_paired && side * side * size_of::<f32>() <= IN_CACHE
        };
        if !pays {
            return Ok(None);
        }
        let serves = |held: &Self| {
            let same_kernel = held.frame.factor == frame.factor && held.frame.epilogue == frame.epilogue;
            // Products from a gamma too far away may have lost digits to underflow.
            let rescales = (1e-12..1e12).contains(&(frame.factor / held.frame.factor));
            let fits = if are_products { rescales } else { same_kernel };
            fits && held.are_products == are_products && held.frame.family == frame.family && held.rows == rows
        };
        let held = match slot.take() {
            Some(held) if serves(&held) => held,
            stale => {
                // Memory that has been touched is much quicker to fill.
                let values = stale.map(|held| held.values).filter(|values| values.len() >= side * side);
                let mut values = values.map_or_else(|| Slab::zeros(side * side), Ok)?;
                let all: Vec<u32> = (0..side).map(|at| at.min(rows.len() - 1) as u32).collect();
                let mut frame = frame.clone();
                if are_products {
                    frame.epilogue = Epilogue::Identity;
                    let points = Points::<f32>::new(context, &frame, points.matrix(), rows.to_vec())?;
                    fill_square(
                        context,
                        &*points.against(context, &all)?,
                        frame.cost(),
                        &all,
                        &mut values[..side * side],
                    )?;
                } else {
                    fill(context, &*points.against(context, &all)?, frame.cost(), &all, &mut values[..side * side])?;
                }
                Self { values, frame, are_products, rows: rows.to_vec() }
            }
        };
        let held = slot.insert(held);
        let finish = are_products.then(|| ((frame.factor / held.frame.factor) as f32, frame.epilogue));
        Ok(Some(Rescaled { values: &held.values, stride: side, finish }))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rescaled<'a> {
    values: &'a [f32],
    stride: usize,
    /// For products, the factor and the epilogue that make kernel values of them.
    finish: Option<(f32, Epilogue)>,
}

impl Rows<f32> for Rescaled<'_> {
    fn against<'a>(&'a self, _: &ExecutionContext, chosen: &[u32]) -> Result<Box<dyn Block<f32> + 'a>> {
        let mut columns = chosen.to_vec();
        columns.resize(padded(chosen.len()), 0);
        Ok(Box::new((*self, columns)))
    }

    fn cost(&self) -> usize {
        WORTH_KEEPING - 1
    }

    fn stored(&self) -> Option<(&[f32], usize)> {
        self.finish.is_none().then_some((self.values, self.stride))
    }
}

impl Block<f32> for (Rescaled<'_>, Vec<u32>) {
    fn width(&self) -> usize {
        self.1.len()
    }

    fn strip(&self) -> usize {
        STRIP
    }

    fn write(&self, rows: &[u32], span: Range<usize>, out: &mut [f32], stride: usize) -> Result<()> {
        static NO_H: [f32; STRIP] = [0.0; STRIP];
        let (Rescaled { values, stride: width, finish }, columns) = (self.0, &self.1[span]);
        let (scale, epilogue) = finish.unwrap_or((1.0, Epilogue::Identity));
        let column_h = &NO_H[..columns.len()];
        let mut sink = KernelRows { epilogue, row_h: |_| 0.0, column_h, h_last: false, out, stride };
        vectorized!(simd => {
            for (at, &row) in rows.iter().enumerate() {
                let values = &values[row as usize * width..][..width];
                for (out, &column) in sink.out[at * stride..].iter_mut().zip(columns) {
                    *out = scale * values[(column as usize).min(width - 1)];
                }
                if finish.is_some() {
                    sink.take_written(simd, at);
                }
            }
            sink.finish(simd, rows.len());
        });
        Ok(())
    }
}
