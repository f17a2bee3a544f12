#include "launcher/doctor/findings.hpp"

#include <format>
#include <functional>

#include "rank_mapper/text.hpp"

namespace muster::doctor {
namespace {

using enum Finding::Weight;

constexpr int64_t kLeastSharedMemoryMb = 256;
constexpr int64_t kLeastTemporaryMb = 100;
constexpr int64_t kLeastOpenFiles = 1024;

std::string fact(const Examined& host, const std::string& name) {
  const auto found = host.facts.find(name);
  return found != host.facts.end() ? found->second : "";
}

/// No number means no limit.
bool is_below(const Examined& host, const std::string& name, int64_t least) {
  return parse_integer(fact(host, name)).value_or(least) < least;
}

class Judge {
 public:
  explicit Judge(const std::vector<Examined>& hosts) : hosts_(hosts) {}

  /// One finding for all the hosts of which `is_so`. False if there are none.
  bool report(Finding::Weight weight, const std::function<bool(const Examined&)>& is_so, const std::string& text) {
    std::vector<std::string> names;
    for (const Examined& host : hosts_) {
      if (is_so(host)) names.push_back(host.name);
    }
    if (!names.empty()) findings.push_back({weight, std::format("{}: {}", abridged_list(names), text)});
    return !names.empty();
  }

  std::map<std::string, std::vector<std::string>> hosts_by(const std::string& name) const {
    std::map<std::string, std::vector<std::string>> groups;
    for (const Examined& host : hosts_) groups[fact(host, name)].push_back(host.name);
    return groups;
  }

  /// A fact that must be the same everywhere.
  void compare(const std::string& name, const std::string& subject, const std::string& advice) {
    const auto groups = hosts_by(name);
    const auto shown = [](const std::string& value) { return value.empty() ? "none found" : value; };
    if (groups.size() == 1)
      return findings.push_back({kFine, std::format("{}: {}", subject, shown(groups.begin()->first))});
    std::string text = std::format("the hosts differ in their {}; {}", subject, advice);
    for (const auto& [value, names] : groups) text += std::format("\n{}: {}", abridged_list(names), shown(value));
    findings.push_back({kProblem, text});
  }

  std::vector<Finding> findings;

 private:
  const std::vector<Examined>& hosts_;
};

void judge_limits(Judge& judge) {
  judge.report(
      kWarning, [](const Examined& host) { return is_below(host, "shared_memory_mb", kLeastSharedMemoryMb); },
      std::format("/dev/shm has under {} MB free, and ranks that fill it die of SIGBUS; clear or enlarge it "
                  "(--shm-size for a container)",
                  kLeastSharedMemoryMb));
  judge.report(
      kWarning, [](const Examined& host) { return is_below(host, "temporary_mb", kLeastTemporaryMb); },
      std::format("/tmp has under {} MB free for jobs' scratch folders; clear it", kLeastTemporaryMb));
  judge.report(
      kWarning, [](const Examined& host) { return is_below(host, "open_files", kLeastOpenFiles); },
      std::format("a rank may open under {} files, and MPI takes one for each peer; raise nofile in "
                  "/etc/security/limits.conf",
                  kLeastOpenFiles));
  judge.report(
      kProblem,
      [](const Examined& host) { return !fact(host, "has_fabric").empty() && !fact(host, "locked_bytes").empty(); },
      "locked memory is limited, which breaks RDMA; set memlock to unlimited in /etc/security/limits.conf");
}

void judge_names(Judge& judge) {
  judge.report(
      kWarning, [](const Examined& host) { return fact(host, "name_resolves").empty(); },
      "the host's own name does not resolve, which slows or breaks some MPI libraries; add it to /etc/hosts");
  for (const auto& [identity, names] : judge.hosts_by("identity")) {
    if (names.size() > 1) {
      judge.findings.push_back(
          {kWarning,
           abridged_list(names) + " are one host, whose slots add up; if you meant several, correct the names"});
    }
  }
}

}  // namespace

std::vector<Finding> judge(const std::vector<Examined>& hosts, const Question& question) {
  if (hosts.empty()) return {};
  Judge judge(hosts);
  judge.report(kFine, [](const Examined&) { return true; }, "a rank starts");
  judge.compare("version", "Muster release", "install one release at the same path on all");
  const auto lacks_program = [](const Examined& host) { return fact(host, "has_program").empty(); };
  const auto lacks_library = [](const Examined& host) { return fact(host, "library").starts_with("missing"); };
  if (!judge.report(kProblem, lacks_program,
                    question.program + " is not there, or not executable; copy it, or use run --stage") &&
      !judge.report(kProblem, lacks_library,
                    "the MPI library of " + question.program + " is not found; install it, or set LD_LIBRARY_PATH")) {
    judge.compare("library", question.program.empty() ? "default Open MPI library" : "MPI library",
                  "ranks with different builds can hang or crash, so install the same on all");
  }
  const auto lacks_folder = [](const Examined& host) { return fact(host, "sees_marker").empty(); };
  if (!question.folder.empty() &&
      !judge.report(
          kWarning, lacks_folder,
          question.folder +
              " is not shared with this host; submitted jobs transfer their files, and `run` needs --stage")) {
    judge.findings.push_back({kFine, question.folder + " is seen by every host"});
  }
  judge_names(judge);
  judge_limits(judge);
  for (const auto& [means, names] : judge.hosts_by("confinement"))
    judge.findings.push_back({kFine, std::format("{}: jobs are confined by {}", abridged_list(names), means)});
  return std::move(judge.findings);
}

}  // namespace muster::doctor
