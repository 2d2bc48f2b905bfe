//! Writes a launch file to fill in, from a function's signature.

use std::fmt::Write;

use warpstep_uop::{
    Axis, FuncId, Function, FunctionKind, Module, Op, Param, Space, Special, Symbol,
};

use crate::usage::{self, Usage};
use crate::{ElementType, program};

/// Room for a small launch that indexes in two dimensions.
const BUFFER_ELEMENTS: u32 = 4096;
/// A plausible count, width or stride.
const INTEGER: u32 = 32;
const SHARED_BYTES: u32 = 4096;

/// The text of a launch of `function`, which names its program by the path `program`.
pub fn template(module: &Module, function: FuncId, program: &str) -> String {
    let mut fields = Fields::default();
    let definition = &module.functions[function];
    let block = definition.block_size.unwrap_or_else(|| one_warp(module, definition));
    let threads = block.iter().fold(1u32, |threads, &side| threads.saturating_mul(side));
    let usages = usage::guess(module, definition);
    for (index, (param, usage)) in definition.params.iter().zip(usages).enumerate() {
        let argument = fields.argument(definition, &format!("arg{index}"), param, usage, threads);
        fields.args.push(format!("{argument}, // {} {}", param.type_name, param.name));
    }
    fields.add_variables(module, function);

    let mut text = String::from("// The sizes and values are guesses: fill in your own.\n");
    if let Some(declaration) = program::demangle(&definition.name) {
        _ = writeln!(text, "// {declaration}");
    }
    _ = writeln!(text, "Launch(\n    version: 1,\n    program: {program:?},");
    _ = writeln!(text, "    kernel: {:?},\n    grid: [1],", definition.name);
    let sides = block.iter().rposition(|&side| side > 1).unwrap_or(0) + 1;
    _ = writeln!(text, "    block: {:?},", &block[..sides]);
    if fields.has_dynamic_shared {
        _ = writeln!(text, "    shared_bytes: {SHARED_BYTES},");
    }
    if !definition.results.is_empty() {
        fields.buffers.push(format!("\"result\": {},", result_data(&definition.results, threads)));
        text += "    result: \"result\",\n";
    }
    let example = "// Equal(buffer: \"name\", to: File(\"name.expected.npy\")),".to_owned();
    section(&mut text, "buffers: {", &fields.buffers, '}');
    section(&mut text, "bind: {", &fields.bind, '}');
    section(&mut text, "args: [", &fields.args, ']');
    section(&mut text, "expect: [", &[example], ']');
    text + ")\n"
}

/// A block of at most one warp, in two dimensions if the function asks for a thread's row.
fn one_warp(module: &Module, function: &Function) -> [u32; 3] {
    let threads = function.max_threads.unwrap_or(u32::MAX).min(module.target.warp_size).max(1);
    let has_rows = function.uops().any(|uop| uop.op == Op::Special(Special::ThreadId(Axis::Y)));
    let rows = if has_rows { 1 << (threads.ilog2() / 2) } else { 1 };
    [threads / rows, rows, 1]
}

/// The lines of a launch's lists.
#[derive(Default)]
struct Fields {
    buffers: Vec<String>,
    bind: Vec<String>,
    args: Vec<String>,
    has_dynamic_shared: bool,
}

impl Fields {
    fn argument(
        &mut self,
        function: &Function,
        name: &str,
        param: &Param,
        usage: Usage,
        threads: u32,
    ) -> String {
        let ty = match usage {
            Usage::Pointer(ty) => {
                let (ty, count) = (ty.unwrap_or(ElementType::U32), BUFFER_ELEMENTS.max(threads));
                self.buffers.push(format!("{name:?}: Zeros({ty}, {count}),"));
                return format!("Buffer({name:?})");
            }
            Usage::Float => ElementType::float(param.size as usize),
            Usage::Integer => param.scalar.map(usage::element_type),
        };
        match ty {
            Some(ty) if function.kind == FunctionKind::Device => {
                self.buffers.push(format!("{name:?}: Iota({ty}, {threads}),"));
                format!("Each({name:?})")
            }
            Some(ty) if ty.is_float() => format!("{ty}(1.0)"),
            Some(ty) => format!("{ty}({})", if ty.size() == 1 { 1 } else { INTEGER }),
            None => format!("Bytes({:?})", vec![0; param.size as usize]),
        }
    }

    /// Provides for the variables whose memory a launch supplies.
    fn add_variables(&mut self, module: &Module, function: FuncId) {
        for symbol in module.reachable_from(function) {
            let Symbol::Variable(id) = symbol else { continue };
            let variable = &module.variables[id];
            match variable.space {
                Space::Shared => self.has_dynamic_shared |= variable.size.is_none(),
                Space::Global | Space::Const if variable.external => {
                    let (name, size) =
                        (&variable.name, variable.size.unwrap_or(BUFFER_ELEMENTS.into()));
                    self.buffers.push(format!("{name:?}: Zeros(U8, {size}),"));
                    self.bind.push(format!("{name:?}: {name:?},"));
                }
                _ => {}
            }
        }
    }
}

fn result_data(results: &[Param], threads: u32) -> String {
    match results {
        [Param { scalar: Some(ty), .. }] => {
            format!("Zeros({}, {threads})", usage::element_type(*ty))
        }
        _ => {
            let size: u32 = results.iter().map(|result| result.size).sum();
            format!("Zeros(U8, [{threads}, {size}])")
        }
    }
}

fn section(text: &mut String, opening: &str, lines: &[String], closing: char) {
    if !lines.is_empty() {
        _ = writeln!(text, "    {opening}\n        {}\n    {closing},", lines.join("\n        "));
    }
}
