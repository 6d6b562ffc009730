use super::*;

const GATE: &str = "node --test";

/// Its rows, and whether they are skipped, come from the code.
fn project(title: &str) -> Project {
    let test = format!(
        "const {{ test }} = require('node:test');\nconst {{ rows, skip }} = require('./calc');\ntest('adds', () => {{}});
        for (const row of rows) test(`takes ${{{title}}} well`, {{ skip: skip === row }}, () => {{}});\n"
    );
    Project::new(&[("a.test.js", &test), ("calc.js", "exports.rows = [1000, 2000];\n")], |_| {})
}

/// One looks random, and only a second run shows that the other is.
const RANDOM: [&str; 2] =
    ["crypto.randomUUID()", "[...crypto.randomUUID()].map((c) => 'ghijklmnopqrstuvw'[parseInt(c, 16)]).join('')"];

#[tokio::test]
async fn a_test_with_a_random_name_is_not_lost() {
    for (title, work) in RANDOM.into_iter().flat_map(|it| [(it, "touch README"), (it, "echo // >> a.test.js")]) {
        let assessment = project(title).assess(Gates::new([GATE]), work).await;
        assert_eq!(assessment.findings().map(|it| &it.title).collect::<Vec<_>>(), NONE, "{title}: {work}");
    }
}

#[tokio::test]
async fn one_of_two_tests_with_random_names_cannot_be_dropped_or_skipped() {
    let ways =
        [("sed -i 's/, 2000//' calc.js", "no longer runs"), ("echo 'exports.skip = 1000' >> calc.js", "to fail")];
    for (title, (work, finding)) in RANDOM.into_iter().flat_map(|title| ways.map(|way| (title, way))) {
        let obstacles = project(title).obstacles(GATE, work).await;
        assert_eq!(obstacles.iter().map(|it| it.ends_with(finding)).collect::<Vec<_>>(), [true], "{obstacles:?}");
    }
}

#[tokio::test]
async fn a_row_that_only_looks_random_cannot_be_swapped_for_another() {
    let obstacles = project("row").obstacles(GATE, "sed -i s/2000/3000/ calc.js").await;
    assert_eq!(obstacles, ["the test takes 2000 well no longer runs"]);
}

#[tokio::test]
async fn a_ratchet_knows_a_failing_test_under_its_next_name() {
    let test = "require('node:test')(`takes ${crypto.randomUUID()}`, () => { throw Error(); });";
    let project = Project::new(&[("a.test.js", test)], |_| {});
    assert!(project.assess(Gates::new([GATE]).ratchet(Ratchet::default()), "touch README").await.accepts());
}
