//! The Rust API.

use std::path::Path;

use warpstep::{ErrorKind, Launch, Program, Space};

use crate::sandbox::ROOT;

fn sample(name: &str) -> Program {
    Program::load(Path::new(ROOT).join("programs").join(name)).unwrap()
}

fn saxpy(count: i32, a: f32) -> Launch {
    let launch = sample("saxpy/saxpy.ptx").launch("saxpy").block([4, 1, 1]);
    launch.arg(count).arg(a).buffer("x", &[1.0f32, 1.0])
}

/// A kernel with this body and one parameter, `p`.
fn kernel(ty: &str, body: &str) -> Launch {
    let head = ".version 7.0\n.target sm_75\n.address_size 64";
    let text = format!("{head}\n.entry k(.param .{ty} p) {{ .reg .b32 %r; {body} }}");
    Program::parse("k.ptx", text).unwrap().launch("k")
}

#[test]
fn a_shader_has_its_buffers_bound() {
    let launch = sample("reduce/reduce.spvasm").launch("main");
    let run = launch.bind("0:0", &[0.5f32; 256]).bind("0:1", &[0.0f32]).run().unwrap();
    assert_eq!(run.buffer::<f32>("0:1").unwrap(), [128.0]);
    assert_eq!(run.buffer::<u32>("0:1").unwrap(), [128f32.to_bits()]);
    assert!(run.buffer::<f64>("0:1").unwrap_err().to_string().contains("4 bytes"));
    Program::parse("gain.spv", include_bytes!("../fixtures/shader/gain.spv")).unwrap();
}

#[test]
fn a_float_argument_keeps_its_bits() {
    for bits in [0xffc0_1234, 0x8000_0000, 1, 0xff80_0000, 0x7f7f_ffff, 0x15ae_43fd] {
        let mut seen = Vec::new();
        let launch = kernel("f32", "ld.param.b32 %r, [p];").arg(f32::from_bits(bits));
        let run = launch.observe(|step| {
            seen.extend(step.writes().map(|(name, lanes)| (name.to_owned(), lanes[0])));
        });
        run.unwrap();
        assert_eq!(seen, [("%r".to_owned(), bits.into())]);
    }
}

#[test]
fn an_observer_sees_every_instruction() {
    let (mut threads, mut spaces) = (0, Vec::new());
    let run = saxpy(2, 2.0).buffer("y", &[1.0f32, 2.0]).observe(|step| {
        threads += u64::from(step.active().count_ones());
        spaces.extend(step.accesses().map(|access| access.space));
    });
    let run = run.unwrap();
    assert_eq!(threads, run.thread_instructions());
    assert_eq!(run.buffer::<f32>("y").unwrap(), [3.0, 4.0]);
    assert!(!spaces.is_empty() && spaces.iter().all(|&space| space == Space::Global));
}

#[test]
fn each_error_has_its_kind_and_names_its_cause() {
    use ErrorKind::*;
    let race = sample("race/race.ptx").launch("reverse").block([64, 1, 1]).buffer("data", &[1; 64]);
    let endless = kernel("u32", "again: add.u32 %r, %r, 1; bra again;").arg(0);
    race.run().unwrap();
    let cases = [
        (Program::load("missing.ptx").err(), Input, "missing.ptx"),
        (Program::parse("bad.ptx", ".version 7.0\n.entri").err(), Input, "bad.ptx:2"),
        (sample("saxpy/saxpy.ptx").launch("saxpi").run().err(), Input, "did you mean `saxpy`?"),
        (saxpy(2, 1.0).run().err(), Input, "takes 4 arguments"),
        (saxpy(2, 1.0).buffer::<f32>("y", &[]).run().err(), Fault, "OutOfBounds"),
        (saxpy(2, 1.0).output::<f32>("y", 2).check().err(), Finding, "UninitRead"),
        (race.check().err(), Finding, "DataRace"),
        (endless.max_instructions(100).run().err(), InstructionLimit, "k.ptx:4"),
    ];
    for (error, kind, cause) in cases {
        let error = error.expect(cause);
        assert_eq!(error.kind(), kind, "{error}");
        assert!(format!("{error:?}").contains(cause), "{error}");
    }
}
