#include "launcher/leader/leader.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "launcher/accounting/attributes.hpp"
#include "launcher/os/failure.hpp"
#include "launcher/os/process.hpp"

namespace muster::leader {
namespace {

using std::chrono::seconds;

/// How long a silent host or a stuck reader is waited for, in a hurry.
constexpr seconds kHurriedWait{2};
/// How long a slow host may put off the end of the others' ranks.
constexpr seconds kLongestStandBy{1};
/// Beyond the grace time. An agent gives up on unkillable processes after 10 s.
constexpr seconds kLongestClearing{15};

std::vector<int> signals_to_handle() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::vector<int> signals = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
  if (!os::is_ignored(SIGHUP)) signals.push_back(SIGHUP);  // As nohup asks.
  return signals;
}

}  // namespace

Leader::Leader(os::EventLoop& loop, std::vector<rank_mapper::MapHost> hosts, Settings settings)
    : loop_(loop),
      settings_(std::move(settings)),
      expected_agents_(hosts.size()),
      signals_(loop, signals_to_handle(), [this](int signal) { take_signal(signal); }),
      outputs_(loop, [this](const std::string& destination, int error) { take_output_error(destination, error); }),
      time_limit_(loop),
      answer_deadline_(loop),
      end_deadline_(loop),
      flush_deadline_(loop) {
  constexpr size_t kOwnDescriptors = 1024;
  os::allow_open_files(4 * hosts.size() + kOwnDescriptors);
  gathering_.emplace(loop, std::move(hosts), settings_.interface,
                     Gathering::Callbacks{
                         [this](Hosts ready) { take_hosts(std::move(ready)); },
                         [this](const std::string& why) { abandon(wire::Result::LOST, exit_code::kCouldNotRun, why); },
                         [this](const std::string& text) { notice(text); }});
}

void Leader::adopt(std::unique_ptr<wire::Link> link) {
  if (phase_ == Phase::kGathering) gathering_->adopt(std::move(link));
}

void Leader::agent_ended(size_t index, const std::string& why) {
  if (phase_ == Phase::kGathering) gathering_->agent_ended(index, why);
}

void Leader::stop(const std::string& reason) {
  abandon(wire::Result::STOPPED, exit_code::kCouldNotRun, reason);
  hurry();
}

wire::Result Leader::run() {
  loop_.run();
  return result_;
}

void Leader::take_hosts(Hosts hosts) {
  if (phase_ != Phase::kGathering) return;
  phase_ = Phase::kRunning;
  hosts_ = std::move(hosts);
  agents_.assign(hosts_.size(), AgentPhase::kRunning);
  linked_agents_ = hosts_.size();
  std::vector<rank_mapper::MapHost> facts;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    facts.push_back(hosts_[host].facts);
    hosts_[host].link->receive<wire::ToLeader>([this, host](wire::ToLeader& message) { take(host, message); },
                                               [this, host](const std::string& fault) { take_close(host, fault); });
  }
  step(count_of(std::ssize(hosts_), "host") + " ready");
  try {
    std::optional<Plan> plan = settings_.make_plan(facts);
    if (!plan) return end_everywhere({});
    tree_.emplace(hosts_, *plan, [this](const std::string& text) { step(text); });
    plan->shipment ? send_files(std::move(*plan)) : launch(std::move(*plan));
  } catch (const std::exception& error) {
    abandon(wire::Result::HOLD, exit_code_of(error), error.what());
  }
}

void Leader::send_files(Plan plan) {
  const auto ending = [this]() -> staging::Ending {
    if (abandoned_) return {result_.outcome() != wire::Result::ENDED, result_.exit_code()};
    return {false, job_->monitor().failure() ? job_->monitor().failure()->exit_code : 0};
  };
  const FileTransfers::Callbacks callbacks{
      [this](Plan staged) { launch(std::move(staged)); },
      [this](const std::string& why) { abandon(wire::Result::HOLD, exit_code::kCouldNotRun, why); },
      [this](const std::string& text) { notice(text); }, ending};
  files_.emplace(loop_, hosts_, *tree_, std::move(plan), settings_, callbacks).start();
}

void Leader::launch(Plan plan) {
  try {
    const RunningJob::Callbacks callbacks{
        [this] { take_end_of_ranks(); },
        [this](const std::string& why) { abandon(wire::Result::ENDED, exit_code::kCouldNotRun, why); },
        [this](const std::string& text) { notice(text); }, [this](const std::string& text) { step(text); }};
    job_.emplace(loop_, hosts_, *tree_, std::move(plan), settings_, outputs_, callbacks).launch();
  } catch (const std::exception& error) {
    return abandon(wire::Result::HOLD, exit_code_of(error), error.what());
  }
  if (!settings_.time_limit) return;
  time_limit_.start(*settings_.time_limit, [this] {
    abandon(
        wire::Result::ENDED, exit_code::kTimeLimit,
        std::format("the job reached its time limit of {:g} s{}",
                    std::chrono::duration<double>(*settings_.time_limit).count(), job_->monitor().describe_standing()));
    hurry();
  });
}

void Leader::take(size_t host, wire::ToLeader& message) {
  if (message.has_failure()) {
    const std::string text = hosts_[host].facts.name + ": " + message.failure();
    if (abandoned_ || agents_[host] != AgentPhase::kRunning) return notice(text);
    take_loss(host, text, true);
  } else if (message.has_over_memory()) {
    if (phase_ != Phase::kRunning) return;
    result_.set_hold_code(accounting::kOverMemoryHoldCode);
    abandon(wire::Result::HOLD, exit_code::kCouldNotRun, hosts_[host].facts.name + ": " + message.over_memory());
  } else if (message.has_ending()) {
    agents_[host] = std::max(agents_[host], AgentPhase::kEnding);
    if (phase_ == Phase::kStandingBy && ++agents_standing_by_ == hosts_.size()) end_everywhere(settings_.grace);
  } else if (message.has_done()) {
    agents_[host] = AgentPhase::kDone;
    accounting::add_host(std::move(*message.mutable_done()), hosts_[host].facts.name, *result_.mutable_usage());
    ::shutdown(hosts_[host].link->socket(), SHUT_WR);
  } else if (message.has_tree()) {
    tree_->take(host, message.tree());
  } else if (message.has_transfer() && files_) {
    // Outputs may take any time, as long as they keep coming.
    if (phase_ == Phase::kEnding && end_deadline_.running()) set_end_deadline(settings_.grace);
    files_->take(host, message.transfer());
  } else if (job_) {
    const wire::Usage& call = message.call().request().result().usage();
    if (accounting::cpu_seconds(call) > accounting::cpu_seconds(costliest_call_)) costliest_call_ = call;
    job_->take(host, message);
  }
}

void Leader::take_close(size_t host, const std::string& fault) {
  // Even after its ranks have ended well, a host that is lost may take output with it.
  if (agents_[host] != AgentPhase::kDone) take_loss(host, describe_loss(hosts_[host].facts.name, fault), fault.empty());
  forget_agent(host);
}

/// Ranks give up when their peers go down with a host, and may be heard from before the host's link closes.
void Leader::take_loss(size_t host, const std::string& why, bool sudden) {
  if (abandoned_) return;
  const bool explains_failure = has_failed_rank() && sudden && agents_[host] == AgentPhase::kRunning &&
                                job_->monitor().failure()->kind < RankFailure::Kind::kCrash;
  if (has_failed_rank() && !explains_failure) return notice(why);
  end_for(wire::Result::LOST, exit_code::kCouldNotRun, why);
}

void Leader::forget_agent(size_t host) {
  hosts_[host].link.reset();
  if (files_) files_->lose(host);
  if (--linked_agents_ == 0) finish();
}

/// A rank that dies because we ended its peer on a quicker host must not take the blame. So every agent first notes
/// which ranks are still alive, and only then is any signalled.
void Leader::take_end_of_ranks() {
  if (phase_ != Phase::kRunning) return;
  if (!has_failed_rank()) time_limit_.cancel();  // The job has met it, however slow its reader is.
  if (!has_failed_rank() || hosts_.size() == 1) return end_everywhere(settings_.grace);
  phase_ = Phase::kStandingBy;
  wire::ToAgent message;
  message.set_stand_by(true);
  send_to_all(hosts_, message);
  end_deadline_.start(kLongestStandBy, [this] { end_everywhere(settings_.grace); });
}

void Leader::take_signal(int signal) {
  if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGCONT) return send_signal(signal);
  if (signal == SIGTSTP) {
    send_signal(SIGSTOP);
    ::raise(SIGSTOP);
    return;
  }
  abandon(wire::Result::STOPPED, exit_code::kSignalBase + signal,
          "the job was ended by " + os::describe_signal(signal));
  // A second Ctrl-C means now. Schedulers and `timeout` send SIGTERM twice without meaning that.
  if (signal == SIGINT && std::exchange(interrupted_, true)) end_everywhere({});
  hurry();
}

void Leader::take_output_error(const std::string& destination, int error) {
  // Like any program whose reader has had enough, it ends without a word.
  if (error == EPIPE) return abandon(wire::Result::ENDED, exit_code::kSignalBase + SIGPIPE, "");
  const std::string why = std::format("cannot write to {}: {}", destination, error_text(error));
  if (abandoned_ || has_failed_rank()) return notice(why);
  end_for(wire::Result::HOLD, exit_code::kCouldNotRun, why);
}

void Leader::send_signal(int signal) {
  wire::ToAgent message;
  message.set_signal(signal);
  send_to_all(hosts_, message);
}

void Leader::notice(const std::string& text) {
  constexpr int kMostNotesKept = 20;
  if (result_.notes_size() < kMostNotesKept) {
    result_.add_notes(text);
    if (settings_.on_note) settings_.on_note(text);
  }
  tell(text);
}

void Leader::step(const std::string& text) {
  const std::chrono::duration<double, std::milli> elapsed = os::Clock::now() - started_;
  if (settings_.verbose) tell(std::format("{:7.1f} ms  {}", elapsed.count(), text));
}

void Leader::tell(const std::string& text) {
  if (!settings_.messages || text.empty()) return;
  try {
    streams::Outputs::write(outputs_.open(*settings_.messages),
                            {.writer = -1, .data = std::format("muster: {}\n", text)});
  } catch (const Failure&) {
    settings_.messages.reset();  // The result still carries it.
  }
}

void Leader::abandon(wire::Result::Outcome outcome, int exit_code, const std::string& reason) {
  if (!abandoned_ && !has_failed_rank()) end_for(outcome, exit_code, reason);
}

void Leader::end_for(wire::Result::Outcome outcome, int exit_code, const std::string& reason) {
  abandoned_ = true;
  result_.set_outcome(outcome);
  result_.set_exit_code(exit_code);
  result_.set_reason(reason);
  if (phase_ >= Phase::kFlushing) return;
  if (linked_agents_ > 0) return end_everywhere(settings_.grace);
  // Agents that have no job yet end when their links close.
  finish();
}

void Leader::end_everywhere(std::chrono::milliseconds grace) {
  if (phase_ >= Phase::kFlushing) return;
  if (std::exchange(phase_, Phase::kEnding) < Phase::kEnding && job_) step("ending the job");
  if (tree_) tree_->stop();
  const bool orderly = !abandoned_ && !has_failed_rank();
  wire::ToAgent message;
  message.mutable_end()->set_signal(settings_.end_signal);
  message.mutable_end()->set_grace_ms(grace.count());
  message.mutable_end()->set_orderly(orderly);
  send_to_all(hosts_, message);
  // After an orderly end, a slow reader may rightly keep the agents for any time.
  if (!orderly) set_end_deadline(grace);
  if (files_) files_->end(interrupted_ && grace.count() == 0);
}

void Leader::set_end_deadline(std::chrono::milliseconds grace) {
  end_deadline_.start(grace + kLongestClearing, [this] { drop_agents(AgentPhase::kEnding); });
}

void Leader::hurry() {
  if (!answer_deadline_.running()) answer_deadline_.start(kHurriedWait, [this] { drop_agents(AgentPhase::kRunning); });
  if (phase_ >= Phase::kFlushing && !flush_deadline_.running())
    flush_deadline_.start(kHurriedWait / 2, [this] {
      if (phase_ == Phase::kFlushing)
        notice("the last of the output was dropped, because its reader did not take it in time");
      report();
    });
  hurried_ = true;
}

/// Gives up on the agents that have come no further than `stuck_in`.
void Leader::drop_agents(AgentPhase stuck_in) {
  for (size_t host = 0; host < hosts_.size(); ++host) {
    if (!hosts_[host].link || agents_[host] > stuck_in) continue;
    notice(
        std::format("{} does not answer; it ends its own ranks once it finds the link gone", hosts_[host].facts.name));
    forget_agent(host);
  }
  if (stuck_in != AgentPhase::kEnding) return;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    if (hosts_[host].link) forget_agent(host);
  }
}

void Leader::finish() {
  if (phase_ >= Phase::kFlushing) return;
  phase_ = Phase::kFlushing;
  end_deadline_.cancel();
  step("nothing left on any host");
  if (!abandoned_ && has_failed_rank()) {
    result_.set_exit_code(job_->monitor().failure()->exit_code);
    result_.set_signal(job_->monitor().failure()->signal);
    if (!settings_.quiet || job_->monitor().failure()->kind == RankFailure::Kind::kNotStarted) {
      result_.set_reason(job_->failure_report());
    }
  } else if (!abandoned_ && job_) {
    job_->warn_of_separate_worlds();
  }
  if (files_) files_->amend(result_);
  // The last of the output can still fail, so the report comes after it.
  outputs_.flush([this] { report(); });
  if (hurried_) hurry();
}

void Leader::report() {
  if (std::exchange(phase_, Phase::kReporting) == Phase::kReporting) return loop_.stop();
  flush_deadline_.cancel();
  tell(result_.reason());
  accounting::adopt_ranks_of_call(costliest_call_, *result_.mutable_usage());
  accounting::keep_ranks(*result_.mutable_usage(), accounting::kMostRanksKept);
  if (settings_.describe_usage && result_.usage().rank_count() > 0) tell(settings_.describe_usage(result_.usage()));
  outputs_.flush([this] { loop_.stop(); });
  if (hurried_) hurry();
}

}  // namespace muster::leader
