//! The names of the enumerants and masks that compute shaders use.

use rspirv::dr::Operand;
use rspirv::grammar::{LogicalOperand, OperandKind};
use rspirv::spirv;

/// The text of a word of this kind: a number, unless it has a name. The operands that it calls for
/// are added to `more`.
pub fn name(kind: OperandKind, word: u32, more: &mut Vec<LogicalOperand>) -> String {
    macro_rules! parts {
        (values: $($value:ident)*; masks: $($mask:ident)*;) => {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word)
                    .map(Operand::$value)
                    .map(|it| vec![(it.to_string(), it)]),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(|mask| {
                    mask.iter_names().map(|(name, bit)| (camel_case(name), Operand::$mask(bit))).collect()
                }),)*
                _ => None,
            }
        };
    }
    let parts: Option<Vec<(String, Operand)>> = parts! {
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass
            Dim ImageFormat FPRoundingMode LinkageType AccessQualifier Decoration BuiltIn
            GroupOperation Capability PackedVectorFormat FPEncoding;
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess;
    };
    let Some(parts) = parts else { return word.to_string() };
    more.extend(parts.iter().flat_map(|(_, operand)| operand.additional_operands()));
    let names: Vec<_> = parts.into_iter().map(|(name, _)| name).collect();
    if names.is_empty() { "None".into() } else { names.join("|") }
}

/// `DONT_UNROLL` as `DontUnroll`.
fn camel_case(name: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_owned() + &rest.to_lowercase()
    };
    name.split('_').map(word).collect()
}
