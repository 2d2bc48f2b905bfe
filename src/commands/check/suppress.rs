//! Files that list the findings to leave out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpstep_launch::{Error, FindingKind, files};
use warpstep_tools::check::{Report, Site};
use warpstep_uop::{Diagnostic, Module, Source, Span};

use crate::failure::{Failure, Result};

pub struct Suppressions(Vec<Rule>);

/// `KIND FILE[:LINE]`. What is left open can be anything.
struct Rule {
    kind: Option<FindingKind>,
    /// The end of a path.
    file: PathBuf,
    line: Option<u32>,
    written_at: (Arc<Source>, Span),
    is_used: bool,
}

impl Suppressions {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut rules = Vec::new();
        for path in paths {
            let source =
                files::read_source(path).map_err(|error| Failure::file("read", path, &error))?;
            for (number, line) in (1..).zip(source.text().lines()) {
                let (text, span) =
                    (line.split('#').next().unwrap_or(line).trim(), source.line_span(number));
                if !text.is_empty() {
                    let rule = Rule::parse(text, (Arc::clone(&source), span));
                    rules.push(
                        rule.map_err(|why| Error::new(&source, Diagnostic::error(span, why)))?,
                    );
                }
            }
        }
        Ok(Self(rules))
    }

    /// Whether a rule names any of a report's lines.
    pub fn cover(&mut self, module: &Module, report: &Report) -> bool {
        let matching = self.0.iter_mut().filter(|rule| {
            rule.kind.is_none_or(|kind| kind == report.kind)
                && report.sites.iter().any(|site| rule.names(module, site))
        });
        matching.fold(false, |_, rule| {
            rule.is_used = true;
            true
        })
    }

    /// A warning for each rule that has covered nothing.
    pub fn unused(&self) -> Vec<Error> {
        let unused = self.0.iter().filter(|rule| !rule.is_used).map(|rule| &rule.written_at);
        let message = "this suppresses nothing in this launch";
        unused
            .map(|(source, span)| Error::new(source, Diagnostic::warning(*span, message)))
            .collect()
    }
}

impl Rule {
    fn parse(text: &str, written_at: (Arc<Source>, Span)) -> std::result::Result<Self, String> {
        let (kind, place) = text
            .split_once(char::is_whitespace)
            .ok_or("expected a kind and a place, as in `DataRace reduce.cu:12`")?;
        let kind = (kind != "*").then(|| kind.parse()).transpose()?;
        let (file, line) = match place.trim().rsplit_once(':') {
            Some((file, line)) if !line.contains(['/', '\\']) => (
                file,
                Some(
                    line.parse()
                        .map_err(|_| format!("expected a line's number, found `{line}`"))?,
                ),
            ),
            _ => (place.trim(), None),
        };
        if file.is_empty() {
            return Err("expected a file's name before the line".into());
        }
        Ok(Self { kind, file: file.into(), line, written_at, is_used: false })
    }

    fn names(&self, module: &Module, site: &Site) -> bool {
        let (source, span) = (&module.source, site.span(module));
        let own = (source.locate(span).0.name(), source.line(span));
        let mut lines = site.origins.iter().map(|origin| (&*origin.file, origin.line)).chain([own]);
        lines.any(|(file, line)| {
            Path::new(file).ends_with(&self.file) && self.line.is_none_or(|it| it == line)
        })
    }
}
