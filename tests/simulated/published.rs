//! Counts that people published from real hardware give the figures that perf printed for them.

use std::time::Duration;

use uarch_exporter::host::Vendor;
use uarch_exporter::model::{Collector, Metric, Scope, Settings};
use uarch_sim::{Machine, Shape, Sim};

use crate::families::plain;
use crate::rig::{Rig, Scrape, assert_within, counting, only};

const SPAN: Duration = Duration::from_secs(5);

/// `slots`, then the metrics in the order of their codes: retiring, bad speculation, frontend,
/// backend, heavy operations, mispredicts, fetch latency, memory.
fn intel(machine: fn(Shape) -> Machine, counts: &[u64]) -> Scrape {
    let codes = [0x400].into_iter().chain((0x8000..).step_by(0x100));
    // Not every report has cycles. They cancel out, but a CPU without any would be idle.
    let cycles = (0x3c, counts[0] / 5);
    measure(machine, &codes.zip(counts.iter().copied()).chain([cycles]).collect::<Vec<_>>())
}

/// An event that is not listed counts 0.
fn measure(machine: fn(Shape) -> Machine, counts: &[(u64, u64)]) -> Scrape {
    let sim = Sim::new(machine(Shape::flat(1)));
    sim.set_watchdog(true);
    sim.plant_counts(0, counts, SPAN);
    Rig::start(&sim, &counting()).scrape_after(SPAN.as_secs_f64())
}

/// perf prints one decimal, and some of its versions cut rather than round.
#[track_caller]
fn assert_percent(share: f64, printed: f64, what: &str) {
    assert!((share * 100.0 - printed).abs() <= 0.11, "{what}: {share} is not {printed} %");
}

#[track_caller]
fn assert_level1(scrape: &Scrape, printed: [f64; 4]) {
    let categories = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];
    for (category, printed) in categories.into_iter().zip(printed) {
        let labels = [("category", category)];
        assert_percent(scrape.host(Metric::TopdownRatio, &labels), printed, category);
        let slots = scrape.host(Metric::TopdownSlots, &labels);
        assert_percent(slots / scrape.host(Metric::TopdownSlots, &[]), printed, category);
    }
}

#[track_caller]
fn assert_level2(scrape: &Scrape, printed: [f64; 8]) {
    let details = [
        "heavy_operations",
        "light_operations",
        "branch_mispredicts",
        "machine_clears",
        "fetch_latency",
        "fetch_bandwidth",
        "memory_bound",
        "core_bound",
    ];
    for (detail, printed) in details.into_iter().zip(printed) {
        let slots = scrape.host(Metric::TopdownDetailSlots, &[("detail", detail)]);
        assert_percent(slots / scrape.host(Metric::TopdownSlots, &[]), printed, detail);
    }
}

#[test]
fn ice_lake_shares_are_of_the_sum_of_the_metrics_and_not_of_slots() {
    let counts = [31_040_189_283, 7_086_628_768, 8_997_514_811, 4_778_060_526, 10_997_536_028];
    assert_level1(&intel(Machine::ice_lake, &counts), [22.2, 28.2, 15.0, 34.5]);
}

#[test]
fn ice_lake_three_runs() {
    let runs = [
        [360_624_561_420, 267_075_091_601, 19_798_995_528, 73_539_126_250, 1_414_213_966],
        [368_170_925_140, 157_444_278_685, 34_651_381_189, 17_325_690_594, 158_818_830_452],
        [51_218_565_145, 36_566_963_083, 1_606_856_945, 13_066_952_341, 29_418_976],
    ];
    let printed = [[73.8, 5.5, 20.3, 0.4], [42.8, 9.4, 4.7, 43.1], [71.3, 3.1, 25.5, 0.1]];
    for (counts, printed) in runs.iter().zip(printed) {
        assert_level1(&intel(Machine::ice_lake, counts), printed);
    }
}

#[test]
fn ice_lake_corrects_for_dropped_uops_and_clears() {
    let counts = [
        (0x3c, 4_677_067_630 / 5),
        (0x400, 4_677_067_630),
        (0x8000, 476_781_750),
        (0x8100, 378_991_388),
        (0x8200, 2_389_693_619),
        (0x8300, 1_431_602_465),
        (0x0104_010d, 4_934_535),
        (0x100d, 3_188_888),
    ];
    assert_level1(&measure(Machine::ice_lake, &counts), [10.2, 7.6, 51.0, 31.1]);
}

/// From Granite Rapids, whose topdown events and formulas are those of Sapphire Rapids.
#[test]
fn level_2_of_a_busy_process() {
    let level1 = [329_813_157_222, 237_982_827_171, 3_880_154_790, 3_880_154_790, 85_363_405_398];
    let level2 = [6_466_924_651, 2_586_769_860, 2_803_029, 27_161_083_535];
    let scrape = intel(Machine::sapphire_rapids, &[&level1[..], &level2].concat());
    assert_level1(&scrape, [71.9, 1.2, 1.2, 25.8]);
    assert_level2(&scrape, [2.0, 69.9, 0.8, 0.4, 0.0, 1.2, 8.2, 17.6]);
}

#[test]
fn level_2_of_a_short_process() {
    let level1 = [8_431_908, 1_554_116, 1_289_585, 2_810_636, 2_810_636];
    let level2 = [231_464, 1_223_453, 1_884_779, 1_454_917];
    let scrape = intel(Machine::sapphire_rapids, &[&level1[..], &level2].concat());
    assert_level1(&scrape, [18.4, 15.2, 33.2, 33.2]);
    assert_level2(&scrape, [2.7, 15.6, 14.5, 0.8, 22.3, 10.9, 17.2, 16.0]);
}

#[test]
fn zen4_pipeline_utilisation() {
    // Cycles, dispatched, retired, frontend and backend.
    let codes = [0x76, 0x7aa, 0xc1, 0x1_0000_01a0, 0x1_0000_1ea0];
    let runs = [
        [44_116_386_583, 219_730_483_625, 214_351_198_437, 5_543_991_665, 39_403_115_284],
        [46_107_263_964, 243_198_918_856, 240_999_427_047, 6_547_697_792, 26_954_108_433],
    ];
    for (counts, printed) in runs.into_iter().zip([[81.0, 2.0, 2.1, 14.9], [87.1, 0.8, 2.4, 9.7]]) {
        let scrape = measure(Machine::zen4, &codes.into_iter().zip(counts).collect::<Vec<_>>());
        assert_level1(&scrape, printed);
        assert_eq!(scrape.host(Metric::TopdownRatio, &[("category", "smt_contention")]), 0.0);
    }
}

/// From an N2 with the erratum. perf's formulas of that time took no account of mispredicts.
#[test]
fn neoverse_n2_with_its_erratum() {
    let counts = [
        (0x3c, 3_408_960_257),
        (0x3f, 19_576_079_610),
        (0x3b, 877_673_452),
        (0x3a, 876_324_270),
        // perf counted these two in groups of their own, whose cycles differ a little.
        (0x3e, (7_961_814_801u128 * 3_408_960_257 / 3_406_548_064) as u64),
        (0x3d, (11_746_647_747u128 * 3_408_960_257 / 3_415_528_440) as u64),
    ];
    let scrape = measure(|shape| plain(Vendor::Arm, [0x41, 0xd49, 0], shape), &counts);
    let slots = scrape.by(Scope::Host, Metric::TopdownSlots, "category");
    let printed = [
        ("retiring", 5.1),
        ("bad_speculation", 0.0),
        ("frontend_bound", 26.7),
        ("backend_bound", 68.8),
    ];
    // perf divides by five slots a cycle, so its shares add up to 100.6 %.
    let all = 5.0 * scrape.host(Metric::Cycles, &[]);
    printed
        .into_iter()
        .for_each(|(category, percent)| assert_percent(slots[category] / all, percent, category));
}

/// Fills from a cache of the other socket in 5 s, for the caches 0, 8, 16 and so on. They are from
/// Zen 3, which has this event under the same code as Zen 4.
const REMOTE_FILLS: [u64; 16] = [
    12_644_599, 13_847_598, 223_592, 7_775, 31_302, 17_722, 8_272, 5_765, 18_227_173, 20_926_878,
    13_705, 24_062, 27_891, 13_480, 12_656, 21_881,
];
const REMOTE: (&str, &str) = ("level", "remote_cache");

fn remote_fills(cache_level: Option<u8>) -> Scrape {
    let sim = Sim::new(Machine::zen4(Shape::smt(2, 8, 8)));
    for (cache, fills) in (0..).zip(REMOTE_FILLS) {
        // Neither is the CPU that names the cache, and one is a second thread.
        sim.plant_counts(cache * 8 + 3, &[(0x1043, fills / 3)], SPAN);
        sim.plant_counts(cache * 8 + 135, &[(0x1043, fills - fills / 3)], SPAN);
    }
    sim.set_call_cost(Duration::from_nanos(100));
    let settings = Settings { cache_level, ..only(&[Collector::Fills]) };
    Rig::start(&sim, &settings).scrape_after(SPAN.as_secs_f64())
}

#[test]
fn cross_ccx_fills_land_on_the_caches_that_perf_names() {
    let scrape = remote_fills(None);
    assert_eq!(scrape.points(Scope::Cache, Metric::DemandFills, &[REMOTE]).count(), 16);
    for (cache, fills) in REMOTE_FILLS.into_iter().enumerate() {
        let (socket, id) = ((cache / 8).to_string(), (cache * 8).to_string());
        let labels = [
            REMOTE,
            ("socket", &socket),
            ("die", &socket),
            ("cache_level", "3"),
            ("cache_id", &id),
        ];
        assert_within(
            0.5,
            scrape.sum(Scope::Cache, Metric::DemandFills, &labels),
            fills as f64,
            &id,
        );
    }
}

#[test]
fn a_cache_level_that_is_missing_gives_one_row_a_socket() {
    let scrape = remote_fills(Some(4));
    assert_eq!(scrape.points(Scope::Cache, Metric::DemandFills, &[REMOTE]).count(), 2);
    for (socket, fills) in ["0", "1"].into_iter().zip(REMOTE_FILLS.chunks(8)) {
        let labels = [REMOTE, ("socket", socket), ("cache_level", "4"), ("cache_id", "-1")];
        let found = scrape.sum(Scope::Cache, Metric::DemandFills, &labels);
        assert_within(0.5, found, fills.iter().sum::<u64>() as f64, socket);
    }
}
