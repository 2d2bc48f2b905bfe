use std::sync::Arc;

use warpstep_amdil::{Wanted, decode, recognises};
use warpstep_uop::Source;

use crate::describe;

pub const HOST: &str = r#"// "il_cs_2_0\n" in a comment is no program: é
const char quote = '"', *greeting = "héllo";
const char first[] = "il_ps_2_0\n" /* between */ "dcl_output_generic o0\n"
    "\tmov o0, " "vWinCoord0\nend\n";
std::string second = "il_cs_2_0\n";
second += "mov r0, r1\n";
second += "end\n";
auto third = R"il(
il_cs_2_0
end
)il";
"#;

pub const MAIL: &str = r#"From: Someone <someone@example.org>
Subject: [PATCH] Add a "table

+ {
+ "twice",
+ "mdef(1)_out(1)_in(1)\n"
+ "add out0, in0, in0\n"
+ "mend\n"
+ ,1,1
+ },
+ {
+ "careless",
+ "mdef(2)_out(1)_in(1)\n"
+ "add out0, in0, l7\n"
+ "mend\n"
+ ,1,1
+ },
+ {
+ "cut",
+ "mdef(3)_out(1)_in(1)\n"
+ "mov out0, i"#;

#[test]
fn containers_are_told_by_their_contents() {
    for text in ["; \"note\"\r\n  IL_CS_2_0\r\nend\r\n", "mdef(1)\nmend", HOST, MAIL] {
        assert!(recognises(text), "{text}");
    }
    for text in ["", "ilé_2", ".version 8.0\n// il_cs_2_0", "puts(\"mov r0, r1\");"] {
        assert!(!recognises(text), "{text}");
    }
}

#[test]
fn a_program_in_c_has_the_name_of_its_variable() {
    assert_eq!(describe(HOST, Wanted::Everything), "has first\nhas second\nhas third\n");
    assert_eq!(describe(HOST, Wanted::Named("second")), "has second\n");
}

#[test]
fn errors_point_into_c_strings() {
    let broken = HOST.replace("vWinCoord0", "vWinCord0").replace("r0, r1", "r0, r1.é");
    insta::assert_snapshot!(describe(&broken, Wanted::Everything));
}

#[test]
fn a_bad_macro_in_a_mail_stops_no_other() {
    insta::assert_snapshot!(describe(MAIL, Wanted::Everything));
    assert_eq!(describe(MAIL, Wanted::Named("twice")), "has twice\n");
}

#[test]
fn an_error_in_a_library_points_into_that() {
    for (number, place) in [(1, None), (2, Some("mail:14"))] {
        let kernel = Source::new("kernel", format!("il_cs_2_0\nmcall({number})(r0),(r1)\nend"));
        let source = Arc::new(kernel.linked_to(&[Arc::new(Source::new("mail", MAIL))]).unwrap());
        let errors = decode(Arc::clone(&source), Wanted::EntryPoints).err();
        assert_eq!(errors.map(|errors| source.place(errors[0].span.unwrap())).as_deref(), place);
    }
}
