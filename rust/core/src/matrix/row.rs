//! One row of a table, dense or sparse.

#[derive(Clone, Copy)]
pub enum Row<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [i32], &'a [f64]),
}

impl<'a> Row<'a> {
    /// The values that are stored.
    #[inline]
    pub fn values(self) -> &'a [f64] {
        let (Row::Dense(values) | Row::Sparse(_, values)) = self;
        values
    }

    pub fn stored(self) -> usize {
        self.values().len()
    }

    /// The column of a stored value.
    #[inline]
    pub fn column(self, at: usize) -> usize {
        if let Row::Sparse(columns, _) = self { columns[at] as usize } else { at }
    }

    #[inline]
    pub fn get(self, column: usize) -> f64 {
        match self {
            Row::Dense(values) => values[column],
            Row::Sparse(columns, values) => columns.binary_search(&(column as i32)).map_or(0.0, |at| values[at]),
        }
    }

    /// `(column, value)` in column order.
    #[inline]
    pub fn nonzeros(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.values()
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != 0.0)
            .map(move |(at, &value)| (self.column(at), value))
    }

    /// Visits `(column, self - other)` in column order. Columns where both are zero may be left out.
    #[inline]
    pub fn differences(self, other: Row, mut visit: impl FnMut(usize, f64)) {
        if let (Row::Dense(ours), Row::Dense(theirs)) = (self, other) {
            return ours.iter().zip(theirs).enumerate().for_each(|(column, (a, b))| visit(column, a - b));
        }
        let mut theirs = other.nonzeros().peekable();
        for (column, value) in self.nonzeros() {
            while let Some((before, skipped)) = theirs.next_if(|entry| entry.0 < column) {
                visit(before, -skipped);
            }
            visit(column, value - theirs.next_if(|entry| entry.0 == column).map_or(0.0, |entry| entry.1));
        }
        theirs.for_each(|(column, value)| visit(column, -value));
    }

    pub fn squared_distance(self, other: Row) -> f64 {
        let mut sum = 0.0;
        self.differences(other, |_, difference| sum += difference * difference);
        sum
    }

    /// NaN counts as equal to itself.
    #[inline]
    pub fn same_as(self, other: Row) -> bool {
        match (self, other) {
            (Row::Dense(ours), Row::Dense(theirs)) => {
                ours.iter().zip(theirs).all(|(a, b)| a == b || a.to_bits() == b.to_bits())
            }
            _ => self.nonzeros().eq(other.nonzeros()),
        }
    }

    /// A hash to which zeros add nothing, so that dense and sparse rows hash alike.
    #[inline(always)]
    pub fn fingerprint(self) -> u64 {
        let add = |sum: u64, (column, value): (usize, f64)| {
            let salt = (column as u64 + 1).wrapping_mul(0xd6e8_feb8_6659_fd93);
            sum.wrapping_add(if value == 0.0 { 0 } else { mix(value.to_bits().wrapping_add(salt)) })
        };
        match self {
            Row::Dense(values) => values.iter().copied().enumerate().fold(0, add),
            Row::Sparse(..) => self.nonzeros().fold(0, add),
        }
    }
}

/// Spreads each bit over the others.
#[inline(always)]
pub fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits ^ bits >> 29
}
