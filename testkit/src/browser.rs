//! Headless Chromium.

use std::path::Path;

use serde_json::Value;

use crate::{Running, World};

impl World {
    /// Loads `page` in a frame `width` pixels wide, and evaluates `expression` with `page` bound to its document.
    pub fn browse(&self, page: &Path, width: u32, is_dark: bool, expression: &str) -> Value {
        let probe = self.root.join("probe.html");
        let report =
            format!("const page = this.contentDocument; document.body.textContent = JSON.stringify({expression})");
        let frame = format!(
            r#"<body><iframe src="file://{}" width="{width}" height="800" onload="{report}"></iframe>"#,
            page.display()
        );
        self.write(&probe, &frame);
        let mut chromium = self.command("chromium");
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--dump-dom",
            "--allow-file-access-from-files",
            "--hide-scrollbars",
        ]);
        chromium.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark))).arg(&probe);
        let shown = Running::start(&mut chromium).finish().expect(0).stdout;
        let json = shown.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>")).unwrap().0;
        serde_json::from_str(&json.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")).unwrap()
    }
}
