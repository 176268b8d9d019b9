//! Finds room for a jump among a function's instructions, and moves those that it covers.

use std::collections::HashSet;
use std::ops::Range;

use super::instruction::Instruction;
use crate::target::arch::decoded::{Decoded, Flow, Relocated};
use crate::target::{Address, Target};

pub const JUMP_LENGTH: usize = 5;
/// The most that a jump's instructions can span.
pub const MAX_COVERED: i64 = 20;
const MAX_FUNCTION: u64 = 16 << 20;
const MAX_ENTRIES: i64 = 1 << 16;
const MAX_STRAYS: usize = 3;

/// The instructions under a jump. Control reaches all but the first only from the one before.
#[derive(Clone)]
pub struct Detour(Vec<Instruction>);

pub fn jump(from: Address, to: Address) -> Option<[u8; JUMP_LENGTH]> {
    let [a, b, c, d] =
        i32::try_from(to.0.wrapping_sub(from.0).wrapping_sub(JUMP_LENGTH as u64) as i64).ok()?.to_le_bytes();
    Some([0xe9, a, b, c, d])
}

/// Where a `switch` or a computed goto could go through a table at `start`, whose entries are relative or absolute.
fn table_entries(target: &dyn Target, start: Address, function: &[Range<Address>]) -> Vec<Address> {
    let entries = |size: i64| {
        let (mut word, mut strays) = ([0; 8], HashSet::new());
        let entry = move |index| {
            target.read(start.plus(index * size), &mut word[..size as usize]).ok()?;
            let value = u64::from_le_bytes(word);
            let entry = if size == 4 { start.plus((value as i32).into()) } else { Address(value) };
            // Cases that cannot happen may lead anywhere, but not to many places. Past them is other data.
            strays.extend(Some(entry).filter(|entry| !function.iter().any(|part| part.contains(entry))));
            (strays.len() <= MAX_STRAYS).then_some(entry)
        };
        (0..MAX_ENTRIES).map_while(entry)
    };
    entries(4).chain(entries(8)).collect()
}

/// Whether a jump of the function may land on one of `inside`. Compilers never fall into a landing pad, so none is there.
fn may_be_entered(target: &dyn Target, function: &[Range<Address>], inside: &[Address]) -> Option<bool> {
    let (mut constants, mut has_tables) = (Vec::new(), false);
    for part in function {
        let mut code = vec![0; part.end.0.checked_sub(part.start.0).filter(|&size| size <= MAX_FUNCTION)? as usize];
        target.read(part.start, &mut code).ok()?;
        let mut address = part.start;
        while address < part.end {
            let instruction = Instruction::decode(&code[(address.0 - part.start.0) as usize..], address)?;
            match instruction.flow() {
                Flow::Jump(to) | Flow::Branch(to) | Flow::Call(to) if inside.contains(&to) => return Some(true),
                Flow::IndirectJump => has_tables |= instruction.slot().is_none(),
                _ => {}
            }
            constants.extend(instruction.constant_address().filter(|&it| target.modules().with_data_at(it).is_some()));
            address = instruction.next();
        }
    }
    constants.sort();
    constants.dedup();
    let leads_inside =
        |&start: &Address| has_tables && table_entries(target, start, function).iter().any(|to| inside.contains(to));
    Some(constants.iter().any(|constant| inside.contains(constant) || leads_inside(constant)))
}

impl Detour {
    /// `function` is all the code of the function around `site`. `None` in any doubt.
    pub fn plan(target: &dyn Target, site: Address, function: &[Range<Address>]) -> Option<Self> {
        let (mut covered, mut end, mut goes_on) = (Vec::new(), site, true);
        while end < site.plus(JUMP_LENGTH as i64) {
            let instruction = Instruction::read(target, end).filter(|_| goes_on)?;
            goes_on = match instruction.flow() {
                Flow::Next | Flow::Branch(_) => true,
                Flow::Jump(_) | Flow::IndirectJump | Flow::Return | Flow::Call(_) => false,
                Flow::SystemCall | Flow::IndirectCall | Flow::End => return None,
            };
            end = instruction.next();
            covered.push(instruction);
        }
        let fits = function.iter().any(|part| part.start <= site && end <= part.end);
        let inside: Vec<_> = covered[1..].iter().map(Instruction::address).collect();
        (fits && (inside.is_empty() || !may_be_entered(target, function, &inside)?)).then_some(Self(covered))
    }

    pub fn span(&self) -> Range<Address> {
        self.0[0].address()..self.0[self.0.len() - 1].next()
    }

    /// The instructions and a jump back, encoded for `start`.
    pub fn relocate(&self, start: Address) -> Option<Relocated> {
        let (mut code, mut real) = (Vec::new(), Vec::new());
        for instruction in &self.0 {
            let here = start.plus(code.len() as i64);
            real.push((here, instruction.address()));
            if let Flow::Call(callee) = instruction.flow() {
                // `push [rip + 5]` takes the real return address from behind the jump.
                code.extend([0xff, 0x35, JUMP_LENGTH as u8, 0, 0, 0]);
                real.push((here.plus(6), callee));
                code.extend(jump(here.plus(6), callee)?.into_iter().chain(instruction.next().0.to_le_bytes()));
                return Some(Relocated { code, real_pcs: real });
            }
            let moved = instruction.relocate(here)?;
            let (jump_back, _) = *moved.real_pcs.last()?;
            code.extend(&moved.code[..(jump_back.0 - here.0) as usize]);
        }
        let here = start.plus(code.len() as i64);
        real.push((here, self.span().end));
        code.extend(jump(here, self.span().end)?);
        Some(Relocated { code, real_pcs: real })
    }
}
