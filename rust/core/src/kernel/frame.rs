//! The origin and scale in which a kernel's dot products are taken.

use super::{Family, Kernel, WORTH_KEEPING};
use crate::matrix::{Matrix, Row};
use crate::simd::{Epilogue, Real};

/// Rows from which the centre and the share of zeros are estimated.
const SAMPLE: usize = 31;

/// Centring keeps the norms, and so the rounding errors, small. The centre is a median because that also turns the
/// commonest value of a one-hot or mostly empty column into a zero, which the tile can skip.
#[derive(Clone)]
pub struct Frame {
    pub(super) epilogue: Epilogue,
    pub(super) factor: f64,
    pub(super) family: Family,
    pub(super) dimensions: usize,
    /// The mean number of nonzeros in a centred row.
    pub(super) nonzeros: f64,
    centre: Vec<f64>,
    /// The columns of `centre`, when it is sparse.
    centre_columns: Option<Vec<i32>>,
}

impl Frame {
    /// A frame for these rows. `may_shift` allows centring a linear kernel, whose values then change.
    pub fn new(kernel: &Kernel, matrix: &Matrix, rows: &[u32], may_shift: bool) -> Self {
        let (factor, epilogue) = kernel.factor_and_epilogue();
        let count = rows.len().min(SAMPLE).min(5 + rows.len() / 64 * 2);
        let sample = matrix.spaced_rows(rows, count);
        let centred = kernel.family.is_of_distances() || (may_shift && kernel.family == Family::Linear);
        let (centre_columns, centre) = matrix.medians(if centred { &sample } else { &[] });
        let (family, dimensions) = (kernel.family, matrix.columns());
        let mut frame = Self { epilogue, factor, family, dimensions, nonzeros: 0.0, centre, centre_columns };
        let mut nonzeros = 0;
        for row in &sample {
            row.differences(frame.centre(), |_, difference| nonzeros += usize::from(difference != 0.0));
        }
        frame.nonzeros = nonzeros as f64 / count.max(1) as f64;
        frame
    }

    /// An upper bound on the memory that `new` allocates, for sampled rows of the mean length.
    pub fn estimate_bytes(matrix: &Matrix) -> usize {
        let sample_bytes =
            if matrix.is_sparse() { 2 * SAMPLE.min(matrix.rows()) * size_of::<(usize, f64)>() } else { 0 };
        (sample_bytes + 2 * size_of::<f64>()) * matrix.row_length()
    }

    pub fn family(&self) -> Family {
        self.family
    }

    #[inline]
    pub fn centre(&self) -> Row<'_> {
        self.centre_columns.as_ref().map_or(Row::Dense(&self.centre), |columns| Row::Sparse(columns, &self.centre))
    }

    /// Whether skipping a row's zeros repays the slower loop.
    pub(super) fn has_sparse_rows(&self) -> bool {
        self.dimensions >= 16 && self.nonzeros < 0.3 * self.dimensions as f64
    }

    /// Whether sparse rows should stay so even if the frame's own are dense, as a linear model's weights are.
    pub(super) fn suits_any_sparse_rows(&self) -> bool {
        self.dimensions > 1024 || (self.dimensions > 64 && self.family == Family::Linear)
    }

    /// Whether so few values are nonzero that columns are better held as an inverted index than as panels.
    pub(super) fn has_sparse_columns(&self) -> bool {
        self.dimensions > 128 && self.nonzeros * 24.0 < self.dimensions as f64
    }

    /// The rough cost of one kernel value, in multiply-adds of the dense tile.
    pub fn cost(&self) -> usize {
        const EPILOGUE: usize = 10;
        match (self.has_sparse_columns(), self.has_sparse_rows()) {
            (true, _) => 128,
            (_, true) => EPILOGUE + 2 * self.nonzeros as usize,
            _ => EPILOGUE + self.dimensions,
        }
    }

    /// Whether `Columns::add_sums` serves this kernel: one so cheap that storing its values is a real cost.
    pub fn can_sum(&self) -> bool {
        self.epilogue == Epilogue::Exp2 && !self.has_sparse_columns() && self.cost() < WORTH_KEEPING
    }

    /// `mean_norm` is the mean squared norm of the points that this one meets.
    #[inline]
    pub fn magnitude(&self, squared_norm: f64, mean_norm: f64) -> Magnitude {
        let (size, amplification) = match self.epilogue {
            Epilogue::Exp2 | Epilogue::InverseRoot => (1.0, squared_norm.min(far_norm::<f32>())),
            Epilogue::Identity => (squared_norm.sqrt(), 1.0),
            Epilogue::Power { offset, degree } => {
                (Epilogue::Power { offset: offset.abs(), degree }.scalar(squared_norm).sqrt(), degree.into())
            }
            Epilogue::Tanh { .. } => (1.0, (squared_norm * mean_norm).sqrt()),
        };
        let chain = 1.0 + self.nonzeros.sqrt() / 2.0;
        Magnitude { size, noise: size * (3.0 + chain * amplification) }
    }

    /// For a kernel of distances between points of at least this squared norm, the value from which on products cancel
    /// too much. It only falls as the norm grows.
    pub(super) fn trusted_below<T: Real>(&self, norm: f64) -> f64 {
        if norm <= far_norm::<T>() {
            return f64::INFINITY;
        }
        // Past this exponent an RBF value is too small for its error to matter.
        let negligible = match self.family {
            Family::Rbf => 16.0 - T::ROUNDING.log2() + 16.0 * T::ROUNDING * norm * (1.0 + self.nonzeros.sqrt()),
            _ => f64::INFINITY,
        };
        let value = self.epilogue.scalar(-(norm / 64.0).min(negligible));
        if value > 2.0 * T::EXP2_FLOOR.wide().exp2() { value } else { 0.0 }
    }

    pub fn magnitudes(&self, squared_norms: &[f64]) -> Vec<Magnitude> {
        let mean_norm = squared_norms.iter().sum::<f64>() / squared_norms.len() as f64;
        squared_norms.iter().map(|&norm| self.magnitude(norm, mean_norm)).collect()
    }

    /// Whether these points stay well inside the range of `f32`, and mostly keep four digits of their kernel values.
    pub fn suits_single(&self, squared_norms: &[f64], magnitudes: &[Magnitude]) -> bool {
        let noisy = magnitudes.iter().filter(|point| point.noise * f32::ROUNDING > 1e-4 * point.size).count();
        noisy * 8 < magnitudes.len()
            && squared_norms.iter().all(|&norm| norm < 1e7)
            && magnitudes.iter().all(|point| point.size < 1e7)
            && magnitudes.iter().filter(|point| point.size > 1e-5).count() * 2 > magnitudes.len()
    }
}

/// How large a point's kernel values can be, and how far rounding can move them.
#[derive(Clone, Copy)]
pub struct Magnitude {
    /// `|K(i, j)|` is at most `size(i) size(j)`.
    pub size: f64,
    /// The error in `K(i, j)` is about `noise(i) size(j)` roundings of the working precision, or less.
    pub noise: f64,
}

/// Beyond this squared norm, distances to nearby points are taken by subtraction, as products would cancel.
pub(super) fn far_norm<T: Real>() -> f64 {
    if T::IS_DOUBLE { 256.0 } else { 2048.0 }
}
