//! CTest.

use super::{Rules, Runner};

pub(super) const RULES: Rules = &[
    (r"^Test project \S", |reader, _| _ = reader.begin(Runner::Ctest)),
    (r"^(?:\d+% tests passed|No tests were found!!!|Total Tests: \d+)", |reader, _| _ = reader.end(Runner::Ctest, 0)),
    (
        r"^ *(?:\d+/\d+ +)?Test +#\d+: (.+?) \.*(?:\*\*\*|   )(?:Not Run \()?(Passed|Skipped|Disabled|Failed|Timeout|Exception|Not Run)",
        |reader, it| reader.add(Runner::Ctest, it[1].into(), &it[2]),
    ),
];
