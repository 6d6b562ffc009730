//! What is detected in projects of each kind.
