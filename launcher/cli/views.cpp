#include "launcher/cli/views.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <format>
#include <map>

#include "launcher/cli/table.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using Cells = std::span<const std::string>;

constexpr int64_t kBarWidth = 16;
constexpr size_t kLongestCommand = 60;
constexpr std::array<std::string_view, 6> kStates = {"?", "idle", "running", "removed", "completed", "held"};

std::string_view known(const std::string& cell) { return cell == "undefined" ? std::string_view() : cell; }
size_t state_in(std::string_view cell) { return std::min<size_t>(number_in(cell), kStates.size() - 1); }

std::string clock_text(int64_t seconds) {
  seconds = std::max<int64_t>(seconds, 0);
  return std::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string date_text(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return std::format("{:02}-{:02} {:02}:{:02}", parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min);
}

std::string command_text(std::string_view program, std::string_view arguments) {
  std::string text(program.substr(program.rfind('/') + 1));
  // An ad quotes each space within an argument by itself.
  if (!arguments.empty()) text.append(" ").append(replace_all(arguments, "' '", " "));
  return os::shorten(text, kLongestCommand);
}

/// "node1,node2" from "slot1@node1,slot1@node1,slot1@node2".
std::string hosts_text(std::string_view slots) {
  constexpr size_t kMostShown = 4;
  std::vector<std::string> hosts;
  for (const std::string_view slot : words(slots, ",")) {
    const std::string_view host = slot.substr(slot.find('@') + 1);
    if (hosts.empty() || hosts.back() != host) hosts.emplace_back(host);
  }
  if (hosts.size() <= kMostShown) return join(hosts, ",");
  return std::format("{} and {} more", join(std::span(hosts).first(kMostShown - 1), ","),
                     hosts.size() - kMostShown + 1);
}

std::string gigabytes(int64_t megabytes) { return std::format("{:.1f}", static_cast<double>(megabytes) / 1024); }

struct Amount {
  int64_t free = 0;
  int64_t total = 0;

  std::string text() const { return total == 0 ? "-" : std::format("{}/{}/{}", total - free, free, total); }
  std::string memory_text() const {
    return total == 0 ? "-" : std::format("{}/{}/{}", gigabytes(total - free), gigabytes(free), gigabytes(total));
  }
  std::string bar() const {
    const int64_t used = total == 0 ? 0 : ((total - free) * kBarWidth + total - 1) / total;
    return "[" + std::string(used, '#') + std::string(kBarWidth - used, '.') + "]";
  }
};

Row host_row(const std::string& name, const std::string& state, const std::array<Amount, 3>& amounts,
             std::string_view note) {
  return {
      name, state, amounts[0].bar(), amounts[0].text(), amounts[1].memory_text(), amounts[2].text(), std::string(note)};
}

}  // namespace

int64_t number_in(std::string_view cell) { return parse_integer(cell.substr(0, cell.find('.'))).value_or(0); }

wire::Query with_columns(wire::Query query, std::initializer_list<const char*> expressions) {
  for (const char* expression : expressions) query.add_expressions(expression);
  return query;
}

QueueTable read_queue(Client& client, wire::Query query) {
  std::vector<Row> rows = {{"JOB", "OWNER", "STATE", "TIME", "CPUS", "COMMAND", "HOSTS OR REASON"}};
  std::array<int64_t, kStates.size()> counts{};
  const std::time_t now = std::time(nullptr);
  query = with_columns(query, {"ClusterId", "ProcId", "Owner", "JobStatus", "EnteredCurrentStatus",
                               "MusterTotalCpus ?: (RequestCpus * (MinHosts ?: 1))", "Cmd", "Arguments ?: Args",
                               "MusterWaitReason ?: HoldReason ?: RemoveReason ?: AllRemoteHosts"});
  client.query(query, [&](Cells cell) {
    const size_t state = state_in(cell[3]);
    ++counts[state];
    rows.push_back({cell[0] + "." + cell[1], cell[2], std::string(kStates[state]), clock_text(now - number_in(cell[4])),
                    std::string(known(cell[5])), command_text(cell[6], known(cell[7])),
                    kStates[state] == "running" ? hosts_text(cell[8]) : cell[8].substr(0, cell[8].find('\n'))});
  });
  const int64_t jobs = std::ssize(rows) - 1;
  return {std::move(rows), jobs == 0 ? "no jobs"
                                     : std::format("{}: {} running, {} idle, {} held", count_of(jobs, "job"), counts[2],
                                                   counts[1], counts[5])};
}

std::string QueueTable::text(const os::Terminal& terminal) const {
  constexpr Column kColumns[] = {{},
                                 {.least = 8, .dispensable = 3},
                                 {.is_state = true},
                                 {.dispensable = 1},
                                 {.dispensable = 2},
                                 {.least = 12},
                                 {.least = 22}};
  return rows.size() == 1 ? "" : table_text(rows, kColumns, terminal);
}

std::string queue_view(Client& client, wire::Query query) {
  const int64_t limit = query.limit();
  const QueueTable queue = read_queue(client, std::move(query));
  return queue.text(os::terminal_of(STDOUT_FILENO)) + (queue.rows.size() == 1 ? "" : "\n") + queue.summary +
         (limit > 0 && std::ssize(queue.rows) > limit ? "; -limit stopped the list there\n" : "\n");
}

std::string history_view(Client& client, wire::Query query) {
  std::vector<Row> rows = {{"JOB", "OWNER", "STATE", "EXIT", "ENDED", "TIME", "COMMAND", "HOSTS"}};
  query = with_columns(query, {"ClusterId", "ProcId", "Owner", "JobStatus", "ExitCode", "EnteredCurrentStatus",
                               "int(RemoteWallClockTime)", "Cmd", "Arguments ?: Args", "AllRemoteHosts"});
  client.query(query, [&](Cells cell) {
    rows.push_back({cell[0] + "." + cell[1], cell[2], std::string(kStates[state_in(cell[3])]),
                    known(cell[4]).empty() ? "-" : cell[4], date_text(number_in(cell[5])),
                    clock_text(number_in(cell[6])), command_text(cell[7], known(cell[8])), hosts_text(known(cell[9]))});
  });
  constexpr Column kColumns[] = {{},
                                 {.least = 8, .dispensable = 4},
                                 {.is_state = true},
                                 {},
                                 {.dispensable = 2},
                                 {.dispensable = 1},
                                 {.least = 16},
                                 {.least = 12, .dispensable = 3}};
  return rows.size() == 1 ? "no jobs\n" : table_text(rows, kColumns, os::terminal_of(STDOUT_FILENO));
}

std::string hosts_view(Client& client, wire::Query query) {
  std::vector<Row> rows = {{"HOST", "STATE", "", "CPUS", "MEMORY GB", "GPUS", ""}};
  std::array<Amount, 3> sums{};
  std::map<std::string, std::vector<std::string>> hosts_by_confinement;
  query = with_columns(
      query,
      {"Machine", "State", "Cpus", "TotalCpus", "Memory", "TotalMemory", "GPUs", "TotalGPUs",
       R"(DrainReason ?: (PartitionableSlot =?= false ? strcat(TotalSlots, " static slot", TotalSlots > 1 ? "s" : "") : ""))",
       "MusterConfinement"});
  client.query(query, [&](Cells cell) {
    std::array<Amount, 3> amounts{};
    for (size_t i = 0; i < amounts.size(); ++i) {
      amounts[i] = {number_in(cell[2 + 2 * i]), number_in(cell[3 + 2 * i])};
      if (cell[1] != "Down") sums[i] = {sums[i].free + amounts[i].free, sums[i].total + amounts[i].total};
    }
    const std::string state = cell[1] == "Claimed" ? "busy" : cell[1] == "Unclaimed" ? "idle" : lower_case(cell[1]);
    rows.push_back(host_row(cell[0], state, amounts, cell[8]));
    if (!known(cell[9]).empty()) hosts_by_confinement[std::string(cell[9])].emplace_back(cell[0]);
  });
  if (rows.size() > 2) rows.push_back(host_row("total", "up", sums, ""));
  if (std::ranges::all_of(std::span(rows).subspan(1), [](const Row& row) { return row[5] == "-"; })) {
    for (Row& row : rows) row[5].clear();
  }
  constexpr Column kColumns[] = {{.least = 20}, {.is_state = true}, {.dispensable = 2}, {}, {.dispensable = 1}, {},
                                 {.least = 10}};
  std::string legend = "amounts are used/free/total\n";
  for (const auto& [means, names] : hosts_by_confinement) {
    if (hosts_by_confinement.size() > 1) legend += abridged_list(names) + ": ";
    legend += std::format("jobs are kept to their CPUs and memory by {}\n", means);
  }
  const os::Terminal terminal = os::terminal_of(STDOUT_FILENO);
  return table_text(rows, kColumns, terminal) + "\n" + terminal.paint(os::Style::kFaint, terminal.wrap(legend, 0));
}

}  // namespace muster::cli
