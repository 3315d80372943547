//! The KD-tree. Three levels of binary splits make one node, so that a query meets its eight boxes in one vector.

use std::ops::Range;

use super::cloud::{Cloud, Part, WORTH_A_TASK};
use super::found::Found;
use super::inquiry::{Inquiry, Question};
use crate::Result;
use crate::memory::{Slab, reserve};
use crate::parallel::ExecutionContext;
use crate::simd::{FAN, STEP, Simd, Terms, extent, take_least, vectorized};

/// Below this depth, which only lopsided splits reach, points are halved as they lie.
const DEEPEST_SPLIT: usize = 24;
/// Halving alone ends within 11 more levels.
const DEPTH: usize = DEEPEST_SPLIT + 12;

pub(super) struct Tree {
    pub cloud: Cloud,
    /// Children come before their parent, so the root is last.
    nodes: Vec<Node>,
    /// For each node and column, its children's lows and then their highs.
    corners: Slab<f64>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    children: [Child; FAN],
    count: u32,
}

/// A leaf of `points` points from `place` on or, if there are none, the node that is `place` before its parent.
#[derive(Clone, Copy, Default)]
struct Child {
    place: u32,
    points: u32,
}

impl Tree {
    pub fn new(context: &ExecutionContext, terms: &Terms, mut cloud: Cloud) -> Result<Self> {
        let leaf = if cloud.dimensions <= 4 { STEP } else { 2 * STEP };
        let nodes = Grower { context, terms, leaf }.subtree(cloud.whole(), 0)?;
        let size = 2 * FAN * cloud.dimensions;
        let mut corners = Slab::zeros(nodes.len() * size)?;
        let tasks = nodes.chunks(64).zip(corners.chunks_mut(64 * size));
        context.for_each(16 * cloud.values.len(), tasks, |(nodes, corners)| {
            vectorized!(simd => for (node, corners) in nodes.iter().zip(corners.chunks_exact_mut(size)) {
                for (column, corners) in cloud.values.chunks(cloud.stride).zip(corners.chunks_exact_mut(2 * FAN)) {
                    for (lane, leaf) in node.children.iter().enumerate().filter(|(_, child)| child.points > 0) {
                        (corners[lane], corners[FAN + lane]) = extent(simd, &column[leaf.place as usize..], leaf.points as usize);
                    }
                }
            });
            Ok(())
        })?;
        for (index, node) in nodes.iter().enumerate() {
            let (earlier, own) = corners.split_at_mut(index * size);
            for (lane, child) in
                node.children[..node.count as usize].iter().enumerate().filter(|(_, child)| child.points == 0)
            {
                let below = index - child.place as usize;
                let count = nodes[below].count as usize;
                for (own, below) in own[..size].chunks_exact_mut(2 * FAN).zip(earlier[below * size..].chunks(2 * FAN)) {
                    own[lane] = below[..count].iter().copied().fold(f64::INFINITY, f64::min);
                    own[FAN + lane] = below[FAN..][..count].iter().copied().fold(f64::NEG_INFINITY, f64::max);
                }
            }
        }
        Ok(Self { cloud, nodes, corners })
    }

    pub fn search(&self, inquiry: &Inquiry, questions: &mut [Question]) -> Result<()> {
        let (queries, dimensions) = (inquiry.dense()?, self.cloud.dimensions);
        let query = |number: usize| &queries[number * dimensions..][..dimensions];
        // Queries in order of place find the nodes and leaves in the cache.
        let order = if questions.len() > 1024 && self.cloud.values.len() > 1 << 16 {
            let cloud = Cloud::new(inquiry.context, (0..questions.len() as u32).collect(), dimensions, query)?;
            Some(cloud.into_order(inquiry.context, &inquiry.metric.terms, 128)?)
        } else {
            None
        };
        inquiry.share(questions, order.as_deref(), (128, self.work()), |party| {
            let rows = inquiry.gather(&queries, party, dimensions)?;
            let (mut found, mut path, mut effort) = (inquiry.found(), Path::default(), 0);
            for (question, query) in party.iter_mut().zip(rows.chunks_exact(dimensions)) {
                found.begin(question)?;
                effort += self.visit(query, &mut found, &mut path);
                found.deliver(question)?;
                if effort * dimensions > 1 << 22 {
                    inquiry.context.check_cancelled()?;
                    effort = 0;
                }
            }
            Ok(())
        })
    }

    /// The rough number of multiply-adds for one query.
    pub fn work(&self) -> usize {
        20_000 + 6 * self.cloud.dimensions * self.cloud.numbers.len().min(64 << self.cloud.dimensions.min(20))
    }

    /// Depth first, nearest box first. Gives the number of points and boxes measured.
    pub fn visit(&self, query: &[f64], found: &mut Found, path: &mut Path) -> usize {
        vectorized!(simd => self.descend(simd, query, found, path))
    }

    #[inline(always)]
    fn descend<S: Simd>(&self, simd: S, query: &[f64], found: &mut Found, path: &mut Path) -> usize {
        let (terms, corners, size) = (&found.metric.terms, &self.corners[..], 2 * FAN * query.len());
        let (mut depth, mut effort, mut entering) = (0, 0, self.nodes.len() - 1);
        loop {
            let count = self.nodes[entering].count as usize;
            path.keys[depth] = terms.box_keys(simd, query, &corners[entering * size..], count);
            path.nodes[depth] = entering;
            effort += 2 * FAN;
            loop {
                let (keys, node) = (&mut path.keys[depth], path.nodes[depth]);
                let Some(lane) = take_least(simd, keys, found.limit()) else {
                    if depth == 0 {
                        return effort;
                    }
                    depth -= 1;
                    continue;
                };
                let Child { place, points } = self.nodes[node].children[lane];
                if points == 0 {
                    (entering, depth) = (node - place as usize, depth + 1);
                    break;
                }
                self.cloud.scan(simd, query, place as usize..(place + points) as usize, found);
                effort += (points as usize).next_multiple_of(STEP);
            }
        }
    }
}

/// The nodes from the root to the current one, each with the keys of the children not yet visited.
#[repr(C, align(64))]
pub(super) struct Path {
    keys: [[f64; FAN]; DEPTH],
    nodes: [usize; DEPTH],
}

impl Default for Path {
    fn default() -> Self {
        Self { keys: [[0.0; FAN]; DEPTH], nodes: [0; DEPTH] }
    }
}

struct Grower<'a> {
    context: &'a ExecutionContext<'a>,
    terms: &'a Terms,
    /// The most points in a leaf.
    leaf: usize,
}

impl Grower<'_> {
    fn subtree(&self, mut part: Part, depth: usize) -> Result<Vec<Node>> {
        let (mut nodes, all) = (Vec::new(), 0..part.len());
        if all.len() <= WORTH_A_TASK {
            self.grow(&mut part, all, depth, &mut nodes)?;
            return Ok(nodes);
        }
        let (work, offset, (ranges, count)) = (part.work(), part.offset, self.divide(&mut part, all, depth)?);
        let parts = ranges[..count].iter().map(|range| part.split_off(range.len()));
        let subtrees = self.context.map(work, parts, |part| {
            if part.len() > self.leaf { self.subtree(part, depth + 1) } else { Ok(Vec::new()) }
        })?;
        reserve(&mut nodes, 1 + subtrees.iter().map(Vec::len).sum::<usize>())?;
        let mut subtrees = subtrees.into_iter();
        self.add_node(offset, &ranges[..count], &mut nodes, |_, nodes| {
            nodes.extend(subtrees.find(|subtree| !subtree.is_empty()).unwrap_or_default());
            Ok(())
        })?;
        Ok(nodes)
    }

    fn grow(&self, part: &mut Part, range: Range<usize>, depth: usize, nodes: &mut Vec<Node>) -> Result<()> {
        let (ranges, count) = self.divide(part, range, depth)?;
        self.add_node(part.offset, &ranges[..count], nodes, |range, nodes| self.grow(part, range, depth + 1, nodes))
    }

    /// Appends a node for these ranges, after `add_subtree` has appended the nodes of each that is too big for a leaf.
    fn add_node(
        &self,
        offset: usize,
        ranges: &[Range<usize>],
        nodes: &mut Vec<Node>,
        mut add_subtree: impl FnMut(Range<usize>, &mut Vec<Node>) -> Result<()>,
    ) -> Result<()> {
        let mut node = Node { count: ranges.len() as u32, ..Node::default() };
        for (child, range) in node.children.iter_mut().zip(ranges) {
            *child = if range.len() <= self.leaf {
                Child { place: (offset + range.start) as u32, points: range.len() as u32 }
            } else {
                add_subtree(range.clone(), nodes)?;
                Child { place: nodes.len() as u32 - 1, points: 0 }
            };
        }
        for child in node.children[..ranges.len()].iter_mut().filter(|child| child.points == 0) {
            child.place = nodes.len() as u32 - child.place;
        }
        nodes.push(node);
        Ok(())
    }

    /// Splits the largest piece of a range until there are `FAN`, or all are leaves. Gives them in order.
    fn divide(&self, part: &mut Part, range: Range<usize>, depth: usize) -> Result<([Range<usize>; FAN], usize)> {
        let (mut ranges, mut count) = (std::array::from_fn(|_| range.clone()), 1);
        while count < FAN {
            let largest = (0..count).max_by_key(|&at| ranges[at].len()).unwrap_or(0);
            let Range { start, end } = ranges[largest];
            if end - start <= self.leaf {
                break;
            } else if end - start > WORTH_A_TASK {
                self.context.check_cancelled()?;
            }
            let cut = if depth < DEEPEST_SPLIT { part.split(start..end, self.terms) } else { start.midpoint(end) };
            count += 1;
            ranges[largest + 1..count].rotate_right(1);
            (ranges[largest], ranges[largest + 1]) = (start..cut, cut..end);
        }
        Ok((ranges, count))
    }
}
