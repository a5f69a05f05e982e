//! The Enter key, for a run that holds its payments.

use std::{
    io,
    io::{BufRead, IsTerminal},
    thread,
};

use tokio::sync::mpsc;

/// Reads standard input, but only from the first call of [`Self::enter`] on.
#[derive(Default)]
pub struct Keyboard(Option<mpsc::Receiver<()>>);

impl Keyboard {
    /// Discards what was typed before a prompt, since the person must see the prompt first. Piped
    /// lines are kept.
    pub fn discard_typed_lines(&mut self) {
        if let Some(lines) = &mut self.0
            && io::stdin().is_terminal()
        {
            while lines.try_recv().is_ok() {}
        }
    }

    /// Waits for a line. Returns `None` once standard input has ended.
    pub async fn enter(&mut self) -> Option<()> {
        self.0.get_or_insert_with(listen).recv().await
    }
}

fn listen() -> mpsc::Receiver<()> {
    let (sender, lines) = mpsc::channel(64);
    thread::spawn(move || {
        for line in io::stdin().lock().split(b'\n') {
            if line.is_err() || sender.blocking_send(()).is_err() {
                break;
            }
        }
    });
    lines
}
