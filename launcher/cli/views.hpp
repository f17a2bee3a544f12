// The plain tables of `queue`, `history` and `status`.
#pragma once

#include "launcher/cli/client.hpp"
#include "launcher/cli/table.hpp"

namespace muster::cli {

struct QueueTable {
  /// The headings, then a row for each job, which starts with its id, owner and state.
  std::vector<Row> rows;
  std::string summary;

  /// A line for each row, or nothing if there is no job.
  std::string text(const os::Terminal& terminal) const;
};

/// Each fills in the columns of a query that has its table and selection.
QueueTable read_queue(Client& client, wire::Query query);
std::string queue_view(Client& client, wire::Query query);
std::string history_view(Client& client, wire::Query query);
/// What the job used, if the query finds just one.
std::string usage_view(Client& client, wire::Query query);
std::string hosts_view(Client& client, wire::Query query);

/// The query, with these as its expressions.
wire::Query with_columns(wire::Query query, std::initializer_list<const char*> expressions);

/// Zero if the cell is not a number.
int64_t number_in(std::string_view cell);

/// A constraint that a user typed, as the scheduler reads it.
std::string read_constraint(std::span<const std::string> texts);

}  // namespace muster::cli
