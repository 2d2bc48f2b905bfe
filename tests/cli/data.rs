//! Data files, in and out.

use insta::assert_snapshot;
use serde_json::json;

use crate::sandbox::Sandbox;

const IDLE: &str = "run kernels.ptx --kernel nothing";

fn npy(version: u8, descr: &str, fortran: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), elements].concat()
}

#[test]
fn numpy_files_of_every_kind_are_inputs_and_expectations() {
    let sandbox = Sandbox::new();
    let transposed = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    for (file, data, shape) in [
        (npy(1, "'<u2'", "False", "(2,)", &[1, 0, 2, 1]), "U16([1, 258])", json!([2])),
        (npy(2, "'>i4'", "False", "(1, 1)", &[255, 255, 255, 254]), "I32([-2])", json!([1, 1])),
        (npy(3, "'>f2'", "False", "()", &[0x3c, 0]), "F16([1.0])", json!([])),
        (npy(1, "'|b1'", "False", "(2,)", &[1, 0]), "U8([1, 0])", json!([2])),
        (npy(1, "'<f8'", "True", "(0, 3)", &[]), "F64([])", json!([0, 3])),
        (npy(1, "'|u1'", "True", "(2, 3, 2)", &transposed), "Iota(U8, 12)", json!([2, 3, 2])),
    ] {
        sandbox.write("x.npy", file);
        let expect =
            format!(r#"Equal(buffer: "a", to: {data}), Near(buffer: "b", to: File("x.npy"))"#);
        let buffers = format!(r#""a": File("x.npy"), "b": {data}"#);
        sandbox.idle_launch("l.ron", &format!("buffers: {{{buffers}}}, expect: [{expect}]"));
        let printed = &sandbox.json(0, "run l.ron --print a")["buffers"]["a"];
        assert_eq!(printed["shape"], shape);
        assert!(data.contains(printed["type"].as_str().unwrap()), "{printed}");
    }
}

#[test]
fn bad_numpy_files_are_refused() {
    let sandbox = Sandbox::new();
    let files = [
        Vec::new(),
        b"1.0, 2.0, 3.0".to_vec(),
        npy(4, "'<f4'", "False", "(1,)", &[0; 4]),
        npy(1, "'<f4'", "False", "(1,)", &[0; 4])[..20].to_vec(),
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
        npy(1, "'<f4'", "False", "(1000000000000,)", &[0; 4]),
        npy(1, "'<f4'", "False", "(1,)", &[0; 8]),
        npy(1, "'<f4'", "False", "(-1,)", &[]),
        npy(1, "'|O'", "False", "(1,)", &[0; 8]),
        npy(1, "[('a', '<f4')]", "False", "(1,)", &[0; 4]),
    ];
    let first_line = |file| {
        sandbox.write("x.npy", file);
        let refusal = sandbox.refusal(&format!("{IDLE} --buffer x=x.npy"));
        refusal.lines().next().unwrap().to_owned()
    };
    assert_snapshot!(files.map(first_line).join("\n"));
}

#[test]
fn a_table_is_read_as_bytes_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("x.csv", "1,2");
    let (stdout, stderr) = sandbox.run(0, &format!("{IDLE} --buffer x=x.csv --print x"));
    assert_eq!(stdout, "x: U8 [3]\n[0] 49 44 50\n");
    assert!(stderr.starts_with("warning: `x` holds the bytes of this file"), "{stderr}");
    assert_eq!(sandbox.run(0, &format!("{IDLE} --buffer x=version-1.bin")).1, "");
}

#[test]
fn doubles_for_a_kernel_of_floats_get_a_warning() {
    let sandbox = Sandbox::new();
    let line = "run programs/saxpy/saxpy.ptx --arg 1 --arg 2 --arg x=x.npy --arg 'y=F32([0])'";
    sandbox.write("x.npy", npy(1, "'<f8'", "False", "(1,)", &[0; 8]));
    let (_, stderr) = sandbox.run(0, line);
    assert!(stderr.starts_with("warning: `x` is F64, but the kernel seems to use it as F32"));
    sandbox.write("x.npy", npy(1, "'<f4'", "False", "(2,)", &[0; 8]));
    assert_eq!(sandbox.run(0, line).1, "");
}

#[test]
fn buffers_are_saved_as_numpy_raw_and_csv() {
    let sandbox = Sandbox::new();
    sandbox.output(&format!(
        "{IDLE} --buffer 'x=Iota(I16, [2, 3])' --buffer 'y=F32([0.1, NaN])' \
         --save x=x.npy --save x=x.bin --save x=x.CSV --save y=y.csv"
    ));
    // NumPy wrote this one.
    assert_eq!(sandbox.bytes("x.npy"), sandbox.bytes("version-1.npy"));
    assert_eq!(sandbox.bytes("x.bin"), [0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0]);
    assert_eq!(sandbox.text("x.CSV"), "0,1,2\n3,4,5\n");
    assert_eq!(sandbox.text("y.csv"), "0.1\nNaN\n");
}

#[test]
fn pictures_are_scaled_grey_or_colour() {
    let sandbox = Sandbox::new();
    let floats = [-1.0, f32::NAN, 3.0, f32::INFINITY, 0.0, 1.0].map(f32::to_le_bytes).concat();
    sandbox.write("floats.npy", npy(1, "'<f4'", "False", "(2, 3)", &floats));
    for (data, colour, pixels) in [
        ("floats.npy", png::ColorType::Grayscale, vec![0, 0, 255, 255, 64, 128]),
        ("Zeros(I32, [2, 3])", png::ColorType::Grayscale, vec![0; 6]),
        ("Iota(U8, [2, 3])", png::ColorType::Grayscale, (0..6).collect()),
        ("Iota(U8, [2, 3, 3])", png::ColorType::Rgb, (0..18).collect()),
        ("Iota(U8, [2, 3, 4])", png::ColorType::Rgba, (0..24).collect()),
    ] {
        sandbox.output(&format!("{IDLE} --buffer 'x={data}' --save x=x.png"));
        let file = std::io::Cursor::new(sandbox.bytes("x.png"));
        let mut decoded = vec![0; pixels.len()];
        let frame = png::Decoder::new(file).read_info().unwrap().next_frame(&mut decoded).unwrap();
        assert_eq!((frame.width, frame.height, frame.color_type, decoded), (3, 2, colour, pixels));
    }
}

#[test]
fn saves_are_checked_before_the_run() {
    // The kernel never ends, so a late refusal would be a stop with another status.
    let run = "run stops.ptx --kernel forever --max-instructions 1000 --buffer 'x=Zeros(F32, 4)'";
    let saves = [
        "x",
        "y=y.npy",
        "x=x.png",
        "x=nowhere/x.npy",
        "x=programs",
        "x=new/",
        "x=x.npy --save x=./x.npy",
    ];
    let sandbox = Sandbox::new();
    let first_line =
        |save| sandbox.refusal(&format!("{run} --save {save}")).lines().next().unwrap().to_owned();
    assert_snapshot!(saves.map(first_line).join("\n"));
}

#[test]
fn a_run_that_faults_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("x.bin", "old");
    let (_, stderr) =
        sandbox.run(1, "run kernels.ptx --kernel put --arg 'x=U8([1])' --save x=x.bin");
    assert!(stderr.contains("nothing was saved"));
    assert_eq!(sandbox.text("x.bin"), "old");
}

#[cfg(unix)]
#[test]
fn a_buffer_can_be_saved_to_standard_output() {
    let line = format!("{IDLE} --buffer x=version-1.bin --save x=/dev/stdout");
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.output(&line), "abc");
    assert!(sandbox.refusal(&format!("{line} --json")).contains("write there too"));
}
