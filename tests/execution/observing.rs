//! What an observer is told.

use warpstep_engine::{Event, Observer, Options};
use warpstep_uop::{Module, text};

use crate::Kernel;

/// A line for each instruction, with the values of lanes 0 and 1.
struct Log<'a> {
    module: &'a Module,
    lines: Vec<String>,
}

impl Observer for Log<'_> {
    fn instruction(&mut self, event: &Event) {
        let function = &self.module.functions[event.location.function];
        let source = self.module.source.slice(function.insts[event.location.inst].span);
        let mut line = format!("{source} | {} of {}", event.enabled, event.active);
        for (sign, values) in [('<', event.reads), ('>', event.writes)] {
            for values in values.iter().filter(|values| values.lanes[0] < 1 << 32) {
                line += &format!(
                    " {sign}{}={:?}",
                    text::register(function, values.reg),
                    &values.lanes[..2]
                );
            }
        }
        for access in event.accesses {
            let offsets: Vec<_> =
                access.lanes.lanes().map(|lane| access.addresses[lane] & 0xfff).collect();
            line += &format!(" {:?} {} at {offsets:?}", access.kind, access.size);
        }
        if let Some(lanes) = event.source_lanes {
            line += &format!(" from {:?}", &lanes[..2]);
        }
        self.lines.push(line);
    }
}

#[test]
fn each_instruction_is_shown_once_with_its_operands() {
    let body = "
        add.u32 %t, %t, 5;
        setp.eq.u32 %p0, %t, 6;
        @%p0 st.u32 [%mine+8], %t;
        shfl.sync.bfly.b32 %r0, %t, 1, 31, 3;
        @%p0 bra END;
        neg.s32 %r1, %r1;
    END:
        ret;";
    let mut lines = Vec::new();
    let run = Kernel::new(body).shape(1, 2).launch(|module, launch, memory| {
        let mut log = Log { module, lines: Vec::new() };
        let outcome =
            warpstep_engine::observe(module, launch, memory, &Options::default(), &mut log);
        lines = log.lines;
        outcome.unwrap()
    });
    assert_eq!(lines.len() as u64, run.outcome.counts.warp_instructions);
    let wanted = [
        "add.u32 %t, %t, 5 | 0-1 of 0-1 <%t=[0, 1] >%t=[5, 6]",
        "setp.eq.u32 %p0, %t, 6 | 0-1 of 0-1 <%t=[5, 6] >%p0=[0, 1]",
        "@%p0 st.u32 [%mine+8], %t | 1 of 0-1 <%t=[5, 6] <%p0=[0, 1] Store 4 at [12]",
        "shfl.sync.bfly.b32 %r0, %t, 1, 31, 3 | 0-1 of 0-1 <%t=[5, 6] >%r0=[6, 5] from [1, 0]",
        "@%p0 bra END | 1 of 0-1 <%p0=[0, 1]",
        "neg.s32 %r1, %r1 | 0 of 0 <%r1=[0, 0] >%r1=[0, 0]",
        "ret | 0-1 of 0-1",
    ];
    assert_eq!(lines[5..], wanted);
}
