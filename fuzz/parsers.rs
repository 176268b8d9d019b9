//! Fuzzes the parser that `$HPD_PARSER` names, after putting its seeds in `$HPD_CORPUS`. scripts/fuzz runs it.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use hpd::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("HPD_PARSER").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("HPD_PARSER names a row of src/fuzz/mod.rs")
});

fn sow() {
    let Ok(corpus) = env::var("HPD_CORPUS") else { return };
    for (number, seed) in TARGET.seeds().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("HPD_CORPUS is a directory");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    TARGET.run(input);
});
