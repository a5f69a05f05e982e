//! Why the store cannot write, for as long as it cannot.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Trouble(pub watch::Sender<Option<String>>);

impl Trouble {
    pub fn report(&self, trouble: Option<String>) {
        if *self.0.borrow() == trouble {
            return;
        }
        match &trouble {
            Some(cause) => tracing::error!(cause, "the store cannot write; runs stand still until it can"),
            None => tracing::info!("the store can write again"),
        }
        self.0.send_replace(trouble);
    }

    /// Leaves a cause that is already known. Only the writer's next commit clears it.
    pub fn report_first(&self, cause: String) {
        if self.0.borrow().is_none() {
            self.report(Some(cause));
        }
    }
}
