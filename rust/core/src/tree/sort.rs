//! Sorting a node's rows by rank, without branches that depend on the ranks.

use crate::simd::{count_below, vectorized};

/// A rank in the high half, and a row's place in its node in the low half.
pub(super) type Pair = u64;

const FEW_BITS: u32 = 7;
const FEW: usize = 1 << FEW_BITS;
const MOST_DIGIT_BITS: u32 = 11;

#[inline(always)]
pub(super) fn pair(rank: u32, place: usize) -> Pair {
    u64::from(rank) << 32 | place as u64
}

#[inline(always)]
pub(super) fn rank(pair: Pair) -> u32 {
    (pair >> 32) as u32
}

#[inline(always)]
pub(super) fn place(pair: Pair) -> usize {
    pair as u32 as usize
}

/// A stable sort of pairs whose ranks lie from `lowest` to `lowest + range`.
#[inline(always)]
pub(super) fn sort(pairs: &mut Vec<Pair>, spare: &mut Vec<Pair>, lowest: u32, range: u32) {
    let bits = u32::BITS - range.leading_zeros();
    spare.resize(pairs.len(), 0);
    if pairs.len() <= FEW && bits + FEW_BITS <= u32::BITS {
        by_counting(pairs, spare, lowest);
        return std::mem::swap(pairs, spare);
    }
    let passes = bits.div_ceil(pairs.len().ilog2().clamp(7, MOST_DIGIT_BITS));
    let width = bits.div_ceil(passes.max(1));
    let mut starts = [0_u32; 1 << MOST_DIGIT_BITS];
    for pass in 0..passes {
        let digit = |pair: Pair| {
            ((rank(pair) - lowest) >> (pass * width) & ((1 << width) - 1)) as usize % (1 << MOST_DIGIT_BITS)
        };
        starts[..1 << width].fill(0);
        pairs.iter().for_each(|&pair| starts[digit(pair)] += 1);
        starts[..1 << width].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &pair in pairs.iter() {
            spare[starts[digit(pair)] as usize] = pair;
            starts[digit(pair)] += 1;
        }
        std::mem::swap(pairs, spare);
    }
}

/// A pair's place is the number of pairs below it, which is counted for a vector of them at once.
#[inline(always)]
fn by_counting(pairs: &[Pair], sorted: &mut [Pair], lowest: u32) {
    let mut keys = [0_u32; FEW];
    for ((key, &pair), at) in keys.iter_mut().zip(pairs).zip(0..) {
        *key = (rank(pair) - lowest) << FEW_BITS | at;
    }
    vectorized!(simd => for (own, line) in pairs.chunks(16).zip(keys.as_chunks::<16>().0) {
        for (&pair, below) in own.iter().zip(count_below(simd, &keys[..pairs.len()], line)) {
            sorted[below as usize] = pair;
        }
    });
}
