//! go test, which names a package after its tests.

use super::{Rules, Runner, outcome};

pub(super) const RULES: Rules = &[
    // A test's output need not end its line.
    (r"(?:^( *)|\S)--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$", |reader, it| {
        let (run, root) = (reader.run(Runner::Go), it[3].split('/').next().unwrap_or_default());
        // An indented result is a subtest's, or else part of what a test logged.
        let is_indented = it.get(1).is_some_and(|indent| !indent.is_empty());
        if !is_indented || run.suite == root {
            run.suite = root.into();
            run.pending.push((0, it[3].into(), outcome(&it[2])));
        }
    }),
    (r"^(?:ok  |FAIL)\t(\S+)", |reader, it| {
        reader.run(Runner::Go).pending.iter_mut().for_each(|(_, name, _)| *name = format!("{} > {name}", &it[1]));
        reader.end(Runner::Go, 0);
    }),
    (r#"^\{.*"Action":"(pass|fail|skip)","Package":"([^"]+)","Test":(".+"),"Elapsed""#, |reader, it| {
        if let Ok(test) = serde_json::from_str::<String>(&it[3]) {
            reader.add(Runner::Go, format!("{} > {test}", &it[2]), &it[1]);
        }
    }),
];
