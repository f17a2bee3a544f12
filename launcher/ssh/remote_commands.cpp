// Each command goes: settings (read here, or from `ssh -G`), a turn to connect, libssh2, and on any doubt the ssh
// program. Nothing is tried again once the command may have been sent, so it never runs twice.
#include "launcher/ssh/remote_commands.hpp"

#include <pwd.h>
#include <unistd.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/ssh/direct_session.hpp"
#include "launcher/ssh/explain.hpp"
#include "launcher/ssh/ssh_program.hpp"
#include "launcher/ssh/turnstile.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

/// By default, sshd starts to drop connections when ten have yet to log in.
constexpr size_t kLoginsAtOneServer = 8;
constexpr size_t kLoginsInAll = 64;
constexpr size_t kDescriptorsForEach = 6;
constexpr size_t kOtherDescriptors = 512;
constexpr size_t kKeptErrorBytes = size_t{4} << 10;
constexpr size_t kKeptOutputBytes = size_t{64} << 10;
constexpr std::chrono::seconds kTimeToLogIn{50};

/// Printed just before the command runs: it tells a failed login from a failed command, whatever else is printed.
constexpr std::string_view kStartMark = "muster-command-starts";

LocalUser local_user() {
  const passwd* entry = ::getpwuid(::getuid());
  if (entry == nullptr) throw Failure(std::format("cannot use ssh: user {} has no account on this host", ::getuid()));
  return {entry->pw_name, entry->pw_dir};
}

void keep_last(std::string& kept, std::string_view more, size_t limit) {
  kept += more;
  if (kept.size() > limit) kept.erase(0, kept.size() - limit);
}

/// The server that takes the first login on the way to a host.
std::string first_server(const std::string& host, const Settings& settings) {
  if (settings.enabled("proxyjump")) return std::string(split(settings.first("proxyjump"), ',').front());
  return settings.enabled("proxycommand") ? "a proxy command" : host;
}

struct Shared {
  os::EventLoop& loop;
  std::function<void(size_t, const RemoteResult&)> on_end;
  LocalUser user = local_user();
  Config config{user.home};
  KnownHosts known_hosts;
  Turnstile logins{kLoginsInAll};
  std::map<std::string, Turnstile> servers;
};

class Task {
 public:
  Task(Shared& shared, size_t index, RemoteCommand command)
      : shared_(shared), index_(index), command_(std::move(command)), next_(shared.loop), deadline_(shared.loop) {
    destination_ = command_.user.empty() ? command_.host : command_.user + "@" + command_.host;
    shell_text_ = std::format("echo {}; exec", kStartMark);
    for (const std::string& argument : command_.arguments) shell_text_ += " " + shell_quote(argument);
    then([this] { find_settings(); });
  }

 private:
  /// Steps run from the loop, so that they may destroy the session whose event led to them.
  void then(os::Callback step) {
    next_.start({}, [this, step = std::move(step)] {
      try {
        step();
      } catch (const std::runtime_error& error) {
        fail(error.what());
      }
    });
  }

  void pass(Turnstile& turnstile, const os::Callback& step) {
    turnstile.enter([this, &turnstile, step] {
      places_.push_back(&turnstile);
      then(step);
    });
  }

  void make_way() {
    deadline_.cancel();
    for (Turnstile* turnstile : std::exchange(places_, {})) turnstile->leave();
  }

  void set_deadline() {
    const std::chrono::seconds limit = connect_timeout(settings_) + kTimeToLogIn;
    deadline_.start(limit, [this, limit] { fail(std::format("logging in took over {} s", limit.count())); });
  }

  void find_settings() {
    if (std::optional<Settings> settings = shared_.config.settings_for(command_.host)) {
      settings_ = std::move(*settings);
      if (!command_.user.empty()) settings_.values["user"] = {command_.user};
      return wait_for_turn();
    }
    pass(shared_.logins, [this] {
      set_deadline();
      run_program({"-GT"}, {}, [this](int exit_code) { then([this, exit_code] { take_dumped_settings(exit_code); }); });
    });
  }

  void take_dumped_settings(int exit_code) {
    if (exit_code != 0) return fail(cause_in(result_.errors));
    settings_ = parse_settings_dump(std::exchange(output_, {}));
    result_.errors.clear();
    make_way();
    wait_for_turn();
  }

  void wait_for_turn() {
    const std::string server = first_server(command_.host, settings_);
    pass(shared_.servers.try_emplace(server, kLoginsAtOneServer).first->second,
         [this] { pass(shared_.logins, [this] { connect(); }); });
  }

  void connect() {
    set_deadline();
    std::optional<Target> target = direct_target(command_.host, settings_, shared_.user);
    if (!target) return connect_with_program();
    DirectSession::Events events{events_with([this](int exit_code) { then([this, exit_code] { end(exit_code); }); })};
    events.on_doubt = [this] { then([this] { connect_with_program(); }); };
    events.on_failure = [this](const std::string& cause) { then([this, cause] { fail(cause); }); };
    direct_.emplace(shared_.loop, shared_.known_hosts, std::move(*target), shell_text_, command_.input, events);
    direct_->start(connect_timeout(settings_));
  }

  void connect_with_program() {
    direct_.reset();
    run_program(unattended_options(settings_), command_.input, [this](int exit_code) {
      then([this, exit_code] { exit_code == kSshFailed ? fail(cause_in(result_.errors)) : end(exit_code); });
    });
  }

  void run_program(std::vector<std::string> arguments, std::string_view input, std::function<void(int)> on_exit) {
    if (!command_.user.empty()) arguments.insert(arguments.end(), {"-l", command_.user});
    arguments.insert(arguments.end(), {"--", command_.host, shell_text_});
    program_.emplace(shared_.loop, arguments, input, events_with(std::move(on_exit)));
  }

  SessionEvents events_with(std::function<void(int)> on_exit) {
    return {.on_output = [this](std::string_view bytes) { look_for_start(bytes); },
            .on_errors = [this](std::string_view bytes) { keep_last(result_.errors, bytes, kKeptErrorBytes); },
            .on_exit = std::move(on_exit)};
  }

  void look_for_start(std::string_view bytes) {
    if (started_) return;
    output_ += bytes;
    started_ = output_.contains(std::format("{}\n", kStartMark));
    keep_last(output_, "", started_ ? 0 : kKeptOutputBytes);
    if (started_) make_way();
  }

  void end(int exit_code) {
    if (!started_) {
      return fail(std::format("the login ended with code {} before it ran the command, saying \"{}\"", exit_code,
                              cause_in(output_ + "\n" + result_.errors)));
    }
    result_.exit_code = exit_code;
    report();
  }

  void fail(const std::string& cause) {
    result_.failure = explain_failure(destination_, cause.empty() ? "it ended without a word" : cause, started_);
    result_.exit_code = exit_code::kCouldNotRun;
    report();
  }

  void report() {
    direct_.reset();
    program_.reset();
    make_way();
    next_.start({}, [this] { shared_.on_end(index_, result_); });
  }

  Shared& shared_;
  size_t index_;
  RemoteCommand command_;
  std::string destination_;
  std::string shell_text_;
  Settings settings_;
  std::vector<Turnstile*> places_;
  os::Timer next_;
  os::Timer deadline_;
  std::optional<DirectSession> direct_;
  std::optional<SshProgram> program_;
  std::string output_;
  bool started_ = false;
  RemoteResult result_;
};

}  // namespace

struct RemoteCommands::State {
  Shared shared;
  std::deque<Task> tasks;
};

RemoteCommands::RemoteCommands(os::EventLoop& loop, std::vector<RemoteCommand> commands,
                               std::function<void(size_t, const RemoteResult&)> on_end)
    : state_(new State{.shared = {loop, std::move(on_end)}}) {
  os::allow_open_files(commands.size() * kDescriptorsForEach + kOtherDescriptors);
  for (RemoteCommand& command : commands) {
    state_->tasks.emplace_back(state_->shared, state_->tasks.size(), std::move(command));
  }
}

RemoteCommands::~RemoteCommands() = default;

}  // namespace muster::ssh
