//! The simulated kernel keeps the rules of the real one that the exporter has to cope with.

use std::time::Duration;

use uarch_exporter::perf::{Errno, Event, Kernel, Sampling, Target, abi};
use uarch_sim::{Machine, Profile, Quantity, Shape, Sim, Workload};

type Fd = <Sim as Kernel>::Fd;

const SECOND: Duration = Duration::from_secs(1);

fn busy(machine: fn(Shape) -> Machine) -> Sim {
    let sim = Sim::new(machine(Shape::flat(2)));
    sim.set_call_cost(Duration::ZERO);
    sim.run_everywhere(|_| Workload::steady(Profile::service()));
    sim
}

fn raw(code: u64) -> Event {
    Event::counting(abi::PERF_TYPE_RAW, code)
}

fn start(sim: &Sim, events: impl IntoIterator<Item = Event>) -> Result<Vec<Fd>, Errno> {
    let mut fds = Vec::new();
    for event in events {
        fds.push(sim.open(&event, Target::Cpu(1), fds.first())?);
    }
    sim.set_enabled(&fds[0], true)?;
    Ok(fds)
}

fn read(sim: &Sim, group: &[Fd]) -> Vec<u64> {
    let mut words = [0; 16];
    let length = sim.read(&group[0], &mut words).unwrap();
    words[..length].to_vec()
}

fn loads(period: u64) -> Event {
    let sample_type = (abi::PERF_SAMPLE_WEIGHT_STRUCT | abi::PERF_SAMPLE_DATA_SRC).into();
    Event { sampling: Some(Sampling { period, sample_type, precise_ip: 2 }), ..raw(0x1cd) }
}

#[test]
fn a_group_of_six_opens_beside_the_watchdog_and_never_runs() {
    let sim = busy(Machine::zen4);
    sim.set_watchdog(true);
    assert_eq!(start(&sim, [0xc1; 7].map(raw)).err(), Some(Errno::INVAL));
    let group = start(&sim, [0xc1; 6].map(raw)).unwrap();
    sim.advance(SECOND);
    assert_eq!(read(&sim, &group)[..4], [6, 1_000_000_000, 0, 0]);
    sim.set_watchdog(false);
    sim.advance(SECOND);
    assert_eq!(read(&sim, &group)[..3], [6, 2_000_000_000, 1_000_000_000]);
}

#[test]
fn groups_that_do_not_fit_together_take_turns() {
    let sim = busy(Machine::zen4);
    let groups = [(); 2].map(|()| start(&sim, [0x76; 4].map(raw)).unwrap());
    sim.advance(SECOND);
    for group in &groups {
        let words = read(&sim, group);
        assert_eq!(words[..3], [4, 1_000_000_000, 500_000_000]);
        assert!((2.0 * words[3] as f64 - sim.truth([1])[Quantity::Cycles]).abs() < 10.0);
    }
    assert!(sim.usage().programmings >= 250 * 4);
}

#[test]
fn intel_restricts_what_may_share_a_group() {
    let sim = busy(Machine::sapphire_rapids);
    let refusal = |codes: &[u64]| start(&sim, codes.iter().map(|&code| raw(code))).err();
    assert_eq!(refusal(&[0x400, 0x8000, 0x3c, 0xc0, 1, 2, 3, 4, 5, 6, 7, 8]), None);
    assert_eq!(refusal(&[0x3c, 0x400, 0x8000]), Some(Errno::INVAL));
    assert_eq!(refusal(&[0xc4, 0x2d1, 0x4d1, 0x1d3, 0x2d3]), None);
    assert_eq!(refusal(&[0x4d3, 0x2d1, 0x4d1, 0x1d3, 0x2d3]), Some(Errno::INVAL));
    assert_eq!(start(&sim, [loads(1000)]).err(), Some(Errno::NODATA));
    assert_eq!(start(&sim, [raw(0x8203), loads(1000)]).err(), None);
    assert_eq!(sim.usage().open_fds, 0);
}

#[test]
fn a_group_stays_frozen_once_its_cpu_has_been_offline() {
    let sim = busy(Machine::zen4);
    let group = start(&sim, [0x76, 0xc0].map(raw)).unwrap();
    sim.advance(SECOND);
    let before = read(&sim, &group);
    sim.set_online(1, false);
    assert_eq!(start(&sim, [raw(0x76)]).err(), Some(Errno::NODEV));
    sim.set_online(1, true);
    sim.advance(SECOND);
    assert_eq!(read(&sim, &group), [1, before[1], before[2], before[3]]);
}

#[test]
fn a_loss_is_told_with_the_next_record_that_fits() {
    let sim = busy(Machine::ice_lake);
    let group = start(&sim, [loads(100_000)]).unwrap();
    let mut ring = sim.map_ring(&group[0], 4096).unwrap();
    let mut kinds_after = |span| {
        sim.advance(span);
        let mut kinds = Vec::new();
        sim.drain(&mut ring, |record| {
            assert_eq!(record.len(), 24);
            kinds.push(u32::from_ne_bytes(record[..4].try_into().unwrap()));
        });
        kinds
    };
    assert_eq!(kinds_after(SECOND), [abi::PERF_RECORD_SAMPLE; 4096 / 24]);
    assert_eq!(kinds_after(SECOND / 50)[..2], [abi::PERF_RECORD_LOST, abi::PERF_RECORD_SAMPLE]);
}
