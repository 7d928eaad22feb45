//! Newline-delimited messages on a byte stream.

mod reader;
mod writer;

pub use self::reader::{Line, LineReader};
pub use self::writer::{Closed, LineReceiver, LineSender, queue, write_lines};
