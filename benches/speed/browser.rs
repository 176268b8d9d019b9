//! How long the page takes. `browser.js` does the measuring, in Chromium.

use std::process::{Command, Stdio};

use crate::session::HPD;
use crate::{at_most, field, row};

pub fn page() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/browser.js");
    let output = Command::new("node").arg(script).env("HPD", HPD).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let time = |name: &str| field(&text, name);
    let figures = format!("{:.0} ms", time("stop"));
    at_most("From the prompt's line to a stop of 4,096 on the page: times 100 ms", &figures, time("stop") / 100.0, 1.0);
    for (name, work) in [("stacks", "To its merged stacks"), ("locals", "To its merged locals")] {
        let figures = format!("`where -tree` {:.0} ms, the page {:.0} ms", time("where"), time(name));
        row(&format!("{work}: times `where -tree`"), &figures, time(name) / time("where"), "none", true);
    }
    for (name, work) in [("heat", "A heat map of 400 MB: times `stats`"), ("large", "The same, filling the window")] {
        let (stats, ours) = (time(&format!("{name}_stats")), time(name));
        at_most(work, &format!("`stats` {stats:.0} ms, the page {ours:.0} ms"), ours / stats, 2.0);
    }
    let [usual, longest, focus] = ["usual_frame", "longest_frame", "focus"].map(time);
    let figures = format!("{usual:.0} ms and {longest:.0} ms; the new focus is drawn after {focus:.0} ms");
    at_most("A drag over 100,000 simulated ranks: the longest frame, to the usual one", &figures, longest / usual, 3.0);
}
