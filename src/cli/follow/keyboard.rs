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
        while io::stdin().is_terminal()
            && self
                .0
                .as_mut()
                .is_some_and(|lines| lines.try_recv().is_ok())
        {}
    }

    /// Waits for a line. Returns `None` once standard input has ended.
    pub async fn enter(&mut self) -> Option<()> {
        let listen = || {
            let (sender, lines) = mpsc::channel(64);
            thread::spawn(move || {
                io::stdin()
                    .lock()
                    .split(b'\n')
                    .map_while(Result::ok)
                    .try_for_each(|_| sender.blocking_send(()))
            });
            lines
        };
        self.0.get_or_insert_with(listen).recv().await
    }
}
