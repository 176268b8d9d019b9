//! hpd's own log, which is free when it is off.
//!
//! Only the process that the user starts reads `HPD_LOG` and `HPD_LOG_FILE`. Every other gets the settings as
//! arguments, since launchers, ssh and batch systems may pass on no environment.

mod output;
#[cfg(debug_assertions)]
mod panic_trigger;
mod settings;

use std::fmt::Display;
use std::io::{self, Write};
use std::panic::Location;
use std::sync::OnceLock;

use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

pub use output::{Record, Route, accept, flush, forward_to};
pub use settings::Settings;

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// For a result that nobody can act on.
pub trait OrLog<T> {
    /// Writes a failure to the log, with the caller's place. `action` completes "cannot ...".
    #[track_caller]
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        let place = Location::caller();
        self.inspect_err(|error| tracing::debug!(%place, "cannot {action}: {error}")).ok()
    }
}

/// Starts each line: the time, the host, the role and the pid.
struct Origin {
    host: String,
    role: String,
}

impl FormatTime for Origin {
    fn format_time(&self, line: &mut Writer<'_>) -> std::fmt::Result {
        // The pid is read each time, since the embedded launcher forks.
        write!(line, "{:.6} {} {}[{}]", jiff::Timestamp::now(), self.host, self.role, std::process::id())
    }
}

/// Gets one whole event with each write.
struct EventWriter;

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(event);
        output::write_line(&line);
        #[cfg(debug_assertions)]
        panic_trigger::check(&line);
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Call once, at the start of the process.
pub fn start(settings: Settings, role: &str, route: Route) {
    let Some(filter) = settings.filter().or_log("read the log's filter") else { return };
    output::open(settings.file(), route);
    let lines = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_timer(Origin { host: super::host_name(), role: role.to_owned() })
        .with_writer(|| EventWriter)
        .finish();
    #[cfg(debug_assertions)]
    let lines = tracing_subscriber::layer::SubscriberExt::with(lines, panic_trigger::PanicTrigger);
    tracing::subscriber::set_global_default(lines).or_log("start the log");
    SETTINGS.get_or_init(|| settings);
}

/// The words that give another process of hpd this one's settings. They go after its role, and need no quotes.
pub fn arguments() -> Vec<String> {
    SETTINGS.get().map(Settings::arguments).unwrap_or_default()
}
