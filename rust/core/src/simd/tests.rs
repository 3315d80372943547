//! Every back end that this processor can run, against plain loops.

use fearless_simd::dispatch;
use proptest::prelude::*;

use super::*;
use crate::matrix::Row;

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::baseline(), Level::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [Level::new().as_sse4_2().map(Level::Sse4_2), Level::new().as_avx2().map(Level::Avx2)].into_iter().flatten(),
    );
    levels
}

fn random<T: Real>(seed: u64, len: usize) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::of(if rng.bool() { 2.0 * rng.f64() - 1.0 } else { 0.0 })).collect()
}

fn plain_dot<T: Real>(left: &[T], right: &[T]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a.wide() * b.wide()).sum()
}

fn applied<T: Real>(level: Level, epilogue: Epilogue, arguments: &[f64]) -> Vec<T> {
    let mut out: Vec<T> = arguments.iter().map(|&argument| T::of(argument)).collect();
    let column_h = &vec![T::ZERO; out.len()];
    let mut rows = KernelRows { epilogue, row_h: |_| T::ZERO, column_h, h_last: false, out: &mut out, stride: 0 };
    dispatch!(level, simd => {
        rows.take_written(simd, 0);
        rows.finish(simd, 1);
    });
    out
}

/// The largest error in units of the last place, taken at the bottom of each binade.
fn worst_ulps<T: Real>(epilogue: Epilogue, from: f64, to: f64) -> f64 {
    let arguments: Vec<f64> =
        (0..64_000).map(|at| T::of(from + (to - from) * (f64::from(at) + 0.5) / 64e3).wide()).collect();
    let error =
        |(value, &argument): (T, &f64)| (value.wide() / epilogue.scalar(argument) - 1.0).abs() / (2.0 * T::ROUNDING);
    levels()
        .into_iter()
        .flat_map(|level| applied::<T>(level, epilogue, &arguments).into_iter().zip(&arguments))
        .map(error)
        .fold(0.0, f64::max)
}

#[test]
fn epilogues_are_within_a_few_ulps() {
    let cases = [
        (Epilogue::Exp2, -79.0, 0.0, 2.0),
        (Epilogue::InverseRoot, -1e4, 0.0, 2.0),
        (Epilogue::Tanh { offset: 0.0 }, -20.0, 20.0, 7.0),
        (Epilogue::Tanh { offset: 0.0 }, -1e-6, 1e-6, 7.0),
        (Epilogue::Power { offset: 0.0, degree: 7 }, -3.0, 3.0, 4.0),
    ];
    for (epilogue, from, to, limit) in cases {
        let worst = [worst_ulps::<f32>(epilogue, from, to), worst_ulps::<f64>(epilogue, from, to)];
        assert!(worst.iter().all(|&ulps| ulps <= limit), "{epilogue:?}: {worst:?}");
    }
    assert!(worst_ulps::<f64>(Epilogue::Exp2, -1022.0, 0.0) <= 2.0);
}

#[test]
fn exp2_is_exact_at_its_ends() {
    for level in levels() {
        let arguments = [0.0, 1e-9, -1.0, -1100.0, -1e300, f64::NEG_INFINITY, -0.0, -10.0];
        assert_eq!(
            applied::<f64>(level, Epilogue::Exp2, &arguments),
            [1.0, 1.0, 0.5, 0.0, 0.0, 0.0, 1.0, 1.0 / 1024.0]
        );
    }
}

fn check_tile<T: Real>(rows: usize, columns: usize, dimensions: usize, seed: u64) {
    let (left, right) = (random::<T>(seed, rows * dimensions), random::<T>(!seed, columns * dimensions + 16));
    let row = |at: usize| &left[at * dimensions..][..dimensions];
    let entries: Vec<Vec<(u32, T)>> =
        (0..rows).map(|at| (0..).zip(row(at).to_vec()).filter(|entry| entry.1 != T::ZERO).collect()).collect();
    let (width, column_h) = (padded(columns), &vec![T::ZERO; padded(columns)]);
    for level in levels() {
        let mut panels = Panels::zeros(columns, dimensions).unwrap();
        let run = panels.runs_mut(width).next().unwrap();
        dispatch!(level, simd => Panels::pack_dense(simd, dimensions, columns, |at| &right[at * dimensions..], run));
        let [dense, sparse] = [true, false].map(|is_dense| {
            let mut out = vec![T::ZERO; rows * width];
            let epilogue = Epilogue::Identity;
            let mut sink =
                KernelRows { epilogue, row_h: |_| T::ZERO, column_h, h_last: false, out: &mut out, stride: width };
            dispatch!(level, simd => if is_dense {
                dense_products(simd, rows, row, &panels, 0..width / T::LANES, &mut sink);
            } else {
                sparse_products(simd, rows, |at| &entries[at], &panels, 0..width / T::LANES, &mut sink);
            });
            out
        });
        assert_eq!(dense, sparse);
        for (r, c) in (0..rows).flat_map(|r| (0..columns).map(move |c| (r, c))) {
            let error = dense[r * width + c].wide() - plain_dot(row(r), &right[c * dimensions..]);
            assert!(error.abs() <= 8.0 * dimensions as f64 * T::ROUNDING, "{level:?} {r} {c}");
        }
    }
}

fn check_sums<T: Real>(rows: usize, others: usize, width: usize, seed: u64) {
    let (values, weights) = (random::<T>(seed, (rows + others) * width), random::<T>(!seed, rows));
    let lines: Vec<&[T]> = values.chunks(width).collect();
    let close = |got: f64, expected: f64| (got - expected).abs() <= 500.0 * T::ROUNDING;
    for level in levels() {
        let (mut sums, mut dots) = (vec![1.0; width], Vec::new());
        let ragged = dispatch!(level, simd => {
            add_weighted_rows(simd, &lines, &weights, &mut sums);
            row_dots(simd, (rows, |l| lines[l]), (others, |r| lines[rows + r]), |l, r, dot| dots.push((l, r, dot)));
            dot(simd, &lines[0][3..], &lines[1][3..])
        });
        assert!(close(ragged.wide(), plain_dot(&lines[0][3..], &lines[1][3..])));
        assert!(
            (0..width)
                .all(|c| close(sums[c], 1.0 + (0..rows).map(|r| weights[r].wide() * lines[r][c].wide()).sum::<f64>()))
        );
        assert_eq!(dots.len(), rows * others);
        assert!(dots.iter().all(|&(l, r, dot)| close(dot.wide(), plain_dot(lines[l], lines[rows + r]))));
    }
}

fn check_selection<T: Real>(len: usize, seed: u64) {
    let [start, rising, falling] = [0, 1, 2].map(|part| random::<T>(seed ^ part, len));
    let barrier: Vec<T> = (0..len).map(|at| T::of(if at % 3 == 0 { BARRED } else { 0.0 })).collect();
    let (diagonal, open) = (vec![T::of(2.0); len], || (0..len).filter(|at| at % 3 != 0));
    for level in levels() {
        let mut gradient = start.clone();
        let (lowest, partner) = dispatch!(level, simd => {
            let lowest = step_and_find_lowest(simd, &mut gradient, T::of(0.5), [&rising, &falling], &barrier);
            (lowest, best_partner(simd, lowest, &gradient, [&rising, &diagonal], &barrier, T::of(1e-9)))
        });
        let expected = |at: usize| start[at].wide() + 0.5 * (rising[at].wide() - falling[at].wide());
        assert!((0..len).all(|at| (gradient[at].wide() - expected(at)).abs() < 1e-6));
        assert!(lowest % 3 != 0 && open().all(|at| expected(lowest) <= expected(at) + 2e-3));
        let gain = |at: usize| (expected(at) - expected(lowest)).max(0.0).powi(2) / (4.0 - 2.0 * rising[at].wide());
        assert!(partner.index % 3 != 0 && open().all(|at| gain(partner.index) >= 0.998 * gain(at)));
        assert!(
            (partner.gap.wide() - open().map(|at| expected(at) - expected(lowest)).fold(0.0, f64::max)).abs() < 1e-6
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tiles_give_dot_products(rows in 1..20_usize, columns in 1..230_usize, dimensions in 1..40_usize, seed: u64) {
        check_tile::<f32>(rows, columns, dimensions, seed);
        check_tile::<f64>(rows, columns, dimensions, seed);
    }

    #[test]
    fn sums_are_sums(rows in 1..25_usize, others in 1..10_usize, lines in 1..10_usize, seed: u64) {
        check_sums::<f32>(rows, others, 16 * lines, seed);
        check_sums::<f64>(rows, others, 16 * lines, seed);
    }

    #[test]
    fn selection_finds_the_best_pair(lines in 1..=MAX_SCAN / 16, seed: u64) {
        check_selection::<f32>(16 * lines, seed);
        check_selection::<f64>(16 * lines, seed);
    }

    #[test]
    fn scans_find_what_a_loop_finds(lines in 2..40_usize, seed: u64) {
        let (values, offsets) = (random::<f64>(seed, 16 * lines), random::<f64>(!seed, 16 * lines));
        let keys: Vec<(f64, u32)> = (0..16 * lines).map(|at| (offsets[at] - values[at], at as u32)).collect();
        for level in levels() {
            let (mut minima, mut below, mut differences) = ([0.0; 32], Vec::new(), Vec::new());
            dispatch!(level, simd => {
                bucket_minima(simd, -1.0, &values, &offsets, &mut minima);
                collect_below(simd, -1.0, &values, &offsets, 0.0, &mut below);
                for_each_difference(simd, &offsets[..16 * lines - 3], &values, |at, value| differences.push((value, at as u32)));
            });
            prop_assert!((0..32).all(|b| minima[b] == keys[b..].iter().step_by(32).fold(f64::MAX, |least, key| least.min(key.0))));
            prop_assert!(below.iter().eq(keys.iter().filter(|key| key.0 <= 0.0)));
            prop_assert!(differences.iter().eq(keys[..16 * lines - 3].iter().filter(|key| key.0 != 0.0)));
        }
    }
}

#[test]
fn distance_sums_have_the_scalar_bits_and_boxes_bound_them() {
    const COLUMNS: usize = 19;
    let (query, mut points) = (random::<f64>(1, COLUMNS), random::<f64>(2, COLUMNS * STEP));
    let mut corners = vec![0.0; 2 * FAN * COLUMNS];
    let described =
        |k: usize| Term { span: 0.3, weight: 1.0 + k as f64, nominal: k == 4, free_gaps: k == 2, has_gaps: k < 5 };
    for columns in [Vec::new(), (0..COLUMNS).map(described).collect()] {
        (0..columns.len().min(5)).for_each(|k| points[k * STEP + k] = f64::NAN);
        for (values, corners) in points.chunks(STEP).zip(corners.chunks_mut(2 * FAN)) {
            for lane in 0..FAN {
                (corners[lane], corners[FAN + lane]) = vectorized!(simd => extent(simd, &values[lane / 2 * 8..], 8));
            }
        }
        for (power, level) in
            [Power::One, Power::Two, Power::Largest].into_iter().flat_map(|p| levels().into_iter().map(move |l| (p, l)))
        {
            let (terms, mut sums) = (Terms { power, columns: columns.clone(), averaged: false }, [0.0; STEP]);
            let hits = dispatch!(level, simd => terms.sums_within(simd, &query, (&points, STEP), 5.0, &mut sums));
            let keys = dispatch!(level, simd => terms.box_keys(simd, &query, &corners, FAN));
            for (at, &sum) in sums.iter().enumerate() {
                let point: Vec<f64> = points[at..].iter().step_by(STEP).copied().collect();
                assert_eq!(sum, terms.sum(Row::Dense(&query), Row::Dense(&point), 1.0));
                assert_eq!(hits >> at & 1 == 1, sum <= 5.0);
                assert!(keys[at / 8 * 2] <= sum * (1.0 + 1e-11) + 1e-300);
            }
        }
    }
}

#[test]
fn rough_powers_are_as_good_as_they_claim() {
    for (level, power) in levels().into_iter().flat_map(|level| [0.1, 1.5, 3.0, 40.0].map(|power| (level, power))) {
        for base in (0..2000).map(|at| 1.01_f64.powi(at - 1000)) {
            let rough = dispatch!(level, simd => {
                let mut line = [0.0; 8];
                f64::store(functions::rough_power(simd, f64::splat(simd, base), power), &mut line);
                line[0]
            });
            assert!((rough.ln() - power * base.ln()).abs() < 5e-5 * power + 1e-5, "{base}^{power}");
        }
    }
}

#[test]
fn insertion_keeps_the_least_pairs_in_order() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut offered: Vec<(i64, i64)> = (0..100).map(|_| (rng.i64(0..9), rng.i64(0..1000))).collect();
    let kept = levels().into_iter().map(|level| {
        let mut pairs = [[[i64::MAX; 8]; 2]; 3];
        offered.iter().for_each(|&(key, value)| dispatch!(level, simd => insert_sorted(simd, &mut pairs, key, value)));
        pairs.iter().flat_map(|[keys, values]| keys.iter().copied().zip(*values)).collect::<Vec<_>>()
    });
    let kept: Vec<_> = kept.collect();
    offered.sort_unstable();
    assert!(kept.iter().all(|pairs| pairs == &offered[..24]));
}

#[test]
fn outer_products_match_whole_number_arithmetic() {
    let (rows, width, stride, mut rng) = (50, 21, 24, fastrand::Rng::with_seed(0));
    let values: Vec<f64> = (0..rows * stride).map(|_| rng.i64(-1 << 40..1 << 40) as f64).collect();
    let block = Strided { values: &values, stride };
    for level in levels() {
        let [mut plain, mut highs, mut lows] = [0; 3].map(|_| vec![0.0; stride * stride]);
        dispatch!(level, simd => {
            add_outer_products(simd, (block, width), (block, width), true, &mut plain);
            add_exact_squares(simd, (block, width), &[2e12; 24], &mut highs, &mut lows);
        });
        for (i, j) in (0..width).flat_map(|j| (0..=j).map(move |i| (i, j))) {
            let exact: i128 = values.chunks(stride).map(|row| row[i] as i128 * row[j] as i128).sum();
            assert_eq!(highs[i * stride + j] as i128 + lows[i * stride + j] as i128, exact);
            assert!((plain[i * stride + j] - exact as f64).abs() < 1e11);
        }
    }
}
