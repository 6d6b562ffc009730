//! Results are read by name from the real test runners.
