#include "launcher/ssh/ssh_program.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <format>

#include "launcher/ssh/target.hpp"

namespace muster::ssh {

constexpr size_t kPipeBytes = size_t{64} << 10;

std::vector<std::string> unattended_options(const Settings& settings) {
  std::vector<std::string> options = {"-Tax", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oRemoteCommand=none",
                                      std::format("-oConnectTimeout={}", connect_timeout(settings).count())};
  // Otherwise the user's later sessions would share this connection, and end with the job.
  if (!settings.enabled("controlpersist")) options.emplace_back("-oControlMaster=no");
  // An older ssh does not know these, so they are only undone where they are set.
  for (const auto& [keyword, usual] :
       {std::pair{"stdinnull", "no"}, {"forkafterauthentication", "no"}, {"sessiontype", "default"}}) {
    if (settings.values.contains(keyword)) options.push_back(std::format("-o{}={}", keyword, usual));
  }
  return options;
}

SshProgram::SshProgram(os::EventLoop& loop, const std::vector<std::string>& arguments, std::string_view input,
                       SessionEvents events)
    : unsent_input_(input), events_(std::move(events)) {
  auto [our_input, its_input] = os::make_socket_pair();
  os::Pipe output = os::make_pipe();
  os::Pipe errors = os::make_pipe();
  os::Command command{.arguments = {"ssh"},
                      .environment = os::current_environment(),
                      .descriptors = {its_input.get(), output.write.get(), errors.write.get()}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  // A jump host's ssh is not told BatchMode. In its own session it has no terminal, and this denies it a window.
  (*command.environment)["SSH_ASKPASS_REQUIRE"] = "never";
  pid_ = os::spawn(command);

  input_.fd = std::move(our_input);
  output_.fd = std::move(output.read);
  errors_.fd = std::move(errors.read);
  for (Stream* stream : {&input_, &output_, &errors_}) {
    os::set_nonblocking(stream->fd.get());
    stream->watch.emplace(loop, stream->fd.get());
  }
  exit_watch_.emplace(loop, pid_, [this] { finish(); });
  send_input();
  output_.watch->when_readable([this] { receive(output_, events_.on_output); });
  errors_.watch->when_readable([this] { receive(errors_, events_.on_errors); });
}

SshProgram::~SshProgram() {
  if (pid_ == 0) return;
  ::kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void SshProgram::send_input() {
  const ssize_t count = ::send(input_.fd.get(), unsent_input_.data(), unsent_input_.size(), MSG_NOSIGNAL);
  if (count > 0) unsent_input_.remove_prefix(count);
  if (!unsent_input_.empty() && (count >= 0 || errno == EAGAIN)) {
    return input_.watch->when_writable([this] { send_input(); });
  }
  input_.watch.reset();
  input_.fd.reset();
}

void SshProgram::receive(Stream& stream, const Deliver& deliver) {
  std::string buffer(kPipeBytes, '\0');
  const ssize_t count = ::read(stream.fd.get(), buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno != EAGAIN)) return;
  if (count > 0) deliver({buffer.data(), static_cast<size_t>(count)});
  stream.watch->when_readable([&stream, &deliver] { receive(stream, deliver); });
}

/// The pipes may stay open in a process that ssh left behind, so only what they hold now is read.
void SshProgram::finish() {
  receive(output_, events_.on_output);
  receive(errors_, events_.on_errors);
  for (Stream* stream : {&input_, &output_, &errors_}) stream->watch.reset();
  // When ssh gives up on a jump host, that host's ssh can go on trying.
  siginfo_t end{};
  ::waitid(P_PID, pid_, &end, WEXITED | WNOWAIT);
  if (end.si_status == kSshFailed) ::kill(-pid_, SIGKILL);
  events_.on_exit(os::exit_code_from_status(os::wait_for(std::exchange(pid_, 0))));
}

}  // namespace muster::ssh
