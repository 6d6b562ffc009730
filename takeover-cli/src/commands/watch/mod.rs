//! `watch`: a live view of runs, loops and fleets. It only reads their records and passes on commands.

mod board;
mod keys;
mod view;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use board::Board;
use keys::{Action, Screen};
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use serde_json::json;
use takeover::{Error, Result};

use crate::args::Which;
use crate::render::{Output, terminal};

const REFRESH: Duration = Duration::from_millis(400);

pub async fn watch(which: &Which) -> Result<Output> {
    if !terminal::is_attended() || !io::stdout().is_terminal() {
        return Err(Error::usage("watch needs a terminal", "Use `takeover log --follow`, or `takeover status`."));
    }
    let repository = super::session::home_of(which.run.as_deref()).await;
    let repository = if which.run.is_some() { Some(repository?) } else { repository.ok() };
    let chosen = which.run.as_ref().zip(repository.as_ref()).map(|(id, it)| it.runs().find(Some(id))).transpose()?;
    let screen = Screen { chosen: chosen.map(|run| run.id().into()), ..Screen::default() };
    let shown = show(Board::new(repository), screen).await;
    execute!(io::stdout(), DisableBracketedPaste).and(ratatui::try_restore()).ok();
    shown.map_err(|error| Error::fault(format!("the terminal failed: {error}"), "No run was affected."))?;
    Ok(Output::new("", json!({})))
}

async fn show(mut board: Board, mut screen: Screen) -> io::Result<()> {
    let mut terminal = ratatui::try_init()?;
    // Otherwise, a pasted line break would send half an answer, and the rest would be taken for keys.
    execute!(io::stdout(), EnableBracketedPaste).ok();
    let mut read_at = Instant::now();
    screen.show(board.read().await);
    loop {
        terminal.draw(|frame| view::draw(frame, &screen))?;
        match if event::poll(REFRESH)? { screen.handle(event::read()?) } else { None } {
            Some(Action::Quit) => return Ok(()),
            Some(Action::Give(subject, command)) => {
                terminal.draw(|frame| view::draw(frame, &screen))?;
                screen.message = board.give(&subject, command).await.unwrap_or_else(|error| error.to_string());
            }
            None if read_at.elapsed() < REFRESH => continue,
            None => {}
        }
        screen.show(board.read().await);
        read_at = Instant::now();
    }
}
