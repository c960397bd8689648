//! Links the package's library for the target that cargo builds for.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn system(triple: &str) -> Option<&'static str> {
    ["android", "linux", "windows", "ios", "apple"].into_iter().find(|name| triple.contains(name))
}

/// Rust and LLVM spell a few architectures differently, and Rust adds RISC-V's extensions to the name.
fn fits(rust: &str, llvm: &str) -> bool {
    let architecture = match llvm.split('-').next().unwrap_or(llvm) {
        "arm64" => "aarch64",
        "thumbv8.1m.main" => "thumbv8m.main",
        same => same,
    };
    rust.starts_with(architecture)
        && system(rust) == system(llvm)
        && !rust.ends_with("-sim")
        && rust.ends_with("hf") == llvm.ends_with("hf")
}

fn choose_target() -> Result<&'static str, String> {
    let chosen = env::var(TARGET_VARIABLE).ok();
    let wanted = chosen.clone().or_else(|| env::var("TARGET").ok()).unwrap_or_default();
    let is_wanted = |&&(name, triple): &&(&str, &str)| match chosen {
        Some(_) => name == wanted,
        None => fits(&wanted, triple),
    };
    TARGETS.iter().find(is_wanted).map(|target| target.0).ok_or_else(|| {
        let names: Vec<&str> = TARGETS.iter().map(|target| target.0).collect();
        format!(
            "the package {} has no code for {}\n  its targets: {}\n  build it with --target, or choose one with {}",
            NAME,
            wanted,
            names.join(", "),
            TARGET_VARIABLE
        )
    })
}

/// The copy has a name of its own, so that a package called `m` does not hide the system's libm.
fn copy_library(library: &Path, folder: &Path) -> io::Result<u64> {
    io::copy(
        &mut fs::File::open(library)?,
        &mut fs::File::create(folder.join(format!("libmlpk_{}.a", NAME)))?,
    )
}

fn link() -> Result<(), String> {
    let library = format!("../../targets/{}/lib{}.a", choose_target()?, NAME);
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    copy_library(Path::new(&library), &folder).map_err(|error| {
        format!("cannot copy {}: {}\n  keep the crate inside the unpacked package", library, error)
    })?;
    println!("cargo:rerun-if-changed={}", library);
    println!("cargo:rerun-if-env-changed={}", TARGET_VARIABLE);
    println!("cargo:rustc-link-search=native={}", folder.display());
    println!("cargo:rustc-link-lib=static=mlpk_{}", NAME);
    Ok(())
}

/// The 81 of "rustc 1.81.0".
fn minor_version() -> Option<u32> {
    let said = std::process::Command::new(env::var_os("RUSTC")?).arg("--version").output().ok()?.stdout;
    String::from_utf8(said).ok()?.split('.').nth(1)?.parse().ok()
}

fn main() {
    let version = minor_version().unwrap_or(0);
    if version >= 80 {
        println!("cargo:rustc-check-cfg=cfg(core_has_error)");
    }
    if version >= 81 {
        println!("cargo:rustc-cfg=core_has_error");
    }
    if let Err(message) = link() {
        eprintln!("error: {}", message);
        std::process::exit(1);
    }
}
