//! Puts each declaration in its section.
//!
//! A line `//: PATH...` of the outline stands for what the Rust files at those paths export, in
//! the order of their source. A type comes just before its first use, unless it came earlier.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use regex_lite::Regex;

use crate::{Result, sources};

struct Item<'d> {
    text: &'d str,
    /// The Rust names in its code.
    uses: Vec<String>,
}

/// The declarations that have no place yet, by Rust name.
pub struct Unplaced<'d>(BTreeMap<String, Item<'d>>);

impl<'d> Unplaced<'d> {
    pub fn new(declarations: &'d str) -> Result<Self> {
        let comment = Regex::new(r"(?s)/\*.*?\*/")?;
        let declared = Regex::new(
            r"^\s*(?:#define|typedef struct|typedef \w+ \(\*|typedef \w+|[^(]*?) ?\*?(schedlet_\w+)(?:[ ;()])",
        )?;
        let function = Regex::new(r"^\s*[^(#{]*?\b(schedlet_[a-z_0-9]+)\(")?;
        let any_name = Regex::new(r"\bschedlet_([A-Z]\w*)")?;
        let mut items = BTreeMap::new();
        for text in declarations.split("\n\n").map(str::trim) {
            let code = comment.replace_all(text, "");
            let name = match (function.captures(&code), declared.captures(&code)) {
                (Some(function), _) => function[1].to_owned(),
                (_, Some(other)) => other[1]["schedlet_".len()..].to_owned(),
                _ => continue,
            };
            let uses = any_name.captures_iter(&code).map(|used| used[1].to_owned()).collect();
            if items.insert(name.clone(), Item { text, uses }).is_some() {
                return Err(format!("{name} is declared twice").into());
            }
        }
        Ok(Self(items))
    }

    /// Fills in an outline.
    pub fn lay_out(
        &mut self,
        outline: &str,
        root: &Path,
        renames: &HashMap<String, String>,
        spell: impl Fn(&str) -> String,
    ) -> Result<String> {
        let mut header = Vec::new();
        for line in outline.lines() {
            let Some(paths) = line.strip_prefix("//: ") else {
                header.push(line.to_owned());
                continue;
            };
            let mut taken = Vec::new();
            for path in paths.split_whitespace() {
                for name in names_at(&root.join(path))? {
                    self.take(renames.get(&name).unwrap_or(&name), &mut taken);
                }
            }
            header.extend(taken.into_iter().map(|item| format!("\n{}", spell(item))));
        }
        Ok(header.join("\n") + "\n")
    }

    /// Fails if a declaration belongs in no section.
    pub fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => {
                Err(format!("{name} is in no section: add its file to an outline").into())
            }
            None => Ok(()),
        }
    }

    /// Takes out a declaration, after those that it needs.
    fn take(&mut self, name: &str, taken: &mut Vec<&'d str>) {
        if let Some(item) = self.0.remove(name) {
            item.uses.iter().for_each(|used| self.take(used, taken));
            taken.push(item.text);
        }
    }
}

/// The names that the files at a path define, apart from structs, which follow their uses.
fn names_at(path: &Path) -> Result<Vec<String>> {
    let definition = Regex::new(r#"(?m)^pub (?:const|enum|type|(?:unsafe )?extern "C" fn) (\w+)"#)?;
    let mut names = Vec::new();
    for (_, text) in sources::read(path)? {
        names.extend(definition.captures_iter(&text).map(|found| found[1].to_owned()));
    }
    Ok(names)
}
