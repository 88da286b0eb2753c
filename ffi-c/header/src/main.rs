//! Prints `schedlet.h`: cbindgen's declarations, spelt as C spells them and laid out as a manual.

mod manual;
mod sources;
mod spelling;

use std::fs;
use std::path::Path;

use regex_lite::Regex;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here.join("../..");
    let copy = tempfile::tempdir()?;
    let shared = sources::copy_public(&root, &["kernel/src", "ffi-c/src"], copy.path())?;
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(here.join("cbindgen.toml"))?)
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
    let outline = fs::read_to_string(here.join("preamble.h"))?
        + &fs::read_to_string(here.join("sections.h"))?;
    let speller = spelling::Speller::new(&declarations)?;
    let header = manual::lay_out(&outline, &declarations, &root, |item| speller.spell(item))?;
    let header = header
        .replace("@RELEASE@", env!("CARGO_PKG_VERSION"))
        .replace("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR"))
        .replace("@MINOR@", env!("CARGO_PKG_VERSION_MINOR"))
        .replace("@PATCH@", env!("CARGO_PKG_VERSION_PATCH"));
    print!("{header}");
    Ok(())
}
