//! What the worker is given of the project's and the owner's Claude Code.
