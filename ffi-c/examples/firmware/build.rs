//! Links a bare-metal program for the memory of its target's emulated board.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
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
