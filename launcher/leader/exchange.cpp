#include "launcher/leader/exchange.hpp"

#include <algorithm>
#include <format>

namespace muster::leader {

void send_answer(const Hosts& hosts, const Asker& asker, const mpi::Answer& answer) {
  wire::ToAgent message;
  message.mutable_answer()->set_id(asker.question);
  *message.mutable_answer()->mutable_answer() = answer;
  hosts[asker.host].send(message);
}

mpi::Answer refusal() {
  mpi::Answer answer;
  answer.set_failed(true);
  return answer;
}

void Exchange::take(const Asker& asker, const mpi::Question& question) {
  if (question.has_gather()) return gather(asker, question.gather());
  if (question.has_fetch()) return fetch(asker, question);
  if (question.has_publish()) return publish(asker, question.publish());
  if (question.has_lookup()) return lookup(asker, question.lookup());
  size_t removed = 0;
  for (const std::string& name : question.unpublish().names()) removed += names_.erase(name);
  send_answer(hosts_, asker, removed > 0 ? mpi::Answer() : refusal());
}

void Exchange::take(const wire::Answer& answer) {
  if (const auto asker = fetches_.extract(answer.id())) send_answer(hosts_, asker.mapped(), answer.answer());
}

bool Exchange::exists(const mpi::Process& process) const {
  return process.world() < monitor_.world_count() &&
         process.rank() < static_cast<int>(monitor_.ranks(process.world()).size());
}

void Exchange::gather(const Asker& asker, const mpi::Gather& gather) {
  std::set<std::pair<uint32_t, int>> members;
  for (const mpi::Process& member : gather.members()) {
    if (!exists(member)) return send_answer(hosts_, asker, refusal());
    members.emplace(member.world(), member.rank());
  }
  std::string key = gather.tag();
  for (const auto& [world, rank] : members) key += std::format(" {}.{}", world, rank);
  Gather& open = gathers_[key];
  if (open.hosts.empty()) {
    std::set<uint32_t> hosts;
    for (const auto& [world, rank] : members) {
      const std::span ranks(monitor_.ranks(world));
      for (const RankState& state : rank < 0 ? ranks : ranks.subspan(rank, 1)) hosts.insert(state.host);
    }
    open.host_count = hosts.size();
  }
  open.hosts.push_back(asker.host);
  open.questions.push_back(asker.question);
  open.data += gather.data();
  if (open.hosts.size() < open.host_count) return;
  wire::ToAgent common;
  mpi::Answer& answer = *common.mutable_answer()->mutable_answer();
  answer.set_data(std::move(open.data));
  answer.set_number(next_number_++);
  tree_.send(open.hosts, std::move(common),
             [&](size_t index, wire::ToAgent& message) { message.mutable_answer()->set_id(open.questions[index]); });
  gathers_.erase(key);
}

void Exchange::fetch(const Asker& asker, const mpi::Question& question) {
  const mpi::Process& owner = question.fetch();
  if (!exists(owner)) return send_answer(hosts_, asker, refusal());
  wire::ToAgent message;
  message.mutable_question()->set_id(next_number_);
  *message.mutable_question()->mutable_question() = question;
  fetches_[next_number_++] = asker;
  hosts_[monitor_.ranks(owner.world())[std::max(owner.rank(), 0)].host].send(message);
}

void Exchange::publish(const Asker& asker, const mpi::Publish& publish) {
  for (const mpi::Entry& entry : publish.entries()) {
    if (!publish.once() && names_.contains(entry.name())) return send_answer(hosts_, asker, refusal());
  }
  for (const mpi::Entry& entry : publish.entries()) names_[entry.name()] = {entry, publish.once()};
  send_answer(hosts_, asker, {});
  lookups_.remove_if([this](const Lookup& waiting) { return answer_if_published(waiting.asker, waiting.wanted); });
}

void Exchange::lookup(const Asker& asker, const mpi::Lookup& wanted) {
  if (answer_if_published(asker, wanted)) return;
  if (!wanted.wait()) return send_answer(hosts_, asker, refusal());
  const auto waiting = lookups_.emplace(lookups_.end(), loop_);
  waiting->asker = asker;
  waiting->wanted = wanted;
  if (wanted.timeout_s() == 0) return;
  waiting->deadline.start(std::chrono::seconds(wanted.timeout_s()), [this, waiting] {
    send_answer(hosts_, waiting->asker, refusal());
    lookups_.erase(waiting);
  });
}

bool Exchange::answer_if_published(const Asker& asker, const mpi::Lookup& wanted) {
  mpi::Answer answer;
  for (const std::string& name : wanted.names()) {
    const auto found = names_.find(name);
    if (found == names_.end()) return false;
    *answer.add_entries() = found->second.entry;
  }
  for (const std::string& name : wanted.names()) {
    if (names_[name].once) names_.erase(name);
  }
  send_answer(hosts_, asker, answer);
  return true;
}

}  // namespace muster::leader
