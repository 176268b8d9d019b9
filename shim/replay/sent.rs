//! For `hpd compare`: writes down what each call passes to MPI, or compares it with what the first job passed.
//!
//! A message is two texts, each after its length, that describe its arguments and its data; and then its packed bytes.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::blocks::{Block, Part};
use super::elements::Element;
use super::signature::{self, Signature};
use super::threads::Logs;
use super::{arguments, departure};
use crate::calls::roles::{PartitionAction, RequestAction};
use crate::calls::{Kind, Role, Timing};
use crate::invocation::Invocation;
use crate::system::Locked;

struct Message {
    arguments: String,
    blocks: Vec<Block>,
    /// 0 unless it is sent in partitions, each when it is ready.
    partitions: u64,
}

/// What each persistent request sends when it is started.
static PERSISTENT: Locked<BTreeMap<usize, Arc<Message>>> = Locked::new(BTreeMap::new());

fn message_of(call: &Invocation<'_>) -> Message {
    let has_data = call.entry.call.parameters.iter().any(|it| matches!(it.kind, Kind::SendBuffer | Kind::Buffer));
    let is_partitioned = matches!(call.entry.role, Role::Partitioned(PartitionAction::MakeSend));
    Message {
        arguments: arguments::describe(call),
        blocks: if has_data { call.sent_blocks(Part::of(call)) } else { Vec::new() },
        partitions: if is_partitioned { call.number(1) as u64 } else { 0 },
    }
}

fn persistent(request: usize) -> Option<Arc<Message>> {
    PERSISTENT.with(|all| all.get(&request).cloned())
}

fn exchange_partitions(logs: &mut Logs, call: &Invocation<'_>) -> Option<()> {
    let whole = persistent(call.handle_of(Kind::Request)?)?;
    let numbers: Vec<i32> = match call.entry.call.name() {
        "MPI_Pready_list" => (0..call.int(0).max(0) as usize).map(|index| call.output(1, index)).collect(),
        "MPI_Pready_range" => (call.int(0).max(0)..=call.int(1)).take(whole.partitions as usize).collect(),
        _ => [call.int(0)].into(),
    };
    numbers.into_iter().try_for_each(|number| {
        let blocks: Vec<_> = whole.blocks.iter().filter_map(|it| it.partition(number, whole.partitions)).collect();
        exchange(logs, call, &format!("partition {number}"), &blocks)
    })
}

/// Call it before each step.
pub fn before(logs: &mut Logs, call: &Invocation<'_>) {
    match (call.entry.role, call.requests()) {
        (Role::Request(RequestAction::Start(_)), Some(list)) => {
            for message in call.handles(list).into_iter().filter_map(persistent) {
                exchange(logs, call, &message.arguments, if message.partitions == 0 { &message.blocks } else { &[] });
            }
        }
        (Role::Request(RequestAction::Free), Some(list)) => {
            call.handles(list).iter().for_each(|request| drop(PERSISTENT.with(|all| all.remove(request))));
        }
        (Role::Partitioned(PartitionAction::Ready), _) => _ = exchange_partitions(logs, call),
        // How often a program polls must not decide how much is written.
        _ if call.entry.timing == Timing::Persistent || call.entry.traits.is_poll => {}
        (Role::Request(_), _) => {}
        _ => {
            let Message { arguments, blocks, .. } = message_of(call);
            exchange(logs, call, &arguments, &blocks);
        }
    }
}

/// Call it after a step that has made a persistent request.
pub fn note_persistent(call: &Invocation<'_>) {
    let message = message_of(call);
    let message = Message { blocks: message.blocks.into_iter().map(Block::lasting).collect(), ..message };
    drop(PERSISTENT.with(|all| all.insert(call.made_request(), message.into())));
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
    let parts: Vec<_> = totals.iter().map(|(element, count)| element.counted(*count)).collect();
    if parts.is_empty() { "no data".into() } else { parts.join(" and ") }
}

fn exchange(logs: &mut Logs, call: &Invocation<'_>, arguments: &str, blocks: &[Block]) -> Option<()> {
    let signatures: Vec<_> = blocks.iter().map(|block| signature::of(call.library, block.datatype)).collect();
    let (log, description) = (&mut logs.sent, describe(blocks, &signatures));
    let texts = [("with", arguments), ("of", &description)];
    if logs.settings.is_recording() {
        for (_, text) in texts {
            log.put_number(text.len() as u64);
            log.put(text.as_bytes());
        }
        for block in blocks {
            for piece in block.pieces(u64::MAX) {
                block.pack(piece, log.put_space((piece.1 * block.item_size) as usize)?);
            }
        }
        log.commit();
        return Some(());
    }
    for (link, text) in texts {
        let length = log.take_number().filter(|_| !departure::has_left())?;
        if let Some(recorded) = Some(log.take(length as usize)?).filter(|&it| it != text.as_bytes()) {
            let (name, recorded) = (call.entry.call.name(), String::from_utf8_lossy(recorded));
            departure::leave(call, format!("{name} {link} {recorded}"), format!("{name} {link} {text}"));
        }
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
            return Some((position + index as u64, element.texts(both)));
        }
        (left, right, position) = (&left[length..], &right[length..], position + (length / element.size()) as u64);
    }
    None
}
