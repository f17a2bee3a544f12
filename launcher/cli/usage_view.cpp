#include <unistd.h>

#include "launcher/accounting/attributes.hpp"
#include "launcher/accounting/report.hpp"
#include "launcher/cli/views.hpp"
#include "rank_mapper/text.hpp"

namespace muster::cli {

std::string usage_view(Client& client, wire::Query query) {
  query.set_form(wire::Query::LONG);
  query.set_limit(2);
  std::vector<classad::Ad> jobs;
  client.query(query, [&](std::span<const std::string> cells) { jobs.push_back(classad::Ad::parse(cells[0])); });
  const std::optional<wire::Usage> usage = jobs.size() == 1 ? accounting::recorded_usage(jobs[0]) : std::nullopt;
  if (!usage) return "";
  const std::string report = join(accounting::draw_report(*usage, accounting::request_of(jobs[0])), "\n");
  return "\n" + os::terminal_of(STDOUT_FILENO).wrap(report, 8) + "\n";
}

}  // namespace muster::cli
