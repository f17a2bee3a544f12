#include "launcher/ssh/config.hpp"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/os/fd.hpp"
#include "launcher/ssh/pattern.hpp"
#include "rank_mapper/text.hpp"

namespace muster::ssh {
namespace {

constexpr int kMaxIncludeDepth = 4;
constexpr std::string_view kBlanks = " \t\r\f";

/// Empty if the text uses quoting beyond "whole words".
std::optional<std::vector<std::string>> split_arguments(std::string_view text) {
  std::vector<std::string> arguments;
  while (!(text = trim(text)).empty() && !text.starts_with('#')) {
    const bool quoted = text.starts_with('"');
    if (quoted) text.remove_prefix(1);
    const size_t end = quoted ? text.find('"') : std::min(text.find_first_of(kBlanks), text.size());
    if (end == std::string_view::npos || end == 0) return std::nullopt;
    if (arguments.emplace_back(text.substr(0, end)).find_first_of("\\'\"") != std::string::npos) return std::nullopt;
    text.remove_prefix(end + (quoted ? 1 : 0));
    if (!text.empty() && !kBlanks.contains(text[0])) return std::nullopt;
  }
  if (arguments.empty()) return std::nullopt;
  return arguments;
}

/// ssh refuses to run with a configuration that others could have written.
bool others_can_write(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return false;
  return (status.st_uid != 0 && status.st_uid != ::getuid()) || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return files;
}

}  // namespace

void Settings::add(const std::string& keyword, const std::vector<std::string>& arguments) {
  std::vector<std::string>& held = values[keyword];
  if (held.empty() || keyword == "identityfile") held.insert(held.end(), arguments.begin(), arguments.end());
}

std::string Settings::first(std::string_view keyword, std::string_view otherwise) const {
  return all(keyword, {std::string(otherwise)}).front();
}

std::vector<std::string> Settings::all(std::string_view keyword, std::vector<std::string> otherwise) const {
  const auto found = values.find(keyword);
  if (found == values.end() || found->second.empty()) return otherwise;
  return found->second;
}

bool Settings::enabled(std::string_view keyword) const {
  return !matches_patterns(lower_case(first(keyword, "no")), {"no", "false", "none"});
}

Settings parse_settings_dump(std::string_view dump) {
  Settings settings;
  for (const std::string_view line : words(dump, "\n")) {
    const std::vector<std::string_view> parts = words(line);
    if (!parts.empty()) settings.add(lower_case(parts[0]), {parts.begin() + 1, parts.end()});
  }
  return settings;
}

Config::Config(std::string home, const std::string& system_folder)
    : home_(std::move(home)),
      user_file_(read(home_ + "/.ssh/config", home_ + "/.ssh", 0)),
      system_file_(read(system_folder + "/ssh_config", system_folder, 0)) {}

std::vector<Config::Line> Config::read(const std::string& path, const std::string& folder, int depth) const {
  if (depth > kMaxIncludeDepth || others_can_write(path)) return {Line{.plain = false}};
  std::vector<Line> lines;
  const std::string text = os::read_file_or_empty(path);
  for (std::string_view rest : words(text, "\n")) {
    rest = trim(rest);
    if (rest.empty() || rest.starts_with('#')) continue;
    Line& line = lines.emplace_back();
    line.keyword = lower_case(rest.substr(0, rest.find_first_of(" \t=")));
    rest = trim(rest.substr(line.keyword.size()));
    if (auto arguments = split_arguments(rest.starts_with('=') ? rest.substr(1) : rest)) {
      line.arguments = std::move(*arguments);
    } else {
      line.plain = false;
    }
    if (line.keyword == "include") read_included(line, folder, depth);
  }
  return lines;
}

void Config::read_included(Line& line, const std::string& folder, int depth) const {
  for (std::string pattern : line.arguments) {
    if (pattern.starts_with("~/")) pattern.replace(0, 1, home_);
    if (pattern.find_first_of("~%$") != std::string::npos) line.plain = false;
    if (!pattern.starts_with('/')) pattern.insert(0, folder + "/");
    for (const std::string& file : files_matching(pattern))
      line.included_files.push_back(read(file, folder, depth + 1));
  }
}

bool Config::apply(const std::vector<Line>& file, const std::string& host, Settings& settings) {
  bool active = true;
  for (const Line& line : file) {
    // A keyword in quotes could be Host or Match too.
    if (line.keyword == "match" || line.keyword.contains('"')) return false;
    if (!line.plain && (active || line.keyword == "host")) return false;
    if (line.keyword == "host") {
      active = matches_patterns(host, {line.arguments.begin(), line.arguments.end()});
    } else if (active) {
      if (line.keyword != "include") settings.add(line.keyword, line.arguments);
      for (const std::vector<Line>& included : line.included_files) {
        if (!apply(included, host, settings)) return false;
      }
    }
  }
  return true;
}

std::optional<Settings> Config::settings_for(const std::string& host) const {
  const bool plain_name = host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-:") == std::string::npos;
  Settings settings;
  if (!plain_name || !apply(user_file_, host, settings) || !apply(system_file_, host, settings)) return std::nullopt;
  if (settings.enabled("canonicalizehostname")) return std::nullopt;
  // It may have units, as in 2m.
  if (const std::string timeout(settings.first("connecttimeout")); !timeout.empty() && !parse_integer(timeout))
    return std::nullopt;
  return settings;
}

}  // namespace muster::ssh
