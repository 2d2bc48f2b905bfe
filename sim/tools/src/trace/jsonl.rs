//! A header, then a JSON object for each record. Records are spelled out by hand, for speed.

use std::fmt::Write;

use serde_json::json;
use warpstep_engine::{LaneMask, MAX_LANES, MemoryAccess, Values};
use warpstep_uop::{Function, Space};

use super::queue::Record;
use super::text::verb;
use super::{Encoder, VERSION};
use crate::{Atlas, Region};

pub struct Jsonl<'a>(pub &'a Atlas<'a>);

impl Encoder for Jsonl<'_> {
    fn header(&mut self, out: &mut String) {
        _ = writeln!(out, "{}", header(self.0));
    }

    fn record(&mut self, record: &Record, out: &mut String) {
        let function = &self.0.job.module.functions[record.site.location.function];
        let registers = |out: &mut String, key, all: &[Values]| {
            list(out, key, all, |out, values| register(out, function, values, record.enabled));
        };
        number(out, r#"{"time":"#, record.time);
        list(out, r#","block":"#, record.block, |out, at| number(out, "", at));
        number(out, r#","warp":"#, record.warp);
        out.extend([",", &record.site.json]);
        mask(out, r#","mask":"#, record.active);
        mask(out, r#","enabled":"#, record.enabled);
        if record.unfinished.0 != 0 {
            mask(out, r#","unfinished":"#, record.unfinished);
        }
        registers(out, r#","writes":"#, &record.writes);
        registers(out, r#","stored":"#, &record.stored);
        list(out, r#","accesses":"#, &record.accesses, access);
        out.push_str("}\n");
    }
}

/// The version, the launch, and where its buffers and variables are.
pub fn header(atlas: &Atlas) -> serde_json::Value {
    let (module, launch) = (&atlas.job.module, &atlas.job.launch);
    let region = |region: &Region| {
        json!({
            "name": region.name,
            "space": space(region.start.space),
            "address": region.start.offset,
            "bytes": region.bytes,
            "type": region.ty.map(|ty| ty.to_string()),
        })
    };
    let fixed = atlas.regions.iter().filter(|region| region.frame.is_none());
    json!({
        "format": "warpstep-trace",
        "version": VERSION,
        "target": module.target.description,
        "kernel": &*module.functions[launch.function].name,
        "grid": launch.grid,
        "block_size": launch.block,
        "warp_size": module.target.warp_size,
        "regions": fixed.map(region).collect::<Vec<_>>(),
    })
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn register(out: &mut String, function: &Function, values: &Values, lanes: LaneMask) {
    let register = &function.registers[values.reg];
    let name = quoted(register.name.as_deref().unwrap_or_default());
    out.extend([r#"{"register":"#, &name]);
    number(out, r#","bits":"#, register.width.bits());
    by_lane(out, r#","values":"#, &values.lanes, lanes);
    out.push('}');
}

fn access(out: &mut String, access: &MemoryAccess) {
    out.extend([r#"{"kind":""#, verb(access.kind), r#"","space":""#, space(access.space)]);
    number(out, r#"","size":"#, access.size);
    mask(out, r#","mask":"#, access.lanes);
    by_lane(out, r#","addresses":"#, &access.addresses, access.lanes);
    out.push('}');
}

fn space(space: Space) -> &'static str {
    match space {
        Space::Shared => "shared",
        Space::Local => "local",
        _ => "global",
    }
}

fn by_lane(out: &mut String, key: &str, values: &[u64; MAX_LANES], lanes: LaneMask) {
    let mut digits = itoa::Buffer::new();
    list(out, key, lanes.lanes(), |out, lane| out.push_str(digits.format(values[lane])));
}

fn list<T>(
    out: &mut String,
    key: &str,
    items: impl IntoIterator<Item = T>,
    mut add: impl FnMut(&mut String, T),
) {
    out.push_str(key);
    out.push('[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        add(out, item);
    }
    out.push(']');
}

fn number(out: &mut String, key: &str, value: impl itoa::Integer) {
    out.extend([key, itoa::Buffer::new().format(value)]);
}

fn mask(out: &mut String, key: &str, lanes: LaneMask) {
    _ = write!(out, r#"{key}"{:#x}""#, lanes.0);
}
