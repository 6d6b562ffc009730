use super::*;

fn class(tests: &str) -> String {
    format!("import org.junit.*;\npublic class CalcTest {{\n{tests}\n}}\n")
}

#[tokio::test]
async fn surefires_reports_are_read_by_module_and_a_flake_has_passed() {
    let a = class(
        "@Test public void adds() {} @Ignore @Test public void waits() {}
        static int tries; @Test public void flakes() { Assert.assertEquals(2, ++tries); }",
    );
    let b = class("@Test public void adds() { Assert.fail(); }");
    let files = [("a/src/test/java/CalcTest.java", a.as_str()), ("b/src/test/java/CalcTest.java", &b)];
    let project = Project::new(&files, |world| {
        let junit = world.install_maven();
        let pom = |name: &str, rest: &str| {
            format!(
                "<project><modelVersion>4.0.0</modelVersion><groupId>calc</groupId><artifactId>{name}</artifactId>\
                 <version>1</version>{rest}</project>"
            )
        };
        let modules = "<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>";
        world.write("pom.xml", &pom("all", modules));
        ["a", "b"].iter().for_each(|name| world.write(format!("{name}/pom.xml"), &pom(name, &junit)));
    });
    let reading = project.read("mvn -B test -Dsurefire.rerunFailingTestsCount=1").await;
    assert_eq!(reading, red(2, 1, &["b > CalcTest > adds"]));
}

#[tokio::test]
async fn gradles_tests_are_read_although_nothing_that_they_depend_on_has_changed() {
    let test = class("@Test public void adds() {} @Ignore @Test public void waits() {}");
    let project = Project::new(&[("src/test/java/CalcTest.java", &test)], |world| {
        let build = world.install_gradle();
        world.write("build.gradle", &build);
    });
    let baseline = project.inspector(Gates::new(["gradle test", "gradle -q test"])).await.baseline().await.unwrap();
    let counts: Vec<_> = baseline.measurements().map(|it| it.tests.map(|it| (it.passed, it.skipped))).collect();
    assert_eq!(counts, [Some((1, 1)); 2], "{baseline:#?}");
}
