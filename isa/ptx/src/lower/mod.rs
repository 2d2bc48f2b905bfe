//! From syntax tree to module: names, variables, functions, and the tools that instructions are
//! lowered with.

mod address;
mod body;
mod emit;
mod function;
mod operand;
mod origin;
mod runtime;
mod scope;
mod shape;
mod variable;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_uop::limits::Limit;
use warpstep_uop::{
    Diagnostic, FuncId, IdVec, Module, Operand, Source, Space, Span, Symbol, Target, VarId, Width,
    did_you_mean,
};

pub use address::{Location, Pointer};
pub use body::Context;
pub use emit::{Mode, Value, Values, imm};
pub use operand::{Fit, Named, Registers, misuse};
pub use scope::Meaning;
pub use shape::{Shape, Signature};

use crate::instructions::special;
use crate::syntax::{Declaration, Definition, Header, Item, Storage, Word};
use crate::types::Class;
use origin::Origins;
use scope::{Found, Scope};

/// Suggesting a name takes time in proportion to the module, so only the first errors get one.
const SUGGESTIONS: usize = 20;

/// Why something was not lowered.
#[derive(Debug)]
pub enum Refusal {
    Invalid(Box<Diagnostic>),
    /// It follows from an error that has been reported.
    Reported,
    /// It is valid PTX. Holds what is missing, to go before "is not simulated yet".
    NotSimulated(String),
}

pub type Outcome<T = ()> = Result<T, Refusal>;

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self::Invalid(Box::new(error))
    }
}

pub fn invalid(span: Span, message: impl Into<String>) -> Refusal {
    Diagnostic::error(span, message).into()
}

fn within(limit: Limit, value: u64, span: Span) -> Outcome {
    limit.check(value).map_err(|exceeded| invalid(span, exceeded.to_string()))
}

/// A module in the making.
pub struct Unit<'a> {
    pub errors: Vec<Diagnostic>,
    pub header: Header<'a>,
    pub module: Module,
    pub signatures: IdVec<FuncId, Rc<Signature>>,
    scope: Scope<'a>,
    origins: Origins,
    aliases: FxHashMap<FuncId, FuncId>,
    /// The variables of a family such as `x<4>` besides its first, made on first use.
    members: FxHashMap<(VarId, u32), VarId>,
    /// The names whose declarations failed.
    broken: FxHashSet<&'a str>,
    address_size: Option<Width>,
    uses_wide_addresses: bool,
}

impl<'a> Unit<'a> {
    pub fn new(source: Arc<Source>, header: Header<'a>) -> Self {
        let (major, minor) = header.version;
        let target = Target {
            independent_lanes: header.architecture >= 70,
            ..Target::new(format!("PTX {major}.{minor}, {}", header.target))
        };
        Self {
            errors: Vec::new(),
            header,
            module: Module::new(source, target),
            signatures: IdVec::default(),
            scope: Scope::default(),
            origins: Origins::default(),
            aliases: FxHashMap::default(),
            members: FxHashMap::default(),
            broken: FxHashSet::default(),
            address_size: None,
            uses_wide_addresses: false,
        }
    }

    pub fn item(&mut self, item: &Item<'a>) {
        match item {
            Item::AddressSize(bits) => self.address_size = Width::from_bits(*bits),
            Item::File { index, name } => self.origins.name_file(*index, name),
            Item::Function(function) => {
                let outcome = self.function(function);
                self.settle(function.name, outcome);
            }
            Item::Alias { name, target } => {
                let outcome = self.alias(*name, *target);
                self.settle(*name, outcome);
            }
            Item::Definition(definition) => self.define(definition, None),
        }
    }

    pub fn finish(mut self) -> (Module, Vec<Diagnostic>) {
        let implied = if self.uses_wide_addresses { Width::B64 } else { Width::B32 };
        self.module.target.address_width = self.address_size.unwrap_or(implied);
        self.resolve_aliases();
        runtime::provide(&mut self.module);
        self.module.origins = self.origins.finish();
        (self.module, self.errors)
    }

    /// Declares names in the current scope, which is in the function `owner`.
    fn define(&mut self, definition: &Definition<'a>, owner: Option<FuncId>) {
        match definition {
            Definition::Variables(declarations) => {
                for declaration in declarations {
                    let outcome = self.declare(declaration, owner);
                    self.settle(declaration.name, outcome);
                }
            }
            Definition::Prototype { label, signature } => {
                let outcome = Signature::of(signature).and_then(|signature| {
                    self.scope.bind(*label, None, Meaning::Prototype(signature.into()))
                });
                self.settle(*label, outcome);
            }
            Definition::CallTargets { label, targets } => {
                let outcome = self.call_targets(*label, targets);
                self.settle(*label, outcome);
            }
            Definition::Broken(names) => self.broken.extend(names),
        }
    }

    fn declare(&mut self, declaration: &Declaration<'a>, owner: Option<FuncId>) -> Outcome {
        let Declaration { name, element, count, .. } = *declaration;
        let constant = matches!(element.storage, Storage::Memory(Space::Global | Space::Const));
        if declaration.initializer.is_some() && (!constant || element.external) {
            let message =
                "only a `.global` or `.const` variable that is not `.extern` can be initialised";
            return Err(invalid(name.span, message));
        }
        let meaning = match element.storage {
            _ if element.ty.class() == Class::Opaque => Meaning::Opaque,
            Storage::Register => Meaning::Register(Shape::of(declaration)?),
            Storage::Memory(Space::Param) if owner.is_none() => {
                return Err(invalid(name.span, "a `.param` cannot be declared outside a function"));
            }
            Storage::Memory(Space::Param) => Meaning::Param(Shape::of(declaration)?),
            Storage::Memory(space) => return self.variable(declaration, space, owner),
        };
        self.scope.bind(name, count, meaning)
    }

    fn call_targets(&mut self, label: Word<'a>, targets: &[Word]) -> Outcome {
        let mut signature = Rc::default();
        for &target in targets {
            let id = self.function_named(target)?;
            signature = Rc::clone(&self.signatures[id]);
        }
        self.scope.bind(label, None, Meaning::Prototype(signature))
    }

    fn alias(&mut self, name: Word, target: Word) -> Outcome {
        let (alias, id) = (self.function_named(name)?, self.function_named(target)?);
        if self.module.functions[alias].is_defined() {
            return Err(invalid(name.span, "an alias cannot have a body of its own"));
        }
        if self.signatures[alias] != self.signatures[id] {
            return Err(invalid(name.span, "an alias must have the parameters of its target"));
        }
        self.aliases.insert(alias, id);
        Ok(())
    }

    /// An alias can be used before `.alias` says what it stands for.
    fn resolve_aliases(&mut self) {
        if self.aliases.is_empty() {
            return;
        }
        let resolve = |symbol: &mut Symbol| {
            if let Symbol::Function(id) = symbol {
                *id = *self.aliases.get(id).unwrap_or(id);
            }
        };
        let blocks = self.module.functions.values_mut().flat_map(|f| f.blocks.values_mut());
        for operand in blocks.flat_map(|block| &mut block.uops).flat_map(|uop| &mut uop.src) {
            if let Operand::Address(symbol) = operand {
                resolve(symbol);
            }
        }
        for variable in self.module.variables.values_mut() {
            variable.relocations.iter_mut().for_each(|relocation| resolve(&mut relocation.symbol));
        }
    }

    fn function_named(&self, name: Word) -> Outcome<FuncId> {
        match self.find(name)?.meaning {
            Meaning::Function(id) => Ok(id),
            _ => Err(invalid(name.span, format!("`{}` is not a function", name.text))),
        }
    }

    fn find(&self, name: Word) -> Outcome<Found> {
        self.scope.find(name.text).ok_or_else(|| self.undeclared(name))
    }

    fn undeclared(&self, name: Word) -> Refusal {
        let family = scope::split_index(name.text).map(|(family, _)| family);
        if family.into_iter().chain([name.text]).any(|name| self.broken.contains(name)) {
            return Refusal::Reported;
        }
        let error = Diagnostic::error(name.span, format!("`{}` is not declared", name.text));
        if let Some(family) = family
            && let Some(count @ 1..) = self.scope.family_size(family)
        {
            let note =
                format!("`{family}<{count}>` declares `{family}0` to `{family}{}`", count - 1);
            return error.with_note(note).into();
        }
        let help = (self.errors.len() < SUGGESTIONS).then(|| {
            let specials = special::names().map(String::from);
            did_you_mean(name.text, self.scope.names_like(name.text).chain(specials))
        });
        error.with_help(help.flatten()).into()
    }

    /// Reports how the declaration of `name` went.
    fn settle(&mut self, name: Word<'a>, outcome: Outcome) {
        if let Err(refusal) = outcome {
            self.broken.insert(name.text);
            self.report(name.span, refusal);
        }
    }

    fn report(&mut self, span: Span, refusal: Refusal) {
        match refusal {
            Refusal::Invalid(error) => self.errors.push(*error),
            Refusal::Reported => {}
            Refusal::NotSimulated(what) => {
                self.errors.push(Diagnostic::error(span, format!("{what} is not simulated yet")));
            }
        }
    }
}
