//! How long an editor waits for its panes, with few processes and with many.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::programs::plain;
use crate::session::{HPD, Home};
use crate::{at_most, medians};

struct Editor {
    adapter: Child,
    messages: BufReader<ChildStdout>,
    seq: u64,
    row: Value,
    _home: Home,
}

impl Editor {
    /// Returns once all have stopped at the breakpoint, which is then gone.
    fn launch(ranks: u32) -> Self {
        let (home, program) = (Home::new(), plain("speed/panes.c"));
        let mut adapter = home.command(HPD).arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(adapter.stdout.take().unwrap());
        let mut editor = Self { adapter, messages, seq: 0, row: Value::Null, _home: home };
        let (source, line) = (json!({"path": program.source}), program.expand("@#lap").parse::<u32>().unwrap());
        editor.ask("initialize", json!({"adapterID": "hpd"}));
        editor.ask("launch", json!({"program": program.path, "ranks": ranks}));
        editor.ask("setBreakpoints", json!({"source": source, "breakpoints": [{"line": line}]}));
        editor.ask("configurationDone", json!({}));
        editor.await_stop();
        editor.ask("setBreakpoints", json!({"source": source, "breakpoints": []}));
        editor
    }

    fn next(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert!(self.messages.read_line(&mut header).unwrap() > 0);
        }
        let mut body = vec![0; header.split_whitespace().nth(1).unwrap().parse().unwrap()];
        self.messages.read_exact(&mut body).unwrap();
        serde_json::from_slice(&body).unwrap()
    }

    fn send(&mut self, command: &str, arguments: Value) {
        self.seq += 1;
        let body = json!({"seq": self.seq, "type": "request", "command": command, "arguments": arguments}).to_string();
        let message = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.adapter.stdin.as_mut().unwrap().write_all(message.as_bytes()).unwrap();
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        let mut response = std::iter::repeat_with(|| self.next()).find(|it| it["type"] == "response").unwrap();
        assert_eq!(response["success"], true, "{response}");
        response["body"].take()
    }

    /// Gives when the console's last line came, which is when the prompt would show the stop.
    fn await_stop(&mut self) -> Option<Instant> {
        let mut line = None;
        loop {
            let message = self.next();
            line = (message["event"] == "output").then(Instant::now).or(line);
            if message["body"]["allThreadsStopped"] == true {
                self.row = message["body"]["threadId"].clone();
                return line;
            }
        }
    }

    /// The milliseconds to filled panes: from the editor's stop event, from the prompt's line, and from the request.
    fn step(&mut self) -> [f64; 3] {
        let request = Instant::now();
        self.send("next", json!({"threadId": self.row}));
        let (line, event) = (self.await_stop(), Instant::now());
        self.ask("threads", json!({}));
        let stack = self.ask("stackTrace", json!({"threadId": self.row}));
        let scopes = self.ask("scopes", json!({"frameId": stack["stackFrames"][0]["id"]}));
        let locals = self.ask("variables", json!({"variablesReference": scopes["scopes"][0]["variablesReference"]}));
        let times = [event, line.unwrap_or(event), request].map(|start| start.elapsed().as_secs_f64() * 1e3);
        assert!(locals.to_string().contains("[0] 0 | [1] 1 | "), "{locals}");
        times
    }
}

pub fn panes() {
    let mut editors = [4, 4096].map(Editor::launch);
    let times: [f64; 6] = medians(21, || editors.each_mut().map(Editor::step).concat().try_into().unwrap());
    let works = [
        "From an editor's stop event to filled stack and variable panes: 4,096 processes to 4",
        "The same from the prompt's line for that stop",
    ];
    for (index, work) in works.into_iter().enumerate() {
        let figures = format!("{:.2} ms, then {:.2} ms", times[index], times[3 + index]);
        let step = if index == 0 {
            String::new()
        } else {
            format!("; the whole step {:.1} ms, then {:.0} ms", times[2], times[5])
        };
        at_most(work, &(figures + &step), times[3 + index] / times[index], 3.0);
    }
    for mut editor in editors {
        editor.ask("disconnect", json!({}));
        editor.adapter.wait().unwrap();
    }
}
