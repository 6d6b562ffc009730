//! Test runners and build tools for a world's projects.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::{World, tools};

/// Where Debian's packages of Java libraries and Maven plugins put themselves.
const MAVEN_REPOSITORY: &str = "/usr/share/maven-repo";

impl World {
    /// Like [`install_runners`](Self::install_runners), with later versions of jest and vitest, and with other runners and c8.
    pub fn install_node_runners(&mut self) {
        let packages = [
            "jest@30.5.2",
            "vitest@4.1.12",
            "mocha@12.0.3",
            "c8@12.0.0",
            "tape@5.11.0",
            "ava@6.4.1",
            "jasmine@7.1.0",
            "uvu@0.5.6",
        ];
        let modules = tools::npm_packages(&packages.join("-").replace('@', "-"), &packages);
        symlink(&modules, self.root.join("node_modules")).unwrap();
        self.put_on_path(&modules.join(".bin"));
    }

    /// Puts a later pytest on `PATH`, with its plugins for parallel runs and for retries, and coverage.
    pub fn install_pytest(&mut self) {
        let packages = ["pytest==9.2.0", "pytest-xdist==3.9.0", "pytest-rerunfailures==16.7", "coverage==7.10.7"];
        self.put_on_path(&tools::python_packages(&packages.join("-").replace("==", "-"), &packages));
    }

    /// Puts pinned copies of cmake and ctest on `PATH`.
    pub fn install_cmake(&mut self) {
        self.put_on_path(&tools::python_packages("cmake-4.1.2", &["cmake==4.1.2"]));
    }

    /// Makes the system's `mvn` work offline, and returns a `pom.xml`'s lines for JUnit 4 and the system's plugins.
    pub fn install_maven(&mut self) -> String {
        let settings = self.home.join(".m2/settings.xml");
        let repository = format!("<localRepository>{MAVEN_REPOSITORY}</localRepository>");
        self.write(&settings, &format!("<settings><offline>true</offline>{repository}</settings>"));
        // Outside the fence, Java takes the home folder from the user's account.
        self.script("mvn", r#"MAVEN_OPTS="-Duser.home=$HOME $MAVEN_OPTS" exec /usr/bin/mvn "$@""#);
        let plugins: String = ["resources", "compiler", "surefire"].map(maven_plugin).concat();
        format!(
            "<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>\
             </properties><dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>\
             <version>4.x</version></dependency></dependencies><build><plugins>{plugins}</plugins></build>"
        )
    }

    /// Makes the system's `gradle` work offline with no daemon, and returns a `build.gradle` for Java and JUnit 4.
    pub fn install_gradle(&mut self) -> String {
        // Java takes the home folder from the user's account, and not from the environment.
        let home = r#"--gradle-user-home "${GRADLE_USER_HOME:-$HOME/.gradle}""#;
        self.script("gradle", &format!("exec /usr/bin/gradle --offline --no-daemon {home} \"$@\""));
        let jars = "files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')";
        format!("apply plugin: 'java'\ndependencies {{ testImplementation {jars} }}\n")
    }

    fn put_on_path(&mut self, folder: &Path) {
        self.set("PATH", format!("{}:{}", folder.display(), self.env["PATH"]));
    }
}

/// The latest version that the system has. The others are stubs that point to it.
fn maven_plugin(name: &str) -> String {
    let artifact = format!("maven-{name}-plugin");
    let folder = Path::new(MAVEN_REPOSITORY).join("org/apache/maven/plugins").join(&artifact);
    let versions = fs::read_dir(folder).expect("Maven's plugins are needed; run scripts/test");
    let numbers = |version: &String| version.split('.').map(|number| number.parse::<u32>().ok()).collect::<Vec<_>>();
    let version = versions.map(|it| it.unwrap().file_name().into_string().unwrap()).max_by_key(numbers).unwrap();
    format!("<plugin><artifactId>{artifact}</artifactId><version>{version}</version></plugin>")
}
