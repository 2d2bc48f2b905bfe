//! Keeps parallel lines apart: in the channels between ranks, and in the margins beside them.

use std::collections::BTreeMap;

/// A net's horizontal line in a channel, with the columns where lines meet it.
#[derive(Default)]
pub struct Run {
    pub above: Vec<usize>,
    pub below: Vec<usize>,
    /// Its row in the channel.
    pub track: usize,
}

impl Run {
    /// Its first and last column.
    pub fn extent(&self) -> (usize, usize) {
        let columns = self.above.iter().chain(&self.below);
        columns.fold((usize::MAX, 0), |(left, right), &x| (left.min(x), right.max(x)))
    }

    /// The crossings that come of putting this run above another.
    fn crossings_over(&self, other: &Self) -> isize {
        let within = |columns: &[usize], (left, right)| {
            columns.iter().filter(|x| (left..=right).contains(*x)).count() as isize
        };
        within(&other.above, self.extent()) + within(&self.below, other.extent())
    }
}

/// The runs between two ranks, by net. No two have a line in the same column.
#[derive(Default)]
pub struct Channel {
    pub runs: BTreeMap<usize, Run>,
}

impl Channel {
    /// Gives each run a track, so that few lines cross, and returns the number of tracks.
    pub fn assign_tracks(&mut self) -> usize {
        let bent = self.runs.iter().filter(|(_, run)| run.extent().0 < run.extent().1);
        let cost = |run: &Run| -> isize {
            let others = self.runs.values();
            others.map(|other| run.crossings_over(other) - other.crossings_over(run)).sum()
        };
        let mut order: Vec<_> = bent.map(|(&net, run)| (cost(run), net, run.extent())).collect();
        order.sort_unstable();
        let mut tracks: Vec<usize> = Vec::new();
        for &(_, net, (left, right)) in &order {
            let overlapping = order
                .iter()
                .zip(&tracks)
                .filter(|((.., other), _)| other.0 <= right && left <= other.1);
            let track = overlapping.map(|(_, track)| track + 1).max().unwrap_or(0);
            tracks.push(track);
            self.runs.entry(net).or_default().track = track;
        }
        tracks.into_iter().max().map_or(0, |last| last + 1)
    }
}

/// The tracks of a margin, from the boxes outward, each with the spans that are taken in it.
#[derive(Default)]
pub struct Margin {
    tracks: Vec<BTreeMap<usize, usize>>,
}

impl Margin {
    /// Takes a span, both ends included, in the first track from `nearest` on that is free there.
    pub fn take(&mut self, nearest: usize, (top, bottom): (usize, usize)) -> usize {
        let is_free = |spans: &BTreeMap<usize, usize>| {
            spans.range(..=bottom).next_back().is_none_or(|(_, &end)| end < top)
        };
        let mut track = nearest;
        while !self.tracks.get(track).is_none_or(is_free) {
            track += 1;
        }
        self.tracks.resize_with(self.tracks.len().max(track + 1), BTreeMap::new);
        self.tracks[track].insert(top, bottom);
        track
    }
}
