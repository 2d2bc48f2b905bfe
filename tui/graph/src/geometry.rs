//! Cells and rectangles of them.

/// A cell, counted from the drawing's top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub x: usize,
    pub y: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl From<Point> for Rect {
    fn from(Point { x, y }: Point) -> Self {
        Self { x, y, width: 1, height: 1 }
    }
}

impl Rect {
    /// The first column after it.
    pub fn right(self) -> usize {
        self.x.saturating_add(self.width)
    }

    /// The first row after it.
    pub fn bottom(self) -> usize {
        self.y.saturating_add(self.height)
    }

    pub fn contains(self, Point { x, y }: Point) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    /// The cells that are in both, if there are any.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let (right, bottom) = (self.right().min(other.right()), self.bottom().min(other.bottom()));
        (x < right && y < bottom).then(|| Self { x, y, width: right - x, height: bottom - y })
    }

    /// The cells of row `y` from one column to another, both included, in either order.
    pub(crate) fn row(y: usize, from: usize, to: usize) -> Self {
        Self { x: from.min(to), y, width: from.abs_diff(to) + 1, height: 1 }
    }

    /// The cells of column `x` from one row to another, both included, in either order.
    pub(crate) fn column(x: usize, from: usize, to: usize) -> Self {
        Self { x, y: from.min(to), width: 1, height: from.abs_diff(to) + 1 }
    }
}
