//! Compiles the callers in C, which see the library only through its header.

fn main() {
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rerun-if-changed=../ffi-c/include");
    let files = ["tape", "describe", "cluster", "alone", "boinc"].map(|name| format!("c/{name}.c"));
    cc::Build::new().files(files).include("../ffi-c/include").std("c99").compile("callers");
}
