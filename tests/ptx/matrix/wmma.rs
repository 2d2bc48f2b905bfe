//! Fragments are opaque, so these go from memory to memory.

use super::kernel::Kernel;
use super::numbers::{Matrix, Random, bits, product, variants};

const SHAPES: &[(&[&str], [usize; 3])] = &[
    (&["f16", "bf16", "i8", "f64"], [16, 16, 16]),
    (&["f16", "bf16", "i8"], [8, 32, 16]),
    (&["f16", "bf16", "i8"], [32, 8, 16]),
    (&["tf32", "f64"], [16, 16, 8]),
    (&["f64"], [8, 8, 4]),
    (&["i4"], [8, 8, 32]),
    (&["b1"], [8, 8, 128]),
];

/// Appends a matrix with `gap` bytes after each line, and gives the operand for its stride.
fn place(image: &mut Vec<u8>, matrix: &Matrix, major: &str, gap: usize) -> String {
    let (rows, columns) = (matrix.rows.len(), matrix.rows[0].len());
    let (lines, length) = if major == "row" { (rows, columns) } else { (columns, rows) };
    for line in 0..lines {
        image.extend(
            matrix.pack((0..length).map(|at| if major == "row" { (line, at) } else { (at, line) })),
        );
        image.extend(vec![0; gap]);
    }
    if gap == 0 { String::new() } else { format!(", {}", length + 8 * gap / bits(matrix.ty)) }
}

fn check(
    random: &mut Random,
    [m, n, k]: [usize; 3],
    types: [&'static str; 4],
    modifiers: &str,
    majors: [&str; 2],
) {
    let ([at, bt, ct, dt], [a_major, b_major]) = (types, majors);
    let (a, b, c) = (random.matrix(at, m, k), random.matrix(bt, k, n), random.matrix(ct, m, n));
    let d = product(&a, &b, &c, dt, modifiers);
    let (mut kernel, mut code, gap) =
        (Kernel::new(32), String::new(), 16 * random.below(2) as usize);
    let fragment = |name, matrix: &Matrix, code: &mut String| {
        let size = if matrix.ty == "f64" { 64 } else { 32 };
        let needed = matrix.rows.len() * matrix.rows[0].len() * bits(matrix.ty) / 32 / size;
        let count = if matrix.ty == "f16" && name < 'c' { 8 } else { needed };
        *code += &format!(".reg .b{size} {name}<{count}>;");
        format!("{{{}}}", (0..count).map(|i| format!("{name}{i}")).collect::<Vec<_>>().join(", "))
    };
    let (shape, mut operands) = (format!("m{m}n{n}k{k}"), vec![fragment('d', &d, &mut code)]);
    for (name, matrix, major, space, base) in [
        ('a', &a, a_major, ".shared", "%tile"),
        ('b', &b, b_major, ".global", "%image"),
        ('c', &c, b_major, "", "%image"),
    ] {
        let (registers, start, ty) =
            (fragment(name, matrix, &mut code), kernel.image.len(), matrix.ty);
        let stride = place(&mut kernel.image, matrix, major, gap);
        code += &format!(
            "wmma.load.{name}.sync.aligned.{major}.{shape}{space}.{ty} {registers}, [{base}+{start}]{stride};\n"
        );
        operands.push(registers);
    }
    let (mut wanted, start) = (kernel.image.clone(), kernel.image.len());
    let stride = place(&mut wanted, &d, a_major, gap);
    kernel.image.resize(wanted.len(), 0);
    let types = if at == "f16" { format!("{dt}.{ct}") } else { format!("{dt}.{at}.{bt}.{ct}") };
    code += &format!(
        "wmma.mma.sync.aligned.{a_major}.{b_major}.{shape}.{types}{modifiers} {};
        wmma.store.d.sync.aligned.{a_major}.{shape}.{dt} [%image+{start}], {}{stride}",
        operands.join(", "),
        operands[0]
    );
    assert!(kernel.check(&code) == wanted, "wrong result of {code}");
}

#[test]
fn every_shape_type_and_order() {
    let mut random = Random(4);
    for &(families, shape) in SHAPES {
        for &family in families {
            let mut variants = variants(family);
            if family == "f16" {
                variants.extend([
                    (["f16", "f16", "f16", "f32"], ""),
                    (["f16", "f16", "f32", "f16"], ""),
                ]);
            }
            for (types, modifiers) in variants.into_iter().filter(|(types, _)| types[0] == types[1])
            {
                let orders = [["row", "col"], ["row", "row"], ["col", "row"], ["col", "col"]];
                for &majors in &orders[..if bits(types[0]) < 8 { 1 } else { 4 }] {
                    check(&mut random, shape, types, modifiers, majors);
                }
            }
        }
    }
}
