//! Serves a TCP port that anybody can reach.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::os::OrLog;

/// Callers that have not shown who they are. The oldest gives way, so that those who stall cannot keep others out.
const MAX_UNIDENTIFIED: usize = 128;

/// Runs `serve` on a thread for each caller, until the listener is shut down. It calls its second argument once it
/// knows the caller.
pub fn serve_callers(
    listener: Arc<TcpListener>,
    serve: impl Fn(Arc<TcpStream>, &dyn Fn()) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<()> {
    let (serve, unidentified) = (Arc::new(serve), Arc::new(Mutex::new(VecDeque::<Arc<TcpStream>>::new())));
    let work = move || {
        for socket in listener.incoming() {
            let socket = match socket {
                Ok(socket) => Arc::new(socket),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                // Out of descriptors, which callers give back soon.
                Err(_) => {
                    std::thread::sleep(Duration::from_millis(50));
                    continue;
                }
            };
            let mut waiting = unidentified.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.push_back(socket.clone());
            if waiting.len() > MAX_UNIDENTIFIED {
                waiting.pop_front().and_then(|oldest| oldest.shutdown(Shutdown::Both).or_log("close the oldest call"));
            }
            let (serve, unidentified) = (serve.clone(), unidentified.clone());
            let answer = move || {
                let forget = || {
                    unidentified.lock().unwrap_or_else(PoisonError::into_inner).retain(|it| !Arc::ptr_eq(it, &socket))
                };
                serve(socket.clone(), &forget).or_log("serve a caller");
                forget();
            };
            std::thread::Builder::new().spawn(answer).or_log("start a thread for a caller");
        }
    };
    std::thread::Builder::new().spawn(work).map(drop)
}
