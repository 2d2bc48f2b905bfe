use warpstep_engine::{Event, Observer, Simd, Timing};

use super::kernel::Kernel;
use super::layouts::{self, SUMS, deal};
use super::numbers::{Matrix, Random, bits, product, variants};

/// How a matrix lies in shared memory.
#[derive(Clone, Copy)]
struct Tile {
    /// The bytes that a swizzle spans, or 16 for none.
    span: usize,
    transposed: bool,
    /// How many lines of 128 bytes its pattern starts beyond a multiple of 1024.
    base_offset: usize,
}

const PLAIN: Tile = Tile { span: 16, transposed: false, base_offset: 0 };

#[derive(Clone, Copy)]
struct Case {
    types: [&'static str; 4],
    modifiers: &'static str,
    n: usize,
    /// `None` for registers.
    a: Option<Tile>,
    b: Tile,
    selector: Option<usize>,
    /// Those of A, B and D.
    scales: [i64; 3],
}

const HALVES: Case = Case {
    types: ["f16", "f16", "f32", "f32"],
    modifiers: "",
    n: 24,
    a: Some(PLAIN),
    b: PLAIN,
    selector: None,
    scales: [1; 3],
};

impl Tile {
    /// Appends a matrix in its canonical layout, and gives its descriptor, less the array's address.
    /// `at` gives the position in it for an index along `m` or `n`, and one along `k`.
    fn place(
        self,
        image: &mut Vec<u8>,
        matrix: &Matrix,
        (mn, k): (usize, usize),
        at: fn(usize, usize) -> (usize, usize),
    ) -> u64 {
        let (span, t) = (self.span, 128 / bits(matrix.ty));
        let start = image.len().next_multiple_of(1024) + 128 * self.base_offset;
        let (lines, length) = if self.transposed { (k, mn) } else { (mn, k) };
        let (near, far) = (8 * span, lines * span + 1024);
        let (leading, stride) =
            if self.transposed && span == 16 { (near, far) } else { (far, near) };
        for (line, first) in
            (0..lines).flat_map(|line| (0..length).step_by(t).map(move |first| (line, first)))
        {
            let (chunk, chunks) = (first / t, span / 16);
            let offset = match (self.transposed, span) {
                (true, 16) => chunk * stride + line % 8 * 16 + line / 8 * leading,
                _ => {
                    chunk % chunks * 16
                        + chunk / chunks * leading
                        + line % 8 * span
                        + line / 8 * stride
                }
            };
            let offset = start + (offset ^ (offset / 128 % chunks * 16));
            let elements =
                (first..first + t).map(|i| if self.transposed { at(i, line) } else { at(line, i) });
            image.resize(image.len().max(offset + 16), 0);
            image[offset..offset + 16].copy_from_slice(&matrix.pack(elements));
        }
        let mode = [16, 128, 64, 32].iter().position(|&it| it == span).unwrap();
        (start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | self.base_offset << 49 | mode << 62)
            as u64
    }
}

impl Case {
    fn build(self) -> (Kernel, String) {
        let Self {
            types: [at, bt, _, dt], modifiers, n, scales: [scale_a, scale_b, scale_d], ..
        } = self;
        let (mut random, mut kernel, depth) = (Random(5), Kernel::new(128), 256 / bits(at));
        let sparse = self.selector.map(|selector| (random.sparse(at, 64, 2 * depth), selector));
        let dense = random.matrix(at, 64, depth);
        let (whole, stored) =
            sparse.as_ref().map_or((&dense, &dense), |(a, _)| (&a.whole, &a.stored));
        let k = whole.rows[0].len();
        let (b, c) = (random.matrix(bt, k, n), random.matrix(dt, 64, n));
        let d = product(
            &scaled(whole, scale_a),
            &scaled(&b, scale_b),
            &scaled(&c, scale_d),
            dt,
            modifiers,
        );

        let mut operands =
            vec![kernel.operand(dt, Some(&deal(&c, 128, SUMS)), Some(&deal(&d, 128, SUMS)))];
        let of_a =
            self.a.map(|tile| tile.place(&mut kernel.image, stored, (64, depth), |m, k| (m, k)));
        let of_b = self.b.place(&mut kernel.image, &b, (n, k), |n, k| (k, n));
        operands.push(match of_a {
            Some(_) => "%rd1".into(),
            None => kernel.input(at, &deal(stored, 128, layouts::of_a(bits(at), 16, depth))),
        });
        operands.push("%rd2".into());
        if let Some((a, selector)) = &sparse {
            let e = kernel.input("b32", &layouts::metadata(a, 128, *selector));
            operands.push(format!("{}, {selector}", e.trim_matches(['{', '}'])));
        }
        operands.push("%p".into());
        operands.extend((dt != "s32").then(|| format!("{scale_a}, {scale_b}")));
        let tiles = self.a.into_iter().chain([self.b]).filter(|_| bits(at) == 16);
        operands.extend(tiles.map(|tile| u8::from(tile.transposed).to_string()));
        let (of_a, sp) = (of_a.unwrap_or(0), if sparse.is_some() { ".sp" } else { "" });
        let code = format!(
            "shr.u32 %r0, %tile, 4; cvt.u64.u32 %rd0, %r0; setp.ne.u32 %p, {scale_d}, 0;
            add.u64 %rd1, %rd0, {of_a:#x}; add.u64 %rd2, %rd0, {of_b:#x}; wgmma.fence.sync.aligned;
            wgmma.mma_async{sp}.sync.aligned.m64n{n}k{k}.{dt}.{at}.{bt}{modifiers} {};
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;
            wgmma.wait_group.sync.aligned 0",
            operands.join(", ")
        );
        (kernel, code)
    }

    #[track_caller]
    fn check(self) {
        let (kernel, code) = self.build();
        kernel.check(&code);
    }
}

fn scaled(matrix: &Matrix, scale: i64) -> Matrix {
    let rows = matrix.rows.iter().map(|row| row.iter().map(|value| value * scale).collect());
    Matrix { rows: rows.collect(), ..*matrix }
}

#[test]
fn every_type_dense_and_sparse() {
    for (family, selectors) in
        [("f16", 2), ("bf16", 2), ("tf32", 2), ("f8", 1), ("i8", 1), ("b1", 0)]
    {
        for (types, modifiers) in variants(family).into_iter().filter(|it| it.1 != ".xor.popc") {
            for selector in (0..selectors).map(Some).chain([None]) {
                for a in [None, Some(PLAIN)] {
                    Case { types, modifiers, selector, a, n: 16, ..HALVES }.check();
                }
            }
        }
    }
}

#[test]
fn every_width() {
    (8..=256).step_by(8).for_each(|n| Case { n, ..HALVES }.check());
}

#[test]
fn swizzles_and_transposes() {
    for span in [16, 32, 64, 128] {
        for (transposed, base_offset) in [(false, 0), (true, 0), (false, 3)] {
            let tile = Tile { span, transposed, base_offset };
            Case { a: Some(tile), ..HALVES }.check();
            Case { b: tile, n: 72, a: None, ..HALVES }.check();
            Case { a: Some(tile), b: tile, selector: Some(1), ..HALVES }.check();
        }
    }
}

#[test]
fn scales() {
    for (types, _) in ["f16", "tf32", "f8"].map(|family| variants(family)[0]) {
        for scales in [[-1, 1, 1], [1, -1, 0], [-1, -1, 1]] {
            Case { types, scales, ..HALVES }.check();
        }
    }
}

#[test]
fn reads_are_shown_when_issued_and_at_the_wait_that_ends_them() {
    /// The time, timing and bytes of the first warp's asynchronous accesses.
    #[derive(Default)]
    struct Reads(Vec<(u64, Timing, u32)>);

    impl Observer for Reads {
        fn instruction(&mut self, event: &Event) {
            let bytes = event.accesses.iter().map(|it| it.size * it.lanes.0.count_ones()).sum();
            let first =
                event.accesses.first().filter(|it| it.timing != Timing::Now && event.warp == 0);
            self.0.extend(first.map(|it| (event.time, it.timing, bytes)));
        }
    }

    let ((kernel, code), mut reads) = (HALVES.build(), Reads::default());
    kernel.run(&code, Simd::best(), Some(&mut reads));
    let [(issued, Timing::Issued, bytes), (waited, landed, landed_bytes)] = reads.0[..] else {
        panic!("{:?}", reads.0);
    };
    assert_eq!((bytes, landed_bytes, landed), ((16 + 24) * 32, bytes, Timing::Landed(issued)));
    assert!(waited > issued + 2, "the first wait leaves the group in flight");
}
