#include "launcher/pool/admin/settings.hpp"

// toml++ asserts things that bad input disproves, and with NDEBUG tells clang to assume them.
#define TOML_ASSERT(condition) static_assert(true)
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "launcher/classad/analysis.hpp"
#include "launcher/command_line/duration.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::pool {
namespace {

constexpr int64_t kMostCpus = 1 << 16;
constexpr int64_t kMostGpus = 1024;
constexpr int kMostHosts = 100'000;
constexpr size_t kMostDotsOnALine = 1000;

/// A mistake that knows its line.
struct Mistake : InputError {
  Mistake(const toml::source_region& place, const std::string& problem) : InputError(problem), line(place.begin.line) {}
  size_t line;
};

using Value = const toml::node&;
using Readers = std::map<std::string_view, std::function<void(Value)>>;

const toml::table& table_of(Value value) {
  if (!value.is_table()) throw InputError("it must be a table");
  return *value.as_table();
}

/// Gives an InputError the key's name and line.
void for_each_key(const toml::table& table, const std::function<void(std::string_view, Value)>& read) {
  for (const auto& [key, value] : table) {
    try {
      read(key.str(), value);
    } catch (const Mistake&) {
      throw;
    } catch (const InputError& error) {
      throw Mistake(key.source(), std::format("{}: {}", key.str(), error.what()));
    }
  }
}

void read_table(const toml::table& table, const Readers& readers) {
  for_each_key(table, [&](std::string_view key, Value value) {
    if (const auto reader = readers.find(lower_case(key)); reader != readers.end()) return reader->second(value);
    std::vector<std::string_view> names;
    for (const auto& [name, reader] : readers) names.push_back(name);
    const std::optional<std::string> meant = closest_word(key, names);
    throw InputError("there is no such setting here; " +
                     (meant ? "did you mean " + *meant + "?"
                            : "there are " + join(std::vector<std::string>(names.begin(), names.end()), ", ")));
  });
}

int whole(Value value, int64_t least, int64_t most = INT32_MAX) {
  const std::optional<int64_t> number = value.value_exact<int64_t>();
  if (number && *number >= least && *number <= most) return static_cast<int>(*number);
  throw InputError(std::format("it must be a whole number from {} to {}", least, most));
}

std::string text(Value value) {
  if (!value.is_string()) throw InputError("it must be text, in quotes");
  return value.as_string()->get();
}

bool flag(Value value) {
  if (!value.is_boolean()) throw InputError("it must be true or false");
  return value.as_boolean()->get();
}

std::vector<std::string> texts(Value value) {
  if (!value.is_array()) return {text(value)};
  std::vector<std::string> all;
  for (Value item : *value.as_array()) all.push_back(item.is_integer() ? std::to_string(whole(item, 0)) : text(item));
  return all;
}

int64_t seconds(Value value) {
  if (value.is_number()) return whole(value, 1);
  return std::chrono::ceil<std::chrono::seconds>(command_line::parse_duration(text(value))).count();
}

int64_t megabytes(Value value) {
  if (value.is_number()) return whole(value, 1);
  const std::string size = lower_case(text(value));
  char* rest = nullptr;
  const double number = std::strtod(size.c_str(), &rest);
  const std::string_view unit = trim(rest);
  const size_t power = unit.empty() ? 0 : std::string_view("mgt").find(unit[0]);
  const bool known = unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib";
  if (power > 2 || !known || !(number > 0 && number < INT32_MAX)) {
    throw InputError(std::format("\"{}\" is not a size; write it as \"512M\", \"64G\" or \"1.5T\"", text(value)));
  }
  return static_cast<int64_t>(std::ceil(std::ldexp(number, static_cast<int>(10 * power))));
}

std::string expression(Value value) {
  if (value.is_boolean()) return flag(value) ? "true" : "false";
  const auto parsed = classad::Expression::parse(text(value), classad::Escapes::kQuoteOnly);
  if (const std::optional<std::string> problem = classad::find_bad_call(parsed)) throw InputError(*problem);
  return parsed.text();
}

std::string attributes(Value table) {
  classad::Ad ad;
  for_each_key(table_of(table), [&](std::string_view name, Value value) {
    for (const std::string_view own :
         {"Machine", "Name", "Start", "Cpus", "Memory", "GPUs", "TotalCpus", "TotalMemory", "TotalGPUs"}) {
      if (equal_ignoring_case(name, own)) throw InputError("Muster sets this attribute, from the host's own settings");
    }
    if (value.is_integer()) return ad.set_integer(name, value.as_integer()->get());
    if (value.is_floating_point()) return ad.set_real(name, value.as_floating_point()->get());
    if (value.is_boolean()) return ad.set_boolean(name, flag(value));
    ad.set_string(name, join(texts(value), ","));
  });
  return ad.own_text();
}

std::string variable_names(Value value) {
  const std::vector<std::string> names = texts(value);
  for (const std::string& name : names) {
    const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (name.empty() || !std::ranges::all_of(name, is_plain))
      throw InputError(
          std::format(R"("{}" is not a variable's name; list them as in ["A_THREADS", "B_THREADS"])", name));
  }
  return join(names, ",");
}

void read_gpus(Value value, wire::HostSettings& host) {
  host.set_gpus_declared(true);
  if (!value.is_array()) {
    for (int id = 0, count = whole(value, 0, kMostGpus); id < count; ++id) host.add_gpus(std::to_string(id));
    return;
  }
  std::set<std::string> seen;
  for (const std::string& id : texts(value)) {
    if (words(id, ", \t\r\n") != std::vector<std::string_view>{id} || !seen.insert(id).second) {
      throw InputError(std::format("\"{}\" is not one GPU's id, or is there twice", id));
    }
    host.add_gpus(id);
  }
}

void read_hosts(const toml::table& block, wire::PoolSettings& settings, std::set<std::string>& names) {
  wire::HostSettings common;
  std::vector<rank_mapper::HostEntry> entries;
  read_table(block, {{"names", [&](Value v) { entries = rank_mapper::parse_host_mentions(join(texts(v), ",")); }},
                     {"cpus", [&](Value v) { common.set_cpus(whole(v, 1, kMostCpus)); }},
                     {"memory", [&](Value v) { common.set_memory_mb(megabytes(v)); }},
                     {"gpus", [&](Value v) { read_gpus(v, common); }},
                     {"slots", [&](Value v) { common.set_slots(whole(v, 1, kMostCpus)); }},
                     {"start", [&](Value v) { common.set_start(expression(v)); }},
                     {"parallel_only", [&](Value v) { common.set_parallel_only(flag(v)); }},
                     {"group", [&](Value v) { common.set_group(text(v)); }},
                     {"attributes", [&](Value v) { common.set_attributes(attributes(v)); }},
                     {"gpu_attributes", [&](Value v) { common.set_gpu_attributes(attributes(v)); }},
                     {"simulate", [&](Value v) { common.set_simulated(flag(v)); }}});
  const auto refuse = [&](const std::string& problem) { throw Mistake(block.source(), problem); };
  if (entries.empty()) refuse("these hosts have no names; add a line such as names = \"node[1-4]\"");
  if (settings.hosts_size() + entries.size() > kMostHosts)
    refuse(std::format("a pool has at most {} hosts", kMostHosts));
  for (const rank_mapper::HostEntry& entry : entries) {
    if (!names.insert(lower_case(entry.name)).second) refuse(entry.name + " is named twice");
    wire::HostSettings& host = *settings.add_hosts() = common;
    host.MergeFrom(settings_for_host(entry, common.simulated()));
    if (host.cpus() > 0 && host.slots() > host.cpus()) {
      refuse(std::format("{} cannot have {} slots of its {}", entry.name, host.slots(), count_of(host.cpus(), "CPU")));
    }
  }
}

void read_limits(Value table, wire::UserLimits& limits) {
  const auto share = [&](Value value) {
    limits.set_share(value.value<double>().value_or(0));
    if (!std::isnormal(limits.share()) || limits.share() < 0) throw InputError("it must be a number above 0");
  };
  read_table(table_of(table), {{"max_cpus", [&](Value v) { limits.set_max_cpus(whole(v, 1)); }},
                               {"max_running", [&](Value v) { limits.set_max_running(whole(v, 1)); }},
                               {"max_queued", [&](Value v) { limits.set_max_queued(whole(v, 1)); }},
                               {"share", share}});
}

wire::PoolSettings read_settings(const toml::table& file) {
  wire::PoolSettings settings;
  std::set<std::string> names;
  const toml::node* default_time = nullptr;
  const auto placement = [&](Value value) {
    settings.set_placement(lower_case(text(value)));
    if (std::set<std::string>{"spread", "distinct", "pack"}.contains(settings.placement())) return;
    throw InputError(std::format(R"("{}" is none of "spread", "distinct" and "pack")", text(value)));
  };
  const auto hosts = [&](Value value) {
    if (!value.is_array_of_tables()) throw InputError("start each block of hosts with [[hosts]]");
    for (Value block : *value.as_array()) read_hosts(table_of(block), settings, names);
  };
  const auto users = [&](Value value) {
    for_each_key(table_of(value), [&](std::string_view name, Value own) {
      read_limits(own, *settings.add_users());
      settings.mutable_users()->rbegin()->set_name(std::string(name));
    });
  };
  read_table(file,
             {{"placement", placement},
              {"default_run_time", [&](Value v) { settings.set_default_run_time_s(seconds(*(default_time = &v))); }},
              {"max_run_time", [&](Value v) { settings.set_max_run_time_s(seconds(v)); }},
              {"max_restarts", [&](Value v) { settings.set_max_restarts(whole(v, 0)); }},
              {"port", [&](Value v) { settings.set_port(whole(v, 1, UINT16_MAX)); }},
              {"thread_variables", [&](Value v) { settings.set_thread_variables(variable_names(v)); }},
              {"hosts", hosts},
              {"limits", [&](Value v) { read_limits(v, *settings.mutable_everyone()); }},
              {"users", users}});
  if (settings.hosts().empty())
    throw Mistake(file.source(), "there are no hosts; add [[hosts]] and names = \"node[1-4]\"");
  if (default_time != nullptr && settings.max_run_time_s() > 0 &&
      settings.default_run_time_s() > settings.max_run_time_s()) {
    throw Mistake(default_time->source(), "default_run_time is longer than max_run_time");
  }
  for (wire::UserLimits& user : *settings.mutable_users()) {
    wire::UserLimits merged = settings.everyone();
    merged.MergeFrom(user);
    user = merged;
  }
  return settings;
}

}  // namespace

wire::PoolSettings parse_settings(std::string_view text, const std::string& path) {
  std::string lines;
  for (const std::string_view line : split(text_of_file(text, path), '\n')) {
    // toml++ bounds the nesting of values, and not that of dotted keys.
    if (static_cast<size_t>(std::ranges::count(line.substr(0, line.find('=')), '.')) > kMostDotsOnALine) {
      throw InputError(std::format("{}: a key is nested more than {} deep", path, kMostDotsOnALine));
    }
    lines.append(line.substr(0, line.find_last_not_of('\r') + 1)).push_back('\n');
  }
  std::ranges::replace(lines, '\r', '\n');
  try {
    // toml++ 3.3 has undefined behaviour at letters such as é outside a string, so a copy without them goes first.
    std::string ascii;
    for (const unsigned char byte : lines)
      ascii += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : std::format("?{:x}", byte);
    if (ascii != lines) std::ignore = toml::parse(ascii);
    wire::PoolSettings settings = read_settings(toml::parse(lines));
    settings.set_source(path);
    return settings;
  } catch (const toml::parse_error& error) {
    throw InputError(std::format("{}:{}: this is not TOML: {}", path, error.source().begin.line, error.description()));
  } catch (const Mistake& mistake) {
    throw InputError(std::format("{}:{}: {}", path, std::max<size_t>(mistake.line, 1), mistake.what()));
  }
}

}  // namespace muster::pool
