//! Tensor copies through the maps of a launch file, against a model that goes element by element.

use warpstep_engine::Options;
use warpstep_launch::{Job, Spec};

const TILE_WORDS: usize = 1024;

/// A tensor of 32-bit words, with every list from the outermost dimension in.
#[derive(Clone, Copy)]
struct Case {
    shape: &'static [i32],
    sides: &'static [i32],
    corner: &'static [i32],
    /// Of the outermost dimension.
    step: i32,
    swizzle: usize,
}

const fn case(shape: &'static [i32], sides: &'static [i32], corner: &'static [i32]) -> Case {
    Case { shape, sides, corner, step: 1, swizzle: 0 }
}

const CASES: &[Case] = &[
    case(&[100], &[16], &[8]),
    case(&[10], &[16], &[-4]),
    case(&[9, 12], &[4, 8], &[7, 8]),
    case(&[9, 12], &[4, 8], &[20, 0]),
    case(&[3, 5, 8], &[2, 4, 4], &[-1, 2, 4]),
    case(&[3, 2, 3, 8], &[2, 2, 2, 8], &[1, 0, 2, 0]),
    case(&[2, 3, 2, 3, 4], &[2, 2, 3, 2, 4], &[0, 1, 0, 1, 0]),
    Case { step: 3, ..case(&[9, 12], &[8, 4], &[1, 4]) },
    Case { swizzle: 32, ..case(&[20, 40], &[16, 8], &[6, 4]) },
    Case { swizzle: 64, ..case(&[20, 40], &[16, 16], &[6, 28]) },
    Case { swizzle: 128, ..case(&[20, 40], &[16, 32], &[6, 12]) },
    Case { swizzle: 64, ..case(&[20, 40], &[16, 4], &[6, 12]) },
    Case { swizzle: 128, ..case(&[20, 40], &[16, 12], &[6, 32]) },
];

impl Case {
    /// For each word of the box, its index in shared memory and any that it has in the tensor.
    fn words(self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let mut indices = vec![Some(0)];
        for (axis, &size) in self.shape.iter().enumerate() {
            let step = if axis == 0 { self.step } else { 1 };
            let places =
                (self.corner[axis]..).take(self.sides[axis] as usize).step_by(step as usize);
            let inner = |outer: Option<i32>| {
                places
                    .clone()
                    .map(move |at| Some(outer? * size + at).filter(|_| (0..size).contains(&at)))
            };
            indices = indices.into_iter().flat_map(inner).collect();
        }
        let chunks = (self.swizzle / 16).max(1);
        let row = self.sides[self.sides.len() - 1] as usize;
        let entry = move |(word, index): (usize, Option<i32>)| {
            let word = word / row * row.max(self.swizzle / 4) + word % row;
            (word ^ (word / 32 % chunks * 4), index.map(|index| index as usize))
        };
        indices.into_iter().enumerate().map(entry)
    }

    fn operand(self) -> String {
        let corner: Vec<_> = self.corner.iter().rev().map(i32::to_string).collect();
        format!("[%map, {{{}}}]", corner.join(", "))
    }

    fn load(self) -> String {
        format!(
            "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes
                [tile], {}, [bar];
            mbarrier.arrive.expect_tx.shared.b64 _, [bar], {}; {WAIT}
            cp.async.bulk.global.shared::cta.bulk_group [%words], [tile], 4096;",
            self.shape.len(),
            self.operand(),
            4 * self.words().count()
        )
    }

    /// The tensor and `words`, which both start as their indices, after one thread has run `body`.
    fn run(self, fields: &str, by_pointer: bool, body: &str) -> Result<[Vec<u32>; 2], String> {
        let Self { shape, sides, swizzle, .. } = self;
        let steps = [vec![self.step], vec![1; shape.len() - 1]].concat();
        let (param, address) = match by_pointer {
            true => (".u64 map", "ld.param.u64 %map, [map]"),
            false => (".align 64 .b8 map[128]", "mov.u64 %map, map; cvta.param.u64 %map, %map"),
        };
        let program = format!(
            ".version 8.7\n.target sm_90a\n.address_size 64
            .entry k(.param {param}, .param .u64 words) {{
                .reg .b64 %map, %words; .reg .pred %p;
                .shared .align 1024 .u32 tile[{TILE_WORDS}]; .shared .align 8 .b64 bar;
                {address}; ld.param.u64 %words, [words]; mbarrier.init.shared.b64 [bar], 1;
                {body} cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
            }}"
        );
        let launch = format!(
            r#"Launch(program: "k.ptx",
                buffers: {{"t": Iota(U32, {shape:?}), "words": Iota(U32, {TILE_WORDS})}},
                args: [TensorMap(buffer: "t", box: {sides:?}, steps: {steps:?}, swizzle: {swizzle},
                    {fields}), Buffer("words")])"#
        );
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.ptx"), program).unwrap();
        std::fs::write(folder.path().join("k.ron"), launch).unwrap();
        let job = Spec::read(&folder.path().join("k.ron")).and_then(Job::prepare);
        let mut job = job.map_err(|error| error.diagnostics[0].message.clone())?;
        if let Some(stop) = job.run(&Options::default()).unwrap().outcome.stop {
            return Err(stop.message);
        }
        Ok([0, 1].map(|at| job.array(&job.buffers()[at]).elements().map(|it| it as u32).collect()))
    }
}

const WAIT: &str = "W: mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; @!%p bra W;";

#[test]
fn a_load_fills_what_is_outside_the_tensor() {
    for (number, case) in CASES.iter().enumerate() {
        for (fields, fill) in [("", 0), ("type: F32, fill: NaN", 0x7ff7_7ff7)] {
            let mut wanted = vec![0; TILE_WORDS];
            case.words()
                .for_each(|(word, index)| wanted[word] = index.map_or(fill, |it| it as u32));
            assert_eq!(case.run(fields, fill == 0, &case.load()).unwrap()[1], wanted, "{number}");
        }
    }
}

#[test]
fn a_store_or_reduction_leaves_out_what_is_outside() {
    type Combine = fn(u32, u32) -> u32;
    let operations: [(&str, &str, Combine); _] = [
        ("cp", "", |_, new| new),
        ("cp.reduce", ".add", |old, new| old + new),
        ("cp.reduce", ".min", u32::min),
        ("cp.reduce", ".xor", |old, new| old ^ new),
    ];
    for case in CASES.iter().filter(|case| case.corner.iter().all(|&at| at >= 0)) {
        for (name, op, combine) in operations {
            let body = format!(
                "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes
                    [tile], [%words], 4096, [bar];
                mbarrier.arrive.expect_tx.shared.b64 _, [bar], 4096; {WAIT}
                {name}.async.bulk.tensor.{}d.global.shared::cta{op}.tile.bulk_group {}, [tile];",
                case.shape.len(),
                case.operand()
            );
            let mut wanted: Vec<_> = (0..case.shape.iter().product::<i32>() as u32).collect();
            for (word, index) in case.words() {
                index.inspect(|&index| wanted[index] = combine(wanted[index], word as u32));
            }
            assert_eq!(case.run("", false, &body).unwrap()[0], wanted, "{body}");
        }
    }
}

#[test]
fn a_map_can_be_a_view_of_its_buffer() {
    let view = case(&[9, 12], &[2, 4], &[0, 0]);
    let [_, words] =
        view.run("offset: 16, shape: [2, 3], strides: [96]", false, &view.load()).unwrap();
    assert_eq!(words[..8], [4, 5, 6, 0, 28, 29, 30, 0]);
}

#[test]
fn a_kernel_can_rewrite_a_map() {
    let (before, after) = (case(&[1024], &[4], &[0]), case(&[9, 12], &[6, 8], &[5, 8]));
    let after = Case { step: 2, swizzle: 32, ..after };
    let fields = [
        "global_address.b64 %words",
        "rank.b32 1",
        "elemtype.b32 7",
        "fill_mode.b32 1",
        "swizzle_mode.b32 1",
        "global_dim.b32 0, 12",
        "global_dim.b32 1, 9",
        "global_stride.b64 0, 48",
        "box_dim.b32 0, 8",
        "box_dim.b32 1, 6",
        "element_stride.b32 1, 2",
    ];
    let replace = |field: &str| {
        format!("tensormap.replace.tile.global.b1024.{};", field.replacen(' ', " [%map], ", 1))
    };
    let [_, words] = before.run("", true, &(fields.map(replace).concat() + &after.load())).unwrap();
    for (word, index) in after.words() {
        assert_eq!(words[word], index.map_or(0x7ff7_7ff7, |index| index as u32));
    }
}

#[test]
fn bad_maps_are_refused() {
    let good = case(&[9, 12], &[4, 8], &[0, 0]);
    for (case, fields, words) in [
        (Case { sides: &[4, 3], ..good }, "", "multiple of 16 bytes"),
        (Case { sides: &[257, 4], ..good }, "", "sides of 1 to 256"),
        (Case { sides: &[8], ..good }, "", "needs 2 numbers"),
        (Case { sides: &[4, 12], swizzle: 32, ..good }, "", "longer than its swizzle"),
        (Case { swizzle: 16, ..good }, "", "32, 64 or 128"),
        (Case { step: 9, ..good }, "", "steps of 1 to 8"),
        (Case { shape: &[9, 10], ..good }, "", "strides must be multiples"),
        (good, "shape: [10, 12]", "needs 480 bytes, and `t` has 432"),
        (good, "shape: [0, 12]", "sides of 1 to"),
        (good, "strides: [0xffffffffffffff00]", "and `t` has 432"),
        (good, "fill: NaN", "cannot be filled"),
    ] {
        let message = case.run(fields, false, "").unwrap_err();
        assert!(message.contains(words), "{message}");
    }
    let message = good.run("", false, &CASES[0].load()).unwrap_err();
    assert_eq!(message, "a 1-D copy cannot use the map of a 2-D tensor");
}
