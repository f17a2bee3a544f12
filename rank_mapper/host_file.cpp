#include "rank_mapper/host_file.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

/// "node1 : 2  slots = 4" becomes "node1:2  slots=4".
std::string close_up(std::string_view line) {
  std::string closed;
  for (const std::string_view word : words(line)) {
    const bool joins = closed.ends_with('=') || (closed.ends_with(':') && !closed.ends_with("::")) ||
                       word.starts_with('=') || word.starts_with(':');
    if (!closed.empty() && !joins) closed += ' ';
    closed += word;
  }
  return closed;
}

void apply_setting(std::string_view setting, HostEntry& line) {
  static constexpr std::array<std::string_view, 3> kKeys = {"slots", "max-slots", "user"};
  const size_t equals = setting.find('=');
  std::string key = lower_case(setting.substr(0, equals));
  std::ranges::replace(key, '_', '-');
  const std::string_view value = setting.substr(equals + 1);
  if (key == "slots" || key == "cpu" || key == "count") {
    line.slots = value == "0" ? 0 : parse_count(value, key);
  } else if (key == "max-slots" || key == "slots-max" || key == "max-cpu" || key == "max-count") {
    line.max_slots = parse_count(value, key);
  } else if (key == "user" || key == "username" || key == "user-name") {
    line.user = value;
  } else if (key == "port") {
    throw InputError("port= cannot be honoured: set the host's Port in ~/.ssh/config");
  } else {
    const auto meant = closest_word(key, kKeys);
    throw InputError(
        std::format("'{}' cannot be honoured: {}", setting,
                    meant ? "did you mean " + *meant + "=?" : "a host takes slots=, max-slots= and user="));
  }
}

std::vector<HostEntry> parse_line(std::string_view text) {
  const std::string closed = close_up(text.substr(0, text.find('#')));
  std::vector<std::string_view> parts = words(closed);
  // Grid Engine follows the count with a queue and a range of processors.
  if (parts.size() == 4 && parse_integer(parts[1]) && parts[2].contains('@')) parts.resize(2);

  HostEntry line;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (part.contains('=')) {
      apply_setting(part, line);
    } else if (parse_integer(part)) {
      line.slots = parse_count(part, "the slot count");
    } else {
      throw InputError(std::format("unexpected '{}': write one host on each line, as in 'node1 slots=4'", part));
    }
  }
  // slots=0 is how people keep ranks off a head node.
  if (line.slots == 0) return {};
  std::vector<HostEntry> hosts = parse_host_mentions(parts.front());
  if (!line.user.empty()) check_account(line.user, std::format("{}@{}", line.user, parts.front()));
  for (HostEntry& host : hosts) {
    if (!host.bare && line.slots) throw InputError(std::format("{} has two slot counts: keep one", host.name));
    if (host.bare) host.slots = line.slots ? line.slots : line.max_slots;
    if (!line.user.empty()) host.user = line.user;
    host.bare = !host.slots;
    host.max_slots = line.max_slots;
    if (host.max_slots && host.slots > host.max_slots) {
      throw InputError(
          std::format("{} has slots={}, more than its max-slots={}", host.name, *host.slots, *host.max_slots));
    }
  }
  return hosts;
}

}  // namespace

std::vector<HostEntry> parse_host_file(std::string_view text, std::string_view file_name) {
  std::vector<HostEntry> mentions;
  for_each_line(text, file_name, [&](std::string_view line) {
    std::ranges::move(parse_line(line), std::back_inserter(mentions));
    if (mentions.size() > kMaxHostNames) throw InputError(std::format("more than {} host names", kMaxHostNames));
  });
  if (mentions.empty()) throw InputError(std::format("{} names no hosts: write one on each line", file_name));
  return mentions;
}

}  // namespace muster::rank_mapper
