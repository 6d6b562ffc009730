//! What is green for the owner is green in a run, and a broken environment costs nothing.
