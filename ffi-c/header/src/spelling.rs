//! Turns what cbindgen writes into what a C programmer would.

use std::collections::HashSet;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use regex_lite::{Captures, Regex};

use crate::Result;

const WIDTH: usize = 100;

/// Replaces each enum's nest of conditionals by an integer type and its constants.
pub fn plain_enums(header: &str) -> Result<String> {
    let sized_enum = Regex::new(
        r"(?s)enum (\w+)\n#if [^\n]*\n  : (\w+)\n#endif[^\n]*\n (\{.*?\n\};)\n.*?#endif // __cplusplus",
    )?;
    Ok(sized_enum.replace_all(header, "typedef $2 $1;\nenum $3").into_owned())
}

/// cbindgen only prefixes names: `schedlet_NodeId`, `schedlet_OK` and `schedlet_JobState_RUNNING`.
fn c_name(rust_name: &str) -> String {
    let name = rust_name.trim_end_matches("ForC");
    match (name.contains(char::is_lowercase), name.contains('_')) {
        (true, false) => format!("schedlet_{}", name.to_snake_case()),
        (true, true) => format!("SCHEDLET_{}", name.to_shouty_snake_case()),
        (false, _) => format!("SCHEDLET_{name}"),
    }
}

/// Respells declarations, their comments included.
pub struct Speller {
    /// Every name of the finished header.
    known: HashSet<String>,
    prefixed: Regex,
    mention: Regex,
    comment: Regex,
    rewrites: Vec<(Regex, &'static str)>,
}

impl Speller {
    pub fn new(declarations: &str) -> Result<Self> {
        let rewrites = [
            // C would shift an `int`.
            (r"\(1 << (3[1-9]|[4-6]\d)\)", "(UINT64_C(1) << $1)"),
            (r"(?m)^(#define \w+) (-\d+)$", "$1 ($2)"),
            // A struct is declared before it is used, and its type has its name.
            (r"(?m)(^ *|\(|, |const )struct ", "$1"),
            ("−", "-"),
            ("×", "*"),
        ];
        let rewrites = rewrites.into_iter().map(|(from, to)| Ok((Regex::new(from)?, to)));
        let prefixed = Regex::new(r"\bschedlet_([A-Z]\w*)")?;
        let respelt = prefixed.replace_all(declarations, |name: &Captures| c_name(&name[1]));
        let names = Regex::new(r"(?i)\bschedlet_\w+")?;
        Ok(Self {
            known: names.find_iter(&respelt).map(|name| name.as_str().to_owned()).collect(),
            prefixed,
            mention: Regex::new(r"\[?`([A-Z]\w*)(?:::(\w+))?`(?:\](?:\([\w:]+\))?)?")?,
            comment: Regex::new(r"(?ms)^( *)/\*\*\n(.*?)\n *\*/")?,
            rewrites: rewrites.collect::<Result<_>>()?,
        })
    }

    pub fn spell(&self, declaration: &str) -> String {
        let text = self.prefixed.replace_all(declaration, |name: &Captures| c_name(&name[1]));
        let mut text =
            self.mention.replace_all(&text, |name: &Captures| self.mention(name)).into_owned();
        for (from, to) in &self.rewrites {
            text = from.replace_all(&text, *to).into_owned();
        }
        let text =
            self.comment.replace_all(&text, |found: &Captures| comment(&found[1], &found[2]));
        text.lines().map(break_arguments).collect::<Vec<_>>().join("\n")
    }

    /// A Rust item that a comment names, as C names it.
    fn mention(&self, found: &Captures) -> String {
        let name = c_name(&found[1]);
        let name = match found.get(2).map(|member| member.as_str()) {
            None if self.known.contains(&name) => name,
            None => found[1].to_owned(),
            Some(member) => {
                let function = format!("{name}_{}", member.to_snake_case());
                let spellings = [function.to_uppercase(), function];
                let known = spellings.into_iter().find(|name| self.known.contains(name));
                known.unwrap_or_else(|| format!("{name}.{member}"))
            }
        };
        format!("`{name}`")
    }
}

/// Refills a comment, on one line if it fits.
fn comment(indent: &str, body: &str) -> String {
    let lines = body.lines().map(|line| line.trim_start().trim_start_matches('*').trim());
    let text = lines.collect::<Vec<_>>().join("\n");
    let paragraphs: Vec<_> = text.split("\n\n").map(|lines| lines.replace('\n', " ")).collect();
    if let [only] = &paragraphs[..]
        && indent.len() + only.len() + "/**  */".len() <= WIDTH
    {
        return format!("{indent}/** {only} */");
    }
    let margin = format!("{indent} * ");
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&margin)
        .subsequent_indent(&margin)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let filled: Vec<_> = paragraphs.iter().map(|text| textwrap::fill(text, &options)).collect();
    format!("{indent}/**\n{}\n{indent} */", filled.join(&format!("\n{indent} *\n")))
}

/// Breaks a line that is too long between arguments.
fn break_arguments(line: &str) -> String {
    let indent = " ".repeat(line.len() - line.trim_start().len() + 4);
    let mut lines = vec![String::new()];
    for piece in line.split_inclusive(", ") {
        match lines.last_mut() {
            Some(last) if last.is_empty() || last.len() + piece.trim_end().len() <= WIDTH => {
                last.push_str(piece);
            }
            _ => lines.push(format!("{indent}{piece}")),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}
