//! Each error, at its line.

use crate::{decode, program};

const ERRORS: &str = "\
%x = add i32 %i, %l => `%l` is i64, but is used as i32
%x = icmp sge <4 x i32> %v, i32 0 => the operands of `icmp` differ in type: <4 x i32> and i32
%x = fadd i32 %i, 1 => `fadd` takes floats, not i32
%x = add i32 %i, 1.0 => a float cannot be i32
%x = zext i64 %l to i32 => `zext` cannot make i32 from i64
%x = bitcast <4 x i32> %v to i64 => `bitcast` cannot make i64 from <4 x i32>
%x = select i32 %i, i32 1, i32 2 => the condition of a `select` of i32 cannot be i32
%x = shufflevector <4 x i32> %v, <4 x i32> %v, <1 x i32> <i32 8> => the mask must hold constants below 8
%x = extractvalue %pair undef, 1, 2 => %pair has no member [1, 2]
%x = getelementptr %pair, ptr %p, i32 0, i32 %i => the indices do not lead to a member of %pair
%x = load i32, ptr @g => `@g` is ptr addrspace(1), but is used as ptr
%x = load i32, ptr %p, align 3 => the alignment 3 is not a power of two
%x = atomicrmw fadd ptr %p, i32 1 monotonic => `atomicrmw fadd` does not take i32
%x = call float @scale(float %f, i32 %i) => in the call of `@scale`, argument 2 is i32, but the parameter is float
%x = call i32 @llvm.smin.i32(i32 1) => `@llvm.smin.i32` does not have the type i32 (i32)
%x = add i32 %y, 1 => `%y` is not defined
%i = add i32 1, 1 => `%i` is defined twice
%x = add i32 %x, 1 => the definition of `%x` does not dominate this use
%x = addd i32 1, 1 => unknown instruction `addd`
%x = and <4 x i32> %v, => a value is missing after this
store i32 true, ptr %p => `true` is i1, not i32
%x = fadd nsw float %f, %f => `fadd` cannot be `nsw`
%x = freeze void (i8) undef => a value cannot be void (i8)
%5 = add i32 1, 1 %4 = add i32 1, 1 => `%4` is out of order: it follows `%5`
br label %i i: => `%i` is a block and a value
br i1 %c, label %a, label %a a: %x = phi i32 [ 0, %entry ] => the phi needs an entry for each edge from `%entry`: 2, not 1
next: => block `%entry` has no terminator before this
ret i32 0 => this returns i32, but the function returns void
br i32 %i, label %a, label %a a: => the branch condition is i32, not i1
br label %nowhere => there is no block `%nowhere`
br label %entry => nothing may branch to the entry block
switch i8 0, label %a [ i8 255, label %a i8 -1, label %a ] a: => the case -1 comes twice
br i1 %c, label %a, label %b a: br label %b b: %x = phi i32 [ 0, %a ] => the phi has no entry for predecessor `%entry`
br label %a a: %x = phi i32 [ 0, %entry ], [ 1, %a ] => `%a` is not a predecessor of the phi's block
br i1 %c, label %a, label %b a: %x = add i32 1, 1 br label %b b: %y = add i32 %x, 1 => the definition of `%x` does not dominate this use";

#[test]
fn each_rule() {
    for (body, message) in ERRORS.lines().filter_map(|line| line.split_once(" => ")) {
        assert_eq!(decode(&program(body, "")).err(), Some(vec![format!("2: {message}")]), "{body}");
    }
}

#[test]
fn a_wrong_edge_hides_no_other_error() {
    let body = "br i1 %c, label %a, label %b
        a: %x = add i32 1, 1  br i1 %c, label %b, label %nowhere
        b: %y = phi i32 [ 0, %a ]
        %z = add i32 %x, 1";
    let expected = [
        "3: there is no block `%nowhere`",
        "4: the phi has no entry for predecessor `%entry`",
        "5: the definition of `%x` does not dominate this use",
    ];
    assert_eq!(decode(&program(body, "")).unwrap_err(), expected);
}

#[test]
fn an_old_function_on_one_line_has_only_its_own_errors() {
    let text = "define void @f(<4 x i32>*, i32) { %3 = getelementptr <4 x i32>* %0, i32 %1 br label %4 \
        ; :4 ; preds = %2, %4 %5 = load <4 x i32>* %3 %6 = icmp sge <4 x i32> %5, i32 0 \
        br <4 x i1> %6, label %4, label %end-if end-if: ; preds = %4 ret void }";
    let expected = [
        "1: the operands of `icmp` differ in type: <4 x i32> and i32",
        "1: the branch condition is <4 x i1>, not i1",
    ];
    assert_eq!(decode(text).unwrap_err(), expected);
}

#[test]
fn what_is_too_deep_or_too_large() {
    let doubling: String =
        (0..70).map(|n| format!("%t{} = type {{ %t{n}, %t{n} }}\n", n + 1)).collect();
    for (body, items, cause) in [
        ("", format!("@x = global {}", "[1 x ".repeat(5000)), "nesting"),
        ("", format!("@x = global i8{} null", "*".repeat(5000)), "nesting"),
        ("", format!("@x = global ptr {}", "bitcast (ptr ".repeat(5000)), "nesting"),
        ("load i8, ptr @x", "@x = alias i8, ptr @x".into(), "nesting"),
        ("alloca %t70", format!("%t0 = type i8 {doubling}"), "local memory"),
        ("load %t70, ptr %p", format!("%t0 = type {{}} {doubling}"), "scalars"),
        ("alloca %loop", "%loop = type { %loop }".into(), "has no size"),
    ] {
        let errors = decode(&program(body, &items)).unwrap_err();
        assert!(errors.iter().any(|error| error.contains(cause)), "{errors:?}");
    }
}
