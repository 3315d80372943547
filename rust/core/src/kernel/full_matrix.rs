//! A whole kernel matrix between two tables.

use super::{Columns, Frame, Kernel, Points};
use crate::error::require;
use crate::matrix::Matrix;
use crate::memory::{Buffer, Headroom};
use crate::parallel::ExecutionContext;
use crate::simd::{Real, TILE_ROWS, padded, vectorized};
use crate::{Error, Result};

/// Writes `K(left[i], right[j])` to `out[i * right.rows() + j]`, computed in `f64` and rounded once to `T`.
pub fn kernel_matrix<T: Real>(
    context: &ExecutionContext,
    kernel: &Kernel,
    left: &Matrix,
    right: &Matrix,
    out: &mut [T],
) -> Result<()> {
    require(left.columns() == right.columns() && left.columns() > 0, "X and Y must have the same columns")?;
    require(!out.is_empty() && out.len() == left.rows() * right.rows(), "X and Y must have rows")?;
    left.check_finite("X", 0..left.rows())?;
    right.check_finite("Y", 0..right.rows())?;
    let width = right.rows();
    // For three copies of the row indices.
    let _headroom = Headroom::reserve(3 * size_of::<u32>() * width + Frame::estimate_bytes(right))?;
    let all: Vec<u32> = (0..width as u32).collect();
    let frame = Frame::new(kernel, right, &all, false);
    let columns = Columns::new(context, &Points::<f64>::new(context, &frame, right, all.clone())?, &all)?;
    // Wide points want many rows for each pass over the columns; narrow ones want long runs of output.
    let (group, strip) = match frame.cost() {
        ..64 => (TILE_ROWS, columns.strip().max(512)),
        64..512 => (16 * TILE_ROWS, columns.strip()),
        // A whole strip would crowd the rows out of the second-level cache.
        _ => (16 * TILE_ROWS, columns.strip() / 2),
    };
    let batch = (1 << 26) / (width * frame.cost()).max(1) / group * group;
    let batch = batch.clamp(group, 16 * TILE_ROWS);
    context.for_each(out.len() * frame.cost(), out.chunks_mut(batch * width).enumerate(), |(index, out)| {
        let numbers: Vec<u32> = (0..(out.len() / width) as u32).collect();
        let rows = numbers.iter().map(|at| (index * batch) as u32 + at).collect();
        let points = Points::new(&ExecutionContext::default(), &frame, left, rows)?;
        let mut values = Buffer::<f64>::zeros(group * strip)?;
        let mut finite = true;
        for (rows, out) in numbers.chunks(group).zip(out.chunks_mut(group * width)) {
            for start in (0..width).step_by(strip) {
                // Bounded values need neither rounding nor a check, so whole lines go straight to their place.
                let direct = T::IS_DOUBLE && kernel.family.is_of_distances();
                let end = width.min(start + strip);
                let rest = if direct { end / f32::LANES * f32::LANES } else { start };
                if start < rest {
                    columns.block(
                        right,
                        &points,
                        rows,
                        start..rest,
                        bytemuck::cast_slice_mut(&mut out[start..]),
                        width,
                    );
                }
                if rest < end {
                    columns.block(right, &points, rows, rest..padded(end), &mut values, strip);
                    vectorized!(_ => for (out, values) in out.chunks_mut(width).zip(values.chunks(strip)) {
                        for (out, &value) in out[rest..end].iter_mut().zip(values) {
                            *out = T::of(value);
                            finite &= out.wide().is_finite();
                        }
                    });
                }
            }
        }
        if finite { Ok(()) } else { Err(Error::Overflow) }
    })
}
