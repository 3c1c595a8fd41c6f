//! Runs the program, disturbs it, and sees that it ends only when it is told to.

use std::{
    collections::BTreeMap,
    fmt, fs,
    net::SocketAddr,
    process::{Command, ExitStatus, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use tokio::{sync::watch, time::sleep};

use crate::{
    Result,
    memory::Memory,
    operator,
    pipeline::{CONFIG, Pipeline},
    process::Process,
    webhooks::Address,
    world::World,
};

/// About how many actions a soak has.
const ACTIONS: u32 = 120;
/// A restart resets memory, so there is none after this share of the soak.
const RESTARTS_UNTIL: f64 = 0.4;
const SHUTDOWN_LIMIT: &str = "--graceful-shutdown-limit-secs=5";
/// How long a start, a reload or a stop may take.
const PATIENCE: Duration = Duration::from_secs(60);
const SAMPLING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Reload,
    /// Discard the held events that are at fault.
    Discard,
    Terminate,
    Kill,
    /// Send SIGHUP, and SIGKILL while the reload is under way.
    KillInReload,
}

pub struct Supervisor {
    world: Arc<World>,
    pipeline: Pipeline,
    process: Process,
    address: watch::Sender<Option<SocketAddr>>,
    counts: BTreeMap<Action, u32>,
    /// Of the last process, from when restarts end until the faults do.
    pub memory: Memory,
}

impl Supervisor {
    pub async fn start(world: Arc<World>, emulator: SocketAddr) -> Result<Self> {
        let pipeline = Pipeline::new(emulator);
        pipeline.write(&world.directory)?;
        let mut supervisor = Self {
            process: spawn(&world)?,
            world,
            pipeline,
            address: watch::Sender::new(None),
            counts: BTreeMap::new(),
            memory: Memory::default(),
        };
        match supervisor.await_listening().await {
            Ok(()) => Ok(supervisor),
            Err(error) => Err(format!("{error}:\n{}", supervisor.last_words()).into()),
        }
    }

    pub fn address(&self) -> Address {
        self.address.subscribe()
    }

    pub fn last_words(&self) -> String {
        self.process.last_words()
    }

    /// Returns when the soak's time is over.
    pub async fn disturb(&mut self) -> Result<()> {
        use Action::*;
        let mut rng = self.world.rng("supervisor");
        while !self.world.is_over() {
            let mut actions = [Reload, Reload, Discard, Terminate, Kill, Kill, KillInReload];
            rng.shuffle(&mut actions);
            for action in actions {
                let may_restart = self.world.progress() < RESTARTS_UNTIL;
                if self.world.is_over() || !(may_restart || matches!(action, Reload | Discard)) {
                    continue;
                }
                if let Reload | KillInReload = action {
                    self.pipeline.revise(&mut rng);
                    self.pipeline.write(&self.world.directory)?;
                }
                self.act(action, Duration::from_millis(rng.u64(..500))).await?;
                *self.counts.entry(action).or_default() += 1;
                self.watch(self.world.interval(ACTIONS, &mut rng)).await?;
            }
        }
        Ok(())
    }

    async fn act(&mut self, action: Action, moment: Duration) -> Result<()> {
        match action {
            Action::Reload => return self.reload().await,
            Action::Discard => return operator::discard_faulty(&self.world).await.map(drop),
            Action::Terminate => {
                // Status 1 says that an outage kept it from delivering all that it had read.
                let status = self.terminate().await?;
                if !matches!(status.code(), Some(0 | 1)) {
                    return Err(format!("SIGTERM ended it with {status}").into());
                }
            }
            Action::Kill => self.process.signal(Signal::KILL)?,
            Action::KillInReload => {
                self.process.signal(Signal::HUP)?;
                self.watch(moment).await?;
                self.process.signal(Signal::KILL)?;
            }
        }
        self.restart().await
    }

    /// Lets time pass, in which the program must stay up.
    pub async fn watch(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        loop {
            sleep(SAMPLING.min(time)).await;
            if self.process.has_exited()? {
                return Err(format!("it exited by itself, {}", self.process.child.wait()?).into());
            }
            let is_judged = (RESTARTS_UNTIL..1.0).contains(&self.world.progress());
            if let Some(mebibytes) = self.process.mebibytes("VmRSS").filter(|_| is_judged) {
                self.memory.record(mebibytes);
            }
            if Instant::now() >= end {
                return Ok(());
            }
        }
    }

    /// With nothing left to deliver, it must stop cleanly.
    pub async fn finish(&mut self) -> Result<()> {
        let status = self.terminate().await?;
        self.check_for_panics();
        if status.success() { Ok(()) } else { Err(format!("its last stop gave {status}").into()) }
    }

    async fn reload(&mut self) -> Result<()> {
        let reloads = |log: &str| log.matches("reloaded the config").count();
        let before = reloads(&self.process.output());
        self.process.signal(Signal::HUP)?;
        self.await_log("reload", |log| (reloads(log) > before).then_some(())).await
    }

    async fn terminate(&mut self) -> Result<ExitStatus> {
        self.process.terminate()?;
        let deadline = Instant::now() + PATIENCE;
        while !self.process.has_exited()? {
            if Instant::now() > deadline {
                return Err("it did not stop".into());
            }
            sleep(SAMPLING).await;
        }
        Ok(self.process.child.wait()?)
    }

    async fn restart(&mut self) -> Result<()> {
        self.address.send_replace(None);
        self.process.child.wait()?;
        self.check_for_panics();
        let earlier = format!("log-until-{:03}s", self.world.start.elapsed().as_secs());
        fs::write(self.world.directory.join(earlier), self.process.output())?;
        self.process = spawn(&self.world)?;
        self.memory = Memory::default();
        self.await_listening().await
    }

    async fn await_listening(&mut self) -> Result<()> {
        let address = |log: &str| {
            let line = log.lines().find(|line| line.contains("listening"))?;
            line.split([' ', '=']).find_map(|word| word.parse().ok())
        };
        let address = self.await_log("listen", address).await?;
        self.address.send_replace(Some(address));
        Ok(())
    }

    async fn await_log<T>(&mut self, verb: &str, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            self.watch(SAMPLING).await?;
            if let Some(found) = find(&self.process.output()) {
                return Ok(found);
            }
        }
        Err(format!("it did not {verb}").into())
    }

    /// The program survives a panic in one of its tasks.
    fn check_for_panics(&self) {
        if let Some(line) = self.process.output().lines().find(|line| line.contains("panicked")) {
            self.world.ledger.breach(line.into());
        }
    }
}

fn spawn(world: &World) -> Result<Process> {
    let mut command = Command::new(&world.program);
    command.args(["--config", CONFIG, SHUTDOWN_LIMIT]).stdin(Stdio::null());
    Process::spawn(command, &world.directory)
}

impl fmt::Display for Supervisor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.counts.iter().map(|(action, count)| format!("{count} × {action:?}"));
        out.write_str(&Vec::from_iter(counts).join(", "))
    }
}
