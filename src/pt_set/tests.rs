use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

/// The model holds ids below this; the last one stands for everything from there up.
const SIDE: u32 = 13;
type Model = BTreeSet<(u32, u32)>;

fn model(set: &PtSet) -> Model {
    let pairs = (0..SIDE).flat_map(|process| (0..SIDE).map(move |thread| (process, thread)));
    pairs.filter(|&(process, thread)| set.contains(ThreadId { process, thread })).collect()
}

fn range() -> impl Strategy<Value = (u32, u32)> {
    (0..SIDE - 1, 0..SIDE).prop_map(|(first, more)| (first, if first + more >= SIDE - 1 { ANY } else { first + more }))
}

fn sets() -> impl Strategy<Value = (PtSet, Model)> {
    prop::collection::vec((range(), range()), 0..5).prop_map(|boxes| {
        let (mut set, mut plain) = (PtSet::default(), Model::new());
        for (p, t) in boxes {
            set = set.union(&PtSet::product(&IdSet::range(p.0, p.1), &IdSet::range(t.0, t.1)));
            plain.extend((p.0..=p.1.min(SIDE - 1)).flat_map(|p| (t.0..=t.1.min(SIDE - 1)).map(move |t| (p, t))));
        }
        (set, plain)
    })
}

fn read(text: &str, mode: Mode) -> PtSet {
    match SetExpr::parse(text, mode).unwrap().expr.body {
        SetBody::Members(members) => members,
        other => panic!("{text} is {other:?}"),
    }
}

proptest! {
    #[test]
    fn algebra_agrees_with_a_plain_model((a, plain_a) in sets(), (b, plain_b) in sets()) {
        prop_assert_eq!(model(&a), plain_a.clone());
        prop_assert_eq!(model(&a.union(&b)), &plain_a | &plain_b);
        prop_assert_eq!(model(&a.intersection(&b)), &plain_a & &plain_b);
        prop_assert_eq!(model(&a.difference(&b)), &plain_a - &plain_b);
        prop_assert_eq!(a == b, plain_a == plain_b);
        prop_assert_eq!(a.first().map(|id| (id.process, id.thread)), plain_a.first().copied());
    }

    #[test]
    fn adding_one_process_is_a_union((mut set, _) in sets(), added in prop::collection::vec((0..SIDE, range()), 0..20)) {
        for (process, (first, last)) in added {
            let wanted = set.union(&PtSet::product(&IdSet::one(process), &IdSet::range(first, last)));
            set.add(process, IdSet::range(first, last));
            prop_assert_eq!(&set, &wanted);
        }
    }

    #[test]
    fn labels_parse_back((set, _) in sets()) {
        for mode in [Mode::Multilevel, Mode::Threads] {
            prop_assert_eq!(&read(&set.label(mode), mode), &set);
        }
        prop_assert_eq!(read(&set.label(Mode::Processes), Mode::Processes), PtSet::whole(&set.processes()));
    }

    #[test]
    fn merging_ignores_order(answers in prop::collection::vec(0..4u8, 0..40), cut in 0..40usize) {
        let classes_of = |ranks: &mut dyn Iterator<Item = usize>| {
            let mut classes = Classes::default();
            ranks.for_each(|rank| classes.add_process(rank as u32, answers[rank]));
            classes
        };
        let cut = cut.min(answers.len());
        let mut merged = classes_of(&mut (cut..answers.len()).rev());
        classes_of(&mut (0..cut)).into_sorted().into_iter().for_each(|(set, answer)| merged.add_set(&set, answer));
        prop_assert_eq!(merged, classes_of(&mut (0..answers.len())));
    }

    #[test]
    fn any_text_is_read_or_refused(text in r"\[[0-9*.:,!a-z( )é-]{0,12}\]?") {
        match SetExpr::parse(&text, Mode::Multilevel) {
            Ok(parsed) => prop_assert!(text[..parsed.length].ends_with(']')),
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
        }
    }
}

#[test]
fn the_standards_forms_mean_what_it_says() {
    for (text, label) in [
        ("[1.3:1.5]", "[1.3:5]"),
        ("[0.*:4.*]", "[0:4]"),
        ("[0:4.*]", "[0:4]"),
        ("[1:2.1]", "[1:2.1]"),
        ("[1.2:2.3]", "[1.2:*,2.0:3]"),
        ("[0-3, 7]", "[0:3,7]"),
        ("[4:*]", "[4:*]"),
        ("[*.*]", "[*]"),
        ("[*.0]", "[*.0]"),
        ("[]", "[]"),
    ] {
        assert_eq!(read(text, Mode::Multilevel).to_string(), label, "{text}");
    }
    assert_eq!(read("[2]", Mode::Threads).to_string(), "[*.2]");
    assert_eq!(read("[2.7]", Mode::Processes).to_string(), "[2]");
}

#[test]
fn errors_point_at_their_cause() {
    for (text, offset) in [("[0,4:2]", 3), ("[1.5:3]", 1), ("[1..2]", 2), ("[0.*", 4), ("[99999999999]", 1)] {
        assert_eq!(SetExpr::parse(text, Mode::Multilevel).unwrap_err().offset, offset, "{text}");
    }
}

#[test]
fn a_million_processes_are_one_block() {
    assert_eq!(read("[0:999999]", Mode::Multilevel).0.len(), 1);
    assert_eq!(SetExpr::parse("[0:9,5:20]", Mode::Multilevel).unwrap().repeated.to_string(), "[5:9]");
}
