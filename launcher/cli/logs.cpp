#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <format>
#include <set>

#include "launcher/cli/client.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/os/account.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/submit/job_command.hpp"

namespace muster::cli {
namespace {

/// A file that may not exist yet, and may grow or start afresh.
struct Tail {
  std::string path;
  int target = STDOUT_FILENO;
  off_t offset = 0;

  void copy_news() {
    const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (!file && errno != ENOENT) throw_errno("read " + path);
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    if (status.st_size < offset) offset = 0;
    std::array<char, 65536> buffer;
    for (ssize_t count = 0; (count = ::pread(file.get(), buffer.data(), buffer.size(), offset)) > 0; offset += count) {
      if (const int error = os::write_all(target, {buffer.data(), static_cast<size_t>(count)})) {
        throw Failure("cannot write the job's output: " + error_text(error));
      }
    }
  }
};

std::vector<classad::Ad> ads_of(Client& client, const wire::Selection& selection) {
  std::map<int64_t, classad::Ad> by_proc;
  wire::Query query;
  query.set_form(wire::Query::LONG);
  *query.mutable_selection() = selection;
  // In this order, a job that ends meanwhile is not missed.
  for (const wire::Query::Table table : {wire::Query::QUEUE, wire::Query::HISTORY}) {
    query.set_table(table);
    client.query(query, [&](std::span<const std::string> cells) {
      const classad::Ad ad = classad::Ad::parse(cells[0]);
      by_proc[ad.integer("ProcId").value_or(0)] = ad;
    });
  }
  std::vector<classad::Ad> ads;
  for (auto& [proc, ad] : by_proc) ads.push_back(std::move(ad));
  return ads;
}

std::vector<Tail> files_of(const std::vector<classad::Ad>& jobs, const std::string& name) {
  std::vector<Tail> tails;
  std::set<std::string> seen = {""};
  for (const classad::Ad& job : jobs) {
    if (::geteuid() != 0 && job.string("Owner") != os::user_name(::geteuid())) {
      throw Failure(std::format("job {} belongs to {}", name, job.string("Owner").value_or("")), exit_code::kFailed);
    }
    if (job.find("MusterAttached") != nullptr) {
      throw InputError(std::format("job {} is a `muster run`, whose output goes to that command", name));
    }
    for (int node = 0; node < job.integer("MinHosts").value_or(1); ++node) {
      const submit::NodeCommand command = submit::node_command(job, node);
      if ((command.output + command.error).contains("$$("))
        throw InputError(std::format("job {} names its output files after its host, with $$(); look for them in {}",
                                     name, command.folder));
      if (seen.insert(command.output).second) tails.push_back({command.output, STDOUT_FILENO});
      if (seen.insert(command.error).second) tails.push_back({command.error, STDERR_FILENO});
    }
  }
  return tails;
}

}  // namespace

int logs_command(const Options& options) {
  const std::string& name = options.operands(1, 1)[0];
  const wire::Selection selection = parse_job(name);
  Client client;
  const std::vector<classad::Ad> jobs = ads_of(client, selection);
  if (jobs.empty())
    throw InputError(std::format("there is no job {}; `muster queue` and `muster history` list them", name));
  std::vector<Tail> tails = files_of(jobs, name);
  if (tails.empty())
    throw InputError(std::format("job {} keeps no output; its submit file has no `output` or `error`", name));
  // Polled, since the files may be written on other hosts, of which inotify hears nothing.
  const auto copy_news = [&] {
    for (Tail& tail : tails) tail.copy_news();
  };
  copy_news();
  if (options.has("follow")) client.wait(selection, copy_news);
  return 0;
}

}  // namespace muster::cli
