//! What ELF and DWARF have that is specific to a processor. `target/arch` has the rest.

mod frame_registers;
mod processor;

pub use frame_registers::FrameRegisters;
pub use processor::{Processor, Relocation};
