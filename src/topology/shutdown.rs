//! Tells the components of one pipeline to stop taking in events.

use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    begun: CancellationToken,
    /// Set unless another pipeline is to follow in this process.
    last: CancellationToken,
}

impl Shutdown {
    /// Stops the program.
    pub fn begin(&self) {
        self.last.cancel();
        self.begun.cancel();
    }

    /// Stops this pipeline to make way for another.
    pub fn begin_reload(&self) {
        self.begun.cancel();
    }

    pub async fn begun(&self) {
        self.begun.cancelled().await;
    }

    pub fn has_begun(&self) -> bool {
        self.begun.is_cancelled()
    }

    pub fn is_reload(&self) -> bool {
        self.has_begun() && !self.last.is_cancelled()
    }
}
