//! A name for each id of a binary module: its debug name, or one made from what it is.

use std::borrow::Cow;

use rspirv::spirv::{BuiltIn, Op, StorageClass};
use rustc_hash::FxHashMap;
use warpstep_uop::Type;

use super::{Raw, number, number_type, string};

/// Nested types would otherwise have names of any length.
const LONGEST_MADE_UP: usize = 64;
/// A name is repeated at each use, so a long one would make a huge text of a small module.
const LONGEST_GIVEN: usize = 200;

#[derive(Default)]
pub struct Names {
    given: FxHashMap<u32, String>,
    /// The next suffix for each name that is taken.
    taken: FxHashMap<String, u32>,
    numbers: FxHashMap<u32, Type>,
}

impl Names {
    pub fn new(insts: &[Raw]) -> Self {
        let mut names = Self::default();
        for &inst in insts {
            names.numbers.extend(number_type(inst).map(|ty| (inst.words[0], ty)));
            let name = names.suggest(inst).filter(|(id, _)| !names.given.contains_key(id));
            if let Some((id, name)) = name
                && (inst.grammar.opcode == Op::Name || name.len() <= LONGEST_MADE_UP)
            {
                names.give(id, &name);
            }
        }
        names
    }

    pub fn of(&self, id: u32) -> Cow<'_, str> {
        self.given.get(&id).map_or_else(|| id.to_string().into(), Into::into)
    }

    fn give(&mut self, id: u32, name: &str) {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut stem: String = name.chars().take(LONGEST_GIVEN).map(plain).collect();
        if stem.bytes().all(|byte| byte.is_ascii_digit()) {
            stem.insert(0, '_');
        }
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(stem.clone()).or_default();
            name = format!("{stem}_{suffix}");
            *suffix += 1;
        }
        self.taken.insert(name.clone(), 0);
        self.given.insert(id, name);
    }

    fn suggest(&self, inst: Raw) -> Option<(u32, String)> {
        const BUILT_IN: u32 = rspirv::spirv::Decoration::BuiltIn as u32;
        let of = |id: &u32| self.of(*id);
        let (id, name) = match (inst.grammar.opcode, inst.words) {
            (Op::Name, [id, name @ ..]) => (id, string(name)?.0),
            (Op::Decorate, [id, BUILT_IN, it]) => (id, format!("gl_{:?}", BuiltIn::from_u32(*it)?)),
            (Op::TypeVoid, [id]) => (id, "void".into()),
            (Op::TypeBool, [id]) => (id, "bool".into()),
            (Op::TypeInt | Op::TypeFloat, [id, ..]) => {
                (id, crate::types::scalar_name(number_type(inst)?).into())
            }
            (Op::TypeVector, [id, part, count]) => (id, format!("v{count}{}", of(part))),
            (Op::TypeMatrix, [id, part, count]) => (id, format!("mat{count}{}", of(part))),
            (Op::TypeArray, [id, part, count]) => (id, format!("_arr_{}_{}", of(part), of(count))),
            (Op::TypeRuntimeArray, [id, part]) => (id, format!("_runtimearr_{}", of(part))),
            (Op::TypeStruct, [id, ..]) => (id, format!("_struct_{id}")),
            (Op::TypePointer, [id, class, to]) => {
                (id, format!("_ptr_{:?}_{}", StorageClass::from_u32(*class)?, of(to)))
            }
            (Op::ConstantTrue, [_, id]) => (id, "true".into()),
            (Op::ConstantFalse, [_, id]) => (id, "false".into()),
            (Op::Constant, [ty, id, value @ ..]) => {
                let value = number(value, *self.numbers.get(ty)?)?.0;
                (id, format!("{}_{}", of(ty), value.replace('-', "n")))
            }
            _ => return None,
        };
        Some((*id, name))
    }
}
