//! Downloads debug files from the servers in `$DEBUGINFOD_URLS`, into the cache that gdb and elfutils use too.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs};

use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Each is the variable that elfutils has for a limit, and hpd's default.
const SILENT_SECONDS: (&str, u64) = ("DEBUGINFOD_TIMEOUT", 10);
const TOTAL_SECONDS: (&str, u64) = ("DEBUGINFOD_MAXTIME", 600);
const MOST_BYTES: (&str, u64) = ("DEBUGINFOD_MAXSIZE", 8 << 30);

/// The servers that could not be reached, which are not waited for again.
static UNREACHABLE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static FAILURES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Why downloads have failed since the last call. A server that lacks a file is no failure.
pub fn take_download_failures() -> Vec<String> {
    std::mem::take(&mut FAILURES.lock().unwrap_or_else(PoisonError::into_inner))
}

fn limit((variable, default): (&str, u64)) -> u64 {
    env::var(variable).ok().and_then(|text| text.trim().parse().ok()).filter(|&value| value > 0).unwrap_or(default)
}

fn cache() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared =
        || Some(set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?.join("debuginfod_client"));
    set("DEBUGINFOD_CACHE_PATH").or_else(shared)
}

#[allow(deprecated, reason = "the other provider would have every user compile a large C library")]
fn client() -> ureq::Agent {
    let trusted = rustls_native_certs::load_native_certs().certs;
    let trusted: Vec<_> = trusted.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&trusted))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let [silence, total] = [SILENT_SECONDS, TOTAL_SECONDS].map(|it| Some(Duration::from_secs(limit(it).min(1 << 30))));
    let config = ureq::Agent::config_builder().tls_config(tls.build()).user_agent("hpd").timeout_global(total);
    config.timeout_resolve(silence).timeout_connect(silence).timeout_per_read(silence).build().into()
}

/// The file gets its name only if it is whole and `is_right`.
fn download(url: &str, path: &Path, is_right: &dyn Fn(&Path) -> bool) -> Result<(), ureq::Error> {
    let body: Box<dyn Read> = match url.strip_prefix("file://") {
        Some(local) if !Path::new(local).exists() => return Err(ureq::Error::StatusCode(404)),
        Some(local) => Box::new(super::open_regular(Path::new(local))?),
        None => Box::new(client().get(url).call()?.into_body().into_reader()),
    };
    let (directory, most) = (path.parent().unwrap_or(path), limit(MOST_BYTES));
    let in_cache = |error: io::Error| io::Error::other(format!("{}: {}", directory.display(), error.kind()));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(in_cache)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory).map_err(in_cache)?;
    if io::copy(&mut body.take(most.saturating_add(1)), &mut draft)? > most {
        return Err(io::Error::other(format!("the file is larger than {} ({most} bytes)", MOST_BYTES.0)).into());
    }
    if !is_right(draft.path()) {
        return Err(io::Error::other("what it sent is not the debug file of this build").into());
    }
    Ok(draft.persist(path).map(drop).map_err(|failed| in_cache(failed.error))?)
}

/// The debug file with this build id, from the cache or else from the first server that has it.
pub(super) fn fetch(id: &[u8], is_right: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
    let servers = env::var("DEBUGINFOD_URLS").ok().filter(|urls| !urls.trim().is_empty())?;
    let (id, mut unreachable) = (hex::encode(id), UNREACHABLE.lock().unwrap_or_else(PoisonError::into_inner));
    let path = cache()?.join(&id).join("debuginfo");
    if is_right(&path) {
        return Some(path);
    }
    // elfutils also allows words such as `ima:enforcing` among the URLs.
    for server in servers.split_whitespace().filter(|word| !word.starts_with("ima:")) {
        if unreachable.contains(server) {
            continue;
        }
        tracing::debug!(id, "asking a debuginfod server");
        match download(&format!("{}/buildid/{id}/debuginfo", server.trim_end_matches('/')), &path, is_right) {
            Ok(()) => return Some(path),
            Err(ureq::Error::StatusCode(404)) => {}
            Err(error) => {
                let was_refused = matches!(&error, ureq::Error::Io(io) if io.kind() == io::ErrorKind::Other);
                unreachable.extend((!was_refused).then(|| server.to_owned()));
                let cause = error.to_string();
                let failure = format!("no debug file came from {server}: {}", cause.trim_start_matches("io: "));
                FAILURES.lock().unwrap_or_else(PoisonError::into_inner).push(failure);
            }
        }
    }
    None
}
