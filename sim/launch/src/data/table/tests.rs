use super::ElementType::{F32, I32};
use super::*;

#[test]
fn every_way_to_save_a_table_gives_the_same_numbers() {
    let wanted = [1.5f32, 2000.0, -3.125, 0.25].map(f32::to_le_bytes).concat();
    for text in [
        "1.5,2000\n-3.125,0.25",
        "x, y,\n1.5, 2000,\n  \n-3.125,\t0.25,\n,,\n",
        "Run 7; second try\n\nx\ty\n1.5\t2e3\n\u{2212}3.125\t.25\n",
        "sep=;\nx;y\n(m);(s)\n1,5;2000\n-3,125;0,25\n",
        "\"x, left\",\"y\"\n\"1,5\",\"2000\"\n\"-3,125\",\"0,25\"\n",
        "# made in 2024\nRun 7\n1.5e+00   2.0e+03\n-3.125 0.25\n# end 1;2\n",
    ] {
        assert_eq!(read(text, None), Ok((Layout::new(F32, vec![2, 2]), wanted.clone())), "{text}");
    }
}

#[test]
fn a_type_or_a_header_settles_what_whole_numbers_mean() {
    let shape = |text, ty| read(text, Some(ty)).unwrap().0.shape;
    assert_eq!(shape("1,5\n2,25", I32), [2, 2]);
    assert_eq!(shape("x,y\n1,5\n2,25", F32), [2, 2]);
    assert_eq!(shape("1,5\n2,-25", F32), [2, 2]);
    assert_eq!(shape("Run 7\n1,500\n2,50", I32), [2, 2]);
    assert_eq!(shape("x\n1\n2", F32), [2]);
    assert_eq!(read("1.2e+01", Some(I32)).unwrap().1, [12, 0, 0, 0]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    for (text, ty, cause) in [
        ("x,y\n", None, "no row of numbers"),
        ("1,2,3", None, "give a type"),
        ("1.5", Some(I32), "I32 takes an integer"),
        ("x\n1,5\n2,25", Some(F32), "on line 2, `1,5` may be two numbers"),
        ("1,5\n2", Some(F32), "if its commas are decimal"),
        ("1;2,500\n3;4", None, "`2,500` may mark decimals or thousands"),
        ("1;2.500\n3;4", None, "`2.500` may mark decimals or thousands"),
        ("1.5,\"2,000\"", None, "one decimal mark"),
        ("1.234,5;1", None, "without thousands separators"),
        ("1.5,2,3\n\n\n4,5", None, "on line 4, the row has 2 values"),
        ("1.5,,3", None, "a cell is empty"),
        ("x\n1.5\n\n\"\"\n2.5", None, "on line 4, a cell is empty"),
        ("x,y\nabout 1.5,2\n3,4", None, "`about 1.5` is not a number"),
        ("x\nabout 1.5\n2.5", None, "`about 1.5` is not a number"),
        ("x\nn/a\n2.5", None, "`n/a` is not a number"),
        ("x\n#DIV/0!\n2.5", None, "`#DIV/0!` is not a number"),
        ("(3)\n2.5", None, "`(3)` is not a number"),
        (",x\n0,1.5", None, "`index=False`"),
        (",0\n0,1.5", None, "`index=False`"),
        ("0,1\n5,2.5", None, "`header=False`"),
        ("0,1\n1e-05,inf", None, "`header=False`"),
        ("0;1\n1,5;2,5", None, "`header=False`"),
        ("a\n1,500\n2,500", Some(I32), "on line 2, the commas of `1,500` may set thousands"),
        ("a,b\n1,000,2,000.5", None, "may set thousands apart"),
        ("a,b\n1.5,\n2.5,", None, "on line 2, a cell is empty"),
        ("1.5f\n2.5", None, "`1.5f` is not a number"),
        ("1.5D+00,2.5D+00\n1.5,2.5", None, "`1.5D+00` is not a number"),
        ("0,1,2\n1.5,2.0,3.0", None, "`header=False`"),
    ] {
        let why = read(text, ty).unwrap_err();
        assert!(why.contains(cause), "{text}: {why}");
    }
}
