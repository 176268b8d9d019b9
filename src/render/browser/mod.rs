//! What the browser's page is sent: JSON whose size follows the classes and the pixels, not the ranks or elements.
//!
//! `src/frontend/web/page/protocol.d.ts` has each form. Every `path` in it comes from the debug information.

pub mod arrays;
pub mod colours;
pub mod highlighting;
pub mod sets;
pub mod stacks;
pub mod state;
pub mod values;
pub mod why;
