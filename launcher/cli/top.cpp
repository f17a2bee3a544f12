#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <print>

#include "launcher/cli/commands.hpp"
#include "launcher/cli/views.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

constexpr std::string_view kMarks = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::array<int, 12> kColours = {41, 42, 43, 44, 45, 46, 101, 102, 103, 104, 105, 106};
constexpr os::Terminal kPipe = {.rows = 1000, .columns = 120};

/// A job keeps its mark and colour from one picture to the next.
std::string job_cells(std::string_view job, int64_t count, const os::Terminal& screen) {
  const auto number = static_cast<size_t>(number_in(job) * 7 + number_in(job.substr(job.find('.') + 1)));
  const std::string marks(count, kMarks[number % kMarks.size()]);
  return screen.colour ? std::format("\033[30;{}m{}\033[0m", kColours[number % kColours.size()], marks) : marks;
}

std::string host_line(const Row& cell, size_t name_width, const os::Terminal& screen) {
  const int64_t total = number_in(cell[2]);
  const std::string label = std::format("{:{}} {:>7} ", printable(os::shorten(cell[0], name_width)), name_width,
                                        std::format("{}/{}", total - number_in(cell[3]), total));
  const std::string state = cell[1] == "Claimed" || cell[1] == "Unclaimed" ? "" : " " + lower_case(cell[1]);
  // On a narrow screen a cell stands for several CPUs.
  const int64_t room = std::clamp<int64_t>(static_cast<int64_t>(screen.columns) - std::ssize(label) - std::ssize(state),
                                           1, std::max<int64_t>(total, 1));
  std::string line = label;
  int64_t used = 0;
  int64_t drawn = 0;
  for (const std::string_view entry : words(cell[4], ",")) {
    used += number_in(entry.substr(entry.find(':') + 1));
    const int64_t end = total > 0 ? std::min(room, (used * room + total - 1) / total) : 0;
    line += job_cells(entry.substr(0, entry.find(':')), end - drawn, screen);
    drawn = end;
  }
  return line + std::string(total > 0 ? room - drawn : 0, '.') + state;
}

/// They take half the screen at most.
std::vector<std::string> host_lines(Client& client, const os::Terminal& screen) {
  const size_t most = std::max<size_t>(screen.rows / 2, 2);
  wire::Query query;
  query.set_table(wire::Query::HOSTS);
  query.set_limit(static_cast<int64_t>(most + 1));
  std::vector<Row> hosts;
  size_t name_width = 0;
  client.query(with_columns(query, {"Machine", "State", "TotalCpus", "Cpus", "MusterJobs"}),
               [&](std::span<const std::string> cells) {
                 hosts.emplace_back(cells.begin(), cells.end());
                 name_width = std::max(name_width, std::min(cells[0].size(), screen.columns / 3));
               });
  std::vector<std::string> lines;
  for (const Row& host : hosts) lines.push_back(host_line(host, name_width, screen));
  if (lines.size() > most) {
    lines.resize(most - 1);
    lines.emplace_back("... `muster status` lists all the hosts");
  }
  return lines;
}

std::vector<std::string> picture(const os::Terminal& screen, std::string_view hint) {
  Client client;
  std::vector<std::string> lines = host_lines(client, screen);
  lines.emplace_back();
  // The headings and the last line take two.
  const size_t most = std::max(screen.rows, lines.size() + 3) - lines.size() - 2;
  wire::Query query;
  query.set_table(wire::Query::QUEUE);
  query.set_limit(static_cast<int64_t>(most + 1));
  QueueTable queue = read_queue(client, query);
  if (queue.rows.size() > most + 1) {
    queue.rows.pop_back();
    queue.summary = "... `muster queue` lists all the jobs";
  }
  const std::string table = queue.text({.columns = screen.columns - 2, .colour = screen.colour});
  const Row* row = queue.rows.data();
  for (const std::string_view line : words(table, "\n")) {
    lines.push_back(std::format("{} {}", (*row)[2] == "running" ? job_cells((*row)[0], 1, screen) : " ", line));
    ++row;
  }
  lines.push_back(screen.paint(os::Style::kFaint, os::shorten(queue.summary + std::string(hint), screen.columns)));
  return lines;
}

/// The terminal's second screen, with keys that arrive one by one. All is put back afterwards.
class FullScreen {
 public:
  FullScreen() {
    if (::tcgetattr(keys.get(), &before_) == 0) {
      termios mode = before_;
      mode.c_lflag &= ~(ICANON | ECHO);
      // The shell would be left on this screen.
      mode.c_cc[VSUSP] = _POSIX_VDISABLE;
      ::tcsetattr(keys.get(), TCSANOW, &mode);
    }
    os::write_all(STDOUT_FILENO, "\033[?1049h\033[?25l\033[?7l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    os::write_all(STDOUT_FILENO, "\033[?7h\033[?25h\033[?1049l");
    ::tcsetattr(keys.get(), TCSAFLUSH, &before_);
  }

  /// Over the last picture, since clearing that first would flicker.
  static void draw(const std::vector<std::string>& lines) {
    os::write_all(STDOUT_FILENO, "\033[H\033[K" + join(lines, "\n\033[K") + "\033[J");
  }

  /// Not standard input, which the shell shares and a watch would make non-blocking.
  const os::Fd keys{::open("/dev/tty", O_RDONLY | O_CLOEXEC)};

 private:
  termios before_{};
};

}  // namespace

int top_command(const Options& options) {
  options.operands(0, 0);
  if (const os::Terminal screen = os::terminal_of(STDOUT_FILENO); options.has("once") || !screen.redraws) {
    std::println("{}", join(picture(screen.columns > 0 ? screen : kPipe, ""), "\n"));
    return 0;
  }
  os::EventLoop loop;
  os::Timer next(loop);
  const os::Callback draw = [&] {
    FullScreen::draw(picture(os::terminal_of(STDOUT_FILENO), "   q quits"));
    next.start(std::chrono::seconds(1), draw);
  };
  const os::Signals signals(loop, {SIGINT, SIGTERM, SIGQUIT, SIGWINCH},
                            [&](int signal) { signal == SIGWINCH ? draw() : loop.stop(); });
  const FullScreen screen;
  std::optional<os::Watch> keys;
  const os::Callback read_key = [&] {
    char key = 0;
    if (::read(screen.keys.get(), &key, 1) == 0 || key == 'q') return loop.stop();
    keys->when_readable(read_key);
  };
  if (screen.keys) keys.emplace(loop, screen.keys.get()).when_readable(read_key);
  draw();
  loop.run();
  return 0;
}

}  // namespace muster::cli
