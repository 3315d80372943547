//! Solving small positive definite systems.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, Par};

use crate::Result;
use crate::memory::zeros;
use crate::simd::{add_multiple, dot, vectorized};

/// A lower Cholesky factor, by columns.
pub struct Factor {
    values: Vec<f64>,
    count: usize,
}

impl Factor {
    /// Factors the matrix plus a ridge just above its `rounding` errors, or gives `None` if that is not positive definite.
    pub fn new(count: usize, entry: impl Fn(usize, usize) -> f64, rounding: f64) -> Result<Option<Self>> {
        if count == 0 {
            return Ok(None);
        }
        let mut values = zeros(count * count)?;
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(count, Par::Seq, Default::default()));
        for safety in [4.0, 64.0] {
            let ridge = safety * rounding * (count as f64).sqrt();
            for (b, column) in values.chunks_exact_mut(count).enumerate() {
                (b..count).for_each(|a| column[a] = entry(a, b));
                column[b] = column[b] * (1.0 + ridge) + f64::MIN_POSITIVE.sqrt();
            }
            let matrix = MatMut::from_column_major_slice_mut(&mut values, count, count);
            if cholesky_in_place(matrix, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default())
                .is_ok()
            {
                return Ok(Some(Self { values, count }));
            }
        }
        Ok(None)
    }

    pub fn side(&self) -> usize {
        self.count
    }

    /// `vector = L⁻¹ vector`, given that it is zero before `first`.
    pub fn solve_forward(&self, vector: &mut [f64], first: usize) {
        vectorized!(_ => for (b, column) in self.values.chunks_exact(self.count).enumerate().skip(first) {
            vector[b] /= column[b];
            let pivot = vector[b];
            add_multiple(&mut vector[b + 1..], -pivot, &column[b + 1..]);
        });
    }

    /// `vector = L⁻ᵀ vector`
    pub fn solve_backward(&self, vector: &mut [f64]) {
        vectorized!(simd => for (b, column) in self.values.chunks_exact(self.count).enumerate().rev() {
            vector[b] = (vector[b] - dot(simd, &column[b + 1..], &vector[b + 1..])) / column[b];
        });
    }
}
