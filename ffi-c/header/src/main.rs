//! Writes the headers into the folder that is its argument: cbindgen's declarations, spelt as C
//! spells them and laid out as a manual.

mod manual;
mod sources;
mod spelling;

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each header, with the files that make up its outline.
const HEADERS: [(&str, &[&str]); 5] = [
    ("schedlet.h", &["preamble.h", "sections.h"]),
    ("schedlet/versions.h", &["parts/versions.h"]),
    ("schedlet/resize.h", &["parts/resize.h"]),
    ("schedlet/cycles.h", &["parts/cycles.h"]),
    ("schedlet/slurm.h", &["parts/slurm.h"]),
];

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder to write to")?);
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here.join("../..");
    let copy = tempfile::tempdir()?;
    let shared = sources::copy_public(&root, &["kernel/src", "ffi-c/src"], copy.path())?;
    let config = cbindgen::Config::from_file(here.join("cbindgen.toml"))?;
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config.clone())
        .with_src(copy.path().join("kernel/src/lib.rs"))
        .with_src(copy.path().join("ffi-c/src/lib.rs"))
        .generate()?
        .write(&mut generated);
    let declarations = spelling::plain_enums(&String::from_utf8(generated)?)?;
    for name in shared {
        if Regex::new(&format!(r"\bschedlet_{name}\b"))?.is_match(&declarations) {
            return Err(format!("two public items are called {name}: rename one").into());
        }
    }
    let speller = spelling::Speller::new(&declarations)?;
    let mut unplaced = manual::Unplaced::new(&declarations)?;
    fs::create_dir_all(folder.join("schedlet"))?;
    for (name, files) in HEADERS {
        let outline = files.iter().map(|file| fs::read_to_string(here.join(file)));
        let outline = outline.collect::<std::io::Result<String>>()?;
        let header = unplaced
            .lay_out(&outline, &root, &config.export.rename, |item| speller.spell(item))?
            .replace("@RELEASE@", env!("CARGO_PKG_VERSION"))
            .replace("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR"))
            .replace("@MINOR@", env!("CARGO_PKG_VERSION_MINOR"))
            .replace("@PATCH@", env!("CARGO_PKG_VERSION_PATCH"));
        fs::write(folder.join(name), header)?;
    }
    unplaced.finish()
}
