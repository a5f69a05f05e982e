//! Rebuilds when a folder that is embedded in the binary changes.

fn main() {
    println!("cargo::rerun-if-changed=examples/suites");
    println!("cargo::rerun-if-changed=examples/card-suites");
}
