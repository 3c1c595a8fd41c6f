//! The store in a real directory.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::TryStreamExt;
use tempfile::TempDir;
use vector_gcp_hold::{
    Address, Fate, Files, Held, Hold, HoldError, Kind, Outlet, Record, Selection, Settings, Why,
    survey,
};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");

struct Never;

impl Outlet for Never {
    async fn send(&self, _: Vec<Held>) -> Vec<Fate> {
        vec![Fate::Untried]
    }
}

fn settings(sink_type: &'static str) -> Settings {
    Settings {
        sink_type,
        has_one_destination: false,
        max_size: 1 << 20,
        telemetry: Default::default(),
    }
}

async fn with_store<R>(directory: &Path, work: impl AsyncFnOnce(&Hold) -> R) -> R {
    let opened = Files::open(directory, &settings("gcp_pubsub")).unwrap();
    let (hold, task) = Hold::start(settings("gcp_pubsub"), opened, Never);
    let working = async {
        let result = work(&hold).await;
        hold.close(Duration::from_secs(60)).await;
        result
    };
    let (result, ended) = tokio::join!(working, task);
    ended.map(|()| result).unwrap()
}

async fn list(hold: &Hold) -> Vec<(u64, Held)> {
    hold.list(&Selection::All).unwrap().try_collect().await.unwrap()
}

fn held(kind: Kind, key: &str, records: &[&'static str]) -> Held {
    let (status, reason) = ("STATUS".into(), "a reason".into());
    let record = |text: &&'static str| {
        if text.starts_with('{') {
            Record::Letter((*text).into())
        } else {
            Record::Encoded((*text).into())
        }
    };
    Held {
        address: Address { destination: "logs".into(), key: key.into() },
        why: if kind == Kind::Behind { Why::behind() } else { Why { kind, status, reason } },
        since: 1_800_000_000,
        records: records.iter().map(record).collect(),
    }
}

/// What the fixture was made by.
async fn fill(hold: &Hold) {
    hold.keep(held(Kind::Fault, "k", &["{\"event\":1}"])).await.unwrap();
    hold.keep(held(Kind::Behind, "k", &["two", "three", "four"])).await.unwrap();
    hold.keep(held(Kind::Fault, "", &["five"])).await.unwrap();
    hold.keep(held(Kind::Failing, "", &["six"])).await.unwrap();
    assert_eq!(hold.discard(Selection::Ids(vec![3..=3, 5..=5])).await.unwrap(), 2);
}

fn filled() -> [(u64, Held); 4] {
    [
        (1, held(Kind::Fault, "k", &["{\"event\":1}"])),
        (2, held(Kind::Behind, "k", &["two"])),
        (4, held(Kind::Behind, "k", &["four"])),
        (6, held(Kind::Failing, "", &["six"])),
    ]
}

fn version_1() -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(FIXTURE).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

#[tokio::test]
async fn what_is_held_is_private_and_outlasts_a_restart() {
    let directory = TempDir::new().unwrap();
    with_store(directory.path(), fill).await;
    assert_eq!(with_store(directory.path(), list).await, filled());
    let mode = |file: fs::DirEntry| file.metadata().unwrap().permissions().mode() & 0o777;
    assert!(fs::read_dir(&directory).unwrap().flatten().all(|file| mode(file) == 0o600));
}

#[tokio::test]
async fn version_1_stays_readable_by_its_own_type_of_sink() {
    let directory = version_1();
    assert_eq!(survey(directory.path()).unwrap().records, 4);
    assert_eq!(with_store(directory.path(), list).await, filled());
    let refused = Files::open(directory.path(), &settings("gcp_cloud_tasks"));
    assert!(matches!(refused, Err(HoldError::OtherType { .. })));
}

#[tokio::test]
async fn discarding_all_spares_what_only_waited_and_ids_are_not_used_again() {
    let directory = version_1();
    with_store(directory.path(), async |hold| {
        assert_eq!(hold.discard(Selection::All).await.unwrap(), 2);
        assert_eq!(list(hold).await, filled()[1..3]);
        assert_eq!(hold.discard(Selection::All).await.unwrap(), 2);
    })
    .await;
    with_store(directory.path(), async |hold| {
        hold.keep(held(Kind::Fault, "", &["seven"])).await.unwrap();
        assert!(matches!(list(hold).await[..], [(7.., _)]));
    })
    .await;
}

#[tokio::test]
async fn damage_is_counted_and_costs_only_what_it_touches() {
    let damage = |directory: &Path| {
        let mut files = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path());
        let segment = files.find(|path| path.extension().is_some()).unwrap();
        let mut bytes = fs::read(&segment).unwrap();
        let at = bytes.windows(3).position(|window| window == b"six").unwrap();
        bytes[at] ^= 1;
        fs::write(segment, bytes).unwrap();
    };
    for is_running in [false, true] {
        let directory = version_1();
        if !is_running {
            damage(directory.path());
        }
        with_store(directory.path(), async |hold| {
            if is_running {
                hold.idle().await.unwrap();
                damage(directory.path());
                hold.retry(&Selection::All).await.unwrap();
            }
            assert_eq!(
                (list(hold).await, hold.totals().unwrap().lost),
                (filled()[..3].to_vec(), 1)
            );
        })
        .await;
    }
}

/// Refuses until it is given a list, and then delivers into that.
#[derive(Clone, Default)]
struct Recovering(Arc<Mutex<Option<Vec<Record>>>>);

impl Outlet for Recovering {
    async fn send(&self, held: Vec<Held>) -> Vec<Fate> {
        let records = held.into_iter().flat_map(|held| held.records);
        let Some(delivered) = &mut *self.0.lock().unwrap() else { return vec![Fate::Untried] };
        Vec::from_iter(records.map(|record| delivered.push(record)).map(|()| Fate::Settled))
    }
}

#[tokio::test]
#[ignore = "needs SMALL_DISK to name a directory on a file system of about 256 KiB"]
async fn a_store_that_has_filled_a_small_disk_empties_when_its_destination_recovers() {
    let directory = TempDir::new_in(std::env::var_os("SMALL_DISK").unwrap()).unwrap();
    let settings = Settings { max_size: 1 << 30, ..settings("gcp_pubsub") };
    let (opened, outlet) =
        (Files::open(directory.path(), &settings).unwrap(), Recovering::default());
    let (hold, task) = Hold::start(settings, opened, outlet.clone());
    tokio::spawn(task);
    let records = Vec::from_iter((0..200).map(|at| Record::Encoded(vec![at; 10_000].into())));
    let offers = records.iter().zip(0..).map(|(record, at)| {
        // The reasons differ, so that each is an entry of its own.
        let mut held = Held { records: vec![record.clone()], ..held(Kind::Failing, "k", &[]) };
        held.why.reason = format!("{at}");
        hold.keep(held)
    });
    let all_kept = tokio::spawn(futures::future::try_join_all(offers));
    while hold.totals().unwrap().records < 10 {
        tokio::task::yield_now().await;
    }
    assert!(!all_kept.is_finished());

    *outlet.0.lock().unwrap() = Some(Vec::new());
    all_kept.await.unwrap().unwrap();
    hold.retry(&Selection::All).await.unwrap();
    assert!(*outlet.0.lock().unwrap() == Some(records));
}
