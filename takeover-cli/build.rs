//! Finds the skills, which the binary carries.

use std::path::Path;

fn main() {
    // In a package, the link is a real folder. In a Windows checkout, it is a text file.
    let folder = if Path::new("skills").is_dir() { "skills" } else { "../skills" };
    println!("cargo::rustc-env=SKILLS={}/{folder}", std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
}
