#include "launcher/scheduler/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <format>

#include "launcher/os/failure.hpp"
#include "launcher/os/fd.hpp"

namespace muster::scheduler {

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Database::Row::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::string path) : path_(std::move(path)), connection_(nullptr, sqlite3_close) {
  os::open_file(path_, O_RDWR | O_CREAT, 0600);  // SQLite would let others read it.
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status);
}

void Database::throw_damaged(std::string_view symptom) const {
  throw Failure(
      std::format("the queue file {} is damaged ({}), and has been left as it is; repair a copy with "
                  "sqlite3's .recover, or move it away to start with an empty queue",
                  path_, symptom));
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  const char* problem = sqlite3_errmsg(connection_.get());
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR) throw_damaged(problem);
  const bool maybe_full = status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
  throw Failure(std::format("cannot use the queue file {}: {}{}", path_, problem,
                            maybe_full ? "; make room on its disk, or check the quota" : ""));
}

void Database::run(const char* sql, std::initializer_list<Parameter> parameters,
                   const std::function<void(const Row&)>& on_row) {
  auto compiled = statements_.find(sql);
  if (compiled == statements_.end()) {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr));
    compiled = statements_.try_emplace(sql, made, sqlite3_finalize).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(compiled->second.get(), sqlite3_reset);
  int index = 0;
  for (const Parameter& parameter : parameters) {
    if (const auto* bytes = std::get_if<std::string_view>(&parameter)) {
      check(sqlite3_bind_blob64(statement.get(), ++index, bytes->data(), bytes->size(), SQLITE_STATIC));
    } else {
      check(sqlite3_bind_int64(statement.get(), ++index, std::get<int64_t>(parameter)));
    }
  }
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (on_row) on_row(Row(statement.get()));
  }
  check(status);
}

void Database::transaction(const std::function<void()>& body) {
  run("BEGIN");
  try {
    body();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace muster::scheduler
