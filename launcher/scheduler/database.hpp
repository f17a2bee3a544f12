// Just enough of SQLite. Every fault is thrown as a Failure that names the file.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace muster::scheduler {

class Database {
 public:
  using Parameter = std::variant<int64_t, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    std::string_view bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  explicit Database(std::string path);

  /// Runs one statement, which is compiled only once, so `sql` must be a literal. `on_row` may run other statements.
  void run(const char* sql, std::initializer_list<Parameter> parameters = {},
           const std::function<void(const Row&)>& on_row = {});

  /// All of `body`'s changes, or none.
  void transaction(const std::function<void()>& body);

  [[noreturn]] void throw_damaged(std::string_view symptom) const;

 private:
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace muster::scheduler
