#include "launcher/agent/mpi_host.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "launcher/agent/ranks.hpp"
#include "launcher/os/machine.hpp"

namespace muster::agent {
namespace {

/// PMIx drops a name's domain and leading zeros, and two hosts can have one name, so the name alone will not do.
std::string unique_node_name() {
  std::string name = os::host_name();
  name.erase(std::find(name.begin(), name.end(), '.'), name.end());
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  name += "-";
  for (const char byte : os::random_bytes(10)) name += static_cast<char>('a' + (byte & 15));
  return name;
}

}  // namespace

MpiHost::MpiHost(os::EventLoop& loop, const Session& session, const hardware::Hardware& hardware)
    : loop_(loop), session_(session), hardware_(hardware), node_name_(unique_node_name()) {}

pmix_server::Server& MpiHost::server() {
  if (!server_) server_.emplace(*this, node_name_, session_.folder, hardware_.hwloc());
  return *server_;
}

void MpiHost::add_world(const wire::Launch& launch) {
  std::vector<pmix_server::LocalRank> ranks;
  for (const wire::Launch::Rank& rank : launch.ranks()) {
    ranks.push_back({rank.rank(), rank.program_number(), {rank.cpus().begin(), rank.cpus().end()}});
  }
  server().add_world(launch.world(), ranks, launch.crowded());
}

void MpiHost::take_answer(const wire::Answer& answer) {
  if (auto asker = unanswered_.extract(answer.id())) asker.mapped()(answer.answer());
}

void MpiHost::take_question(const wire::Question& question) {
  pmix_server::Server::fetch(question.question().fetch(), [this, id = question.id()](const mpi::Answer& answer) {
    wire::ToLeader message;
    message.mutable_answer()->set_id(id);
    *message.mutable_answer()->mutable_answer() = answer;
    leader_->send(message);
  });
}

void MpiHost::joined(const mpi::Process& process, mpi::Protocol protocol) {
  send_event(*leader_, process, wire::RankEvent::JOINED, protocol);
}

void MpiHost::finalized(const mpi::Process& process) { send_event(*leader_, process, wire::RankEvent::FINALIZED); }

void MpiHost::aborted(const mpi::Process& process, int code) {
  send_event(*leader_, process, wire::RankEvent::ABORTED, code);
}

void MpiHost::ask(mpi::Question question, pmix_server::OnAnswer on_answer) {
  if (question.has_spawn()) {
    // Open MPI passes its settings on to children, which may start on hosts that have no such folder.
    for (mpi::Spawn::Part& part : *question.mutable_spawn()->mutable_parts()) {
      auto& variables = *part.mutable_program()->mutable_environment();
      const auto is_ours = [&](const mpi::Entry& entry) { return entry.value().starts_with(session_.folder); };
      variables.erase(std::remove_if(variables.begin(), variables.end(), is_ours), variables.end());
    }
  }
  wire::ToLeader message;
  message.mutable_question()->set_id(next_question_);
  *message.mutable_question()->mutable_question() = std::move(question);
  unanswered_[next_question_++] = std::move(on_answer);
  leader_->send(message);
}

std::string MpiHost::topology_file() {
  const std::string path = session_.folder + "/topology.xml";
  // PMI-1 has no way to send a space.
  return !path.contains(' ') && (::access(path.c_str(), F_OK) == 0 || hardware_.save(path)) ? path : "";
}

void MpiHost::hint(const std::string& text) {
  wire::ToLeader message;
  message.set_hint(text);
  leader_->send(message);
}

}  // namespace muster::agent
