//! The same few damaged inputs for each parser on every run, and those that the fuzzer has found.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::TARGETS;

const CASES: u32 = 400;
const AWKWARD: [&[u8]; 8] =
    [b"0", b"-1", b"4294967295", b"18446744073709551615", b"\xff\xff\xff\xff", b"\n", b"\"", "é".as_bytes()];

#[derive(Clone, Debug)]
enum Damage {
    Overwrite(u8),
    Insert(&'static [u8]),
    Remove(usize),
    Repeat(usize),
    Truncate,
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        4 => any::<u8>().prop_map(Damage::Overwrite),
        4 => (b'0'..=b'9').prop_map(Damage::Overwrite),
        4 => select(&AWKWARD[..]).prop_map(Damage::Insert),
        2 => (1..9usize).prop_map(Damage::Remove),
        2 => (1..40usize).prop_map(Damage::Repeat),
        1 => Just(Damage::Truncate),
    ]
}

fn apply(mut bytes: Vec<u8>, (place, damage): (Index, Damage)) -> Vec<u8> {
    let (at, whole) = (place.index(bytes.len() + 1), bytes.len());
    let span = |length: usize| at..whole.min(at + length);
    match damage {
        Damage::Overwrite(byte) => _ = bytes.splice(span(1), [byte]),
        Damage::Insert(text) => _ = bytes.splice(span(0), text.iter().copied()),
        Damage::Remove(length) => _ = bytes.drain(span(length)),
        Damage::Repeat(length) => _ = bytes.splice(span(0), bytes[span(length)].to_vec()),
        Damage::Truncate => bytes.truncate(at),
    }
    bytes
}

fn survives_damage(name: &str) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let (seeds, accepted) = (target.seeds(), Cell::new(0));
    assert!(seeds.iter().filter(|seed| target.run(seed)).count() > 0, "no seed is a good input");
    let config = Config { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let inputs = (0..seeds.len(), prop::collection::vec((any::<Index>(), damage()), 1..4));
    let outcome = TestRunner::new(config).run(&inputs, |(seed, damages)| {
        let input = damages.into_iter().fold(seeds[seed].clone(), apply);
        accepted.update(|count| count + u32::from(target.run(&input)));
        Ok(())
    });
    outcome.unwrap();
    assert!((1..CASES).contains(&accepted.get()), "{} damaged inputs of {CASES} were accepted", accepted.get());
}

macro_rules! a_test_for_each {
    ($($name:ident)*) => {
        const _: () = assert!([$(stringify!($name)),*].len() == TARGETS.len());
        $(
            #[test]
            fn $name() {
                survives_damage(stringify!($name));
            }
        )*
    };
}

a_test_for_each!(commands sets expressions cores snapshots protocol pmi dis directives traces);
