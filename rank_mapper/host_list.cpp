#include "rank_mapper/host_list.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <unordered_map>

#include "rank_mapper/input_error.hpp"
#include "rank_mapper/text.hpp"

namespace muster::rank_mapper {
namespace {

constexpr size_t kMaxNameLength = 255;
constexpr size_t kMaxQuotedLength = 60;
constexpr auto kNowhere = std::string_view::npos;

[[noreturn]] void refuse(std::string_view item, std::string_view problem) {
  throw InputError(std::format("bad host '{}{}': {}", item.substr(0, kMaxQuotedLength),
                               item.size() > kMaxQuotedLength ? "..." : "", problem));
}

/// Names reach the command line of ssh, so only what a host or account name can hold is let through.
void check_name(std::string_view name, std::string_view also_allowed, std::string_view item) {
  if (name.empty()) refuse(item, "a name is missing");
  if (name.size() > kMaxNameLength) refuse(item, std::format("a name has at most {} characters", kMaxNameLength));
  if (name.front() == '-') refuse(item, "a name cannot start with '-'");
  if (name.find("\xC2\xA0") != kNowhere) refuse(item, "it holds a no-break space; type a plain one");
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || letter == '-' || letter == '_' || letter == '.') continue;
    if (also_allowed.find(letter) != kNowhere) continue;
    refuse(item, std::isprint(byte) != 0 ? std::format("a name cannot hold '{}'", letter)
                                         : std::format("a name cannot hold the byte {:#04x}", byte));
  }
}

[[noreturn]] void refuse_too_many(std::string_view item) {
  refuse(item, std::format("the list would have more than {} names", kMaxHostNames));
}

/// "1-3,07" gives 1, 2, 3 and 07.
std::vector<std::string> expand_numbers(std::string_view ranges, size_t room, std::string_view item) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const size_t dash = range.find('-');
    const std::string_view first_text = trim(range.substr(0, dash));
    const auto first = parse_integer(first_text);
    const auto last = dash == kNowhere ? first : parse_integer(trim(range.substr(dash + 1)));
    if (!first || !last || *last < *first) refuse(item, "write a range from low to high, as in node[1-4,7]");
    if (static_cast<size_t>(*last - *first) >= room - numbers.size()) refuse_too_many(item);
    for (int64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(std::format("{:0{}}", *first + step, first_text.size()));
    }
    if (numbers.back().size() > kMaxNameLength) refuse(item, "a number is too long");
  }
  return numbers;
}

std::vector<std::string> expand_names(std::string_view pattern, size_t room, std::string_view item) {
  if (room == 0) refuse_too_many(item);
  std::vector<std::string> names(1);
  for (size_t open = 0; (open = pattern.find('[')) != kNowhere;) {
    const size_t close = pattern.find(']', open);
    if (close == kNowhere) refuse(item, "'[' has no matching ']'");
    if (names.back().size() + open > kMaxNameLength) break;
    const auto numbers = expand_numbers(pattern.substr(open + 1, close - open - 1), room / names.size(), item);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + std::string(pattern.substr(0, open)) + number);
    }
    names = std::move(longer);
    pattern.remove_prefix(close + 1);
  }
  for (std::string& name : names) check_name(name += pattern, "", item);
  return names;
}

bool is_ipv6_address(std::string_view text) {
  const std::string_view address = text.substr(0, text.find('%'));
  return address.find_first_not_of("0123456789abcdefABCDEF:.") == kNowhere &&
         (address.find("::") != kNowhere || std::ranges::count(address, ':') >= 6);
}

void add_item(std::string_view item, std::vector<HostEntry>& mentions) {
  // The resolver would take a lone number for an address.
  if (parse_integer(item) && !mentions.empty() && !parse_integer(mentions.back().name)) {
    refuse(item, std::format("if it is a slot count, write {}:{}", mentions.back().name, item));
  }
  HostEntry entry{.slots = 1, .bare = true};
  std::string_view rest = item;
  if (const size_t at = rest.rfind('@'); at != kNowhere) {
    entry.user = rest.substr(0, at);
    check_account(entry.user, item);
    rest.remove_prefix(at + 1);
  }
  if (const size_t colon = rest.rfind(':');
      colon != kNowhere && !is_ipv6_address(rest) && rest.find(']', colon) == kNowhere) {
    const std::string_view count = rest.substr(colon + 1);
    entry.bare = count == "*";
    entry.slots = entry.bare
                      ? std::nullopt
                      : std::optional(parse_count(count, std::format("the slot count of {}", rest.substr(0, colon))));
    rest = rest.substr(0, colon);
  }
  if (rest.starts_with('[') && rest.ends_with(']') && is_ipv6_address(rest.substr(1, rest.size() - 2))) {
    rest = rest.substr(1, rest.size() - 2);
  }
  if (is_ipv6_address(rest)) {
    check_name(rest, ":%", item);
    entry.name = rest;
    mentions.push_back(entry);
    return;
  }
  for (std::string& name : expand_names(rest, kMaxHostNames - std::min(kMaxHostNames, mentions.size()), item)) {
    entry.name = std::move(name);
    mentions.push_back(entry);
  }
}

void add_to(HostEntry& first, const HostEntry& repeat) {
  if (!repeat.user.empty()) {
    if (!first.user.empty() && first.user != repeat.user) {
      throw InputError(
          std::format("host {} is listed with two accounts, {} and {}: keep one", first.name, first.user, repeat.user));
    }
    first.user = repeat.user;
  }
  // A name that is repeated stands for one slot each time, even in a host file.
  first.slots = std::min(first.slots.value_or(1) + repeat.slots.value_or(1), kMaxRanks);
  first.max_slots = first.max_slots && repeat.max_slots
                        ? std::optional(std::min(*first.max_slots + *repeat.max_slots, kMaxRanks))
                        : std::nullopt;
  first.bare = false;
}

}  // namespace

void check_account(std::string_view user, std::string_view item) { check_name(user, "@", item); }

int parse_count(std::string_view text, std::string_view what) {
  const auto count = parse_integer(trim(text));
  if (!count || *count < 1 || *count > kMaxRanks) {
    throw InputError(std::format("{} must be a whole number from 1 to {}, not '{}'", what, kMaxRanks,
                                 text.substr(0, kMaxQuotedLength)));
  }
  return static_cast<int>(*count);
}

std::vector<HostEntry> parse_host_mentions(std::string_view text) {
  std::vector<HostEntry> mentions;
  bool in_brackets = false;
  for (size_t start = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size()) {
      if (text[end] == '[' || text[end] == ']') in_brackets = text[end] == '[';
      if (in_brackets || (text[end] != ',' && std::isspace(static_cast<unsigned char>(text[end])) == 0)) continue;
    }
    if (end > start) add_item(text.substr(start, end - start), mentions);
    start = end + 1;
  }
  if (mentions.empty()) throw InputError("the host list is empty: name hosts as in node1:2,node[2-4]:4");
  return mentions;
}

std::vector<HostEntry> merge_hosts(std::span<const HostEntry> mentions) {
  std::vector<HostEntry> hosts;
  std::unordered_map<std::string, size_t> places;
  for (const HostEntry& mention : mentions) {
    const auto [place, is_new] = places.try_emplace(lower_case(mention.name), hosts.size());
    if (is_new) {
      hosts.push_back(mention);
    } else {
      add_to(hosts[place->second], mention);
    }
  }
  return hosts;
}

std::vector<HostEntry> parse_host_list(std::string_view text) { return merge_hosts(parse_host_mentions(text)); }

}  // namespace muster::rank_mapper
