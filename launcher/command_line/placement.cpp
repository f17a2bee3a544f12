#include "launcher/command_line/placement.hpp"

#include <array>
#include <format>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

using rank_mapper::Binding;
using rank_mapper::Dealing;
using rank_mapper::Level;
using rank_mapper::MapRequest;
using rank_mapper::Numbering;
using rank_mapper::parse_count;

constexpr std::string_view kLevels = "hwthread, core, l3cache, numa, socket";

std::optional<Level> find_level(std::string_view word) {
  static constexpr std::array<std::pair<std::string_view, Level>, 6> kWords = {
      {{"hwthread hwthreads thread threads", Level::kThread},
       {"core cores", Level::kCore},
       {"l3cache cache", Level::kCache},
       {"numa", Level::kNuma},
       {"socket sockets package", Level::kSocket},
       {"node host board machine", Level::kHost}}};
  for (const auto& [names, level] : kWords) {
    if (is_one_of(word, names)) return level;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_word(std::string_view word, const std::string& choices) {
  const auto meant = closest_word(word, words(choices, ", "));
  // l1cache and l2cache are close to l3cache, but are no slip of the finger.
  const bool mistyped = meant && !word.ends_with("cache");
  throw InputError(std::format("'{}' cannot be honoured: {}", word,
                               mistyped ? std::format("did you mean {}?", *meant) : "use one of " + choices));
}

Level level_or_refuse(std::string_view word, std::string_view other_choices) {
  const auto level = find_level(word);
  if (!level) refuse_word(word, std::format("{}, {}", other_choices, kLevels));
  return *level;
}

/// "ppr:2:socket:PE=4,span" in pieces. The first is empty for ":oversubscribe".
class Policy {
 public:
  explicit Policy(std::string_view text) : pieces_(words(text, ":, ")) {
    if (text.starts_with(':')) pieces_.insert(pieces_.begin(), "");
    if (pieces_.empty()) throw InputError("the value is empty");
  }
  bool done() const { return next_ == pieces_.size(); }
  std::string take() { return done() ? "" : lower_case(pieces_[next_++]); }
  /// What followed "=" in the piece last taken, in its own letter case.
  std::string_view value() const { return pieces_[next_ - 1].substr(pieces_[next_ - 1].find('=') + 1); }

 private:
  std::vector<std::string_view> pieces_;
  size_t next_ = 0;
};

void read_map_qualifiers(Policy& policy, Draft& draft) {
  MapRequest& mapping = draft.request.mapping;
  while (!policy.done()) {
    const std::string word = policy.take();
    if (word.starts_with("pe=")) {
      mapping.cpus_per_rank = parse_count(policy.value(), "PE");
    } else if (word.starts_with("file=")) {
      draft.rank_file = {draft.map_by->source, std::string(policy.value())};
    } else if (word == "span") {
      mapping.dealing = Dealing::kSpan;
    } else if (is_one_of(word, "oversubscribe nooversubscribe")) {
      draft.oversubscribe = word == "oversubscribe";
    } else if (is_one_of(word, "hwtcpus corecpus")) {
      mapping.hardware_threads = word == "hwtcpus";
    } else if (draft.dialect == Dialect::kHydra && parse_integer(word)) {
      throw InputError("a stride cannot be honoured: give each rank its cores with -bind-to core:" + word);
    } else {
      refuse_word(word, "PE=n, span, oversubscribe, nooversubscribe, hwtcpus, corecpus");
    }
  }
}

bool read_map_by(Draft& draft) {
  MapRequest& mapping = draft.request.mapping;
  mapping.map_chosen = true;
  Policy policy(draft.map_by->value);
  const std::string word = policy.take();
  if (word == "ppr") {
    const int count = parse_count(policy.take(), "the N of ppr:N:PART");
    mapping.map_by = level_or_refuse(policy.take(), "node");
    (mapping.map_by == Level::kHost ? mapping.ranks_per_host : mapping.ranks_per_part) = count;
  } else if (is_one_of(word, "node host")) {
    mapping.dealing = Dealing::kByHost;
  } else if (!word.empty() && !is_one_of(word, "slot seq rankfile none")) {
    mapping.map_by = level_or_refuse(word, "slot, node, seq, ppr:N:PART");
  }
  if (mapping.map_by == Level::kThread) mapping.hardware_threads = true;
  read_map_qualifiers(policy, draft);
  if (word == "rankfile" && !draft.rank_file) throw InputError("name the file, as in rankfile:file=PATH");
  return word == "seq";
}

void read_rank_by(std::string_view text, MapRequest& mapping) {
  Policy policy(text);
  const std::string word = policy.take();
  mapping.numbering = Numbering::kHostAfterHost;
  if (is_one_of(word, "node host")) {
    mapping.numbering = Numbering::kByHost;
  } else if (word == "span") {
    mapping.numbering = Numbering::kSpan;
    mapping.rank_by = mapping.map_by;
  } else if (word == "fill") {
    mapping.rank_by = Level::kCore;
  } else if (word != "slot") {
    mapping.rank_by = level_or_refuse(word, "slot, node, fill, span");
  }
  while (!policy.done()) {
    const std::string qualifier = policy.take();
    if (qualifier == "fill") {
      mapping.rank_by = Level::kCore;
    } else if (qualifier != "span") {
      refuse_word(qualifier, "fill, span");
    } else if (mapping.rank_by == mapping.map_by) {
      mapping.numbering = Numbering::kSpan;
    } else {
      throw InputError(std::format("{0}:span needs --map-by {0}", word));
    }
  }
}

void read_bind_to(std::string_view text, MapRequest& mapping) {
  Policy policy(text);
  const std::string word = policy.take();
  if (word == "none") {
    mapping.binding = Binding::kNone;
  } else if (word == "share") {
    mapping.binding = Binding::kShare;
  } else if (!word.empty() && word != "auto") {
    mapping.binding = Binding::kLevel;
    mapping.bind_to = word == "rr" ? Level::kThread : level_or_refuse(word, "auto, none, share");
    if (mapping.bind_to == Level::kThread) mapping.hardware_threads = true;
  }
  while (!policy.done()) {
    const std::string qualifier = policy.take();
    if (is_one_of(qualifier, "overload overload-allowed no-overload")) {
      mapping.overload = qualifier != "no-overload";
    } else if (parse_integer(qualifier) && mapping.binding == Binding::kLevel && mapping.bind_to <= Level::kCore) {
      mapping.cpus_per_rank = parse_count(qualifier, "the count");
    } else if (qualifier != "if-supported") {
      refuse_word(qualifier, "overload-allowed, no-overload, if-supported");
    }
  }
}

}  // namespace

bool settle_placement(Draft& draft) {
  MapRequest& mapping = draft.request.mapping;
  const bool hydra = draft.dialect == Dialect::kHydra;
  bool sequential = false;
  if (draft.map_by) blame(draft.map_by->source, [&] { sequential = read_map_by(draft); });
  mapping.overload = mapping.oversubscribe = draft.oversubscribe.value_or(hydra);
  if (draft.rank_by) blame(draft.rank_by->source, [&] { read_rank_by(draft.rank_by->value, mapping); });
  if (draft.bind_to) blame(draft.bind_to->source, [&] { read_bind_to(draft.bind_to->value, mapping); });
  if (const auto& file = draft.rank_file) {
    blame(file->source,
          [&] { mapping.rank_file = rank_mapper::parse_rank_file(draft.read_file(file->value), file->value); });
  }
  if (mapping.ranks_per_host && mapping.ranks_per_part) {
    throw InputError("ranks are counted both for each host and for each part of one: keep one of the two");
  }

  const bool plain = mapping.dealing == Dealing::kFill && !mapping.ranks_per_part && !draft.rank_by;
  if (sequential || (hydra && plain && mapping.oversubscribe)) mapping.dealing = Dealing::kTurns;
  if (draft.dialect == Dialect::kRun) return sequential;
  mapping.whole_cores = !mapping.hardware_threads;
  if (mapping.cpus_per_rank && !draft.bind_to && !mapping.oversubscribe) mapping.binding = Binding::kShare;
  return sequential;
}

}  // namespace muster::command_line
