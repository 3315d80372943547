//! Python bindings: array checks, errors and releasing the GIL. No arithmetic.

#![forbid(unsafe_code)]

mod arrays;
mod columns;
mod job;
mod kernel;
mod linear;
mod metrics;
mod neighbors;
mod neural;
mod predict;
mod train;
mod tree;
mod votes;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::columns::{add_log_densities, class_sums, column_extents, encode, locate_columns};
    #[pymodule_export]
    use super::kernel::{kernel_matrix, scale_gamma};
    #[pymodule_export]
    use super::linear::{
        Cholesky, column_minimum, coordinate_sweeps, least_squares, linear_scores, linear_scores_by_columns,
        logistic_curvatures, logistic_hessian, logistic_loss,
    };
    #[pymodule_export]
    use super::metrics::{count_distinct, pairs_won};
    #[pymodule_export]
    use super::neighbors::{Searcher, contains_nan, unit_rows};
    #[pymodule_export]
    use super::neural::{network_epoch, network_loss, network_outputs};
    #[pymodule_export]
    use super::predict::{Predictor, tally};
    #[pymodule_export]
    use super::train::{Chain, leave_one_out, train_svm};
    #[pymodule_export]
    use super::tree::{Forest, Ranked, bootstrap_counts};
    #[pymodule_export]
    use super::votes::class_shares;

    #[pymodule_export]
    const MOST_HELD_ROWS: usize = synoro_core::kernel::MOST_HELD_ROWS;

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
