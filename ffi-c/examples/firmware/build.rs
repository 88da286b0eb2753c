//! Selects the application's versions, and links a bare-metal program for the memory of its target's
//! emulated board.

#[path = "src/builds.rs"]
#[expect(dead_code, reason = "a version is only printed")]
mod builds;
#[path = "src/hardware.rs"]
#[expect(dead_code, reason = "versions go by only a part of the description")]
mod hardware;

use std::error::Error;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let mut versions = [builds::Version::BLANK; _];
    builds::select(&mut [0; builds::SCRATCH_BYTES], &mut versions)?;
    fs::write(format!("{}/versions.rs", env::var("OUT_DIR")?), format!("{versions:#?}"))?;

    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-check-cfg=cfg(small_memory)");
    if env::var("TARGET")?.starts_with("thumbv6m") {
        println!("cargo::rustc-cfg=small_memory");
    }
    if env::var("CARGO_CFG_TARGET_OS")? == "none" {
        let (folder, target) = (env::var("CARGO_MANIFEST_DIR")?, env::var("TARGET")?);
        println!("cargo::rustc-link-search={folder}/memory/{target}");
        println!("cargo::rustc-link-search={folder}/memory");
        println!("cargo::rustc-link-arg-bins=-Tlink.x");
    }
    Ok(())
}
