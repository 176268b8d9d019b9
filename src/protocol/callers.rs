//! Serves a TCP port that strangers can reach.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// Callers that have not shown who they are. The oldest gives way, so that those who stall cannot keep others out.
const MAX_STRANGERS: usize = 128;

/// Runs `serve` on a thread for each caller, until the listener is shut down. It calls its second argument once it
/// knows the caller.
pub fn serve_callers(
    listener: Arc<TcpListener>,
    serve: impl Fn(Arc<TcpStream>, &dyn Fn()) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<()> {
    let (serve, strangers) = (Arc::new(serve), Arc::new(Mutex::new(VecDeque::<Arc<TcpStream>>::new())));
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
            let mut waiting = strangers.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.push_back(socket.clone());
            if waiting.len() > MAX_STRANGERS {
                waiting.pop_front().inspect(|oldest| _ = oldest.shutdown(Shutdown::Both));
            }
            let (serve, strangers) = (serve.clone(), strangers.clone());
            _ = std::thread::Builder::new().spawn(move || {
                let forget =
                    || strangers.lock().unwrap_or_else(PoisonError::into_inner).retain(|it| !Arc::ptr_eq(it, &socket));
                _ = serve(socket.clone(), &forget);
                forget();
            });
        }
    };
    std::thread::Builder::new().spawn(work).map(drop)
}
