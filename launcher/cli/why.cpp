#include <unistd.h>

#include <array>
#include <ctime>
#include <format>
#include <print>

#include "launcher/classad/ad.hpp"
#include "launcher/cli/client.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/table.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

using classad::Value;
using Texts = google::protobuf::RepeatedPtrField<std::string>;

constexpr int kMostHostsNamed = 4;

Value list_of(const Texts& texts) {
  std::vector<Value> items;
  for (const std::string& text : texts) items.push_back(Value::of_string(text));
  return Value::of_list(std::move(items));
}

std::string json_of(const wire::Explanation& explanation) {
  classad::Ad ad;
  ad.set_string("job", explanation.job());
  ad.set_string("state", explanation.state());
  ad.set_string("reason", explanation.summary());
  std::vector<Value> groups;
  for (const wire::Explanation::HostGroup& group : explanation.host_groups()) {
    classad::Ad record;
    record.set_string("verdict", group.verdict());
    record.set("hosts", classad::Expression(list_of(group.hosts())));
    groups.push_back(Value::of_record(std::move(record)));
  }
  ad.set("hosts", classad::Expression(Value::of_list(std::move(groups))));
  ad.set_integer("jobs_ahead", explanation.jobs_ahead());
  ad.set("ahead", classad::Expression(list_of(explanation.ahead())));
  ad.set("expected_start",
         classad::Expression(explanation.expected_start() != 0 ? Value::of_integer(explanation.expected_start())
                                                               : Value()));
  ad.set("changes", classad::Expression(list_of(explanation.changes())));
  return ad.json();
}

std::string some_of(const Texts& texts, int most, int64_t all) {
  const std::vector<std::string> shown(texts.begin(), texts.begin() + std::min(most, texts.size()));
  return join(shown, ", ") + (all > std::ssize(shown) ? std::format(" and {} more", all - std::ssize(shown)) : "");
}

void print_details(const wire::Explanation& explanation, const os::Terminal& terminal) {
  std::vector<Row> rows;
  for (const wire::Explanation::HostGroup& group : explanation.host_groups()) {
    rows.push_back({"  " + some_of(group.hosts(), kMostHostsNamed, group.hosts_size()), group.verdict()});
  }
  // A verdict is the answer, so it goes on below itself and is never cut.
  size_t indent = 0;
  for (const Row& row : rows) indent = std::max(indent, os::width_of(row[0]) + 2);
  std::println("\n{}\n{}", terminal.paint(os::Style::kBold, "Hosts"),
               terminal.wrap(table_text(rows), std::min(indent, terminal.columns / 2)));
  const auto print_fact = [&](std::string_view label, std::string_view text) {
    std::println("{} {}", terminal.paint(os::Style::kBold, label), terminal.wrap(text, 2, label.size() + 1));
  };
  print_fact("Ahead of it:", explanation.jobs_ahead() == 0
                                 ? "no job"
                                 : some_of(explanation.ahead(), explanation.ahead_size(), explanation.jobs_ahead()));
  if (const std::time_t start = explanation.expected_start(); start != 0) {
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%F %T", std::localtime(&start));
    print_fact("Expected start:", std::format("by {}, if the jobs before it run to their time limits", text.data()));
  } else {
    print_fact("Expected start:", "when that has changed; no time limit says when");
  }
  if (explanation.changes().empty()) return;
  std::println("\n{}", terminal.paint(os::Style::kBold, "It would start now with any one of these:"));
  for (const std::string& change : explanation.changes()) {
    // The command stays in one piece, to be copied.
    const bool fits = terminal.columns == 0 || os::width_of(change) + 2 <= terminal.columns;
    std::println("  {}", fits ? printable(change) : replace_all(printable(change), ": muster ", ":\n    muster "));
  }
}

}  // namespace

int why_command(const Options& options) {
  wire::Request request;
  *request.mutable_why() = parse_job(options.operands(1, 1)[0]);
  const wire::Explanation explanation = Client().ask(request).explanation();
  if (options.has("json")) {
    std::println("{}", json_of(explanation));
    return 0;
  }
  std::vector<std::string> lines;
  for (const std::string_view line : split(explanation.summary(), '\n')) lines.push_back(printable(line));
  const os::Terminal terminal = os::terminal_of(STDOUT_FILENO);
  std::print(
      "{}\n",
      terminal.wrap(std::format("Job {} is {}: {}", explanation.job(), explanation.state(), join(lines, "\n")), 2));
  if (!explanation.host_groups().empty()) print_details(explanation, terminal);
  return 0;
}

}  // namespace muster::cli
