//! Draws the screen. It fits 80 by 24.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, LineGauge, Padding, Paragraph, Row, Table, TableState, Wrap};
use takeover::text::one_line;

use super::board::{Card, Command, Subject, Tone};
use super::keys::{Prompt, Screen};
use crate::render::terminal;

const KEYS: &str = " ↑↓ choose  tab next question  a answer  s steer  p pause  x stop  q close";

pub fn draw(frame: &mut Frame, screen: &Screen) {
    let height = frame.area().height;
    let listed = u16::try_from(screen.cards.len()).unwrap_or(u16::MAX).clamp(1, (height / 6).max(1));
    let asked = if screen.card().is_some_and(|card| !card.questions.is_empty()) { (height / 4).max(6) } else { 3 };
    let [list, now, middle, questions, foot] =
        Layout::vertical([Length(listed + 2), Length(5), Fill(1), Length(asked), Length(1)]).areas(frame.area());
    draw_list(frame, list, screen);
    draw_foot(frame, foot, screen);
    let Some(card) = screen.card() else { return };
    let [items, gates] = Layout::horizontal([Fill(1), Fill(1)]).areas(middle);
    let title = match card.subject {
        Subject::Run(_) => "Items",
        Subject::Loop { .. } => "Lately",
        Subject::Fleet(_) => "Members",
    };
    draw_now(frame, now, card);
    draw_lines(frame, if let Subject::Fleet(_) = card.subject { middle } else { items }, title, &card.items);
    if !matches!(card.subject, Subject::Fleet(_)) {
        draw_lines(frame, gates, "Gates", &card.gates);
    }
    draw_questions(frame, questions, card, screen.question);
}

fn draw_list(frame: &mut Frame, area: Rect, screen: &Screen) {
    if screen.cards.is_empty() {
        return frame.render_widget(Paragraph::new("Nothing has run here yet.").block(panel("takeover")), area);
    }
    let row = |card: &Card| {
        let asks = if card.questions.is_empty() { String::new() } else { format!("{}?", card.questions.len()) };
        let spent = if card.spend.unpriced { "?".into() } else { card.spend.usd.to_string() };
        Row::new([
            text(card.subject.id()),
            toned(&card.state),
            format!("{spent:>8}").into(),
            asks.yellow(),
            text(&card.goal),
        ])
    };
    let widest = screen.cards.iter().map(|card| card.subject.id().len()).max().unwrap_or_default().min(32);
    let widths = [Length(widest as u16), Length(15), Length(8), Length(3), Fill(1)];
    let title = format!("takeover · {} of {}", screen.position() + 1, screen.cards.len());
    let table = Table::new(screen.cards.iter().map(row), widths).block(panel(&title));
    let table = table.highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(screen.position()));
}

fn draw_now(frame: &mut Frame, area: Rect, card: &Card) {
    let block = panel(&format!("{} · {}", card.subject.id(), card.cycles));
    let [goal, now, gauge] = Layout::vertical([Length(1); 3]).areas(block.inner(area));
    frame.render_widget(block, area);
    frame.render_widget(Line::from(vec!["Goal   ".dim(), text(&card.goal)]), goal);
    frame.render_widget(Line::from(vec!["Now    ".dim(), text(&card.now)]), now);
    let share =
        card.max_usd.map_or(0.0, |most| (card.spend.usd.as_f64() / most.as_f64().max(f64::MIN_POSITIVE)).min(1.0));
    let most = card.max_usd.map_or("no limit".into(), |most| most.to_string());
    let label = Line::from(vec!["Spend  ".dim(), format!("{} of {most}", card.spend).into()]);
    let filled = Style::new().fg(if share < 0.8 { Color::Green } else { Color::Yellow });
    let bar = LineGauge::default().ratio(share).label(label).filled_symbol("█").unfilled_symbol("░");
    frame.render_widget(bar.filled_style(filled).unfilled_style(Style::new().dim()), gauge);
}

/// It scrolls to keep the line in hand in view.
fn draw_lines(frame: &mut Frame, area: Rect, title: &str, lines: &[(Tone, String)]) {
    let room = usize::from(area.height.saturating_sub(2));
    let in_hand = lines.iter().position(|(tone, _)| *tone == Tone::Live).unwrap_or_default();
    let first = in_hand.saturating_sub(room / 2).min(lines.len().saturating_sub(room));
    let title = if lines.len() > room { format!("{title} ({})", lines.len()) } else { title.into() };
    let shown: Vec<Line> = lines.iter().skip(first).take(room).map(|line| toned(line).into()).collect();
    frame.render_widget(Paragraph::new(shown).block(panel(&title)), area);
}

fn draw_questions(frame: &mut Frame, area: Rect, card: &Card, chosen: usize) {
    let Some(parked) = card.questions.get(chosen) else {
        let none = if let Subject::Fleet(_) = card.subject { "Each member has its own." } else { "Nothing needs you." };
        return frame.render_widget(Paragraph::new(none.dim()).block(panel("Punch-list")), area);
    };
    let lines = vec![
        Line::from(text(&format!("{}. {}", parked.number, parked.question.question)).yellow()),
        Line::from(vec!["Recommended: ".dim(), text(&parked.question.recommendation)]),
    ];
    let block = panel(&format!("Punch-list · {} of {}", chosen + 1, card.questions.len()));
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }).block(block), area);
}

fn draw_foot(frame: &mut Frame, area: Rect, screen: &Screen) {
    let Some(Prompt { subject, command }) = &screen.prompt else {
        let said = Line::from(vec![" ".into(), text(&screen.message).bold()]);
        return frame.render_widget(if screen.message.is_empty() { KEYS.dim().into() } else { said }, area);
    };
    let (label, typed) = match (command, subject) {
        (Command::Answer(number, typed), _) => (format!("Answer {number} (esc cancels):"), typed.as_str()),
        (Command::Steer(typed), _) => ("Order (esc cancels):".into(), typed.as_str()),
        (_, Subject::Fleet(_)) => ("Stop every fleet here, now? (y/n)".into(), ""),
        (_, Subject::Loop { name, .. }) => (format!("Stop the loop {name} for good? (y/n)"), ""),
        (_, Subject::Run(id)) => (format!("Stop {id} now? Its work is kept. (y/n)"), ""),
    };
    let line = Line::from(vec![format!(" {label} ").bold(), takeover::text::plain(typed).into()]);
    let width = u16::try_from(line.width()).unwrap_or(u16::MAX);
    let overflow = width.saturating_sub(area.width.saturating_sub(1));
    frame.render_widget(Paragraph::new(line).scroll((0, overflow)), area);
    frame.set_cursor_position((area.x + width - overflow, area.y));
}

fn panel(title: &str) -> Block<'static> {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().dark_gray());
    block.title(format!(" {title} ").fg(Color::Reset).bold()).padding(Padding::horizontal(1))
}

/// All that an agent or a gate wrote goes through here.
fn text(words: &str) -> Span<'static> {
    terminal::cleaned(&one_line(words, 1000)).into()
}

fn toned((tone, words): &(Tone, String)) -> Span<'static> {
    text(words).fg(match tone {
        Tone::Plain => Color::Reset,
        Tone::Live => Color::Cyan,
        Tone::Good => Color::Green,
        Tone::Warning => Color::Yellow,
        Tone::Bad => Color::Red,
    })
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    #[test]
    fn any_size_of_terminal_can_be_drawn_and_the_item_in_hand_stays_in_view() {
        let mut card = Card::blank(Subject::Run("run".into()));
        card.items =
            (1..=200).map(|n| (if n == 150 { Tone::Live } else { Tone::Plain }, format!("item {n}"))).collect();
        let prompt = Prompt { subject: card.subject.clone(), command: Command::Steer("長".repeat(300)) };
        let screen = Screen { cards: vec![card], prompt: Some(prompt), ..Screen::default() };
        let drawn = |width, height| {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|frame| draw(frame, &screen)).unwrap();
            terminal.backend().to_string()
        };
        for (width, height) in [(1, 0), (1, 1), (10, 5), (300, 2)] {
            assert!(!drawn(width, height).contains("item 1 "));
        }
        assert!(drawn(80, 24).contains("item 150"));
    }
}
