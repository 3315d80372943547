//! Kernel functions, and blocks of the kernel matrix.
//!
//! A `Frame` centres and scales rows into `Points`. Some of those are packed as `Columns`, against which any points
//! give a block of kernel values. A `Source` offers the same for a training set, computed or supplied by the caller.

mod by_class;
mod columns;
mod frame;
mod full_matrix;
mod function;
mod held;
mod points;
mod source;

pub use columns::Columns;
pub use frame::{Frame, Magnitude};
pub use full_matrix::kernel_matrix;
pub use function::{Family, Kernel, scale_gamma};
pub use held::{Held, MOST_HELD_ROWS};
pub use points::Points;
pub use source::{Block, Lookup, Rows, Source, WORTH_KEEPING, fill, fill_square};
