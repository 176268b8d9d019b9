//! For `hpd compare`: writes down what each call passes to MPI, or compares it with what the first job passed.
//!
//! A message is its tag, its description as text, and its packed bytes. Each starts with a number: its value or length.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::blocks::{Block, Part};
use super::departure;
use super::elements::Element;
use super::signature::{self, Signature};
use super::threads::Logs;
use crate::calls::roles::RequestAction;
use crate::calls::{Kind, Role, Timing};
use crate::invocation::Invocation;
use crate::system::Locked;

struct Message {
    tag: i32,
    blocks: Vec<Block>,
}

/// What each persistent request sends when it is started.
static PERSISTENT: Locked<BTreeMap<usize, Message>> = Locked::new(BTreeMap::new());

fn message_of(call: &Invocation<'_>) -> Option<Message> {
    // The partitions are filled only after the start.
    let has_data = call.entry.call.parameters.iter().any(|it| matches!(it.kind, Kind::SendBuffer | Kind::Buffer));
    (has_data && !matches!(call.entry.role, Role::Partitioned(_)))
        .then(|| Message { tag: call.int_of(Kind::Tag).unwrap_or(0), blocks: call.sent_blocks(Part::of(call)) })
}

/// Call it before each step.
pub fn before(logs: &mut Logs, call: &Invocation<'_>) {
    match (call.entry.role, call.requests()) {
        (Role::Request(RequestAction::Start(_)), Some(list)) => {
            for request in call.handles(list) {
                let Some(message) = PERSISTENT.with(|all| all.remove(&request)) else { continue };
                exchange(logs, call, &message);
                PERSISTENT.with(|all| all.insert(request, message));
            }
        }
        (Role::Request(RequestAction::Free), Some(list)) => {
            call.handles(list).iter().for_each(|request| drop(PERSISTENT.with(|all| all.remove(request))));
        }
        _ if call.entry.timing == Timing::Persistent => {}
        _ => message_of(call).into_iter().for_each(|message| _ = exchange(logs, call, &message)),
    }
}

/// Call it after a step that has made a persistent request.
pub fn note_persistent(call: &Invocation<'_>) {
    if let Some(Message { tag, blocks }) = message_of(call) {
        let message = Message { tag, blocks: blocks.into_iter().map(Block::lasting).collect() };
        drop(PERSISTENT.with(|all| all.insert(call.made_request(), message)));
    }
}

/// `3 4-byte integers and 2 8-byte reals`, whatever datatypes they are grouped in.
fn describe(blocks: &[Block], signatures: &[Signature]) -> String {
    let mut totals: Vec<(Element, u64)> = Vec::new();
    for (block, signature) in blocks.iter().zip(signatures) {
        for &(element, bytes) in signature {
            let count = bytes / element.size() as u64 * (block.bytes() / block.item_size);
            match totals.iter_mut().find(|it| it.0 == element) {
                Some(total) => total.1 += count,
                None => totals.push((element, count)),
            }
        }
    }
    let parts: Vec<_> = totals.iter().map(|(element, count)| format!("{count} {}", element.name())).collect();
    if parts.is_empty() { "no data".into() } else { parts.join(" and ") }
}

fn exchange(logs: &mut Logs, call: &Invocation<'_>, Message { tag, blocks }: &Message) -> Option<()> {
    let signatures: Vec<_> = blocks.iter().map(|block| signature::of(call.library, block.datatype)).collect();
    let (log, description) = (&mut logs.sent, describe(blocks, &signatures));
    if logs.settings.is_recording() {
        log.put_number((*tag as u32).into());
        log.put_number(description.len() as u64);
        log.put(description.as_bytes());
        for block in blocks {
            for piece in block.pieces(u64::MAX) {
                block.pack(piece, log.put_space((piece.1 * block.item_size) as usize)?);
            }
        }
        log.commit();
        return Some(());
    }
    let (name, recorded_tag) = (call.entry.call.name(), log.take_number().filter(|_| !departure::has_left())? as i32);
    let recorded = log.take_number().and_then(|length| log.take(length as usize))?;
    if recorded_tag != *tag {
        departure::leave(call, format!("{name} with tag {recorded_tag}"), format!("{name} with tag {tag}"));
    } else if recorded != description.as_bytes() {
        let recorded = String::from_utf8_lossy(recorded);
        departure::leave(call, format!("{name} of {recorded}"), format!("{name} of {description}"));
    }
    let (mut packed, mut position) = (Vec::new(), 0);
    for (block, signature) in blocks.iter().zip(&signatures).take_while(|_| !departure::has_left()) {
        let elements_in_item: u64 = signature.iter().map(|(element, bytes)| bytes / element.size() as u64).sum();
        for piece in block.pieces(u64::MAX) {
            packed.resize((piece.1 * block.item_size) as usize, 0);
            block.pack(piece, &mut packed);
            let recorded = log.take(packed.len())?;
            if let Some((index, texts)) = first_difference(signature, [recorded, &packed], logs.settings.tolerance) {
                departure::report(Some(call), Some(position + index), texts);
                return None;
            }
            position += piece.1 * elements_in_item;
        }
    }
    Some(())
}

/// Among whole items: the element's position, and its two values.
fn first_difference(
    signature: &Signature,
    [mut left, mut right]: [&[u8]; 2],
    tolerance: f64,
) -> Option<(u64, [String; 2])> {
    let (is_uniform, mut position) = (signature.len() == 1, 0);
    (left != right).then_some(())?;
    for &(element, bytes) in signature.iter().cycle() {
        let length =
            Some(if is_uniform { left.len() } else { bytes as usize }).filter(|&it| 0 < it && it <= left.len())?;
        if let Some((index, both)) = element.first_difference(&left[..length], &right[..length], tolerance) {
            return Some((position + index as u64, both.map(|bits| element.text(bits))));
        }
        (left, right, position) = (&left[length..], &right[length..], position + (length / element.size()) as u64);
    }
    None
}
