//! Compares two jobs of different sizes: at each arrival, an array's elements from all ranks count as one multiset.

use std::io::{self, Read};
use std::path::Path;

use super::elements::Element;
use super::values::{Arrival, Difference, NO_ARRIVAL, Operand, Shape, Subject, ValueFile};

/// Both jobs' elements of one arrival are in memory at once, with 48 bytes for each.
const MAX_ELEMENTS: u64 = 50_000_000;

#[derive(Clone, Copy)]
struct Member {
    /// The second is 0 unless it is complex.
    bits: [u128; 2],
    /// Among the job's arrivals, and in that one's array.
    holder: u32,
    position: u32,
}

/// What the ranks of one job had at one arrival.
#[derive(Default)]
struct Pool {
    holders: Vec<(u32, Arrival)>,
    members: Vec<Member>,
}

impl Pool {
    fn next(files: &mut Vec<(u32, ValueFile)>) -> io::Result<Self> {
        let (mut pool, mut ended) = (Self::default(), Vec::new());
        for (index, (rank, file)) in files.iter_mut().enumerate() {
            let Some((arrival, mut elements)) = file.next()? else {
                ended.push(index);
                continue;
            };
            if let Shape::Numbers { element, parts, .. } = arrival.shape {
                if pool.members.len() as u64 + arrival.shape.count() > MAX_ELEMENTS {
                    let limit = format!(
                        "with different numbers of ranks, at most {MAX_ELEMENTS} elements are compared at a time"
                    );
                    return Err(io::Error::other(limit + "; give a smaller section"));
                }
                let (mut bytes, holder) = (Vec::new(), pool.holders.len() as u32);
                elements.read_to_end(&mut bytes)?;
                for (position, number) in (0..).zip(bytes.chunks(element.size() * parts as usize)) {
                    let (real, imaginary) = number.split_at(element.size().min(number.len()));
                    pool.members.push(Member { bits: [element.bits(real), element.bits(imaginary)], holder, position });
                }
            }
            pool.holders.push((*rank, arrival));
        }
        ended.into_iter().rev().for_each(|index| drop(files.remove(index)));
        Ok(pool)
    }

    /// The kind of its numbers, their parts, and whether they are scalars.
    fn kinds(&self) -> impl Iterator<Item = (Element, u64, bool)> {
        self.holders.iter().filter_map(|(_, arrival)| match &arrival.shape {
            Shape::Numbers { element, parts, axes, .. } => Some((*element, *parts, axes.is_empty())),
            Shape::Unknown(_) | Shape::OptimisedOut => None,
        })
    }

    fn describe(&self) -> Operand {
        match (self.kinds().next(), self.holders.first()) {
            _ if self.holders.iter().any(|(_, arrival)| arrival.shape == Shape::OptimisedOut) => Operand::OptimisedOut,
            (Some((element, parts, _)), _) => Operand::Text(element.counted(self.members.len() as u64 * parts)),
            (None, Some((_, arrival))) => arrival.shape.describe(),
            (None, None) => Operand::Text(NO_ARRIVAL.to_owned()),
        }
    }
}

struct Numbers {
    element: Element,
    parts: u64,
    tolerance: f64,
}

impl Numbers {
    fn agree(&self, left: &Member, right: &Member) -> bool {
        left.bits.iter().zip(right.bits).all(|(&left, right)| self.element.agree(left, right, self.tolerance))
    }

    /// Reals that may agree end up side by side.
    fn order(&self, left: &Member, right: &Member) -> std::cmp::Ordering {
        let value = |bits| self.element.real(bits).map_or(0.0, |real| if real.is_nan() { f64::NAN } else { real });
        let by_part = |part: usize| value(left.bits[part]).total_cmp(&value(right.bits[part]));
        by_part(0).then(by_part(1)).then(left.bits.cmp(&right.bits))
    }

    fn operand(&self, member: &Member) -> Operand {
        let [real, imaginary] = member.bits.map(|bits| self.element.text(bits));
        if self.parts == 1 { Operand::Number(real) } else { Operand::Text(format!("({real}, {imaginary})")) }
    }

    /// Those of each side that have no counterpart. Pairing them off in order leaves the fewest.
    fn unmatched(&self, [left, right]: [&mut [Member]; 2]) -> [Vec<Member>; 2] {
        // Of equal values, the last in the job is the one that is left over.
        let order = |a: &Member, b: &Member| self.order(a, b).then((a.holder, a.position).cmp(&(b.holder, b.position)));
        left.sort_unstable_by(order);
        right.sort_unstable_by(order);
        let (mut left, mut right, mut spare) = (&*left, &*right, [Vec::new(), Vec::new()]);
        while let ([a, others @ ..], [b, rest @ ..]) = (left, right) {
            if self.agree(a, b) {
                (left, right) = (others, rest);
            } else if self.order(a, b).is_lt() {
                spare[0].push(*a);
                left = others;
            } else {
                spare[1].push(*b);
                right = rest;
            }
        }
        spare[0].extend(left);
        spare[1].extend(right);
        spare
    }
}

/// Gives a difference's holder in the second job, the position there, and the two operands.
fn compare(first: &mut Pool, second: &mut Pool, tolerance: f64) -> Option<(usize, Option<u64>, [Operand; 2])> {
    let whole = (0, None, [first.describe(), second.describe()]);
    if whole.2.contains(&Operand::OptimisedOut) {
        return Some(whole);
    }
    let Some(kind @ (element, parts, is_scalar)) = first.kinds().next() else {
        return (second.kinds().next().is_some() || first.holders.is_empty() != second.holders.is_empty())
            .then_some(whole);
    };
    if second.kinds().next().is_none() || first.kinds().chain(second.kinds()).any(|other| other != kind) {
        return Some(whole);
    }
    let numbers = Numbers { element, parts, tolerance };
    let at = |left: Operand, it: &Member| (it.holder as usize, Some(it.position.into()), [left, numbers.operand(it)]);
    if is_scalar {
        let (left, right) = (first.members.first()?, second.members.first()?);
        let odd_right = second.members.iter().find(|it| !numbers.agree(left, it)).map(|right| (left, right));
        let odd_left = || first.members.iter().find(|it| !numbers.agree(it, right)).map(|left| (left, right));
        return odd_right.or_else(odd_left).map(|(left, right)| at(numbers.operand(left), right));
    }
    let [lost, added] = numbers.unmatched([&mut first.members, &mut second.members]);
    match (&lost[..], added.iter().min_by_key(|it| (it.holder, it.position))) {
        ([], None) => None,
        (_, None) => Some(whole),
        // With one left over on each side, the one has taken the other's place.
        ([only], Some(member)) if added.len() == 1 => Some(at(numbers.operand(only), member)),
        (_, Some(member)) => Some(at(Operand::Missing, member)),
    }
}

/// The first arrival at which the expression with this `number` differs. `sizes` are the two jobs'.
///
/// A job that `has_failed` may have ended between the arrivals of two ranks, so its last arrivals are not compared.
pub fn first_unmatched(
    directory: &Path,
    (number, expression): (usize, &str),
    sizes: [u32; 2],
    has_failed: [bool; 2],
    tolerance: f64,
) -> io::Result<Option<Difference>> {
    let open =
        |job: usize| (0..sizes[job]).map(|rank| (rank, ValueFile::new(directory, job == 0, rank, number))).collect();
    let (mut files, mut most): ([Vec<_>; 2], _) = ([open(0), open(1)], [1; 2]);
    for arrival in 1.. {
        let mut pools = [Pool::next(&mut files[0])?, Pool::next(&mut files[1])?];
        most = [0, 1].map(|job| most[job].max(pools[job].holders.len()));
        let is_partial = |job: usize| has_failed[job] && pools[job].holders.len() < most[job];
        if pools.iter().all(|pool| pool.holders.is_empty()) || is_partial(0) || is_partial(1) {
            break;
        }
        let [first, second] = &mut pools;
        if let Some((holder, position, [left, right])) = compare(first, second, tolerance)
            && let Some((rank, at)) = second.holders.get(holder).or(first.holders.first())
        {
            return Ok(Some(Difference {
                rank: *rank,
                place: at.place.clone(),
                arrival: Some(arrival),
                times_called: None,
                order: at.order,
                subject: Subject::Expression(expression.to_owned()),
                index: position.and_then(|position| at.shape.index(position)),
                left,
                right,
                hint: None,
            }));
        }
    }
    Ok(None)
}
