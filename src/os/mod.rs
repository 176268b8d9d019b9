//! Reading the text files that users save, and writing files over earlier ones.

mod replace;
pub mod text;

pub use replace::{check_replaceable, replace_file};
