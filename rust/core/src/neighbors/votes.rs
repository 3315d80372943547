//! Counting neighbours' votes.

use crate::Result;
use crate::error::require;

/// Writes each class's share of one query's vote. `labels` gives each training row's class. Without `votes`, they are
/// equal.
#[inline]
pub fn class_shares(labels: &[u32], neighbors: &[i64], votes: Option<&[f64]>, shares: &mut [f64]) -> Result<()> {
    let classes = neighbors.iter().map(|&row| labels.get(row as usize).map_or(usize::MAX, |&label| label as usize));
    let (mut total, mut highest) = (0.0, 0);
    let cast = classes.enumerate().map(|(at, class)| {
        let vote = votes.map_or(1.0, |votes| votes[at]);
        (total, highest) = (total + vote, highest.max(class));
        (class, vote)
    });
    if let [first, second] = shares {
        // In registers and without branches, since the classes come at random.
        (*first, *second) = cast.fold((0.0, 0.0), |(first, second), (class, vote)| {
            let for_second = vote * f64::from(class as u32);
            (first + (vote - for_second), second + for_second)
        });
    } else {
        shares.fill(0.0);
        cast.for_each(|(class, vote)| shares.get_mut(class).into_iter().for_each(|share| *share += vote));
    }
    shares.iter_mut().for_each(|share| *share /= total);
    require(highest < shares.len(), "the neighbours do not suit the labels")
}
