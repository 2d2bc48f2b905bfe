//! Where the manual puts each element, shape by shape.

use super::kernel::Fragments;
use super::numbers::{Matrix, Sparse, bits};

/// The row and column of element `i` in thread `t` of the group `g` of four.
pub type Layout = fn(usize, usize, usize) -> (usize, usize);

/// 8 if the condition holds.
fn lower(condition: bool) -> usize {
    8 * usize::from(condition)
}

/// By the bits of an element, and the rows and stored columns.
pub fn of_a(bits: usize, rows: usize, columns: usize) -> Layout {
    match (bits, rows, columns) {
        (64, 8, 4) => |g, t, _| (g, t),
        (8, 8, 16) => |g, t, i| (g, 4 * t + i),
        (4, 8, 32) => |g, t, i| (g, 8 * t + i),
        (1, 8, 128) => |g, t, i| (g, 32 * t + i),
        (32 | 64, 16, 4) => |g, t, i| (g + lower(i == 1), t),
        (32 | 64, 16, 8) => |g, t, i| (g + lower(i == 1 || i == 3), if i < 2 { t } else { t + 4 }),
        (64, 16, 16) => |g, t, i| (g + lower(i % 2 == 1), 2 * i + t - 2 * (i % 2)),
        (16, 16, 8) => |g, t, i| (g + lower(i >= 2), 2 * t + (i & 1)),
        (16, 16, 16) => {
            |g, t, i| (g + lower(matches!(i, 2 | 3 | 6 | 7)), 2 * t + (i & 1) + lower(i >= 4))
        }
        (8, 16, 16) => |g, t, i| (g + lower(i >= 4), 4 * t + (i & 3)),
        (8, 16, 32) => |g, t, i| (g + lower(i & 4 != 0), 4 * t + (i & 3) + 2 * lower(i >= 8)),
        (4, 16, 32) => |g, t, i| (g + lower(i >= 8), 8 * t + (i & 7)),
        (4, 16, 64) => |g, t, i| (g + lower(i & 8 != 0), 8 * t + (i & 7) + 4 * lower(i >= 16)),
        (1, 16, 128) => |g, t, i| (g + lower(i >= 32), 32 * t + (i & 31)),
        (1, 16, 256) => |g, t, i| (g + lower(i & 32 != 0), 32 * t + (i & 31) + 16 * lower(i >= 64)),
        other => panic!("the manual has no A of {other:?}"),
    }
}

pub fn of_b(bits: usize) -> Layout {
    match bits {
        32 | 64 => |g, t, i| (t + 4 * i, g),
        16 => |g, t, i| (2 * t + (i & 1) + 8 * (i / 2), g),
        8 => |g, t, i| (4 * t + (i & 3) + 16 * (i / 4), g),
        4 => |g, t, i| (8 * t + (i & 7) + 32 * (i / 8), g),
        _ => |g, t, i| (32 * t + (i & 31) + 128 * (i / 32), g),
    }
}

pub const SUMS: Layout = |g, t, i| (g + lower(i & 2 != 0), 2 * t + (i & 1) + 8 * (i / 4));

/// Deals a matrix out to the threads. Each warp after the first has the next 16 rows.
pub fn deal(matrix: &Matrix, threads: usize, layout: Layout) -> Fragments {
    let count = matrix.rows.len() * matrix.rows[0].len() / threads;
    let position = |thread: usize, i| {
        let (row, column) = layout(thread % 32 / 4, thread % 4, i);
        (row + thread / 32 * 16, column)
    };
    (0..threads).map(|thread| matrix.pack((0..count).map(|i| position(thread, i)))).collect()
}

/// Each thread's word of metadata. Those that the selector passes over have all ones.
pub fn metadata(a: &Sparse, threads: usize, selector: usize) -> Fragments {
    let chunks = a.metadata[0].len();
    let word = |thread: usize| {
        let (row, t) = (thread / 32 * 16 + thread % 32 / 4, thread % 4);
        let (upper, lower) = (&a.metadata[row], &a.metadata[row + 8]);
        let nibbles = match (bits(a.whole.ty) >= 16, chunks) {
            (true, 4) if t == selector => [&upper[..], lower].concat(),
            (true, 8) if t / 2 == selector => {
                [&upper[t % 2 * 4..][..4], &lower[t % 2 * 4..][..4]].concat()
            }
            (false, 8) if t / 2 == selector => [upper, lower][t % 2].clone(),
            (false, 16) => [upper, lower][t % 2][t / 2 * 8..][..8].to_vec(),
            _ => vec![15; 8],
        };
        nibbles.chunks(2).map(|pair| (pair[0] | pair[1] << 4) as u8).collect()
    };
    (0..threads).map(word).collect()
}
