//! One CSV row for each sample. No cell holds outside text, so none needs quotes.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::Consumer;
use crate::cli::RunError;
use crate::model::Snapshot;
use crate::perf::MemoryAccess;
use crate::perf::file::Note;

const HEAD: &str = "time,cpu,pid,tid,ip,address,op,load_latency,instruction_latency,level,snoop,tlb,lock,data_src\n";
/// A recording without rounds is sorted in pieces of so many samples.
const MOST_WAITING: usize = 1 << 18;

/// Samples come ring by ring. They wait for two rounds, and leave in the order of time.
pub struct Rows<W> {
    out: W,
    has_head: bool,
    waiting: Vec<MemoryAccess>,
    /// The latest time of the rounds before this one.
    settled: Option<u64>,
}

impl<W: Write> Rows<W> {
    pub fn new(out: W) -> Self {
        Self { out, has_head: false, waiting: Vec::new(), settled: None }
    }

    fn write_until(&mut self, time: Option<u64>) -> Result<(), RunError> {
        self.waiting.sort_by_key(|access| access.time);
        let ready = self.waiting.partition_point(|access| access.time <= time);
        self.settled = self.waiting.last().map_or(self.settled, |latest| latest.time);
        let head =
            if ready == 0 || std::mem::replace(&mut self.has_head, true) { "" } else { HEAD };
        let written = self.out.write_all(head.as_bytes());
        let rows =
            |()| self.waiting.drain(..ready).try_for_each(|access| row(&mut self.out, &access));
        written.and_then(rows).map_err(RunError::Output)
    }
}

impl<W: Write> Consumer for Rows<W> {
    fn access(&mut self, access: MemoryAccess, _weight: u32) -> Result<(), RunError> {
        self.waiting.push(access);
        if self.waiting.len() < MOST_WAITING { Ok(()) } else { self.write_until(Some(u64::MAX)) }
    }

    fn note(&mut self, note: Note) -> Result<(), RunError> {
        if note == Note::RoundEnded { self.write_until(self.settled) } else { Ok(()) }
    }

    fn finish(mut self, snapshot: &Snapshot) -> Result<(), RunError> {
        snapshot.problems.iter().for_each(|problem| log::warn!("{problem}"));
        self.write_until(Some(u64::MAX)).and_then(|()| super::flush(self.out))
    }
}

/// Empty where the sample does not say.
struct Cell<T>(Option<T>);

impl<T: Display> Display for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |value| value.fmt(f))
    }
}

fn row(out: &mut impl Write, access: &MemoryAccess) -> io::Result<()> {
    let MemoryAccess { sample, source, .. } = access;
    let seconds = |nanos| {
        fmt::from_fn(move |f| write!(f, "{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000))
    };
    let hex = |number: u64| fmt::from_fn(move |f| write!(f, "{number:#x}"));
    let time = Cell(access.time.map(|nanos: u64| seconds(nanos)));
    let [cpu, pid, tid] = [access.cpu, access.pid, access.tid].map(Cell);
    let [ip, address] = [access.ip, access.address].map(|address| Cell(address.map(hex)));
    let [load, instruction] = [sample.load_latency, sample.instruction_latency]
        .map(|cycles| Cell((cycles > 0).then_some(cycles)));
    let [op, level, snoop] = [sample.op.name(), sample.level.name(), sample.snoop.name()];
    let (tlb, lock) =
        (Cell(source.tlb()), Cell(source.is_locked().map(|is| if is { "yes" } else { "no" })));
    writeln!(
        out,
        "{time},{cpu},{pid},{tid},{ip},{address},{op},{load},{instruction},{level},{snoop},{tlb},{lock},{:#x}",
        source.0
    )
}
