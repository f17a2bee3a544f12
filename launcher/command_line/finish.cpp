#include <algorithm>
#include <format>
#include <unordered_map>
#include <utility>

#include "launcher/command_line/draft.hpp"
#include "launcher/command_line/placement.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

using rank_mapper::HostEntry;
using rank_mapper::MapRequest;
using Hosts = std::vector<HostEntry>;

using HostsByName = std::unordered_map<std::string, HostEntry>;

HostsByName index_by_name(const Hosts& mentions) {
  HostsByName known;
  for (const HostEntry& entry : rank_mapper::merge_hosts(mentions)) known.emplace(lower_case(entry.name), entry);
  return known;
}

/// With both, -H picks from the host file, and a bare name keeps the slots that the file gives it.
Hosts pick_from_file(const Hosts& listed, const HostsByName& known) {
  Hosts picked;
  for (const HostEntry& wanted : rank_mapper::merge_hosts(listed)) {
    const auto found = known.find(lower_case(wanted.name));
    if (found == known.end()) {
      throw InputError(
          std::format("-H names {}, which is not in the host file: add it there, or drop the host file", wanted.name));
    }
    HostEntry& entry = picked.emplace_back(found->second);
    if (!wanted.user.empty()) entry.user = wanted.user;
    if (wanted.bare) continue;
    entry.slots = wanted.slots;
    entry.bare = false;
  }
  return picked;
}

/// Hydra reads a name that follows itself as more slots of one turn.
Hosts join_neighbours(const Hosts& mentions) {
  Hosts joined;
  for (const HostEntry& mention : mentions) {
    if (joined.empty() || joined.back().name != mention.name) {
      joined.push_back(mention);
    } else {
      joined.back() = rank_mapper::merge_hosts(Hosts{joined.back(), mention}).front();
    }
  }
  return joined;
}

Hosts hosts_of(const ProgramDraft& program, const HostsByName& job_file, const Draft& draft, bool sequential) {
  const MapRequest& mapping = draft.request.mapping;
  Hosts hosts = program.listed_hosts.empty() ? program.file_hosts : program.listed_hosts;
  if (!program.listed_hosts.empty() && !program.file_hosts.empty()) {
    hosts = pick_from_file(hosts, index_by_name(program.file_hosts));
  } else if (!program.listed_hosts.empty() && !job_file.empty()) {
    hosts = pick_from_file(hosts, job_file);
  }
  const bool hydra = draft.dialect == Dialect::kHydra;
  if (hydra) hosts = join_neighbours(hosts);
  for (HostEntry& host : hosts) {
    if (sequential) {
      host.slots = 1;
      host.bare = false;
    } else if (mapping.ranks_per_host && (hydra || (host.bare && host.slots))) {
      host.slots = mapping.ranks_per_host;
    } else if (host.bare && mapping.ranks_per_part) {
      host.slots.reset();
    } else if (hydra) {
      host.slots = host.slots.value_or(1);
    }
  }
  return hosts;
}

/// A rank file names the job's hosts, unless it counts through those named elsewhere.
Hosts hosts_of_rank_file(const MapRequest& mapping) {
  Hosts hosts;
  for (const rank_mapper::RankFileEntry& entry : mapping.rank_file) {
    if (entry.host_number) return {};
    hosts.push_back({.name = entry.host});
  }
  hosts = rank_mapper::merge_hosts(hosts);
  for (HostEntry& host : hosts) host = {.name = host.name, .bare = true};
  return hosts;
}

void settle_hosts(Draft& draft, bool sequential) {
  MapRequest& mapping = draft.request.mapping;
  const auto names_hosts = [](const ProgramDraft& program) {
    return !program.listed_hosts.empty() || !program.file_hosts.empty();
  };
  if (const auto& file = draft.default_host_file; file && std::ranges::none_of(draft.programs, names_hosts)) {
    blame(file->source, [&] { draft.programs.front().file_hosts = draft.read_host_file(file->value); });
  }
  // Hosts that come before the first program are the whole job's, unless a later program names its own.
  const bool for_each_program = std::ranges::any_of(std::span(draft.programs).subspan(1), names_hosts);
  const HostsByName job_file = for_each_program ? index_by_name(draft.programs.front().file_hosts) : HostsByName();
  Hosts all;
  for (const ProgramDraft& program : draft.programs) {
    const Hosts hosts = hosts_of(program, job_file, draft, sequential);
    all.insert(all.end(), hosts.begin(), hosts.end());
    mapping.programs.push_back({program.ranks, for_each_program ? hosts : Hosts()});
  }
  const auto only_picks = [](const ProgramDraft& program) { return program.file_hosts.empty(); };
  if (const Hosts& file = draft.programs.front().file_hosts;
      for_each_program && !file.empty() && std::ranges::all_of(std::span(draft.programs).subspan(1), only_picks)) {
    all = file;
  }
  if (mapping.dealing == rank_mapper::Dealing::kTurns) mapping.turns = all;
  draft.request.hosts = all.empty() ? hosts_of_rank_file(mapping) : rank_mapper::merge_hosts(all);
}

bool inherits(const Scope& scope, const std::string& name) {
  // Even a job that passes nothing on has what a login would give it.
  return !scope.inherited || scope.inherited->contains(name) || is_one_of(name, "PATH HOME USER LOGNAME");
}

void add_prefixes(Draft& draft) {
  for (const std::string& prefix : draft.prefixes) {
    for (const auto& [name, folders] :
         {std::pair("PATH", prefix + "/bin"), std::pair("LD_LIBRARY_PATH", prefix + "/lib:" + prefix + "/lib64")}) {
      std::string& value = draft.request.environment[name];
      value = value.empty() ? folders : std::format("{}:{}", folders, value);
      if (!draft.job.variables.contains(name)) draft.request.chosen_variables.emplace_back(name);
      draft.job.variables[name] = value;
    }
  }
}

void settle_programs(Draft& draft) {
  LaunchRequest& request = draft.request;
  if (draft.programs.size() == 1) {
    for (auto& [name, value] : std::exchange(draft.program().variables, {})) draft.job.variables[name] = value;
  }
  const auto passes = [&](const ProgramDraft& program, const std::string& name) {
    return program.inherited ? inherits(program, name) : inherits(draft.job, name);
  };
  for (const auto& [name, value] : draft.caller.environment) {
    const auto takes = [&, &variable = name](const ProgramDraft& program) { return passes(program, variable); };
    if (std::ranges::all_of(draft.programs, takes)) {
      request.environment.emplace_hint(request.environment.end(), name, value);
    } else if (!draft.job.variables.contains(name)) {
      for (ProgramDraft& program : draft.programs) {
        if (takes(program)) program.variables.emplace(name, value);
      }
    }
  }
  for (const auto& [name, value] : draft.job.variables) {
    request.environment[name] = value;
    request.chosen_variables.push_back(name);
  }
  add_prefixes(draft);
  const std::string& job_folder = draft.job.folder.empty() ? draft.caller.folder : draft.job.folder;
  for (ProgramDraft& program : draft.programs) {
    request.programs.push_back({std::move(program.arguments), program.folder.empty() ? job_folder : program.folder,
                                std::move(program.variables)});
  }
}

void check_rank_counts(const Draft& draft, bool sequential) {
  const MapRequest& mapping = draft.request.mapping;
  int64_t total = 0;
  for (const rank_mapper::ProgramShape& program : mapping.programs) {
    const size_t number = &program - mapping.programs.data();
    // With no count a program takes every slot, and would leave none for those after it.
    if (!program.ranks && program.hosts.empty() && number + 1 < mapping.programs.size() && !mapping.ranks_per_host &&
        !mapping.ranks_per_part && draft.dialect != Dialect::kHydra) {
      throw InputError(std::format("{} has no rank count: with several programs, put -n before each",
                                   draft.programs[number].arguments.front()));
    }
    total += program.ranks.value_or(0);
    if (program.ranks && program.ranks < mapping.host_count && mapping.programs.size() == 1) {
      throw InputError(
          std::format("-n {} is too few for -N {}: each host needs a rank", *program.ranks, *mapping.host_count));
    }
  }
  if (sequential && !mapping.turns.empty() && total > std::ssize(mapping.turns) && !mapping.oversubscribe) {
    throw InputError(std::format("seq needs a line for each of {}, but the host list has {}", count_of(total, "rank"),
                                 mapping.turns.size()));
  }
  const bool total_known = std::ranges::all_of(mapping.programs, [](const auto& program) { return !!program.ranks; });
  if (total_known && draft.request.input_rank >= total) {
    throw InputError(
        std::format("--stdin: there is no rank {} in a job of {}", *draft.request.input_rank, count_of(total, "rank")));
  }
}

}  // namespace

LaunchRequest finish(Draft draft) {
  if (!draft.request.reply.empty()) return {.reply = std::move(draft.request.reply)};
  for (const ProgramDraft& program : draft.programs) {
    const std::string name = program.arguments.empty() ? "" : program.arguments.front();
    // Word processors and web pages turn - and -- into these.
    if (name.starts_with("\u2013") || name.starts_with("\u2014") || name.starts_with("\u2212")) {
      throw InputError(std::format("'{}' starts with a typesetter's dash; type a plain - or --", name));
    }
    if (!name.empty()) continue;
    throw InputError(draft.programs.size() > 1
                         ? "a program is missing beside ':', which separates the programs of one world"
                         : std::format("name a program to run, as in '{} -n 4 ./program'",
                                       draft.dialect == Dialect::kRun ? "muster run" : "mpirun"));
  }
  if (draft.request.json && !draft.request.dry_run) throw InputError("--json shows a dry run: add --dry-run");
  const bool sequential = settle_placement(draft);
  settle_hosts(draft, sequential);
  check_rank_counts(draft, sequential);
  settle_programs(draft);
  return std::move(draft.request);
}

}  // namespace muster::command_line
