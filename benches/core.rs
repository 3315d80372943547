//! The tile kernel and each kind of learner, on one thread and without Python.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use synoro_core::kernel::{Family, Frame, Kernel, Points, Rows, fill};
use synoro_core::linear::{Design, Likelihood, least_squares};
use synoro_core::matrix::Matrix;
use synoro_core::memory::Buffer;
use synoro_core::neighbors::{Algorithm, Answers, Form, Index, Metric, Queries};
use synoro_core::neural::{Batch, Network, Output, Transfer};
use synoro_core::parallel::ExecutionContext;
use synoro_core::simd::Real;
use synoro_core::smo::Settings;
use synoro_core::svm::{Data, Formulation, Targets, Training, train};
use synoro_core::tree::{self, Grower, Ranked};

/// Uniform columns of unit variance, of which this share are not zero, and a noisy curved boundary.
fn table(rows: usize, columns: usize, density: f64) -> (Matrix<'static>, Vec<u32>) {
    let mut rng = fastrand::Rng::with_seed(0);
    let values: Vec<f64> =
        (0..rows * columns).map(|_| if rng.f64() < density { 3.46 * (rng.f64() - 0.5) } else { 0.0 }).collect();
    let labels = values.chunks(columns).map(|row| u32::from(row[0] + row[1] * row[1] + rng.f64() > 1.5)).collect();
    (Matrix::dense(values, rows, columns).unwrap(), labels)
}

fn tile<T: Real>(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("rbf tile {}", std::any::type_name::<T>()));
    let (context, all) = (ExecutionContext::default(), (0..1024).collect::<Vec<u32>>());
    group.throughput(Throughput::Elements(96 * 1024));
    for (columns, density) in [(3, 1.0), (10, 1.0), (100, 1.0), (100, 0.1), (784, 1.0), (5000, 0.005)] {
        let (matrix, _) = table(all.len(), columns, density);
        let frame = Frame::new(&Kernel::rbf(1.0 / columns as f64), &matrix, &all, false);
        let points = Points::<T>::new(&context, &frame, &matrix, all.clone()).unwrap();
        let block = points.against(&context, &all).unwrap();
        let mut out = Buffer::zeros(96 * block.width()).unwrap();
        group.bench_function(format!("{columns} columns, density {density}"), |bencher| {
            bencher.iter(|| fill(&context, &*block, 1, &all[..96], black_box(&mut out)));
        });
    }
}

fn solver(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("solver");
    group.sample_size(10);
    let cases = [(Family::Rbf, 10, 1.0), (Family::Rbf, 10, 1000.0), (Family::Rbf, 200, 1.0), (Family::Linear, 10, 1.0)];
    for (family, columns, c) in cases {
        let ((matrix, labels), weights) = (table(5000, columns, 1.0), vec![1.0; 5000]);
        let training = Training {
            data: Data::Rows { matrix: &matrix, kernel: Kernel { family, ..Kernel::rbf(1.0) }, scale_gamma: true },
            targets: Targets::Classes { labels: &labels, weights: &[1.0, 1.0], one_vs_rest: false },
            weights: &weights,
            formulation: Formulation::Svc { c },
            settings: Settings::default(),
            warm_start: None,
        };
        group.bench_function(format!("{family:?}, 5000 x {columns}, C = {c}"), |bencher| {
            bencher.iter(|| train(&ExecutionContext::default(), &training).unwrap());
        });
    }
}

fn neighbors(criterion: &mut Criterion) {
    const QUERIES: usize = 1000;
    let mut group = criterion.benchmark_group("neighbours");
    group.sample_size(10);
    let cases = [
        (Algorithm::Tree, 2.0, 200_000, 3),
        (Algorithm::Tree, 2.0, 20_000, 8),
        (Algorithm::Brute, 2.0, 20_000, 8),
        (Algorithm::Brute, 2.0, 20_000, 64),
        (Algorithm::Brute, 1.0, 20_000, 16),
    ];
    for (algorithm, p, rows, columns) in cases {
        let (context, (all, _)) = (ExecutionContext::default(), table(rows + QUERIES, columns, 1.0));
        let part = |span: std::ops::Range<usize>| {
            Matrix::dense(all.dense_rows(span.clone()).unwrap(), span.len(), columns).unwrap()
        };
        let (train, queries) = (part(0..rows), part(rows..rows + QUERIES));
        let metric = Metric::new(Form::Minkowski(p), Vec::new(), false).unwrap();
        let build = || Index::new(&context, &train, metric.clone(), algorithm).unwrap();
        let (name, index) = (format!("{algorithm:?}, p = {p}, {rows} x {columns}"), build());
        group.bench_function(format!("build {name}"), |bencher| bencher.iter(build));
        let (distances, rows) = (&mut [0.0; 5 * QUERIES], &mut [0; 5 * QUERIES]);
        group.bench_function(format!("{QUERIES} queries {name}"), |bencher| {
            bencher.iter(|| {
                index.search(&context, Queries::new(&queries), Answers::Nearest { k: 5, distances, rows }).unwrap()
            });
        });
    }
}

fn regression(criterion: &mut Criterion) {
    const ROWS: usize = 50_000;
    let (context, (matrix, labels), weights) = (ExecutionContext::default(), table(ROWS, 30, 1.0), vec![1.0; ROWS]);
    let values = Matrix::dense(labels.iter().map(|&label| label.into()).collect::<Vec<f64>>(), ROWS, 1).unwrap();
    let design = Design::new(&matrix, &[0.0; 30], &[1.0; 30], true).unwrap();
    let targets = Design::new(&values, &[0.0], &[1.0], false).unwrap();
    let likelihood = Likelihood { design: &design, weights: &weights, classes: 2, count: 1 };
    let (mut group, mut probabilities) = (criterion.benchmark_group("regression, 50000 x 30"), vec![0.5; 2 * ROWS]);
    group.bench_function("least squares", |bencher| {
        bencher.iter(|| least_squares(&context, &design, &targets, &weights, &[true; 31]).unwrap());
    });
    group.bench_function("logistic gradient", |bencher| {
        bencher.iter(|| likelihood.evaluate(&context, &labels, &[0.1; 31], &mut probabilities).unwrap());
    });
    group.bench_function("logistic Hessian", |bencher| {
        bencher.iter(|| likelihood.hessian(&context, &probabilities).unwrap());
    });
}

fn trees(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tree");
    group.sample_size(10);
    for (columns, density) in [(10, 1.0), (200, 0.05)] {
        let (context, (matrix, labels), weights) =
            (ExecutionContext::default(), table(20_000, columns, density), vec![1.0; 20_000]);
        let rank = || Ranked::new(&context, &matrix, &vec![0; columns]).unwrap();
        let settings = tree::Settings {
            criterion: tree::Criterion::Gini,
            max_depth: usize::MAX,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_leaf: 0.0,
            min_gain: 0.0,
            max_features: columns,
            max_leaves: None,
            ccp_alpha: 0.0,
        };
        let (name, ranked) = (format!("20000 x {columns}, density {density}"), rank());
        let grower = Grower::new(&ranked, tree::Targets::Classes(&labels, 2), settings).unwrap();
        group.bench_function(format!("rank {name}"), |bencher| bencher.iter(rank));
        group.bench_function(format!("grow {name}"), |bencher| {
            bencher.iter(|| grower.forest(&context, &weights, &[0], None, Some(&[1.0; 2])).unwrap());
        });
    }
}

fn network(criterion: &mut Criterion) {
    let ((matrix, labels), weights) = (table(5000, 16, 1.0), vec![1.0; 5000]);
    let targets: Vec<f64> = labels.into_iter().map(f64::from).collect();
    let network = Network::new(vec![16, 100, 1], vec![Transfer::Relu], Output::Classes).unwrap();
    let parameters: Vec<f64> = (0..network.parameters()).map(|at| 0.1 * (at as f64).sin()).collect();
    let batch = Batch { matrix: &matrix, targets: &targets, weights: &weights };
    criterion.bench_function("network gradient, 5000 x 16, 100 units", |bencher| {
        bencher.iter(|| network.loss(&ExecutionContext::default(), &parameters, batch).unwrap());
    });
}

criterion_group!(benches, tile::<f32>, tile::<f64>, solver, neighbors, regression, trees, network);
criterion_main!(benches);
