//! Whatever is wrong with a file, the user gets one line that says what.

use uarch_exporter::model::Scope;

use crate::metrics::*;
use crate::writer::*;

const SAMPLE_SIZE: usize = 56;

fn small() -> Writer {
    Writer::new().samples(4, LOAD_ID, 1, L3_HIT, 50)
}

fn patched(mut bytes: Vec<u8>, offset: usize, word: u64) -> Vec<u8> {
    bytes[offset..offset + 8].copy_from_slice(&word.to_ne_bytes());
    bytes
}

#[test]
fn what_is_no_recording_is_named() {
    let (directory, host) = (tempfile::tempdir().unwrap(), settings(&[Scope::Host]));
    assert_refused(replay_path(directory.path(), &host), "is a directory");
    assert_refused(replay_path(&directory.path().join("typo"), &host), "No such file");
    assert_refused(replay(b""), "is empty");
    assert_refused(replay(b"hi\n"), "not a perf.data file");
    assert_refused(
        replay(b"# HELP uarch_host_cpus CPUs being measured now.\n"),
        "not a perf.data file",
    );
    assert_refused(replay(&[&b"2ELIFREP"[..], &small().file()[8..]].concat()), "big-endian");
    assert_refused(replay(&patched(small().file(), 48, 0)), "is unfinished");
    assert_refused(replay(&patched(small().file(), 72, 1 << 24)), "--threads");
}

#[test]
fn a_file_cut_anywhere_says_where_it_ends() {
    for bytes in [small().file(), small().compressed(83, 20).file()] {
        for end in 1..bytes.len() {
            assert_refused(replay(&bytes[..end]), &format!("truncated: it ends at byte {end},"));
        }
    }
}

#[test]
fn a_pipe_cut_inside_a_record_says_where_it_ends() {
    let bytes = small().pipe();
    let first_sample = bytes.len() - 4 * SAMPLE_SIZE;
    let inside_samples =
        (first_sample..bytes.len()).filter(|end| !(end - first_sample).is_multiple_of(SAMPLE_SIZE));
    for end in (1..90).chain(inside_samples) {
        assert_refused(replay(&bytes[..end]), &format!("truncated: it ends at byte {end},"));
    }
}

#[test]
fn absurd_sizes_are_refused() {
    // The size of an attr, of all attrs, of the data, and of the first attr's ids.
    for offset in [16, 32, 48, 104 + 3 * 8 + 72] {
        for size in [1 << 40, u64::MAX] {
            assert_refused(replay(&patched(small().file(), offset, size)), " at byte ");
        }
    }
    let endless_trace = small().raw(&record(71, &words(&[u64::MAX, 0, 0, 0, 0])));
    assert_refused(replay(&endless_trace.file()), "impossible size in its trace data");
    assert_refused(replay(&endless_trace.pipe()), "before the end of its trace data");
    assert_refused(replay(&small().raw(&record(83, &words(&[1 << 40]))).file()), "impossible size");

    let wide_caches = [halves(&[1, 1_000]), cache(3, "0-8191").repeat(1_000)].concat();
    for (id, section) in [
        (CPU_COUNT, halves(&[u32::MAX; 2])),
        (CACHES, wide_caches),
        (NUMA_TOPOLOGY, halves(&[u32::MAX])),
    ] {
        let mut writer = small();
        writer.sections.insert(id, section);
        assert_refused(replay(&writer.file()), "a malformed");
    }
}

#[test]
fn a_bad_record_is_located() {
    let at = small().pipe().len();
    for (bad, fault) in [
        (vec![0; 8], "an impossible size in its record header"),
        (record(9, &words(&[77, 1_000, LOAD_ID])), "a malformed record"),
        (record(81, b"not compressed"), "zstd"),
    ] {
        assert_refused(
            replay(&small().raw(&bad).pipe()),
            &format!("corrupt at byte {at}: {fault}"),
        );
    }
}

#[test]
fn a_zstd_bomb_is_refused() {
    // Every block is 128 KiB of one byte, which reads as records of an unknown type: 2 GB in all.
    let (frame, block) = ([0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], [0x02, 0x00, 0x10, 0x08]);
    let bomb = record(81, &[&frame[..], &block.repeat(16_000)].concat());
    assert_refused(replay(&small().raw(&bomb).file()), "expands more than any recording");
}

#[test]
fn damage_never_panics_or_makes_up_samples() {
    let mut random = fastrand::Rng::with_seed(1);
    let forms = [small().file(), small().pipe(), small().compressed(81, 30).pipe()];
    let mut accepted = 0;
    for _ in 0..1_500 {
        let mut bytes = random.choice(&forms).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let (at, byte) = (random.usize(..bytes.len()), random.u8(..));
            bytes[at] = random.choice([0, 0xff, byte]).unwrap();
        }
        if let Ok(snapshot) = replay_with(&bytes, &settings(Scope::ALL)) {
            assert!((1..=4).contains(&samples(&snapshot, Scope::Host, "")));
            accepted += 1;
        }
    }
    assert!((100..1_400).contains(&accepted), "{accepted} were accepted");
}
