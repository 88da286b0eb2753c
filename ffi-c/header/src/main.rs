//! Prints `schedlet.h`: cbindgen's output, with Rust's names respelt as C's.

use std::error::Error;
use std::fs;
use std::path::Path;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use regex_lite::{Captures, Regex};

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(here.join("cbindgen.toml"))?;
    config.header = Some(fs::read_to_string(here.join("preamble.h"))?.trim_end().into());
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(here.join("../../kernel/src/lib.rs"))
        .with_src(here.join("../src/lib.rs"))
        .generate()?
        .write(&mut header);
    print!("{}", respell(&wide_shifts(&plain_enums(&String::from_utf8(header)?)?)?)?);
    Ok(())
}

/// cbindgen only prefixes names: `schedlet_NodeId` and `schedlet_OK`.
fn respell(header: &str) -> Result<String, regex_lite::Error> {
    let respelt = Regex::new(r"\bschedlet_[A-Z]\w*")?.replace_all(header, |name: &Captures| {
        let name = name[0].trim_end_matches("ForC");
        let is_type = name["schedlet_".len()..].contains(char::is_lowercase);
        if is_type && name["schedlet_".len()..].contains('_') {
            return name.to_shouty_snake_case();
        }
        if is_type { name.to_snake_case() } else { name.to_uppercase() }
    });
    Ok(respelt.into_owned())
}

/// C would shift an `int`.
fn wide_shifts(header: &str) -> Result<String, regex_lite::Error> {
    Ok(Regex::new(r"\(1 << ([3-6]\d)\)")?.replace_all(header, "(UINT64_C(1) << $1)").into_owned())
}

/// Replaces each enum's nest of conditionals by an integer type and its constants.
fn plain_enums(header: &str) -> Result<String, regex_lite::Error> {
    let sized_enum = Regex::new(
        r"(?s)enum (\w+)\n#if [^\n]*\n  : (\w+)\n#endif[^\n]*\n (\{.*?\n\};)\n.*?#endif // __cplusplus",
    )?;
    Ok(sized_enum.replace_all(header, "typedef $2 $1;\nenum $3").into_owned())
}
