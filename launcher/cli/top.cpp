#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/core.h>

#include "launcher/cli/commands.hpp"
#include "launcher/cli/table.hpp"
#include "launcher/cli/views.hpp"
#include "launcher/os/process.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

constexpr std::string_view kMarks = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::array<int, 12> kColours = {41, 42, 43, 44, 45, 46, 101, 102, 103, 104, 105, 106};

struct Screen {
  size_t rows = 1000;
  size_t columns = 120;
  bool colour = false;

  /// A job keeps its mark and colour from one picture to the next.
  std::string cells(std::string_view job, int64_t count) const {
    const auto number = static_cast<size_t>(number_in(job) * 7 + number_in(job.substr(job.find('.') + 1)));
    const std::string marks(count, kMarks[number % kMarks.size()]);
    return colour ? fmt::format("\033[30;{}m{}\033[0m", kColours[number % kColours.size()], marks) : marks;
  }
};

std::string host_line(std::span<const std::string> cell, const Screen& screen) {
  const int64_t total = number_in(cell[2]);
  const std::string label =
      fmt::format("{:16.16} {:>9} ", printable(cell[0]), fmt::format("{}/{}", total - number_in(cell[3]), total));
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
    line += screen.cells(entry.substr(0, entry.find(':')), end - drawn);
    drawn = end;
  }
  return line + std::string(total > 0 ? room - drawn : 0, '.') + state;
}

std::string picture(const Screen& screen) {
  Client client;
  std::vector<std::string> lines;
  wire::Query query;
  query.set_table(wire::Query::HOSTS);
  query.set_limit(static_cast<int64_t>(std::max<size_t>(screen.rows / 2, 1)));
  client.query(with_columns(query, {"Machine", "State", "TotalCpus", "Cpus", "MusterJobs"}),
               [&](std::span<const std::string> cell) { lines.push_back(host_line(cell, screen)); });
  lines.emplace_back();
  query.set_table(wire::Query::QUEUE);
  query.set_limit(static_cast<int64_t>(screen.rows));
  const std::string queue = queue_view(client, query);
  for (const std::string_view line : words(std::string_view(queue).substr(0, queue.find("\n\n")), "\n")) {
    const std::vector<std::string_view> fields = words(line);
    const bool running = fields.size() > 2 && fields[2] == "running";
    lines.push_back((running ? screen.cells(fields[0], 1) : " ") + " " +
                    std::string(line.substr(0, screen.columns - 2)));
  }
  lines.resize(std::min(lines.size(), screen.rows));
  return join(lines, "\n");
}

Screen terminal() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return {};
  return {size.ws_row > 0 ? size.ws_row : 24U, size.ws_col > 2 ? size.ws_col : 80U,
          os::environment_value("NO_COLOR").empty()};
}

}  // namespace

int top_command(const Invocation& call) {
  const pool::Options options = call.parse({{"once"}});
  options.operands(0, 0);
  if (options.has("once") || ::isatty(STDOUT_FILENO) == 0) {
    fmt::print("{}\n", picture(terminal()));
    return 0;
  }
  os::EventLoop loop;
  os::Timer next(loop);
  const os::Callback draw = [&] {
    os::write_all(STDOUT_FILENO, "\033[H\033[J" + picture(terminal()));
    next.start(std::chrono::seconds(1), draw);
  };
  const os::Signals signals(loop, {SIGINT, SIGTERM, SIGWINCH},
                            [&](int signal) { signal == SIGWINCH ? draw() : loop.stop(); });
  draw();
  loop.run();
  fmt::print("\n");
  return 0;
}

}  // namespace muster::cli
