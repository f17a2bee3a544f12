#include "launcher/os/fork_server.hpp"

#include <fcntl.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"
#include "launcher/os/socket.hpp"

namespace muster::os {
namespace {

constexpr const char* kBindNow = "LD_BIND_NOW";

// A request is one packet of ids: the uid, the gid, then the groups.
using Id = uid_t;
constexpr size_t kMostIds = 2 + NGROUPS_MAX;

constexpr std::chrono::seconds kLongestService{2};
/// Long past, in any process but a server's child.
Clock::time_point service_ends;

[[noreturn]] void run_child(std::span<const Id> ids, Fd socket, const std::function<int(Fd)>& child) {
  ::_exit(run_main([&] {
    std::signal(SIGCHLD, SIG_DFL);
    ::setsid();
    service_ends = Clock::now() + kLongestService;
    const Fd nothing = open_file("/dev/null", O_RDWR);
    ::dup2(nothing.get(), STDIN_FILENO);
    become({ids[0], ids[1], {ids.begin() + 2, ids.end()}});
    return child(std::move(socket));
  }));
}

}  // namespace

ForkServer::ForkServer(std::vector<std::string> arguments) : arguments_(std::move(arguments)) { start_server(); }

ForkServer::~ForkServer() {
  requests_.reset();
  ::waitpid(server_, nullptr, 0);
}

void ForkServer::start_server() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  requests_.reset(ends[0]);
  const Fd theirs(ends[1]);
  // Otherwise every child would look up the same library functions again.
  Environment environment = current_environment();
  environment[kBindNow] = "1";
  server_ = spawn({.arguments = arguments_,
                   .environment = environment,
                   .folder = "/",
                   .descriptors = {theirs.get(), -1, STDERR_FILENO}});
}

Fd ForkServer::start_child(const Account& account) {
  std::vector<Id> ids = {account.uid, account.gid};
  ids.insert(ids.end(), account.groups.begin(), account.groups.end());
  const std::string_view packet(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(Id));
  auto [ours, theirs] = make_socket_pair();
  if (send_with_descriptors(requests_.get(), packet, {&theirs, 1}) < 0) {
    ::waitpid(server_, nullptr, WNOHANG);
    start_server();
    check(send_with_descriptors(requests_.get(), packet, {&theirs, 1}), "reach the fork server");
  }
  return std::move(ours);
}

bool may_serve_again() { return __libc_single_threaded != 0 && Clock::now() < service_ends; }

void serve_forks(const std::function<int(Fd)>& child) {
  ::unsetenv(kBindNow);
  std::signal(SIGCHLD, SIG_IGN);
  static std::array<Id, kMostIds> ids;  // Static, so that only the pages in use exist to be forked.
  for (;;) {
    std::vector<Fd> sockets;
    const ssize_t size =
        receive_with_descriptors(STDIN_FILENO, {reinterpret_cast<char*>(ids.data()), sizeof ids}, sockets);
    if (size <= 0) return;
    if (sockets.empty()) continue;
    const pid_t forked = ::fork();
    if (forked == 0) run_child({ids.data(), size / sizeof(Id)}, std::move(sockets[0]), child);
    if (forked < 0) tell_user("cannot fork: " + error_text(errno));
  }
}

}  // namespace muster::os
