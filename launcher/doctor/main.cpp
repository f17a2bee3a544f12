// muster doctor launches real jobs, by the same way that the user's would take, and reports what they find.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <format>
#include <print>

#include "launcher/doctor/findings.hpp"
#include "launcher/os/capture.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/machine.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "launcher/usage/options.hpp"
#include "rank_mapper/host_list.hpp"
#include "rank_mapper/text.hpp"

namespace muster::doctor {
namespace {

constexpr size_t kMostAtOnce = 32;
constexpr const char* kInspect = "--inspect-this-host";

/// A `muster` command whose output is kept.
class Probe {
 public:
  explicit Probe(std::vector<std::string> arguments, const os::Environment& extra = {}) {
    arguments.insert(arguments.begin(), os::installed_path("bin/muster"));
    os::Environment environment = extra;
    environment.merge(os::current_environment());
    pid_ = os::spawn({.arguments = arguments,
                      .environment = environment,
                      .descriptors = {-1, output_.get(), errors_.get()},
                      .leads = os::Command::kNothing});
  }

  bool succeeds() const { return os::wait_for(pid_) == 0; }
  std::string output() const { return os::read_memory_file(output_); }
  std::string errors() const { return told_by_child(os::read_memory_file(errors_)); }

 private:
  os::Fd output_ = os::memory_file();
  os::Fd errors_ = os::memory_file();
  pid_t pid_ = 0;
};

/// A file that other hosts see only if they share the current folder.
class Marker {
 public:
  Marker() {
    path = std::filesystem::current_path() / (".muster-doctor-" + os::random_hex(8));
    if (!os::Fd(::open(path.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600))) path.clear();
    os::before_dying([] { ::unlink(path.c_str()); });
  }
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker() { ::unlink(path.c_str()); }

  static inline std::string path;
};

std::vector<std::string> hosts_to_examine(const std::optional<std::string>& list) {
  std::vector<std::string> names;
  if (list) {
    for (const rank_mapper::HostEntry& host : rank_mapper::parse_host_list(*list)) {
      const std::string name = !host.name.contains(':') ? host.name : "[" + host.name + "]";
      names.push_back(host.user.empty() ? name : host.user + "@" + name);
    }
  } else if (os::connect_unix(pool::broker_socket(pool::pool_folder()))) {
    const Probe status({"status", "-af", "Machine"});
    if (!status.succeeds()) throw Failure(status.errors());
    const std::string listing = status.output();
    for (const std::string_view name : words(listing)) names.emplace_back(name);
  }
  return names.empty() ? std::vector{os::host_name()} : names;
}

/// Each in a job of its own, so that one that fails does not hide the others.
std::vector<Examined> examine(const std::vector<std::string>& names, const std::vector<std::string>& command,
                              std::vector<Finding>& findings) {
  std::vector<Examined> examined;
  std::deque<Probe> running;
  for (size_t started = 0, next = 0; next < names.size(); ++next, running.pop_front()) {
    for (; started < names.size() && running.size() < kMostAtOnce; ++started) {
      std::vector<std::string> arguments = {"mpirun", "--timeout", "30", "-n", "1", "-H", names[started]};
      arguments.insert(arguments.end(), command.begin(), command.end());
      running.emplace_back(std::move(arguments));
    }
    if (running.front().succeeds()) {
      examined.push_back({names[next], parse_facts(running.front().output())});
    } else if (const std::string why = running.front().errors(); why.contains("the pool is busy")) {
      findings.push_back(
          {Finding::Weight::kWarning,
           names[next] + " was not examined, since the pool has no CPU for it now; see `muster status`"});
    } else {
      const bool on_purpose = why.contains(" is drained");
      findings.push_back({on_purpose ? Finding::Weight::kWarning : Finding::Weight::kProblem, why});
    }
  }
  return examined;
}

Finding examine_networks(const std::vector<Examined>& hosts) {
  std::vector<std::string> names;
  for (const Examined& host : hosts) names.push_back(host.name);
  const Probe ring({"mpirun", "--timeout", "30", "-wdir", "/", "-H", join(names, ","), "true"},
                   {{"MUSTER_PROBE_NETWORKS", "1"}});
  if (ring.succeeds() && ring.errors().empty()) return {Finding::Weight::kFine, "each host reaches the next by TCP"};
  return {Finding::Weight::kProblem, ring.errors()};
}

int print(const std::vector<Finding>& findings) {
  constexpr std::array kLabels = {"ok", "warning", "problem"};
  constexpr std::array kStyles = {os::Style::kGreen, os::Style::kYellow, os::Style::kRed};
  const os::Terminal terminal = os::terminal_of(STDOUT_FILENO);
  std::array<int64_t, kLabels.size()> counts{};
  for (size_t weight = 0; weight < kLabels.size(); ++weight) {
    for (const Finding& finding : findings) {
      if (static_cast<size_t>(finding.weight) != weight) continue;
      ++counts[weight];
      std::println("{}{}", terminal.paint(kStyles[weight], std::format("{:9}", kLabels[weight])),
                   terminal.wrap(replace_all(finding.text, "\n", "\n           "), 9, 9));
    }
  }
  std::println("\n{}, {}", count_of(counts[2], "problem"), count_of(counts[1], "warning"));
  return counts[2] > 0 ? exit_code::kFailed : 0;
}

int run(std::span<const std::string> arguments) {
  if (arguments.size() == 3 && arguments[0] == kInspect) {
    std::print("{}", format_facts(gather_facts(arguments[1], arguments[2])));
    return 0;
  }
  const usage::Options options(usage::pool_command("doctor"), arguments);
  const std::vector<std::string>& operands = options.operands(0, 1);
  const Marker marker;
  const Question question{std::filesystem::path(Marker::path).parent_path(), operands.empty() ? "" : operands[0]};
  std::vector<Finding> findings;
  if (const std::string folder = pool::pool_folder();
      !options.has("H") && pool::is_set_up(folder) && !os::connect_unix(pool::broker_socket(folder))) {
    findings.push_back({pool::is_managed(folder) ? Finding::Weight::kProblem : Finding::Weight::kWarning,
                        std::format("the pool at {} is not running, so only this machine was examined; `muster pool "
                                    "up` starts it",
                                    folder)});
  }
  const std::vector<Examined> hosts =
      examine(hosts_to_examine(options.value("H")),
              {os::installed_path("libexec/muster/muster-doctor"), kInspect, Marker::path, question.program}, findings);
  for (Finding& finding : judge(hosts, question)) findings.push_back(std::move(finding));
  if (hosts.size() > 1) findings.push_back(examine_networks(hosts));
  return print(findings);
}

}  // namespace
}  // namespace muster::doctor

int main(int argc, char** argv) {
  return muster::run_main([&] { return muster::doctor::run(std::vector<std::string>(argv + 1, argv + argc)); });
}
