//! What a test that runs on both processors must expect on each.

pub const IS_AARCH64: bool = cfg!(target_arch = "aarch64");
/// The register of a function's first `double`.
pub const FIRST_REAL: &str = if IS_AARCH64 { "d0" } else { "xmm0" };
/// What `divide` in failures.cpp dies of.
pub const DIVISION_FAULT: &str = if IS_AARCH64 { "SIGSEGV (address 0x0)" } else { "SIGFPE (integer division by zero)" };
/// One third as a `long double`, as hpd prints it.
pub const LONG_THIRD: &str = if IS_AARCH64 { "0.3333333333333333333333333333333333" } else { "0.33333333333333333334" };

/// Under `--memory` every report on AArch64 has one clause about floating-point traps. Only its own test wants to see that.
/// A line of JSON stays whole.
pub fn without_float_trap_clause(text: &str) -> String {
    let (start, end) = ("unset values and reads of red zones in ", "cannot be relied on to trap them");
    let clean = |line: &str| match line
        .split_once(start)
        .and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)))
    {
        Some(_) if line.starts_with('{') => line.to_owned(),
        Some((before, after)) if after.starts_with("; ") => format!("{before}{}", &after[2..]),
        Some((before, after)) => before.strip_suffix("; ").map(|before| format!("{before}{after}")).unwrap_or_default(),
        None => line.to_owned(),
    };
    text.split_inclusive('\n').map(clean).collect()
}
