//! A real terminal of 80 by 24, in a tmux server of the test's own.

use crate::{Running, World, until};

/// It ends with its world.
pub struct Terminal<'a>(&'a World);

impl World {
    /// Runs a command line in a new terminal, which then shows how it exited.
    pub fn terminal(&self, command: &str) -> Terminal<'_> {
        let terminal = Terminal(self);
        let script = format!("{command}; echo \"exited $?\"; sleep 600");
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", &script]);
        terminal
    }
}

impl Terminal<'_> {
    /// Presses keys, as tmux names them. Anything else is typed as it is.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// Waits until the screen shows `words`, and returns it.
    #[track_caller]
    pub fn until(&self, words: &str) -> String {
        let mut screen = String::new();
        until(&format!("the terminal shows {words:?}"), || {
            screen = self.tmux(&["capture-pane", "-p"]);
            screen.contains(words)
        });
        screen
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        Running::start(tmux.arg("-u").arg("-S").arg(self.0.root.join("tmux")).args(arguments)).finish().expect(0).stdout
    }
}
