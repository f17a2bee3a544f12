#include <format>
#include <print>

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

/// What the letters of -af:LETTERS ask for, as in HTCondor's tools.
class ValueFormat {
 public:
  ValueFormat(const Options& options, wire::Query::Table table) : letters_(options.letters()) {
    const std::string_view known = table == wire::Query::HOSTS ? "lhVr,tng" : "jlhVr,tng";
    if (const size_t odd = letters_.find_first_not_of(known); odd != std::string::npos) {
      options.refuse(std::format("-af has no letter '{}' here; it has {}", letters_[odd], known));
    }
  }

  bool has(char letter) const { return letters_.contains(letter); }
  bool is_table() const { return has('h') && letters_.find_first_of(",tng") == std::string::npos; }

  void print(const Row& row) const {
    const char* after = has('n') ? "\n" : has(',') ? "," : "";
    const char* before = has('t') ? "\t" : has('g') ? "" : " ";
    std::println("{}{}", has('g') ? "\n" : "", join(row, std::string(after) + before));
  }

 private:
  std::string letters_;
};

void print_values(Client& client, wire::Query query, const Options& options) {
  const ValueFormat format(options, query.table());
  const Row names = options.values("af");
  for (const std::string& text : names) query.add_expressions(read_expression(text));
  std::vector<Row> rows = {names};
  if (format.has('j')) {
    for (const char* name : {"ClusterId", "ProcId"}) query.add_expressions(name);
    rows[0].insert(rows[0].begin(), "ID");
  }
  query.set_form(format.has('r') ? wire::Query::RAW : format.has('V') ? wire::Query::QUOTED : wire::Query::VALUES);
  if (format.has('h') && !format.is_table()) format.print(rows[0]);
  client.query(query, [&](std::span<const std::string> cells) {
    Row row;
    if (format.has('j')) row.push_back(join(cells.last(2), "."));
    for (size_t i = 0; i < names.size(); ++i) row.push_back(format.has('l') ? names[i] + " = " + cells[i] : cells[i]);
    format.is_table() ? rows.push_back(std::move(row)) : format.print(row);
  });
  if (format.is_table()) std::print("{}", table_text(rows));
}

int list(const Options& options, wire::Query::Table table, std::string (*view)(Client&, wire::Query)) {
  const bool values = options.has("af");
  if (values && (options.has("long") || options.has("json"))) options.refuse("-af does not go with -long or --json");
  wire::Query query;
  query.set_table(table);
  for (const std::string& job : options.operands(0, table == wire::Query::HOSTS ? 0 : 1))
    *query.mutable_selection() = parse_job(job);
  query.mutable_selection()->set_constraint(read_constraint(options.values("constraint")));
  if (const std::optional<std::string> limit = options.value("limit")) {
    query.set_limit(parse_integer(*limit).value_or(0));
    if (query.limit() < 1) options.refuse(std::format("-limit is '{}', and must be a number above 0", *limit));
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
    std::print("{}", text);
    if (table == wire::Query::HISTORY && query.selection().cluster() != 0) std::print("{}", usage_view(client, query));
    if (capped && std::ranges::count(text, '\n') > kUsualHistoryRows) {
      std::println("\nthese are the last {}; -limit N shows more", kUsualHistoryRows);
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

int queue_command(const Options& options) { return list(options, wire::Query::QUEUE, queue_view); }
int history_command(const Options& options) { return list(options, wire::Query::HISTORY, history_view); }
int status_command(const Options& options) { return list(options, wire::Query::HOSTS, hosts_view); }

}  // namespace muster::cli
