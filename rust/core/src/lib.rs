//! The numerical core of synoro. It knows nothing of Python.
//!
//! Each module imports only from those before it: `error`, `memory`, `matrix`, `parallel`, `simd`, `cholesky`, `postings`,
//! `ranks`, `columns`; then `kernel`, `smo`, `svm` or, apart from those, `neighbors`, `linear`, `tree` or `neural`.

#![forbid(unsafe_code)]

pub mod cholesky;
pub mod columns;
pub mod error;
pub mod kernel;
pub mod linear;
pub mod matrix;
pub mod memory;
pub mod neighbors;
pub mod neural;
pub mod parallel;
pub mod postings;
pub mod ranks;
pub mod simd;
pub mod smo;
pub mod svm;
pub mod tree;

pub use error::{Error, Result};
