// Reads the plain part of ssh_config(5): Host, Include and `Keyword value`. That saves running `ssh -G` for each host,
// which remains the authority on everything else.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster::ssh {

/// What the configuration says about one host.
struct Settings {
  /// Keywords are in lower case.
  std::map<std::string, std::vector<std::string>, std::less<>> values;

  /// The first value given wins, as in ssh, but identity files add up.
  void add(const std::string& keyword, const std::vector<std::string>& arguments);
  std::string first(std::string_view keyword, std::string_view otherwise = "") const;
  std::vector<std::string> all(std::string_view keyword, std::vector<std::string> otherwise) const;
  /// Present, and not "no", "false" or "none".
  bool enabled(std::string_view keyword) const;
};

/// From the output of `ssh -G`.
Settings parse_settings_dump(std::string_view dump);

class Config {
 public:
  explicit Config(std::string home, const std::string& system_folder = "/etc/ssh");

  /// Empty if only ssh can tell.
  std::optional<Settings> settings_for(const std::string& host) const;

 private:
  struct Line {
    std::string keyword;
    std::vector<std::string> arguments;
    bool plain = true;
    std::vector<std::vector<Line>> included_files;
  };

  std::vector<Line> read(const std::string& path, const std::string& folder, int depth) const;
  void read_included(Line& line, const std::string& folder, int depth) const;
  static bool apply(const std::vector<Line>& file, const std::string& host, Settings& settings);

  std::string home_;
  std::vector<Line> user_file_;
  std::vector<Line> system_file_;
};

}  // namespace muster::ssh
