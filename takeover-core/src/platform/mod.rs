//! What differs between operating systems.

mod unix;

pub(crate) use unix::*;
