// muster-agent spares              a node daemon's fork server
// muster-agent link                the order comes over a link on standard input
// muster-agent guest DIR SCRATCH   the same, inside another job whose folders those are
// muster-agent ssh                 standard input holds the order alone
// muster-agent srun NODELIST       the same, in a slot of Slurm
// muster-agent htcondor INDEX CPUS the same, in a slot of HTCondor
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "launcher/agent/agent.hpp"
#include "launcher/agent/keeper.hpp"
#include "launcher/agent/site_slot.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/fork_server.hpp"
#include "launcher/wire/secure_link.hpp"

namespace muster::agent {
namespace {

using LinkPointer = std::unique_ptr<wire::Link>;

/// Nothing if the starter goes away first.
std::optional<wire::AgentOrder> wait_for_order(os::EventLoop& loop, wire::Link& starter, MpiHost& mpi) {
  std::optional<wire::AgentOrder> order;
  const os::Signals stop(loop, {SIGTERM}, [&](int) { loop.stop(); });
  starter.receive<wire::ToNewAgent>(
      [&](wire::ToNewAgent& message) {
        if (message.has_order()) {
          order = std::move(*message.mutable_order());
          return loop.stop();
        }
        mpi.server();
      },
      [&](const std::string&) { loop.stop(); });
  loop.run();
  return order;
}

LinkPointer call_leader(os::EventLoop& loop, const wire::Contact& leader) {
  LinkPointer link;
  const os::Signals stop(loop, {SIGTERM}, [](int) { throw Failure("its agent was told to stop"); });
  const wire::SecureConnector connector(
      loop, {leader.addresses().begin(), leader.addresses().end()}, leader.port(), leader.key(),
      [&](LinkPointer made) {
        link = std::move(made);
        loop.stop();
      },
      [](const std::string& why) {
        throw Failure("it cannot call the launching host back (" + why + "); allow TCP between them in the firewall");
      });
  loop.run();
  return link;
}

/// Returns only if it may take another job. Otherwise the process ends inside this one, because libpmix's threads may
/// still post to its objects.
void serve(os::EventLoop& loop, const Session& session, const hardware::Hardware& hardware, MpiHost& mpi,
           const wire::AgentOrder& order, LinkPointer leader) {
  Agent agent(loop, session, hardware, mpi, order, std::move(leader));
  agent.run();
  if (!agent.left_no_trace() || !os::may_serve_again()) ::_exit(0);
}

int serve_starter(Session session, const hardware::Hardware& hardware, os::Fd socket) {
  const pid_t keeper = ::getpid();
  return run_with_keeper(session, [&]() -> int {
    os::EventLoop loop;
    auto starter = std::make_unique<wire::Link>(loop, std::move(socket));
    const mode_t mask = os::current_umask();
    for (bool orphaned = false; starter && !orphaned; session.renew()) {
      MpiHost mpi(loop, session, hardware);
      wire::FromNewAgent report;
      report.set_keeper_pid(keeper);
      starter->send(report);
      std::optional<wire::AgentOrder> order;
      LinkPointer leader;
      try {
        order = wait_for_order(loop, *starter, mpi);
        // A job outlives the daemon that started it.
        starter->receive<wire::ToNewAgent>([](wire::ToNewAgent&) {}, [&](const std::string&) { orphaned = true; });
        if (order) leader = order->has_leader() ? call_leader(loop, order->leader()) : std::exchange(starter, nullptr);
      } catch (const std::exception& error) {
        report.set_failure(error.what());
        starter->send(report);
      }
      if (!leader) break;
      serve(loop, session, hardware, mpi, *order, std::move(leader));
      ::umask(mask);
    }
    session.remove();
    return 0;
  });
}

int serve_order_on_input(const std::vector<std::string>& arguments) {
  wire::AgentOrder order;
  if (!order.ParseFromString(os::read_all(STDIN_FILENO, "the agent's order", size_t{1} << 20)) || !order.has_leader()) {
    throw Failure("its agent got no order; a login script there may be reading standard input");
  }
  if (order.protocol_version() != wire::kProtocolVersion)
    throw Failure(wire::version_mismatch(order.protocol_version()));
  const hardware::Hardware hardware;
  if (arguments[0] != "ssh") take_site_slot(arguments, hardware, order);
  const Session session =
      Session::create("", arguments[0] == "htcondor" ? os::environment_value("_CONDOR_SCRATCH_DIR") : "");
  return run_with_keeper(session, [&]() -> int {
    os::EventLoop loop;
    MpiHost mpi(loop, session, hardware);
    serve(loop, session, hardware, mpi, order, call_leader(loop, order.leader()));
    return 0;
  });
}

int run(const std::vector<std::string>& arguments) {
  const std::string mode = arguments.empty() ? "" : arguments[0];
  if (mode == "ssh" || (mode == "srun" && arguments.size() == 2) || (mode == "htcondor" && arguments.size() == 3)) {
    return serve_order_on_input(arguments);
  }
  const hardware::Hardware hardware;
  if (mode == "link") return serve_starter(Session::create(), hardware, os::Fd(STDIN_FILENO));
  if (mode == "guest" && arguments.size() == 3) {
    return serve_starter(Session::create(arguments[1], arguments[2]), hardware, os::Fd(STDIN_FILENO));
  }
  if (mode != "spares")
    throw Failure("muster-agent is started by Muster itself; see muster --help", exit_code::kBadInput);
  wire::rehearse_tls();
  os::serve_forks([&](os::Fd socket) { return serve_starter(Session::create(), hardware, std::move(socket)); });
  return 0;
}

}  // namespace
}  // namespace muster::agent

int main(int argc, char** argv) {
  // Without the libraries' exit handlers, which take a millisecond that the launcher would wait for.
  ::_exit(muster::run_main([&] { return muster::agent::run({argv + 1, argv + argc}); }));
}
