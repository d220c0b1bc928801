#include "scripts/command/top/screen.h"

#include <poll.h>
#include <unistd.h>

#include <clocale>

#define NCURSES_NOMACROS
#include <curses.h>

namespace weft::command {

namespace {

constexpr int kLinesAbove = 3;
constexpr int kLinesBelow = 1;

int page_length() { return std::max(LINES - kLinesAbove - kLinesBelow, 1); }

// What runs over the edge is wiped by the next line.
void put_line(int row, const std::string& text, attr_t look = A_NORMAL) {
  move(row, 0);
  clrtoeol();
  addstr(text.c_str());
  mvchgat(row, 0, -1, look, 0, nullptr);
}

SCREEN* open_terminal() {
  std::setlocale(LC_CTYPE, "");
  if (SCREEN* terminal = newterm(nullptr, stdout, stdin)) return terminal;
  const char* type = std::getenv("TERM");
  throw Failure(fmt::format("TERM is {}, which is no known terminal; use --once",
                            quote(type != nullptr ? type : "")));
}

bool has_hung_up() {
  pollfd input{STDIN_FILENO, 0, 0};
  return poll(&input, 1, 0) > 0;
}

}  // namespace

Screen::Screen(std::string title, Arrangement arrangement)
    : terminal_(open_terminal()), title_(std::move(title)), arrangement_(arrangement) {
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  put_line(0, title_, A_BOLD);
}

Screen::~Screen() {
  endwin();
  delscreen(terminal_);
}

void Screen::show(std::vector<ThreadRow> threads) {
  threads_ = std::move(threads);
  table_ = Table(threads_, arrangement_);
  draw();
}

bool Screen::serve_keys(Nanos length) {
  const Deadline deadline = Deadline::after(length);
  do {
    timeout(static_cast<int>((deadline.remaining() + kMillisecond - 1) / kMillisecond));
    const int key = getch();
    if (key == 'q' || (key == ERR && has_hung_up())) return false;
    if (key == ERR) continue;
    obey(key);
    draw();
  } while (deadline.remaining() != 0);
  return true;
}

void Screen::obey(int key) {
  const auto* order =
      std::ranges::find(kOrders, key, [](std::string_view name) { return name[0]; });
  if (order != kOrders.end() || key == 'g') {
    if (key == 'g') arrangement_.by_name = !arrangement_.by_name;
    if (key != 'g') arrangement_.order = static_cast<Order>(order - kOrders.begin());
    table_ = Table(threads_, arrangement_);
    first_line_ = 0;
  }
  switch (key) {
    case KEY_UP: --first_line_; break;
    case KEY_DOWN: ++first_line_; break;
    case KEY_PPAGE: first_line_ -= page_length(); break;
    case KEY_NPAGE: first_line_ += page_length(); break;
    case KEY_HOME: first_line_ = 0; break;
    case KEY_END: first_line_ = std::ssize(table_); break;
    default: break;
  }
}

void Screen::draw() {
  first_line_ = std::max<int64_t>(std::min(first_line_, std::ssize(table_) - page_length()), 0);
  put_line(0, title_, A_BOLD);
  put_line(1, table_.summary());
  put_line(2, table_.heading(), A_REVERSE);
  for (int row = 0; row < page_length(); ++row) {
    const size_t index = first_line_ + row;
    put_line(kLinesAbove + row, index < table_.size() ? table_.line(index) : "");
  }
  put_line(LINES - 1,
           fmt::format("By {}. Sort: c cpu, d delay, t tid, n name, s state. g group, q quit",
                       kOrders[std::to_underlying(arrangement_.order)]),
           A_REVERSE);
  refresh();
}

}  // namespace weft::command
