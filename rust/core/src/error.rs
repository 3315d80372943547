//! Everything that can go wrong in the core.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(
        "{name} contains {} in row {row}, column {column}.{}",
        if value.is_nan() { "NaN" } else { "infinity" },
        if value.is_nan() { " Fill the gaps first, as TableEncoder does." } else { "" }
    )]
    NotFinite { name: &'static str, row: usize, column: usize, value: f64 },
    #[error("the kernel overflows on these values; scale the columns, or lower gamma, degree, C or the weights")]
    Overflow,
    #[error("could not allocate {0} bytes")]
    OutOfMemory(usize),
    #[error("interrupted")]
    Interrupted,
}

/// Fails with `Error::Invalid` unless the condition holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message.to_owned())) }
}
