#include <fmt/core.h>

#include "launcher/classad/analysis.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/table.hpp"
#include "launcher/cli/views.hpp"
#include "launcher/os/failure.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {
namespace {

/// Of the plain history, which people read.
constexpr int64_t kUsualHistoryRows = 1000;

std::string read_expression(std::string_view text) {
  const auto expression = classad::Expression::parse(text, classad::Escapes::kQuoteOnly);
  if (const std::optional<std::string> problem = classad::find_bad_call(expression)) throw InputError(*problem);
  return expression.text();
}

void print_values(Client& client, wire::Query query, const pool::Options& options) {
  const bool headed = options.has("af:h");
  Row heading = options.values("af");
  for (const std::string& text : options.values("af:h")) heading.push_back(text);
  for (const std::string& text : heading) query.add_expressions(read_expression(text));
  std::vector<Row> rows = {heading};
  client.query(query, [&](std::span<const std::string> cells) {
    if (headed) {
      rows.emplace_back(cells.begin(), cells.end());
    } else {
      fmt::print("{}\n", join(cells, " "));
    }
  });
  if (headed) fmt::print("{}", table_text(rows));
}

int list(const Invocation& call, wire::Query::Table table, std::string (*view)(Client&, wire::Query)) {
  const pool::Options options = call.parse({{"constraint const", kValue},
                                            {"limit", kValue},
                                            {"long l"},
                                            {"json"},
                                            {"af autoformat", kWords},
                                            {"af:h autoformat:h", kWords}});
  const bool values = options.has("af") || options.has("af:h");
  if (values && (options.has("long") || options.has("json"))) options.refuse("-af does not go with -long or --json");
  wire::Query query;
  query.set_table(table);
  for (const std::string& job : options.operands(0, table == wire::Query::HOSTS ? 0 : 1))
    *query.mutable_selection() = parse_job(job);
  query.mutable_selection()->set_constraint(read_constraint(options.values("constraint")));
  if (const std::optional<std::string> limit = options.value("limit")) {
    query.set_limit(parse_integer(*limit).value_or(0));
    if (query.limit() < 1) options.refuse(fmt::format("-limit is '{}', and must be a number above 0", *limit));
  }

  Client client;
  if (values) {
    print_values(client, query, options);
  } else if (options.has("long") || options.has("json")) {
    query.set_form(options.has("json") ? wire::Query::JSON : wire::Query::LONG);
    AdPrinter printer(options.has("json"));
    client.query(query, [&](std::span<const std::string> cells) { printer.print(cells[0]); });
    printer.finish();
  } else {
    const bool capped = table == wire::Query::HISTORY && query.limit() == 0;
    if (capped) query.set_limit(kUsualHistoryRows);
    const std::string text = view(client, query);
    fmt::print("{}", text);
    if (table == wire::Query::HISTORY && query.selection().cluster() != 0) fmt::print("{}", usage_view(client, query));
    if (capped && std::ranges::count(text, '\n') > kUsualHistoryRows) {
      fmt::print("\nthese are the last {}; -limit N shows more\n", kUsualHistoryRows);
    }
  }
  return 0;
}

}  // namespace

std::string read_constraint(std::span<const std::string> texts) {
  std::vector<std::string> clauses;
  for (const std::string& text : texts) clauses.push_back("(" + read_expression(text) + ")");
  return join(clauses, " && ");
}

int queue_command(const Invocation& call) { return list(call, wire::Query::QUEUE, queue_view); }
int history_command(const Invocation& call) { return list(call, wire::Query::HISTORY, history_view); }
int status_command(const Invocation& call) { return list(call, wire::Query::HOSTS, hosts_view); }

}  // namespace muster::cli
