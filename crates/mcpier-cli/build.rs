//! Links the binary so that it loads quickly, since loading is most of a short command's time.

use std::env;

fn main() -> Result<(), env::VarError> {
    if env::var("TARGET")?.ends_with("-linux-gnu") {
        // Loading GCC's unwinder as a library would be a tenth of that time.
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
        if env::var("PROFILE")? == "release" {
            let folder = env::var("CARGO_MANIFEST_DIR")?;
            println!("cargo::rustc-link-arg-bins=-T{folder}/layout.ld");
        }
    }
    println!("cargo::rerun-if-changed=layout.ld");
    Ok(())
}
