//! Turns each page of the manual into a doc comment, so that its Rust examples run as doctests.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![fs::canonicalize("../README.md")?];
    for entry in fs::read_dir(fs::canonicalize("../docs")?)? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.sort();
    let modules: String = (pages.iter().enumerate())
        .map(|(number, page)| format!("#[doc = include_str!({page:?})] mod page_{number} {{}}\n"))
        .collect();
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("manual.rs"), modules)
}
