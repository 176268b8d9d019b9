//! Memory and disassembly. Addresses differ from process to process, so these show one: a row's first.

use base64::prelude::{BASE64_STANDARD, Engine};
use emmy_dap_types::requests::{DisassembleArguments, ReadMemoryArguments, WriteMemoryArguments};
use emmy_dap_types::responses::{DisassembleResponse, ReadMemoryResponse, WriteMemoryResponse};
use emmy_dap_types::types::DisassembledInstruction;

use super::adapter::Adapter;
use super::error::{Result, refuse};
use crate::inspect::PlacedInstruction;
use crate::os::escape;
use crate::protocol::{Change, queries};
use crate::pt_set::PtSet;
use crate::target::Address;

/// A larger read gives only so many bytes.
const MAX_READ: usize = 1 << 20;
const MAX_INSTRUCTIONS: i64 = 10_000;

impl Adapter<'_> {
    /// `0x4011d6@2` is in process 2. Without `@` it is in the job's first.
    pub fn reference(&self, set: &PtSet, address: u64) -> String {
        let process = set.first().map(|it| it.process).filter(|process| Some(*process) != self.overview().all.first());
        format!("{address:#x}{}", process.map(|process| format!("@{process}")).unwrap_or_default())
    }

    fn referred_to(&self, reference: &str, offset: Option<i64>) -> Result<(PtSet, Address)> {
        let (address, process) = match reference.trim().split_once('@') {
            Some((address, process)) => (address, process.parse().ok()),
            None => (reference.trim(), self.overview().all.first()),
        };
        let address = match address.to_ascii_lowercase().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => address.parse(),
        };
        match (process.filter(|process| self.overview().all.contains(*process)), address) {
            (Some(process), Ok(address)) => Ok((PtSet::process(process), Address(address).plus(offset.unwrap_or(0)))),
            _ => refuse("a memory reference is an address, and may end in @ and the number of a process"),
        }
    }

    pub fn read_memory(&mut self, arguments: ReadMemoryArguments) -> Result<ReadMemoryResponse> {
        let (process, address) = self.referred_to(&arguments.memory_reference, arguments.offset)?;
        let count = usize::try_from(arguments.count).or_else(|_| refuse("count cannot be negative"))?.min(MAX_READ);
        let bytes = self.query_first(&process, queries::ReadBytes { address, count })?;
        Ok(ReadMemoryResponse {
            address: format!("{:#x}", address.0),
            unreadable_bytes: Some((count - bytes.len()) as i64).filter(|&missing| missing > 0),
            data: Some(BASE64_STANDARD.encode(bytes)),
        })
    }

    pub fn write_memory(&mut self, arguments: WriteMemoryArguments) -> Result<WriteMemoryResponse> {
        let (process, address) = self.referred_to(&arguments.memory_reference, arguments.offset)?;
        let bytes = BASE64_STANDARD
            .decode(arguments.data)
            .or_else(|error| refuse(format!("the data is not base64: {error}")))?;
        let count = bytes.len();
        if self.query_first(&process, queries::ReadBytes { address, count })?.len() < count {
            return refuse("part of that memory does not exist, so nothing was written");
        }
        self.change(&process, false, Change::Write(address, bytes))?;
        Ok(WriteMemoryResponse { offset: None, bytes_written: Some(count as i64) })
    }

    pub fn disassemble(&mut self, arguments: DisassembleArguments) -> Result<DisassembleResponse> {
        let (process, address) = self.referred_to(&arguments.memory_reference, arguments.offset)?;
        let (first, count) = (arguments.instruction_offset.unwrap_or(0), arguments.instruction_count);
        if !(0..=MAX_INSTRUCTIONS).contains(&count) || !(-MAX_INSTRUCTIONS..=MAX_INSTRUCTIONS).contains(&first) {
            return refuse(format!("the count and the offset of instructions may each be at most {MAX_INSTRUCTIONS}"));
        }
        let [before, after] = [-first, first + count].map(|number| number.max(0) as usize);
        let code = self.query_first(&process, queries::InstructionsAround { address, before, after })?;
        let middle = code.partition_point(|it| it.address < address) as i64;
        let start = code.first().map_or(address, |it| it.address);
        let end = code.last().map_or(address, |it| it.address.plus(it.bytes.len() as i64));
        // The protocol wants exactly so many, so each unknown one stands for a byte.
        let unknown = |address: Address| DisassembledInstruction {
            address: format!("{:#x}", address.0),
            instruction: "(unknown)".to_owned(),
            ..DisassembledInstruction::default()
        };
        let instruction = |index: i64| match usize::try_from(index).map(|index| code.get(index)) {
            Ok(Some(instruction)) => self.instruction(instruction),
            Ok(None) => unknown(end.plus(index - code.len() as i64)),
            Err(_) => unknown(start.plus(index)),
        };
        Ok(DisassembleResponse { instructions: (middle + first..middle + first + count).map(instruction).collect() })
    }

    fn instruction(&self, PlacedInstruction { address, bytes, code }: &PlacedInstruction) -> DisassembledInstruction {
        let location =
            code.line.as_ref().and_then(|line| self.sources.source(line, &self.overview().policy.source_directories));
        DisassembledInstruction {
            address: format!("{:#x}", address.0),
            instruction_bytes: Some(Vec::from_iter(bytes.iter().map(|byte| hex::encode([*byte]))).join(" ")),
            instruction: escape(&code.text).into_owned(),
            symbol: Some(escape(&code.place).into_owned()),
            line: code.line.as_ref().filter(|_| location.is_some()).map(|it| self.editor.line(it.line)),
            location,
            ..DisassembledInstruction::default()
        }
    }
}
