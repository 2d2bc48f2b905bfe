//! LLVM IR from text to result.

mod integers;
mod libraries;
mod programs;

use std::sync::Arc;

use warpstep_engine::{Argument, Launch, Memory, Options};
use warpstep_uop::{Source, Width};

/// Runs `@k(ptr %data)` in one block with both plans, which must agree, and gives the data.
fn run(program: &str, threads: u32, data: &[u8]) -> Vec<u8> {
    let source = Arc::new(Source::new("test.ll", program));
    let module = warpstep_llvm::decode(Arc::clone(&source))
        .unwrap_or_else(|errors| panic!("{}", errors[0].render(&source, false)));
    let [fast, observed] = [false, true].map(|observes| {
        let mut memory = Memory::new(Width::B64);
        let buffer = memory.allocate("data", data.len() as u64).unwrap();
        memory.bytes_mut(buffer).copy_from_slice(data);
        let mut launch = Launch::new(module.function_named("k").unwrap(), [1; 3], [threads, 1, 1]);
        launch.args.push(Argument::Bytes(memory.address(buffer).to_le_bytes().into()));
        let options = Options::default();
        let outcome = match observes {
            true => warpstep_engine::observe(&module, &launch, &mut memory, &options, &mut ()),
            false => warpstep_engine::run(&module, &launch, &mut memory, &options),
        };
        assert_eq!(outcome.unwrap().stop.map(|stop| stop.message), None, "in\n{program}");
        memory.bytes(buffer).to_vec()
    });
    assert_eq!(fast, observed, "the plans differ on\n{program}");
    fast
}
