//! A link whose rate is divided evenly between the uploads that are on it.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::sleep;

const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Link {
    uploads: AtomicUsize,
}

/// Leaves the link when its upload ends or is given up.
struct Upload<'a>(&'a Link);

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.0.uploads.fetch_sub(1, Relaxed);
    }
}

impl Link {
    /// `rate` is the whole link's, in bytes a second.
    pub async fn carry(&self, bytes: usize, rate: usize) {
        self.uploads.fetch_add(1, Relaxed);
        let _upload = Upload(self);
        // Lets the uploads that begin together see one another.
        tokio::task::yield_now().await;
        let mut left = Duration::from_secs_f64(bytes as f64 / rate as f64);
        while !left.is_zero() {
            let uploads = self.uploads.load(Relaxed) as u32;
            let step = left.min(TICK / uploads);
            sleep(step * uploads).await;
            left -= step;
        }
    }
}
