//! Every engine against sorting all the distances.

use proptest::prelude::*;

use super::*;
use crate::matrix::Matrix;
use crate::parallel::ExecutionContext;

/// Small whole numbers, so that every order of summation agrees and ties abound.
fn table(seed: u64, rows: usize, columns: usize, offset: f64) -> Matrix<'static> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Matrix::dense((0..rows * columns).map(|_| offset + f64::from(rng.u8(..3))).collect::<Vec<_>>(), rows, columns)
        .unwrap()
}

fn sorted_distances(train: &Matrix, query: &[f64], p: f64) -> Vec<(f64, i64)> {
    let distance = |row: usize| {
        let sizes = train.row(row).values().iter().zip(query).map(|(a, b)| (a - b).abs());
        match p {
            1.0 => sizes.sum(),
            2.0 => sizes.map(|size| size * size).sum::<f64>().sqrt(),
            _ => sizes.fold(0.0, f64::max),
        }
    };
    let mut all: Vec<(f64, i64)> = (0..train.rows()).map(|row| (distance(row), row as i64)).collect();
    all.sort_by(|a, b| a.partial_cmp(b).unwrap());
    all
}

fn index(train: &Matrix, p: f64, algorithm: Algorithm) -> Index {
    let metric = Metric::new(Form::Minkowski(p), Vec::new(), false).unwrap();
    Index::new(&ExecutionContext::default(), train, metric, algorithm).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn engines_agree_with_sorting(
        (rows, k) in (1..400_usize).prop_flat_map(|rows| (Just(rows), 1..=rows)),
        columns in 1..20_usize,
        p in prop::sample::select(vec![1.0, 2.0, f64::INFINITY]),
        offset in prop::sample::select(vec![0.0, 1.7e9]),
        seed: u64,
    ) {
        let (train, queries) = (table(seed, rows, columns, offset), table(!seed, 7, columns, offset));
        let expected: Vec<_> = (0..7).map(|row| sorted_distances(&train, queries.row(row).values(), p)).collect();
        for algorithm in [Algorithm::Tree, Algorithm::Brute] {
            let (index, context) = (index(&train, p, algorithm), ExecutionContext::default());
            let (mut distances, mut numbers) = (vec![0.0; 7 * k], vec![0; 7 * k]);
            index.search(&context, Queries::new(&queries), Answers::Nearest { k, distances: &mut distances, rows: &mut numbers }).unwrap();
            let nearest: Vec<_> = expected.iter().flat_map(|all| &all[..k]).copied().collect();
            prop_assert_eq!(distances.into_iter().zip(numbers).collect::<Vec<_>>(), nearest);

            let (radii, mut neighbors) = (expected.iter().map(|all| all[k - 1].0).collect::<Vec<_>>(), vec![Vec::new(); 7]);
            index.search(&context, Queries::new(&queries), Answers::Within { radii: &radii, neighbors: &mut neighbors }).unwrap();
            for ((found, all), radius) in neighbors.iter().zip(&expected).zip(radii) {
                let within = all.iter().take_while(|pair| pair.0 <= radius).map(|pair| pair.1 as u32);
                prop_assert!(found.iter().map(|neighbor| neighbor.row()).eq(within));
            }

            let mut copy = vec![0.0; rows * columns];
            index.write_table(&mut copy).unwrap();
            prop_assert_eq!(&copy[..], &train.dense_rows(0..rows).unwrap()[..]);
        }
    }
}

#[test]
fn query_offset_acts_as_one_more_coordinate() {
    let train = Matrix::dense(vec![0.0, 4.0, 100.0], 3, 1).unwrap();
    let matrix = Matrix::dense(vec![0.0], 1, 1).unwrap();
    let queries = Queries { offsets: &[3.0], ..Queries::new(&matrix) };
    for (p, expected) in [(1.0, [3.0, 7.0]), (2.0, [3.0, 5.0]), (f64::INFINITY, [3.0, 4.0])] {
        for algorithm in [Algorithm::Tree, Algorithm::Brute] {
            let index = index(&train, p, algorithm);
            let mut distances = [0.0; 2];
            let answers = Answers::Nearest { k: 2, distances: &mut distances, rows: &mut [0; 2] };
            index.search(&ExecutionContext::default(), queries, answers).unwrap();
            assert_eq!(distances, expected);

            for (radius, expected_count) in [(2.0, 0), (3.0, 1), (expected[1], 2)] {
                let mut counts = [0];
                let answers = Answers::Counts { radii: &[radius], counts: &mut counts };
                index.search(&ExecutionContext::default(), queries, answers).unwrap();
                assert_eq!(counts, [expected_count]);
            }
        }
    }
}

#[test]
fn lopsided_splits_do_not_deepen_the_tree_without_end() {
    let train = Matrix::dense((0..1000).map(|at| 0.5_f64.powi(at)).rev().collect::<Vec<_>>(), 1000, 1).unwrap();
    let (queries, mut rows) = (Matrix::dense(vec![0.0], 1, 1).unwrap(), [9; 3]);
    let answers = Answers::Nearest { k: 3, distances: &mut [0.0; 3], rows: &mut rows };
    index(&train, 2.0, Algorithm::Tree).search(&ExecutionContext::default(), Queries::new(&queries), answers).unwrap();
    assert_eq!(rows, [0, 1, 2]);
}
