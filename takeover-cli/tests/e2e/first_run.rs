//! A run with no configuration, on projects as people have them.
