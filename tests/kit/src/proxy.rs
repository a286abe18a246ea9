//! Stands in for kube-proxy: each new connection goes to the next endpoint, and stays there.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    endpoints: Vec<u16>,
    /// Each client, and the thread that reads from it.
    clients: Vec<(TcpStream, JoinHandle<()>)>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener =
            TcpListener::bind(("127.0.0.1", crate::process::free_port())).expect("a port");
        let proxy = Self {
            port: listener.local_addr().expect("its address").port(),
            state: Arc::default(),
        };
        let state = Arc::clone(&proxy.state);
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = connect(&state, &client));
        });
        proxy
    }

    pub fn set_endpoints(&self, ports: &[u16]) {
        self.state.lock().expect("no panic").endpoints = ports.into();
    }

    /// Closes the open connections, so that the next requests need new handshakes.
    /// No request may be in flight.
    pub fn disconnect(&self) {
        let clients = std::mem::take(&mut self.state.lock().expect("no panic").clients);
        for (client, reader) in clients {
            _ = client.shutdown(Shutdown::Write);
            // Once the client has closed its side too, it cannot reuse the connection.
            _ = reader.join();
        }
    }
}

fn connect(state: &Mutex<State>, client: &TcpStream) -> io::Result<()> {
    let mut state = state.lock().expect("no panic");
    let port = *state.endpoints.first().ok_or(io::ErrorKind::ConnectionRefused)?;
    state.endpoints.rotate_left(1);
    let server = TcpStream::connect(("127.0.0.1", port))?;
    forward(&server, client)?;
    state.clients.push((client.try_clone()?, forward(client, &server)?));
    Ok(())
}

fn forward(from: &TcpStream, to: &TcpStream) -> io::Result<JoinHandle<()>> {
    let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
    to.set_nodelay(true)?;
    Ok(thread::spawn(move || {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    }))
}
