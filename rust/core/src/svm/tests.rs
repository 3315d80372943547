//! Training and prediction without Python.

use proptest::prelude::*;

use super::*;
use crate::Error;
use crate::kernel::{Family, Kernel};
use crate::matrix::Matrix;
use crate::parallel::{ExecutionContext, Lease, Placement, ThreadBudget};
use crate::smo::{Settings, Stop};

fn classification<'a>(
    matrix: &'a Matrix,
    kernel: Kernel,
    labels: &'a [u32],
    weights: &'a [f64],
    c: f64,
) -> Training<'a> {
    Training {
        data: Data::Rows { matrix, kernel, scale_gamma: false },
        targets: Targets::Classes { labels, weights: &[1.0, 1.0], one_vs_rest: false },
        weights,
        formulation: Formulation::Svc { c },
        settings: Settings::default(),
        warm_start: None,
    }
}

fn noisy_table(rows: usize, columns: usize, seed: u64) -> (Matrix<'static>, Vec<u32>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values: Vec<f64> = (0..rows * columns).map(|_| 4.0 * rng.f64() - 2.0).collect();
    let labels =
        (0..rows).map(|row| if row < 2 { row as u32 } else { u32::from(values[row * columns] + rng.f64() > 0.5) });
    let labels = labels.collect();
    (Matrix::dense(values, rows, columns).unwrap(), labels)
}

#[test]
fn two_points_by_hand() {
    let matrix = Matrix::dense(vec![1.0, 5.0], 2, 1).unwrap();
    let kernel = Kernel { family: Family::Linear, ..Kernel::rbf(1.0) };
    let model =
        train(&ExecutionContext::default(), &classification(&matrix, kernel, &[0, 1], &[1.0; 2], 10.0)).unwrap();
    assert_eq!(model.coefficients, [-0.125, 0.125]);
    assert_eq!(model.weight_vectors, [[(0, 0.5)]]);
    assert_eq!((model.machines[0].intercept, model.machines[0].margin), (-1.5, 4.0));
}

#[test]
fn a_watcher_stops_the_job() {
    let ((matrix, labels), weights) = (noisy_table(60_000, 20, 0), vec![1.0; 60_000]);
    let training = classification(&matrix, Kernel::rbf(1.0), &labels, &weights, 10.0);
    for threads in [1, 2] {
        let budget = ThreadBudget { thread_count: threads, is_shared: false };
        let result = Lease::acquire(budget, Placement::Worker).run(&|_| false, |context| train(context, &training));
        assert_eq!(result.err(), Some(Error::Interrupted));
    }
}

#[test]
fn arrays_that_disagree_are_refused() {
    let (matrix, _) = noisy_table(3, 2, 0);
    for labels in [&[0, 1][..], &[0, 1, 2]] {
        let training = classification(&matrix, Kernel::rbf(1.0), labels, &[1.0; 3], 1.0);
        assert!(matches!(train(&ExecutionContext::default(), &training), Err(Error::Invalid(_))));
    }
    let machines =
        Machines { scheme: Scheme::Single, coefficients: vec![1.0; 2], counts: vec![3], intercepts: vec![0.0] };
    assert!(Predictor::new(machines, &Kernel::rbf(1.0), &matrix).is_err());
    assert!(Matrix::sparse(&[0, 2], &[1, 1], &[1.0, 2.0], 3).is_err());
    assert!(Matrix::sparse(&[0, 3], &[0, 1], &[1.0, 2.0], 3).is_err());
}

#[test]
fn every_pair_of_classes_has_its_own_place() {
    let scheme = Scheme::OneVsOne(5);
    for (machine, contest) in scheme.contests().into_iter().enumerate() {
        for class in [contest.positive, contest.negative.unwrap()] {
            assert_eq!(scheme.machine(scheme.row(contest, class), class), machine);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn solutions_meet_the_optimality_conditions(rows in 2..700_usize, columns in 1..12_usize, log_c in -2.0..3.0_f64, seed: u64) {
        let ((matrix, labels), weights, c) = (noisy_table(rows, columns, seed), vec![1.0; rows], 10.0_f64.powf(log_c));
        let model = train(&ExecutionContext::default(), &classification(&matrix, Kernel::rbf(0.3), &labels, &weights, c)).unwrap();
        prop_assert_eq!(model.machines[0].stop, Stop::Converged);
        prop_assert!(model.coefficients.iter().sum::<f64>().abs() < 1e-9 * c);
        let terms = || model.support.iter().zip(&model.coefficients);
        for (row, &label) in labels.iter().enumerate() {
            let kernel = |other: u32| (-0.3 * matrix.row(row).squared_distance(matrix.row(other as usize))).exp();
            let decision = model.machines[0].intercept + terms().map(|(&other, value)| value * kernel(other)).sum::<f64>();
            let sign = if label == 1 { 1.0 } else { -1.0 };
            let alpha = sign * terms().find(|term| *term.0 as usize == row).map_or(0.0, |term| *term.1);
            prop_assert!((0.0..=c).contains(&alpha));
            prop_assert!(alpha == c || sign * decision > 1.0 - 1e-3);
            prop_assert!(alpha == 0.0 || sign * decision < 1.0 + 1e-3);
        }
    }
}
