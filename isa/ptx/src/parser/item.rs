//! The top level of a module: its header, directives and functions.

use super::declaration::SPACES;
use super::{Parsed, Parser, error};
use crate::lexer::Token;
use crate::syntax::{Definition, Function, Header, Item, Linkage, Signature, Tuning, Word};

const LINKAGES: [&str; 4] = [".visible", ".extern", ".weak", ".common"];
const DIRECTIVES: [&str; 9] = [
    ".nv_intermediate_source_section",
    ".entry",
    ".func",
    ".address_size",
    ".target",
    ".file",
    ".section",
    ".pragma",
    ".alias",
];
/// The directives of a function that take numbers, and mean nothing to a simulation.
const HINTS: [&str; 7] = [
    ".minperctamemory",
    ".maxnreg",
    ".local_maxnreg",
    ".minnctapersm",
    ".maxnctapersm",
    ".abi_preserve",
    ".abi_preserve_control",
];

impl<'a> Parser<'a> {
    pub fn header(&mut self) -> Parsed<Header<'a>> {
        if !self.eat_word(".version") {
            return Err(self.expected_among("`.version`, which starts all PTX", [".version"]));
        }
        let word = self.expect(Token::Decimal, "a version such as `8.5`")?;
        let numbers = word.text.split_once('.');
        let version = numbers
            .and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()))
            .filter(|(major, _)| (1..=9).contains(major))
            .ok_or_else(|| error(word.span, "the PTX version must be from 1.0 to 9.x"))?;
        if !self.eat_word(".target") {
            return Err(self.expected_among("`.target` after the version", [".target"]));
        }
        let words = self.commas(Self::name)?;
        let header = words.iter().find_map(|word| {
            let target = word.text;
            let number = target.strip_prefix("sm_").or(target.strip_prefix("compute_"))?;
            let architecture = number.trim_end_matches(['a', 'f']).parse().ok()?;
            Some(Header { version, target, architecture })
        });
        header.ok_or_else(|| error(words[0].span, "expected an architecture such as `sm_80`"))
    }

    /// The next item, or `None` at the end of the text.
    pub fn item(&mut self) -> Option<(Item<'a>, Linkage)> {
        while self.token != Token::End {
            let (start, linkage) = (self.span, self.linkage());
            match self.try_item(linkage == Linkage::External) {
                Ok(None) => {}
                Ok(Some(item)) => return Some((item, linkage)),
                Err(error) => {
                    self.report(*error);
                    self.skip_item(self.span == start);
                    return Some((Item::Definition(self.broken(start)), Linkage::Private));
                }
            }
        }
        None
    }

    fn skip_item(&mut self, mut at_start: bool) {
        while self.token != Token::End {
            let text = self.peek().text;
            let starts_item = LINKAGES.contains(&text) || [".entry", ".func"].contains(&text);
            if starts_item && !at_start && self.starts_line() {
                break;
            }
            let ends_item = matches!(self.token, Token::Semicolon | Token::CloseBrace);
            self.advance();
            at_start = false;
            if ends_item && self.braces == 0 {
                self.eat(Token::Semicolon);
                break;
            }
        }
        self.braces = 0;
    }

    /// Of several, the weakest holds.
    fn linkage(&mut self) -> Linkage {
        let one = || {
            LINKAGES.contains(&self.peek().text).then(|| match self.advance().text {
                ".extern" => Linkage::External,
                ".weak" => Linkage::Weak,
                ".common" => Linkage::Common,
                _ => Linkage::Visible,
            })
        };
        std::iter::from_fn(one).min().unwrap_or(Linkage::Private)
    }

    fn try_item(&mut self, external: bool) -> Parsed<Option<Item<'a>>> {
        if self.at_declaration() {
            return Ok(Some(Item::Definition(self.variables(external)?)));
        }
        if self.token == Token::Identifier && self.lexer.clone().next() == Some(Ok(Token::Colon)) {
            let label = self.advance();
            self.advance();
            let definition = self.call_table(label)?;
            let definition = definition.ok_or_else(|| self.expected("`.callprototype`"))?;
            return Ok(Some(Item::Definition(definition)));
        }
        if !DIRECTIVES.contains(&self.peek().text) {
            let spaces = SPACES.iter().map(|&(name, _)| name);
            let words = DIRECTIVES.into_iter().chain(LINKAGES).chain(spaces);
            return Err(self.expected_among("a function, variable or directive", words));
        }
        match self.advance().text {
            ".entry" => self.function(true).map(Some),
            ".func" => self.function(false).map(Some),
            ".address_size" => self.address_size().map(Some),
            ".file" => self.file().map(Some),
            ".alias" => self.alias().map(Some),
            ".section" => self.section().map(|()| None),
            ".nv_intermediate_source_section" => self.skip_braces().map(|()| None),
            ".pragma" => self.pragma().map(|()| None),
            _ => self.commas(Self::name).map(|_| None),
        }
    }

    fn address_size(&mut self) -> Parsed<Item<'a>> {
        match self.number()? {
            bits @ (32 | 64) => Ok(Item::AddressSize(bits)),
            _ => Err(error(self.previous, "the address size must be 32 or 64")),
        }
    }

    fn file(&mut self) -> Parsed<Item<'a>> {
        let index = self.number()?;
        let mut name = unquote(self.expect(Token::String, "a file name in quotes")?.text);
        if self.token == Token::String {
            // LLVM may give the folder and the file apart.
            name = format!("{name}/{}", unquote(self.advance().text));
        }
        // A timestamp and a size.
        while self.eat(Token::Comma) {
            self.expect(Token::Integer, "a number")?;
        }
        Ok(Item::File { index, name })
    }

    fn alias(&mut self) -> Parsed<Item<'a>> {
        let name = self.name()?;
        self.expect(Token::Comma, "`,`")?;
        let target = self.name()?;
        self.semicolon()?;
        Ok(Item::Alias { name, target })
    }

    /// Skips debug data: the lines that matter are in `.loc`.
    fn section(&mut self) -> Parsed<()> {
        if !self.eat(Token::Dotted) {
            self.expect(Token::Identifier, "the section's name")?;
        }
        self.skip_braces()
    }

    fn skip_braces(&mut self) -> Parsed<()> {
        let open = self.expect(Token::OpenBrace, "`{`")?;
        while self.braces > 0 {
            if self.token == Token::End {
                return Err(error(open.span, "this `{` is never closed"));
            }
            self.advance();
        }
        Ok(())
    }

    pub(super) fn pragma(&mut self) -> Parsed<()> {
        self.commas(|parser| parser.expect(Token::String, "a string"))?;
        self.semicolon().map(drop)
    }

    fn function(&mut self, is_kernel: bool) -> Parsed<Item<'a>> {
        self.attributes()?;
        let results = if is_kernel { Vec::new() } else { self.parameters()? };
        let name = self.name()?;
        let signature = Signature { results, params: self.parameters()? };
        let tuning = self.tuning()?;
        let token = self.token;
        let body = match token {
            Token::OpenBrace => Some(self.block()?),
            // Early compilers end a declaration with no `;`.
            _ if self.eat(Token::Semicolon) || self.at_item() => None,
            _ => {
                let words = HINTS.into_iter().chain([
                    ".maxntid",
                    ".reqntid",
                    ".maxclusterrank",
                    ".noreturn",
                ]);
                return Err(self.expected_among("`{` or `;`", words));
            }
        };
        Ok(Item::Function(Function { is_kernel, name, signature, tuning, body }))
    }

    fn at_item(&self) -> bool {
        let text = self.peek().text;
        LINKAGES.contains(&text) || DIRECTIVES.contains(&text) || self.at_declaration()
    }

    fn tuning(&mut self) -> Parsed<Tuning> {
        let mut tuning = Tuning::default();
        loop {
            if self.eat_word(".reqntid") {
                tuning.block_size = Some(self.extent()?);
            } else if self.eat_word(".maxntid") {
                tuning.max_threads = self.extent()?.into_iter().reduce(u32::saturating_mul);
            } else if self.eat_word(".reqnctapercluster") {
                tuning.cluster_size = Some(self.extent()?);
            } else if self.eat_word(".maxclusterrank") {
                tuning.max_cluster_blocks = Some(self.number()?);
            } else if self.eat_word(".explicitcluster") {
                tuning.needs_cluster = true;
            } else if self.eat_word(".pragma") {
                self.pragma()?;
            } else if self.eat_word(".language") {
                self.commas(|parser| match parser.eat(Token::String) {
                    true => Ok(0),
                    false => parser.number(),
                })?;
            } else if HINTS.iter().any(|hint| self.eat_word(hint)) {
                self.number()?;
            } else if ![".noreturn", ".blocksareclusters"].iter().any(|word| self.eat_word(word)) {
                return Ok(tuning);
            }
        }
    }

    fn extent(&mut self) -> Parsed<[u32; 3]> {
        let start = self.span;
        match self.commas(Self::number)?[..] {
            [x] => Ok([x, 1, 1]),
            [x, y] => Ok([x, y, 1]),
            [x, y, z] => Ok([x, y, z]),
            _ => Err(error(start.to(self.previous), "expected at most three dimensions")),
        }
    }

    /// What `label` names, if that is a `.callprototype` or `.calltargets`.
    pub(super) fn call_table(&mut self, label: Word<'a>) -> Parsed<Option<Definition<'a>>> {
        let definition = if self.eat_word(".callprototype") {
            let results = self.parameters()?;
            if !self.eat(Token::Identifier) {
                self.expect(Token::Sink, "`_`")?;
            }
            let signature = Box::new(Signature { results, params: self.parameters()? });
            self.tuning()?;
            Definition::Prototype { label, signature }
        } else if self.eat_word(".calltargets") {
            Definition::CallTargets { label, targets: self.commas(Self::name)? }
        } else {
            return Ok(None);
        };
        self.semicolon()?;
        Ok(Some(definition))
    }
}

/// The text of a string token. Other backslashes stay, for the sake of Windows paths.
fn unquote(token: &str) -> String {
    token[1..token.len() - 1].replace("\\\\", "\\").replace("\\\"", "\"")
}
