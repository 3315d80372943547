//! Comparing two sorted samples.

/// Writes the distinct values from the highest down, and how often each sample has each. Gives their number.
///
/// The outputs must be as long as both samples together.
pub fn count_distinct(mut first: &[f64], mut second: &[f64], [values, firsts, seconds]: [&mut [f64]; 3]) -> usize {
    let (mut count, mut previous, mut tally) = (0, f64::NAN, [0_usize; 2]);
    for _ in 0..first.len() + second.len() {
        let (a, b) = (*first.last().unwrap_or(&f64::NAN), *second.last().unwrap_or(&f64::NAN));
        let is_first = (a > b) | second.is_empty();
        let value = std::hint::select_unpredictable(is_first, a, b);
        let is_repeat = usize::from(value == previous);
        tally = [tally[0] * is_repeat + usize::from(is_first), tally[1] * is_repeat + usize::from(!is_first)];
        (count, previous) = (count + 1 - is_repeat, value);
        (values[count - 1], firsts[count - 1], seconds[count - 1]) = (value, tally[0] as f64, tally[1] as f64);
        (first, second) =
            (&first[..first.len() - usize::from(is_first)], &second[..second.len() - usize::from(!is_first)]);
    }
    count
}

/// Mann and Whitney's U: the pairs in which the first sample's value is the greater, with a tie counted as half.
pub fn pairs_won(first: &[f64], second: &[f64]) -> f64 {
    // Two merges, one in which ties are lost and one in which they are won. Neither branches, and they overlap in time.
    let (mut losing, mut winning) = (Merge::default(), Merge::default());
    let mut both = true;
    while both {
        both = losing.step(first, second, |a, b| b < a) & winning.step(first, second, |a, b| b <= a);
    }
    while losing.step(first, second, |a, b| b < a) | winning.step(first, second, |a, b| b <= a) {}
    let total = |merge: Merge| merge.won as f64 + (first.len() - merge.first) as f64 * second.len() as f64;
    0.5 * (total(losing) + total(winning))
}

#[derive(Clone, Copy, Default)]
struct Merge {
    first: usize,
    second: usize,
    won: u64,
}

impl Merge {
    /// Gives false once either sample is used up.
    #[inline(always)]
    fn step(&mut self, first: &[f64], second: &[f64], beats: impl Fn(f64, f64) -> bool) -> bool {
        let (Some(&a), Some(&b)) = (first.get(self.first), second.get(self.second)) else { return false };
        let passed = usize::from(beats(a, b));
        self.won += (self.second * (1 - passed)) as u64;
        (self.first, self.second) = (self.first + 1 - passed, self.second + passed);
        true
    }
}
