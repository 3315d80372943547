//! Rows as short `f32` vectors whose products bound their distances from below, rounding included.
//!
//! A row is centred and scaled to `y`. Its image is `y` itself or, where that saves work, `y`'s components `z` along
//! the leading principal directions, followed by the length `r` of what is left. Since `y·y' <= z·z' + r r'`,
//!
//! `distance² >= (1 - margin) (|y|² + |y'|²) - 2 image·image'`.
//!
//! With `u` the rounding unit of `f32`, `d` columns and `m` directions: rounding `y` moves it by `2u |y|`, a sum of `d`
//! products errs by `d u |y| |y'|`, and so `z` errs by `blur |y|`, where `blur` is about `sqrt(m) d u`. Each error is
//! at most a multiple of `|y|² + |y'|²`, and `margin` is their total. `r` is rounded up by the same margin.

use faer::{Mat, MatRef};

use super::Metric;
use crate::Result;
use crate::matrix::Matrix;
use crate::memory::{Buffer, Headroom, zeros};
use crate::simd::{BOXED, PARTY, Panels, Products, Real, Simd, dense_products, dot, padded, vectorized};

/// Coordinates are cut off here, so that no square overflows. Cutting can only shorten a distance.
const FARTHEST: f64 = 1e14;
/// Covers whatever underflows.
const FLOOR: f64 = 1e-25;
/// The rows from which directions are learned and judged.
const SAMPLE: usize = 512;
const PROBES: usize = 32;

pub(super) struct Lens {
    centre: Vec<f64>,
    factors: Vec<f64>,
    /// What a sum of terms is multiplied by to become a squared distance between `y`s.
    zoom: f64,
    directions: Option<Panels<f32>>,
    /// The length of an image.
    pub dimensions: usize,
    blur: f64,
    margin: f64,
}

impl Lens {
    /// Past this many columns the margin would leave nothing of the bound.
    pub const WIDEST: usize = 1 << 16;

    pub fn new(metric: &Metric, matrix: &Matrix, rows: &[u32]) -> Result<Self> {
        let (columns, sample) = (matrix.columns(), matrix.spaced_rows(rows, 15));
        let centre = matrix.medians(&sample).1;
        let mut sums: Vec<f64> =
            sample.iter().map(|&row| metric.terms.sum(row, crate::matrix::Row::Dense(&centre), 1.0)).collect();
        sums.sort_unstable_by(f64::total_cmp);
        let zoom =
            sums[sums.len() / 2..].iter().find(|sum| **sum > 0.0).map_or(1.0, |sum| sum.recip()).clamp(1e-200, 1e200);
        let factors =
            (0..columns).map(|k| metric.terms.column(k)).map(|term| term.weight.sqrt() * zoom.sqrt() / term.span);
        let (blur, margin) = (4.0 * f32::ROUNDING, 4.0 * f32::ROUNDING * (columns + 16) as f64);
        let mut lens =
            Self { centre, factors: factors.collect(), zoom, directions: None, dimensions: columns, blur, margin };
        if columns > BOXED && rows.len() >= 4 * SAMPLE {
            // faer's matrices are allocated infallibly. Each has `columns` rows and at most `SAMPLE` columns.
            let _headroom = Headroom::reserve(4 * size_of::<f32>() * SAMPLE * (columns + SAMPLE))?;
            lens.try_directions(matrix, rows)?;
        }
        Ok(lens)
    }

    /// How far apart images are stored.
    pub fn stride(&self) -> usize {
        padded(self.dimensions)
    }

    /// Writes each row's image, and its `|y|²`.
    #[inline(always)]
    pub fn project<'a, S: Simd>(
        &self,
        simd: S,
        row: impl Fn(usize) -> &'a [f64],
        images: &mut [f32],
        norms: &mut [f32],
    ) -> Result<()> {
        let (stride, width) = (self.stride(), padded(self.centre.len()));
        let Some(directions) = &self.directions else {
            for (at, (image, norm)) in images.chunks_exact_mut(stride).zip(norms).enumerate() {
                *norm = self.centred(simd, row(at), image);
            }
            return Ok(());
        };
        let (mut centred, count) = (Buffer::zeros(PARTY.min(norms.len()) * width)?, self.dimensions - 1);
        for (first, (images, norms)) in
            (0..).step_by(PARTY).zip(images.chunks_mut(PARTY * stride).zip(norms.chunks_mut(PARTY)))
        {
            for (at, (y, norm)) in centred.chunks_exact_mut(width).zip(norms.iter_mut()).enumerate() {
                *norm = self.centred(simd, row(first + at), y);
            }
            let sink = &mut Products { out: images, stride };
            dense_products(simd, norms.len(), |at| &centred[at * width..], directions, 0..count / f32::LANES, sink);
            for (image, norm) in images.chunks_exact_mut(stride).zip(norms) {
                let left_over = norm.wide() * (1.0 + self.margin) - dot(simd, &image[..count], &image[..count]).wide();
                image[count] = (left_over.max(0.0) + FLOOR).sqrt() as f32;
            }
        }
        Ok(())
    }

    /// Writes `y` to the start of whole lines that are otherwise zero, and gives `|y|²`.
    #[inline(always)]
    fn centred<S: Simd>(&self, simd: S, row: &[f64], y: &mut [f32]) -> f32 {
        for ((y, value), (centre, factor)) in y.iter_mut().zip(row).zip(self.centre.iter().zip(&self.factors)) {
            *y = ((value - centre) * factor).clamp(-FARTHEST, FARTHEST) as f32;
        }
        dot(simd, y, y)
    }

    /// What an indexed point adds to its product with a query.
    pub fn offset(&self, norm: f32) -> f32 {
        (-0.5 * (1.0 - self.margin) * norm.wide()) as f32
    }

    /// What `offset + product` reaches for any point whose sum of terms is within `limit`.
    #[inline(always)]
    pub fn threshold(&self, norm: f32, limit: f64) -> f32 {
        (0.5 * ((1.0 - self.margin) * norm.wide() - (1.0 + self.margin) * self.zoom * limit) - FLOOR) as f32
    }

    /// A squared distance between leading coordinates that no such point exceeds. It has `|y'| <= |y| + distance`.
    #[inline(always)]
    pub fn box_limit(&self, norm: f32, limit: f64) -> f32 {
        let distance = (self.zoom * limit).sqrt() * (1.0 + self.blur) + 2.0 * self.blur * norm.wide().sqrt();
        (distance * distance * (1.0 + 1e-5) + FLOOR) as f32
    }

    /// Adopts as many principal directions as make a sample's search cheapest, if any do.
    fn try_directions(&mut self, matrix: &Matrix, rows: &[u32]) -> Result<()> {
        let (columns, width) = (self.centre.len(), self.stride());
        let most = (columns * 2 / 3).min(rows.len() / 64).clamp(BOXED, 128) / BOXED * BOXED;
        let mut values = zeros::<f32>(SAMPLE * width)?;
        vectorized!(simd => for (row, y) in matrix.spaced_rows(rows, SAMPLE).iter().zip(values.chunks_exact_mut(width)) {
            self.centred(simd, row.values(), y);
        });
        let sample = MatRef::from_column_major_slice_with_stride(&values, columns, SAMPLE, width);
        let basis = principal_directions(sample, most);
        let costs = survivors(sample, basis.as_ref()).into_iter().map(|(count, share)| {
            let projecting = 5.0 * (count * columns) as f64 / rows.len() as f64;
            (count, count as f64 + projecting + share * (8 * columns + 400) as f64)
        });
        let Some((count, cost)) = costs.min_by(|a, b| a.1.total_cmp(&b.1)) else { return Ok(()) };
        let blur = f32::ROUNDING * ((count as f64).sqrt() * (columns + 4) as f64 + 4.0);
        // Boxes are tighter along principal directions, which is worth a little more arithmetic.
        if cost < (columns + 4) as f64 && blur < 0.01 && basis.is_all_finite() {
            let mut directions = Panels::zeros(count, columns)?;
            let entries: Vec<Vec<(u32, f32)>> =
                (0..count).map(|at| (0..).zip(basis.col(at).iter().copied()).collect()).collect();
            directions
                .runs_mut(count)
                .for_each(|run| Panels::pack_sparse(columns, entries.iter().map(Vec::as_slice), run));
            (self.directions, self.dimensions, self.blur) = (Some(directions), count + 1, blur);
            self.margin += 3.0 * blur;
        }
        Ok(())
    }
}

/// Orthonormal columns, roughly the leading principal directions of the sample's columns: one step of subspace
/// iteration on differences, each of length 1 so that no outlier takes over.
fn principal_directions(sample: MatRef<f32>, count: usize) -> Mat<f32> {
    let mut differences = Mat::<f32>::zeros(sample.nrows(), SAMPLE);
    for at in 0..SAMPLE {
        let difference = sample.col(at) - sample.col((at * 89 + 41) % SAMPLE);
        let inverse_length = difference.squared_norm_l2().sqrt().max(1e-18).recip();
        differences.col_mut(at).copy_from(difference * faer::Scale(inverse_length));
    }
    let start = Mat::from_fn(sample.nrows(), count, |k, at| differences[(k, at * SAMPLE / count)]);
    let spanning = &differences * (differences.transpose() * start);
    let basis = Mat::from_fn(sample.nrows(), count, |k, at| f64::from(spanning[(k, at)])).qr().compute_thin_Q();
    Mat::from_fn(sample.nrows(), count, |k, at| basis[(k, at)] as f32)
}

/// For each number of directions, the share of the sample that the bound would mistake for a probe's nearest neighbour.
fn survivors(sample: MatRef<f32>, basis: MatRef<f32>) -> Vec<(usize, f64)> {
    let probe = |at: usize| at * (SAMPLE / PROBES);
    let with_probes =
        |points: MatRef<f32>| points.transpose() * Mat::from_fn(points.nrows(), PROBES, |k, at| points[(k, probe(at))]);
    let norms: Vec<f32> = sample.col_iter().map(|point| point.squared_norm_l2()).collect();
    let (products, components) = (with_probes(sample), basis.transpose() * sample);
    // A greater closeness is a shorter distance from the probe.
    let closeness = |other: usize, product: f32| product - 0.5 * norms[other];
    let others = |at: usize| (0..SAMPLE).filter(move |&other| other != probe(at));
    let nearest: Vec<f32> = (0..PROBES)
        .map(|at| others(at).map(|other| closeness(other, products[(other, at)])).fold(f32::NEG_INFINITY, f32::max))
        .collect();
    let (mut leading, mut left_over) = (Mat::<f32>::zeros(SAMPLE, PROBES), norms.clone());
    let shares = (0..basis.ncols()).step_by(BOXED).map(|first| {
        let next = components.subrows(first, BOXED);
        leading += with_probes(next);
        left_over.iter_mut().zip(next.col_iter()).for_each(|(norm, point)| *norm -= point.squared_norm_l2());
        let lengths: Vec<f32> = left_over.iter().map(|norm| norm.max(0.0).sqrt()).collect();
        let passing = (0..PROBES).map(|at| {
            let bound = |other: usize| leading[(other, at)] + lengths[other] * lengths[probe(at)];
            others(at).filter(|&other| closeness(other, bound(other)) > nearest[at]).count().saturating_sub(1)
        });
        (first + BOXED, passing.sum::<usize>() as f64 / (PROBES * SAMPLE) as f64)
    });
    shares.collect()
}
