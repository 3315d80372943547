//! The passes against plain loops and whole-number arithmetic.

use proptest::prelude::*;

use super::squares::Squares;
use super::*;
use crate::matrix::Matrix;
use crate::parallel::ExecutionContext;

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn sums_of_products_keep_digits_beyond_f64(seed: u64, rows in 1..400_usize, columns in 1..20_usize) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values: Vec<f64> = (0..rows * columns).map(|_| rng.i64(-1 << 40..1 << 40) as f64).collect();
        let (table, none) = (Matrix::dense(&values, rows, columns)?, Matrix::dense(vec![], rows, 0)?);
        let (shifts, scales) = (vec![0.0; columns], vec![1.0; columns]);
        let (design, targets) = (Design::new(&table, &shifts, &scales, false)?, Design::new(&none, &[], &[], false)?);
        let squares = Squares::of(&ExecutionContext::default(), &design, &targets, &vec![1.0; rows])?;
        for (i, j) in (0..columns).flat_map(|j| (0..=j).map(move |i| (i, j))) {
            let exact: i128 = values.chunks(columns).map(|row| row[i] as i128 * row[j] as i128).sum();
            prop_assert_eq!(squares.get(i, j).high as i128 + squares.get(i, j).low as i128, exact);
        }
    }

    #[test]
    fn derivatives_match_differences(seed: u64, classes in 2..5_usize, silent in 0..2_usize, columns in 1..12_usize) {
        let (mut rng, context, rows) = (fastrand::Rng::with_seed(seed), ExecutionContext::default(), 130);
        let labels: Vec<u32> = (0..rows).map(|_| rng.u32(..classes as u32)).collect();
        let mut draw = |count: usize| (0..count).map(|_| rng.f64()).collect::<Vec<_>>();
        let (table, shifts, scales) = (Matrix::dense(draw(rows * columns), rows, columns)?, draw(columns), draw(columns));
        let (design, count) = (Design::new(&table, &shifts, &scales, true)?, classes - silent);
        let likelihood = Likelihood { design: &design, weights: &draw(rows), classes, count };
        let (point, mut probabilities) = (draw(count * (columns + 1)), vec![0.0; rows * classes]);
        let (_, gradient) = likelihood.evaluate(&context, &labels, &point, &mut probabilities)?;
        let hessian = likelihood.hessian(&context, &probabilities)?;
        let [_, diagonal] = likelihood.curvatures(&context, &probabilities)?;
        for (at, row) in hessian.chunks(point.len()).enumerate() {
            let [below, above] = [-1e-5, 1e-5].map(|step| {
                let mut point = point.clone();
                point[at] += step;
                likelihood.evaluate(&context, &labels, &point, &mut probabilities).unwrap()
            });
            prop_assert!(((above.0 - below.0) / 2e-5 - gradient[at]).abs() < 1e-6);
            prop_assert!((0..row.len()).all(|k| ((above.1[k] - below.1[k]) / 2e-5 - row[k]).abs() < 1e-6));
            prop_assert!((diagonal[at] - row[at]).abs() < 1e-10);
        }
    }
}
