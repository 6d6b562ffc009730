//! The pages, in a real browser.

mod acts;
mod guard;
mod reading;

use std::ops::Deref;

use takeover_testkit::{Browser, Running};

use crate::Rig;

/// A server, and a browser that it has let in.
struct Visit {
    browser: Browser,
    server: Running,
}

impl Rig {
    fn serve(&self, more: &[&str]) -> Running {
        self.start(&[&["serve", "--json", "--port", "0"], more].concat())
    }

    fn visit(&self) -> Visit {
        Visit::of(self.serve(&[]), self.browser())
    }
}

impl Visit {
    fn of(server: Running, browser: Browser) -> Self {
        browser.open(&server.address());
        Self { browser, server }
    }

    /// Opens the inbox's first entry.
    fn enter(&self) {
        self.click("nav a[href='/']");
        self.click(".entry a");
    }

    /// Presses a button, finds these words among its terms, and agrees.
    #[track_caller]
    fn agree_to(&self, button: &str, terms: &str) {
        self.click(button);
        takeover_testkit::until(terms, || {
            self.eval("document.querySelector('dialog[open]')?.innerText ?? ''").as_str().unwrap().contains(terms)
        });
        self.click("#agree");
    }

    #[track_caller]
    fn is_sound(&self, name: &str) {
        assert_eq!(self.faults(name), [""; 0]);
    }
}

impl Deref for Visit {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}
