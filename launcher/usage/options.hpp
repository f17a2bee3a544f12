// The command lines of the pool's commands. As in HTCondor's tools, one dash is as good as two.
#pragma once

#include <map>
#include <optional>

#include "launcher/usage/command.hpp"

namespace muster::usage {

/// An option is asked for by its first name, without dashes.
class Options {
 public:
  /// Throws an InputError that names the option and gives the command's usage.
  Options(const Command& command, std::span<const std::string> arguments);

  bool has(std::string_view name) const { return given_.contains(name); }
  std::vector<std::string> values(std::string_view name) const;
  /// The last one given.
  std::optional<std::string> value(std::string_view name) const;
  /// An option that takes several words may have letters after a colon, as in -af:jh.
  const std::string& letters() const { return letters_; }
  /// The arguments that are not options, of which there must be so many.
  const std::vector<std::string>& operands(size_t least, size_t most = SIZE_MAX) const;

  [[noreturn]] void refuse(std::string_view problem) const { refuse_usage(command_, problem); }

 private:
  const Option& find(std::string_view spelling) const;

  const Command& command_;
  std::map<std::string_view, std::vector<std::string>> given_;
  std::vector<std::string> operands_;
  std::string letters_;
};

}  // namespace muster::usage
