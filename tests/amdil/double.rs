use crate::machine::Machine;
use crate::table::{check, halves};

#[test]
fn a_source_is_two_slots_and_the_mask_picks_the_pair() {
    check(
        "dadd r0.xy, {d1 d2}.zw, {d4 d8}                  => d6 0 0
        dadd r0.zw, {d1 d2}, {d4 d8}.zwzw                 => 0 0 d9
        dmul r0, {d3 d5}, {d0.5}                          => d1.5 d1.5
        mov r0, {d0.1 d2} | dmul r0.xy, r0.xy, r0.zw      => d0.2 d2",
    );
}

#[test]
fn arithmetic() {
    check(
        "dadd r0, {d5e-324}, {d5e-324}                    => d1e-323
        dmad r0, {d134217729}, {d134217729}, {d-18014398777917440}  => d1
        dmin r0.xy, {d1}, {d-2} | dmax r0.zw, {d1}, {d-2}  => d-2 d1
        ddiv r0.xy, {d1}, {d3} | dsqrt r0.zw, {d2}        => d0.3333333333333333 d1.4142135623730951
        ddiv_zeroop(zero) r0, {d1}, {d0}                  => d0
        dfrac r0, {d-1.25}                                => d0.75
        drcp_zeroop(infinity) r0, {d-0}                   => d-inf
        drsq_zeroop(infinity) r0, {d4}                    => d0.5
        deq r0.x, {d1}, {d1} | dne r0.y, {dnan}, {d1} | dlt r0.z, {d-2}, {d1} \\
            | dge r0.w, {dnan}, {d1}                      => -1 -1 -1 0
        d2f r0._y_w, {d0.1}                               => 0 0.1 0 0.1
        f2d r0.zw, {1.5 2.0}                              => 0 0 d1.5
        dabs r0, {d-2}                                    => d2
        dtoi r0.x, {d-1.5} | dtoi r0.y, {dnan} | dtou r0.z, {d1e10}  => -1 0 -1
        itod r0.xy, {-1} | utod r0.zw, {-1}               => d-1 d4294967295
        dfrexp r0, {d-0}                                  => 0 0 d-0
        dfrexp r0, {dinf}                                 => 0 0 dinf
        dldexp r0.xy, {d1}, {0x7fffffff} | dldexp r0.zw, {d-1}, {0x80000000}  => dinf d-0
        dldexp r0.xy, {d0}, {5000} | dldexp r0.zw, {dinf}, {-5000}            => d0 dinf",
    );
}

/// Runs a thread for each case, with the double in `r0.xy` and the integer in `r0.z`.
fn results(instruction: &str, cases: &[(f64, i32)]) -> Vec<u32> {
    let words = cases.iter().flat_map(|&(a, n)| [halves(a), [n as u32, 0]].concat());
    let slots = &[("g", &words.collect::<Vec<_>>()[..])];
    let program =
        format!("il_cs_2_0\nmov r0, g[vAbsTid.x]\n{instruction}\nmov g[vAbsTid.x], r0\nend");
    let machine = Machine { grid: [cases.len() as u32, 1, 1], block: [1; 3], slots };
    machine.run(&program, "g").unwrap()
}

/// Whole numbers, each with the power of two that scales it, from the least subnormal up.
fn samples() -> impl Iterator<Item = (i64, i32)> {
    let wholes = [1, -3, 5, (1 << 51) + 1, (1 << 53) - 1];
    wholes.into_iter().flat_map(|whole| [-1074, -1060, -1023, 0, 971].map(|power| (whole, power)))
}

/// `whole × 2^power`, rounded once.
fn scaled(whole: i64, power: i32) -> f64 {
    let two_to = |power: i32| f64::from_bits(((power.min(1024) + 1023) as u64) << 52);
    match power {
        ..-1022 => whole as f64 * two_to(-1022) * two_to((power + 1022).max(-1022)),
        _ => whole as f64 * two_to(power),
    }
}

#[test]
fn dldexp_rounds_once() {
    let shifts = [-2100, -2046, -1075, -1074, -53, -2, -1, 0, 1, 52, 1074, 2097, 2098];
    let (cases, wanted): (Vec<_>, Vec<_>) = samples()
        .flat_map(|(whole, power)| {
            shifts.map(|shift| ((scaled(whole, power), shift), scaled(whole, power + shift)))
        })
        .unzip();
    let found = results("dldexp r0.xy, r0.xy, r0.z", &cases);
    for ((found, wanted), case) in found.chunks(4).zip(wanted).zip(cases) {
        assert_eq!(found[..2], halves(wanted), "{case:?}");
    }
}

#[test]
fn dfrexp_normalises_subnormals() {
    let cases: Vec<_> = samples().map(|(whole, power)| (scaled(whole, power), 0)).collect();
    for (found, (whole, power)) in results("dfrexp r0, r0.xy", &cases).chunks(4).zip(samples()) {
        let bits = whole.abs().ilog2() as i32 + 1;
        let [low, high] = halves(scaled(whole, -bits));
        assert_eq!(found, [0, (power + bits) as u32, low, high], "{whole} × 2^{power}");
    }
}
