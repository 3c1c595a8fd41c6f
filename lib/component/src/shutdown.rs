//! Tells a component to stop, and lets it stop the program.

use std::{
    fmt::Display,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio_util::sync::CancellationToken;

/// Why a reload stops a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retirement {
    /// A successor has started, and takes over what this one leaves.
    Replaced,
    /// The new config does not have it.
    Removed,
}

/// One component's view of the program's end and of its own.
#[derive(Clone, Debug)]
pub struct Shutdown {
    program: CancellationToken,
    has_failed: Arc<AtomicBool>,
    /// Cancelled with the program, or by its retirement.
    own: CancellationToken,
    retired: CancellationToken,
    retirement: Arc<OnceLock<Retirement>>,
}

/// That of a program which has just started.
impl Default for Shutdown {
    fn default() -> Self {
        Self::within(CancellationToken::new(), Arc::default())
    }
}

impl Shutdown {
    fn within(program: CancellationToken, has_failed: Arc<AtomicBool>) -> Self {
        let (own, retired) = (program.child_token(), CancellationToken::new());
        Self { program, has_failed, own, retired, retirement: Arc::default() }
    }

    /// That of another component of the same program.
    pub fn for_component(&self) -> Self {
        Self::within(self.program.clone(), Arc::clone(&self.has_failed))
    }

    /// Stops the program.
    pub fn stop_program(&self) {
        self.program.cancel();
    }

    /// Waits until the program is stopping.
    pub async fn program_stopping(&self) {
        self.program.cancelled().await;
    }

    /// Whether the program is stopping.
    pub fn is_program_stopping(&self) -> bool {
        self.program.is_cancelled()
    }

    /// Logs that something was not delivered, and makes the exit status say so.
    pub fn report_failure(&self, error: impl Display) {
        tracing::error!("{error}");
        self.has_failed.store(true, Relaxed);
    }

    /// Whether any component has reported a failure.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Stops this component alone.
    pub fn retire(&self, retirement: Retirement) {
        self.retirement.get_or_init(|| retirement);
        self.retired.cancel();
        self.own.cancel();
    }

    /// Why a reload has stopped it, if one has.
    pub fn retirement(&self) -> Option<Retirement> {
        self.retirement.get().copied()
    }

    /// Waits until a reload stops it, for whatever reason.
    pub async fn retired(&self) {
        self.retired.cancelled().await;
    }

    /// Waits until a successor has started, which may be never.
    pub async fn replaced(&self) {
        self.retired().await;
        if !self.is_replaced() {
            std::future::pending().await
        }
    }

    /// Whether a successor has started.
    pub fn is_replaced(&self) -> bool {
        self.retirement() == Some(Retirement::Replaced)
    }

    /// Waits until it is to stop, with the program or by itself.
    pub fn begun(&self) -> impl Future<Output = ()> + Send + use<> {
        self.own.clone().cancelled_owned()
    }

    /// Whether it is to stop, with the program or by itself.
    pub fn has_begun(&self) -> bool {
        self.own.is_cancelled()
    }
}
