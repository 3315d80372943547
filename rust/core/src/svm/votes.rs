//! From decision values to classes. An exact tie goes to the first class.

use super::Scheme;
use crate::Result;
use crate::memory::{collect, copy, zeros};

/// The winning class, and whether it would still win if each decision were off by `noise` times its `exposure`.
#[inline]
pub(super) fn winner(
    scheme: Scheme,
    decisions: &[f64],
    noise: f64,
    exposures: &[f64],
    tally: &mut Vec<u32>,
) -> (u32, bool) {
    let is_sure =
        |machine: usize| decisions[machine].abs() > noise * exposures[machine] && decisions[machine].is_finite();
    match scheme {
        Scheme::Single => (u32::from(decisions[0] > 0.0), is_sure(0)),
        Scheme::OneVsRest(classes) => {
            let best =
                (1..classes).fold(0, |best, class| if decisions[class] > decisions[best] { class } else { best });
            let lead = |class: usize| decisions[best] - decisions[class] - noise * (exposures[best] + exposures[class]);
            (best as u32, (0..classes).all(|class| class == best || lead(class) > 0.0))
        }
        Scheme::OneVsOne(classes) => {
            // A class that beats all the others needs no count, and a knockout finds it if there is one.
            let machine = |a: usize, b: usize| scheme.machine(b - usize::from(b > a), a);
            let beats = |a: usize, b: usize| (decisions[machine(a, b)] >= 0.0) == (a < b);
            let champion =
                (1..classes).fold(0, |champion, class| if beats(champion, class) { champion } else { class });
            let mut others = (0..classes).filter(|&class| class != champion);
            if others.all(|class| beats(champion, class) && is_sure(machine(champion, class))) {
                return (champion as u32, true);
            }
            tally.clear();
            tally.resize(classes, 0);
            pairs(classes).for_each(|(a, b)| tally[if beats(a, b) { a } else { b }] += 1);
            let best = (1..classes).fold(0, |best, class| if tally[class] > tally[best] { class } else { best });
            (best as u32, (0..decisions.len()).all(is_sure))
        }
    }
}

/// Each class's votes, plus less than a third of a vote for its summed decisions, which orders ties.
pub(super) fn class_scores(decisions: &[f64], scores: &mut [f64]) {
    let mut confidences = vec![0.0; scores.len()];
    scores.fill(0.0);
    for ((a, b), &decision) in pairs(scores.len()).zip(decisions) {
        scores[if decision >= 0.0 { a } else { b }] += 1.0;
        confidences[a] += decision;
        confidences[b] -= decision;
    }
    scores.iter_mut().zip(confidences).for_each(|(score, sum)| *score += sum / (3.0 * (sum.abs() + 1.0)));
}

fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |a| (a + 1..classes).map(move |b| (a, b)))
}

/// From each row's decisions, its class and, for one against one, its score for each class.
pub fn tally(scheme: Scheme, decisions: &[f64]) -> Result<(Vec<i64>, Vec<f64>)> {
    let (rows, exposures, mut votes) =
        (decisions.chunks_exact(scheme.machines()), vec![0.0; scheme.machines()], Vec::new());
    let winners = collect(rows.clone().map(|row| winner(scheme, row, 0.0, &exposures, &mut votes).0.into()))?;
    let Scheme::OneVsOne(classes) = scheme else { return Ok((winners, copy(decisions)?)) };
    let mut scores = zeros(rows.len() * classes)?;
    rows.zip(scores.chunks_mut(classes)).for_each(|(row, out)| class_scores(row, out));
    Ok((winners, scores))
}
