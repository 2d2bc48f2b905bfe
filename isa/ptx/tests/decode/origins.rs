//! Source lines, from `.loc` and `.file`.

use crate::{decode, program};

/// For each instruction of the body, its place and then the calls that it is inlined at.
fn places(body: &str) -> Vec<String> {
    let files = ".file 1 \"main.cu\"\n.file 2 \"include\" \"inner.h\"";
    let module = decode(&(program("", body) + files)).unwrap();
    let kernel = &module.functions[module.function_named("k").unwrap()];
    let chains = kernel.insts.values().filter(|inst| !inst.implicit).map(|inst| {
        let ids = std::iter::successors(inst.origin, |&id| module.origins[id].inlined_at);
        let origins = ids.map(|id| &module.origins[id]);
        origins.map(|it| format!("{}:{}:{}", it.file, it.line, it.column)).collect::<Vec<_>>()
    });
    chains.map(|chain| chain.join(" ")).collect()
}

#[test]
fn a_place_holds_until_the_next() {
    let body = "membar.gl; .loc 1 7 3 membar.gl; membar.gl; .loc 1 0 0 membar.gl; .loc 9 1 1 ret;";
    assert_eq!(places(body), ["", "main.cu:7:3", "main.cu:7:3", "", "<file 9>:1:1"]);
}

#[test]
fn inlined_code_keeps_its_chain_of_calls() {
    let body = "
        .loc 1 7 3
        .loc 2 20 5, function_name $outer, inlined_at 1 7 3
        .loc 2 10 1, function_name $inner + 4, inlined_at 2 20 5
        membar.gl;
        .loc 2 20 5, function_name $outer, inlined_at 1 8 3
        .loc 2 10 1, function_name $inner + 4, inlined_at 2 20 5
        ret;";
    let chain = |line| format!("include/inner.h:10:1 include/inner.h:20:5 main.cu:{line}:3");
    assert_eq!(places(body), [chain(7), chain(8)]);
}
