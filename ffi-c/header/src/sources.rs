//! The Rust sources, as cbindgen should see them.
//!
//! It knows a type by its bare name, and would take any namesake's layout without a word.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::Result;

/// The path and text of each file at or under a path, in a fixed order.
pub fn read(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push((entry.path().to_owned(), fs::read_to_string(entry.path())?));
        }
    }
    Ok(files)
}

/// Copies folders with their private types renamed, and returns the names that are still shared.
pub fn copy_public(root: &Path, folders: &[&str], copy: &Path) -> Result<Vec<String>> {
    let private = Regex::new(r"(?m)^(pub\(\w+\) )?(struct|enum|type) ")?;
    let public = Regex::new(r"(?m)^pub (?:struct|enum|type|const) ([A-Z]\w*)")?;
    // cbindgen would export these even from a type that C never sees.
    let associated_number = Regex::new(r"(?m)^ +pub (const \w+: [ui](?:\d+|size) )")?;
    let (mut seen, mut shared) = (HashSet::new(), Vec::new());
    for folder in folders {
        for (path, text) in read(&root.join(folder))? {
            let names = public.captures_iter(&text).map(|found| found[1].to_owned());
            shared.extend(names.filter(|name| !seen.insert(name.clone())));
            let path = copy.join(path.strip_prefix(root)?);
            fs::create_dir_all(path.parent().ok_or("a source has no folder")?)?;
            let text = associated_number.replace_all(&text, "$1");
            fs::write(path, private.replace_all(&text, "${0}Private").as_bytes())?;
        }
    }
    Ok(shared)
}
