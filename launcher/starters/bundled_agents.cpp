#include "launcher/starters/bundled_agents.hpp"

#include "launcher/os/failure.hpp"

namespace muster::starters {
namespace {

constexpr const char* kRunCached = R"(exec "$HOME/.cache/muster/unpacked/$0/libexec/muster/muster-agent" "$@")";

// Hosts that share a home may unpack at once. The first to rename its folder wins.
constexpr const char* kUnpack =
    R"(umask 077 && d=$HOME/.cache/muster/unpacked && mkdir -p "$d" && t=$(mktemp -d "$d/part.XXXXXX") && )"
    R"(tar -xzf - -C "$t" && { mv -T "$t" "$d/$0" || test -d "$d/$0"; }; code=$?; rm -rf "$t"; exit $code)";

}  // namespace

bool lacks_command(const ssh::RemoteResult& result) {
  // csh exits with 1.
  return result.failure.empty() &&
         (result.exit_code == exit_code::kNotFound || result.errors.contains("Command not found"));
}

void BundledAgents::start(ssh::RemoteCommand agent, const OnEnd& on_end) {
  try {
    if (!bundle_) bundle_ = os::make_bundle();
  } catch (const Failure& failure) {
    return on_end({.failure = agent.host + " lacks Muster, and it cannot be sent there: " + failure.what()});
  }
  agent.arguments[0] = bundle_->id;
  agent.arguments.insert(agent.arguments.begin(), {"/bin/sh", "-c", kRunCached});
  run(agent, [this, agent, on_end](const ssh::RemoteResult& cached) {
    if (!lacks_command(cached)) return on_end(cached);
    run({agent.host, agent.user, {"/bin/sh", "-c", kUnpack, bundle_->id}, os::read_file(bundle_->path)},
        [this, agent, on_end](const ssh::RemoteResult& unpacked) {
          if (!unpacked.failure.empty() || unpacked.exit_code != 0) return on_end(unpacked);
          run(agent, on_end);
        });
  });
}

void BundledAgents::run(ssh::RemoteCommand command, OnEnd on_end) {
  commands_.emplace_back(loop_, std::vector{std::move(command)},
                         [on_end = std::move(on_end)](size_t, const ssh::RemoteResult& result) { on_end(result); });
}

}  // namespace muster::starters
