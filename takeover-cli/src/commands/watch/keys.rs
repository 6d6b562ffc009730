//! What is on the screen, and what a key does to it.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::board::{Card, Command, Subject};

#[derive(Default)]
pub struct Screen {
    pub cards: Vec<Card>,
    /// The chosen card's id, since its place changes as runs begin and end.
    pub chosen: Option<String>,
    pub question: usize,
    pub prompt: Option<Prompt>,
    pub message: String,
}

/// A command in the making. It keeps its subject, whatever happens on the board meanwhile.
pub struct Prompt {
    pub subject: Subject,
    pub command: Command,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Give(Subject, Command),
    Quit,
}

impl Screen {
    pub fn show(&mut self, cards: Vec<Card>) {
        self.cards = cards;
        self.choose(self.position());
    }

    pub fn position(&self) -> usize {
        self.cards.iter().position(|card| Some(card.subject.id()) == self.chosen.as_deref()).unwrap_or_default()
    }

    pub fn card(&self) -> Option<&Card> {
        self.cards.get(self.position())
    }

    fn choose(&mut self, position: usize) {
        if let Some(card) = self.cards.get(position) {
            self.chosen = Some(card.subject.id().into());
            self.question = self.question.min(card.questions.len().saturating_sub(1));
        }
    }

    pub fn handle(&mut self, event: Event) -> Option<Action> {
        if let (Event::Paste(pasted), Some(text)) = (&event, self.typed()) {
            text.push_str(&pasted.replace(['\r', '\n'], " "));
        }
        let KeyEvent { code, modifiers, .. } = event.as_key_press_event()?;
        self.message.clear();
        match code {
            KeyCode::Char('c') if modifiers == KeyModifiers::CONTROL => Some(Action::Quit),
            _ if modifiers == KeyModifiers::CONTROL => None,
            _ if self.prompt.is_some() => self.in_prompt(code),
            KeyCode::Char('q') => Some(Action::Quit),
            _ => self.on_board(code),
        }
    }

    fn on_board(&mut self, key: KeyCode) -> Option<Action> {
        let card = self.card()?;
        let (subject, questions) = (card.subject.clone(), card.questions.len());
        let number = card.questions.get(self.question).map(|parked| parked.number);
        match (key, number) {
            (KeyCode::Up | KeyCode::Char('k'), _) => self.choose(self.position().saturating_sub(1)),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.choose(self.position() + 1),
            (KeyCode::Tab, Some(_)) => self.question = (self.question + 1) % questions,
            (KeyCode::Char('a'), Some(number)) => {
                self.prompt = Some(Prompt { subject, command: Command::Answer(number, String::new()) })
            }
            (KeyCode::Char('a'), None) => self.message = "No question is open here.".into(),
            (KeyCode::Char('s'), _) => self.prompt = Some(Prompt { subject, command: Command::Steer(String::new()) }),
            (KeyCode::Char('x'), _) => self.prompt = Some(Prompt { subject, command: Command::Stop }),
            (KeyCode::Char('p'), _) => return Some(Action::Give(subject, Command::Pause)),
            _ => {}
        }
        None
    }

    fn in_prompt(&mut self, key: KeyCode) -> Option<Action> {
        match (key, self.typed()) {
            (KeyCode::Enter, Some(_)) | (KeyCode::Char('y'), None) => {
                self.message = "One moment…".into();
                return self.prompt.take().map(|Prompt { subject, command }| Action::Give(subject, command));
            }
            (KeyCode::Esc, _) | (_, None) => self.prompt = None,
            (KeyCode::Char(typed), Some(text)) => text.push(typed),
            (KeyCode::Backspace, Some(text)) => _ = text.pop(),
            _ => {}
        }
        None
    }

    fn typed(&mut self) -> Option<&mut String> {
        match &mut self.prompt.as_mut()?.command {
            Command::Answer(_, text) | Command::Steer(text) => Some(text),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn board(ids: &[&str]) -> Vec<Card> {
        ids.iter().map(|id| Card::blank(Subject::Run((*id).into()))).collect()
    }

    fn press(screen: &mut Screen, keys: &str) -> Vec<Action> {
        let code = |key| if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) };
        keys.chars().filter_map(|key| screen.handle(Event::Key(code(key).into()))).collect()
    }

    #[test]
    fn a_stop_needs_a_yes_and_goes_to_the_run_that_was_chosen_though_the_board_changes() {
        let mut screen = Screen::default();
        screen.show(board(&["first", "second"]));
        assert_eq!(press(&mut screen, "jxnx"), []);
        screen.show(board(&["new", "first"]));
        assert_eq!(press(&mut screen, "y"), [Action::Give(Subject::Run("second".into()), Command::Stop)]);
    }

    #[test]
    fn what_is_typed_or_pasted_into_an_order_is_not_taken_for_keys() {
        let mut screen = Screen::default();
        screen.show(board(&["run"]));
        assert_eq!(press(&mut screen, "sqp "), []);
        assert_eq!(screen.handle(Event::Paste("one\nxy".into())), None);
        assert_eq!(
            press(&mut screen, "\n"),
            [Action::Give(Subject::Run("run".into()), Command::Steer("qp one xy".into()))]
        );
    }
}
