#include "launcher/cli/client.hpp"

#include <unistd.h>

#include <format>
#include <thread>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"
#include "launcher/os/status_line.hpp"
#include "launcher/pool/pool_folder.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRetryPause{100};
constexpr milliseconds kRestartPatience{15'000};
/// A scheduler that hangs up so often in a row is not being restarted.
constexpr int kMostQuickHangUps = 8;

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

/// The batch system that this host is set up for, if any.
std::string site_scheduler() {
  const auto configured = [](const char* variable, const char* file, const char* command) {
    return (!os::environment_value(variable).empty() || exists(file)) &&
           os::find_program(command, os::environment_value("PATH"), "/");
  };
  if (configured("CONDOR_CONFIG", "/etc/condor/condor_config", "condor_submit")) return "htcondor";
  return configured("SLURM_CONF", "/etc/slurm/slurm.conf", "sbatch") ? "slurm" : "";
}

bool may_embed(const std::string& folder, bool has_queue) {
  if (pool::is_managed(folder)) return false;
  // Other accounts call at root's pool, and their jobs are not meant for this machine.
  if (::geteuid() == 0 && exists(pool::config_file(folder))) return false;
  return has_queue || !pool::is_set_up(folder);
}

}  // namespace

wire::Selection parse_job(std::string_view text) {
  const std::vector<std::string_view> parts = split(trim(text), '.');
  const int64_t cluster = parse_integer(parts.front()).value_or(0);
  const int64_t proc = parse_integer(parts.back()).value_or(-1);
  if (parts.size() > 2 || cluster < 1 || proc < 0) {
    throw InputError(std::format("'{}' is not a job; write it as 7, or 7.0 for one proc", text));
  }
  wire::Selection selection;
  selection.set_cluster(cluster);
  if (parts.size() == 2) selection.set_proc(proc);
  return selection;
}

Client::Client() : folder_(pool::pool_folder()) {}

void Client::start_embedded() const {
  const std::string site = os::environment_value("MUSTER_POOL").empty() ? site_scheduler() : "";
  if (!site.empty() && !exists(pool::queue_file(folder_))) {
    throw InputError(
        std::format("this host is set up for {0}; submit there with `--to {0}`, or run `muster pool up` to "
                    "use this host itself",
                    site));
  }
  const pid_t starter = os::spawn({.arguments = {os::installed_path("libexec/muster/muster-pool"), "embed"},
                                   .descriptors = {-1, -1, STDERR_FILENO}});
  // It has said why.
  if (const int code = os::exit_code_from_status(os::wait_for(starter))) std::exit(code);
}

void Client::connect_when_back(const wire::Request& request) {
  // There is no event to wait for: the scheduler that will listen does not exist yet.
  for (milliseconds waited{}; was_up_ && exists(pool::plan_file(folder_)); waited += kRetryPause) {
    if (waited == kRestartPatience) {
      if (!request.has_wait()) break;
      tell_user("the scheduler is not running; waiting for `muster pool up` to start it again");
    }
    std::this_thread::sleep_for(kRetryPause);
    if (os::Fd socket = os::connect_unix(pool::control_socket(folder_))) {
      connection_.emplace(std::move(socket));
      return;
    }
  }
  throw Failure(std::format("the scheduler of the pool at {} is not running; `muster pool up` starts it{}", folder_,
                            request.has_submit() ? ", and `muster queue` then shows whether this job was queued" : ""));
}

void Client::connect(const wire::Request& request, bool needs_hosts) {
  os::Fd socket = os::connect_unix(pool::control_socket(folder_));
  const bool has_queue = socket || ::access(pool::queue_file(folder_).c_str(), W_OK) == 0;
  if (!socket && has_queue && !needs_hosts && !exists(pool::plan_file(folder_))) {
    auto [ours, theirs] = os::make_socket_pair();
    os::spawn({.arguments = {os::installed_path("libexec/muster/muster-scheduler"), "inspect", folder_},
               .descriptors = {theirs.get(), -1, -1}});
    socket = std::move(ours);
  } else if (!socket && !may_embed(folder_, has_queue)) {
    return connect_when_back(request);
  } else if (!socket) {
    if (request.has_host_action() || request.query().table() == wire::Query::HOSTS) {
      if (exists(pool::parked_file(folder_))) throw Failure("the pool is down; `muster pool up` starts it again");
      throw Failure("no pool is running; `muster pool up` starts one, and `muster submit` starts one on this host");
    }
    if (!has_queue && !request.has_new_cluster())
      throw InputError("there is no such job: nothing has been submitted here");
    start_embedded();
    socket = os::connect_unix(pool::control_socket(folder_));
    if (!socket) throw Failure(std::format("the scheduler stopped as it started; see {}/scheduler.log", folder_));
  }
  connection_.emplace(std::move(socket));
}

wire::Reply Client::ask(const wire::Request& request) { return ask(request, {}); }

wire::Reply Client::ask(const wire::Request& request, const os::Callback& meanwhile) {
  bool needs_hosts = request.has_new_cluster() || request.has_submit();
  for (int hang_ups = 0; hang_ups < kMostQuickHangUps; ++hang_ups) {
    if (!connection_) connect(request, needs_hosts);
    const os::Clock::time_point asked = os::Clock::now();
    connection_->send(request);
    std::optional<wire::Reply> reply;
    do {
      if (reply) os::show_status_line(reply->progress());
      while (meanwhile && !connection_->wait(kRetryPause)) meanwhile();
      reply = connection_->receive();
    } while (reply && reply->has_progress());
    was_up_ = true;
    if (reply && !reply->needs_pool()) return std::move(*reply);
    needs_hosts |= reply.has_value();
    connection_.reset();
    if (os::Clock::now() - asked > kRetryPause) hang_ups = 0;
  }
  throw Failure(
      std::format("the scheduler keeps hanging up; close other connections to it, or see {}/scheduler.log", folder_));
}

void Client::query(const wire::Query& query, const std::function<void(std::span<const std::string>)>& on_row) {
  const bool never_used = !exists(pool::queue_file(folder_)) && !pool::is_managed(folder_);
  if (query.table() != wire::Query::HOSTS && never_used) return;
  wire::Request request;
  *request.mutable_query() = query;
  const size_t width = std::max(query.expressions_size(), 1);
  for (std::optional<wire::Reply> page = ask(request);; page = connection_->receive()) {
    if (!page) throw Failure("the scheduler stopped before the list was complete");
    const std::vector<std::string> cells(std::make_move_iterator(page->mutable_cells()->begin()),
                                         std::make_move_iterator(page->mutable_cells()->end()));
    for (size_t i = 0; i + width <= cells.size(); i += width) on_row(std::span(cells).subspan(i, width));
    if (!page->more()) return;
  }
}

int Client::wait(const wire::Selection& jobs, const os::Callback& meanwhile) {
  wire::Request request;
  *request.mutable_wait() = jobs;
  const wire::Reply reply = ask(request, meanwhile);
  if (meanwhile) meanwhile();
  for (const std::string& note : reply.notes()) tell_user(note);
  return reply.exit_code();
}

}  // namespace muster::cli
